"""Finds why an output is over its budget. Start at `diagnosis.py`."""
