"""Finds faults: accesses out of bounds, races, unset memory and parted barriers."""
