"""Whether numbers in text only spell floats: each agrees with its float in all its digits.

Such a text is what a program printed of its floats, and nothing is lost in reading them back.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.workload.conversion import chunks, nearest


def spells(values: NDArray[np.float64], cells: Iterable[str], format: str) -> bool:
    """`cells` are some of the values as they are written.

    A double shows neither trailing zeros nor digits past the sixteenth. A few cells do, since one
    program wrote them all.
    """
    return all(_written_agrees(cell, format) for cell in cells) and all(
        _all_agree(chunk, nearest(chunk, format)) for chunk in chunks(values)
    )


def _written_agrees(cell: str, format: str) -> bool:
    held = nearest(np.array([float(cell)]), format)[0]
    if not held or not np.isfinite(held):
        return True  # Its value tells whether it was so before.
    number, shortest = Decimal(cell), Decimal(str(held))
    unit = Decimal(1).scaleb(int(number.as_tuple().exponent))
    # The shortest spelling is not the nearest at some powers of two, and may be padded: 3000.0.
    is_shortest = number.as_tuple() == shortest.as_tuple() or cell.endswith("0.0")
    return 2 * abs(number - Decimal(float(held))) <= unit or (is_shortest and number == shortest)


def _all_agree(values: NDArray[np.float64], held: NDArray[Any]) -> bool:
    """A value agrees if it has no digit in any place where its float could change one."""
    differs = (values != held) & ~np.isnan(values)
    values, held = values[differs], held[differs]
    noise = 4 * np.finfo(np.float64).eps
    with np.errstate(all="ignore"):
        distance = np.abs(values - held) - noise * np.abs(values)
        units = values / 10 ** np.ceil(np.log10(2 * distance))
        agrees = (distance <= 0) | (np.abs(units - np.rint(units)) < noise * np.abs(units))
    return bool((held[~agrees].astype(str).astype(np.float64) == values[~agrees]).all())
