"""Numbers as people type them, with or without commas between the thousands."""

import re
from contextlib import suppress

from fpviz.errors import Error

_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_WITH_COMMAS = re.compile(r"[-+]?[\d.]*\d,[\d.,]*\d\.?(?:[eE][-+]?\d+)?")
_GROUPED_IN_A_LIST = re.compile(rf"(?<![\d.,]){_GROUPED}(?!,?[\d.])")


def ungrouped(text: str) -> str:
    """`1,024` becomes `1024`, and `1,5` is refused. Other text, such as a call, stays as it is."""
    if not _WITH_COMMAS.fullmatch(number := text.strip()):
        return text
    if not re.fullmatch(rf"[-+]?{_GROUPED}(?:[eE][-+]?\d+)?", number):
        raise Error(
            f"{number!r} is ambiguous, as a comma could start the decimals or part two numbers. "
            "Write decimals with a point, as in 1.5, and commas only as in 1,024."
        )
    return number.replace(",", "")


def parse_number(text: str) -> int | float:
    """An int if it is written as one."""
    plain = ungrouped(text)
    for kind in (int, float):
        with suppress(ValueError):
            return kind(plain)
    raise Error(f"{text.strip()!r} is not a number such as 1,024 or 1e-6.")


def ungrouped_list(text: str) -> str:
    """Takes the thousands' commas out of a list whose items are parted by commas too.

    No item starts with a needless zero, so `1,024` is one number, while `128,256` is two.
    """
    grouped = _GROUPED_IN_A_LIST.findall(text)
    if any(",0" in number for number in grouped):
        return _GROUPED_IN_A_LIST.sub(lambda number: number[0].replace(",", ""), text)
    if grouped and re.search(r",\s", text):
        one, several = grouped[0].replace(",", ""), grouped[0].replace(",", ", ")
        raise Error(f"{grouped[0]!r} is ambiguous in this list. Write either {one} or {several}.")
    return text
