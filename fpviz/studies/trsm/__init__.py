"""What inverting blocks costs a triangular solve, and what it buys. Start at `course.py`."""
