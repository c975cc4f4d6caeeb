"""Spells the `double_double*.cl` files, which are one source for both precisions of pair.

`EITHER(a, b)` is `a` in double-double and `b` in float-float, and `OF_FLOATS` is false or true.
The float-float text also has `ff` for `dd`, `float` for `double` and `FLT_` for `DBL_`, and all its
constants are floats. A list of hexadecimal doubles that starts with a full-length one is a single
number in parts, such as a table's row, and is split anew into as many floats.
"""

import re
import struct
from fractions import Fraction

_CHOICE = re.compile(r"\bEITHER\(([^(),]+), ([^(),]+)\)")
_HEXADECIMAL = r"0x[\da-f.]+p[+-]?\d+"
_IN_PARTS = re.compile(rf"-?0x1\.[\da-f]{{13}}p[+-]\d+(?:, -?{_HEXADECIMAL})+")
_TO_FLOATS = {
    r"\bOF_FLOATS\b": "true",
    r"\bdd(?=\b|_)": "ff",
    r"(?:\b|(?<=_))double\b": "float",
    r"\bDBL_": "FLT_",
    r"\bM_\w+": r"\g<0>_F",
    rf"\b(?:{_HEXADECIMAL}|\d+\.\d+)\b": r"\g<0>f",
}


def as_double_double(source: str) -> str:
    return _CHOICE.sub(r"\1", _without_comments(source)).replace("OF_FLOATS", "false")


def as_float_float(source: str) -> str:
    text = _IN_PARTS.sub(_split_into_floats, _CHOICE.sub(r"\2", _without_comments(source)))
    for pattern, replacement in _TO_FLOATS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _without_comments(source: str) -> str:
    return re.sub(" *//.*", "", source)


def _split_into_floats(match: re.Match[str]) -> str:
    doubles = match[0].split(", ")
    rest = sum(Fraction(float.fromhex(part)) for part in doubles)
    floats = []
    for _ in doubles:
        (nearest,) = struct.unpack("f", struct.pack("f", float(rest)))
        floats.append(nearest.hex())
        rest -= Fraction(nearest)
    return ", ".join(floats)
