"""The fewest significand bits that each line needs."""
