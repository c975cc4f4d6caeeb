"""A view as a person states it, and as a starter spells it."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fpviz.compiler.ir.signature import Element, Leaf
from fpviz.errors import Error
from fpviz.workload.expressions import Number, count
from fpviz.workload.messages import suggest
from fpviz.workload.views.view import LARGEST_RECORD

SCALARS = {"char": "int8", "short": "int16", "int": "int32", "long": "int64"}
SCALARS |= {f"u{name}": f"u{scalar}" for name, scalar in SCALARS.items()}
SCALARS |= {"half": "float16", "float": "float32", "double": "float64"}
NAMES = {scalar: name for name, scalar in SCALARS.items()}
_MOST_FIELDS, _MOST_AXES = 1000, 6
_ARRAY = r"((?:\[[^\[\]]*\]\s*)*)"
_TYPE = re.compile(rf"\s*([a-z]+)(2|3|4|8|16)?\s*{_ARRAY}(?:\bat\b(.+))?", re.DOTALL)
_FIELD = re.compile(rf"\s*([^\W\d]\w*)\s*{_ARRAY}")
_EXAMPLE = 'Write a view like "float", or like { id = "int", position = "float[3]" }.'


def parse_view(given: Any, params: Mapping[str, Number]) -> Element:
    if isinstance(given, dict):
        return _record(given, params)
    element, offset = _typed(given, params)
    if offset is not None:
        raise Error(f'Only a field has a place. Write {{ values = "{given}" }}.')
    return element


def _typed(given: Any, params: Mapping[str, Number]) -> tuple[Element, int | None]:
    """Also the byte at which it is said to start."""
    if isinstance(given, dict):
        return _record(given, params), None
    if not isinstance(given, str) or not (found := _TYPE.fullmatch(given)):
        raise Error(f"{given!r} is no type. {_EXAMPLE}")
    name, lanes, extents, offset = found.groups()
    if name not in SCALARS:
        raise Error(f"There is no type {name!r}.{suggest(name, SCALARS)}")
    element = Element.scalar(name, SCALARS[name])
    if lanes:  # Three lanes take the room of four, as in OpenCL.
        size = element.size * (4 if lanes == "3" else int(lanes))
        element = replace(element.array((int(lanes),), size), name=name + lanes)
    return _array(element, extents, params), count(offset, params, least=0) if offset else None


def _array(element: Element, extents: str, params: Mapping[str, Number]) -> Element:
    shape = tuple(count(each, params) for each in re.findall(r"\[(.*?)\]", extents, re.DOTALL))
    _check_size(math.prod(shape) * element.size)
    if any(len(shape + leaf.shape) > _MOST_AXES for leaf in element.leaves):
        raise Error(f"A field of a view may have at most {_MOST_AXES} axes.")
    return element.array(shape, math.prod(shape) * element.size) if shape else element


def _check_size(size: int) -> None:
    if size > LARGEST_RECORD:
        raise Error("A view's record may have at most 2 GiB. Pass each region as its own buffer.")


def _record(given: dict[str, Any], params: Mapping[str, Number]) -> Element:
    leaves: list[Leaf] = []
    end, alignment, is_packed = 0, 1, False
    for key, spelt in given.items():
        if not (found := _FIELD.fullmatch(str(key))):
            raise Error(f"{key!r} is no name for a field: use letters, digits and _.")
        element, offset = _typed(spelt, params)
        own = _alignment(element)
        offset = -(-end // own) * own if offset is None else offset
        if offset < end:
            raise Error(
                f"The field {found[1]!r} starts at byte {offset}, inside the one before it."
            )
        element = _array(element, found[2], params)
        end, alignment = offset + element.size, max(alignment, own)
        is_packed |= any((offset + leaf.offset) % leaf.size for leaf in element.leaves)
        if not found[1].startswith("_"):
            for leaf in element.leaves:
                path = f"{found[1]}.{leaf.path}".rstrip(".")
                leaves.append(replace(leaf, path=path, offset=offset + leaf.offset))
    if not 0 < len({leaf.path for leaf in leaves}) == len(leaves) <= _MOST_FIELDS:
        raise Error(
            f"A view needs 1 to {_MOST_FIELDS:,} fields, each with its own name. {_EXAMPLE}"
        )
    _check_size(size := end if is_packed else -(-end // alignment) * alignment)
    return Element.record("the view", leaves, size)


def _alignment(element: Element) -> int:
    """A vector's is its size. That of an array or a record is its largest scalar's."""
    is_vector = element.name[-1].isdecimal()
    return element.size if is_vector else max(leaf.size for leaf in element.leaves)


def element_of_records(dtype: np.dtype[Any]) -> Element:
    """The layout of a structured array."""

    def leaves(dtype: np.dtype[Any], path: str, offset: int) -> Iterator[Leaf]:
        base, strides = dtype.base, np.empty((0, *dtype.shape), dtype.base).strides[1:]
        if base.names is None and base.name in NAMES:
            yield Leaf(path, base.name, offset, dtype.shape, strides)
        for name, (inner, at, *_) in (base.fields or {}).items():
            for leaf in leaves(inner, f"{path}.{name}".lstrip("."), offset + at):
                yield replace(leaf, shape=dtype.shape + leaf.shape, strides=strides + leaf.strides)

    if not (found := list(leaves(dtype, "", 0))):
        raise Error(f"The file holds {dtype} where numbers are needed.")
    return Element.record("the file's records", found, dtype.itemsize)


def spelling(element: Element) -> str | dict[str, str]:
    """Of a scalar, or of a record of scalars and dense rows."""
    if not element.dtype.names:
        return NAMES[element.dtype.name]
    fields, end = {}, 0
    for leaf in element.leaves:
        place = f" at {leaf.offset}" if leaf.offset != end or end % leaf.size else ""
        fields[leaf.path] = NAMES[leaf.scalar] + "".join(f"[{n}]" for n in leaf.shape) + place
        end = leaf.offset + leaf.size * math.prod(leaf.shape)
    return fields | ({"_rest": f"char[{element.size - end}]"} if end < element.size else {})
