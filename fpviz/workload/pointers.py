"""A pointer in `args`: a buffer's name, "x + 16" for a place inside it, or "null"."""

import math
import re
from collections.abc import Mapping

from fpviz.compiler.ir.signature import Element
from fpviz.errors import Error
from fpviz.workload.expressions import Number, evaluate

NULL = "null"


def split_pointer(given: object) -> tuple[object, str | None]:
    """The buffer's name, and the expression for how far into it the pointer is."""
    found = re.fullmatch(r"\s*(\w+)\s*\+(.*)", given, re.DOTALL) if isinstance(given, str) else None
    return (found[1], found[2].strip()) if found else (given, None)


def start_bytes(elements: str, element: Element, names: Mapping[str, Number]) -> int:
    start: float = evaluate(elements, names) * element.size
    if not 0 <= start < 2**48 or not math.isclose(start, round(start), rel_tol=2**-50):
        raise Error(f"A pointer cannot start {start:g} bytes into a buffer.")
    return round(start)


def null_buffer(element: Element) -> str:
    """A null pointer is bound to a buffer too, far outside it. No workload can use this name."""
    return f"null {element.name}"
