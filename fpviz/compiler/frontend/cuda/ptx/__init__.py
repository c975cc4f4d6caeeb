"""Inline PTX and the tensor cores. Start at `scope.py`."""
