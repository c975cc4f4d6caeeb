"""Gives each output its verdict. Start at `judge.py`."""
