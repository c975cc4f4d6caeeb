"""The small, typed, scalar SSA form in which every language meets."""
