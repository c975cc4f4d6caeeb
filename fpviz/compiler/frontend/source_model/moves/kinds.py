"""What a move is known by."""

from typing import NamedTuple

COMPENSATED, RECIPROCAL = "compensated", "reciprocal"  # A packed buffer's kind is its new type.


class Move(NamedTuple):
    """It goes by names, which hold whatever the types around it are."""

    kind: str
    function: str  # Empty for a buffer.
    subject: str  # A variable, a divisor or a buffer.
