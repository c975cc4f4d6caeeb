"""Passes from IR to IR. Each is a frozen dataclass that is called on a function.

`analysis/planning/builds.py` has the order in which they compose.

What a pass adds has no site, so later passes leave it alone.
"""
