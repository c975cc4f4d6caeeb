"""Reads what a kernel's integer, packed and atomic operations do to floats."""
