"""Data files → arrays."""
