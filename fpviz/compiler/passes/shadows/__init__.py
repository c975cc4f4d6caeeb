"""Puts a reference beside each value, and measures the two against each other."""
