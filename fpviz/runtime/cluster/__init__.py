"""Sessions on Dask workers.

    here:           session.py ─ connection.py
    Dask's worker:               relay.py
    its child:                   host.py ─ a `LocalSession` ─ the drivers' process

The last two lines arrive with the work, so that a worker needs no fpviz, and none of this version.
"""
