"""The simplest view that has room for all the numbers that kernels put into a buffer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.signature import Element, Leaf
from fpviz.compiler.ir.spans import Field, Span
from fpviz.workload.views.syntax import NAMES
from fpviz.workload.views.view import INFERRED, Run, View

_LONGEST_RECORD, _MOST_FIELDS = 2**20, 64


def fitted(fields: Sequence[Field], declared: Element) -> View | None:
    """None if numbers of different types may lie on each other."""
    scalars = {field.scalar for field in fields}
    aligned = all(field.starts.divisor % field.size == 0 for field in fields)
    first = fields[0].scalar
    numbers = Element.scalar(NAMES[first], first) if len(scalars) == 1 and aligned else None
    if numbers and _all_starts(fields).step in (0, numbers.size):
        return View.of(numbers)
    groups = [list(fields)] if numbers else list(_regions(fields))
    runs = [run for group in groups if (run := _run(group, declared, alone=len(groups) == 1))]
    if len(runs) < len(groups) or sum(len(run.element.leaves) for run in runs) > _MOST_FIELDS:
        return View.of(numbers) if numbers else None
    return View(tuple(runs), numbers)


def _all_starts(fields: Sequence[Field]) -> Span:
    return reduce(or_, (field.starts for field in fields))


def _end(fields: Sequence[Field]) -> float:
    return max(field.starts.high + field.size for field in fields)


def _regions(fields: Sequence[Field]) -> Iterator[list[Field]]:
    """Fields that take turns in memory, or are alike and follow each other, share a region."""
    region: list[Field] = []
    for field in sorted(fields, key=lambda field: field.starts.low):
        alike = all(other.scalar == field.scalar for other in region)
        if region and field.starts.low >= _end(region) + (1 if alike else 0):
            yield region
            region = []
        region.append(field)
    yield region


def _run(fields: list[Field], declared: Element, alone: bool) -> Run | None:
    every = _all_starts(fields)
    low = int(every.clipped(0, math.inf).low)
    steps = {every.step, *(step for field in fields for step, _, _ in field.starts.axes)}
    steps |= {field.starts.step for field in fields} if every.axes else {fields[0].size}
    steps |= {int(_end(fields)) - low} if _end(fields) < math.inf else set()
    for period in sorted(step for step in steps if 0 < step <= _LONGEST_RECORD):
        for start in (0, low) if alone and (low < period or every.low < 0) else (low,):
            if leaves := _record(fields, start, period):
                named = [_named(leaf, start, declared, period) for leaf in leaves]
                end = math.inf if alone and start == 0 else _end(fields)
                return Run(Element.record(INFERRED, named, period), start, end)
    return None


def _named(leaf: Leaf, start: int, declared: Element, period: int) -> Leaf:
    for own in declared.leaves if (start, declared.size) == (0, period) else ():
        if (
            own.path
            and own.offset == leaf.offset
            and math.prod(own.shape) * own.size == math.prod(leaf.shape) * leaf.size
        ):
            return replace(leaf, path=own.path)
    return replace(leaf, path=f"{NAMES[leaf.scalar]}_at_{start + leaf.offset}")


def _record(fields: list[Field], start: int, period: int) -> list[Leaf] | None:
    """Where integers of several sizes overlap, the first will do."""
    scalars = sorted(
        {field.scalar for field in fields}, key=lambda s: (s[0] != "f", -np.dtype(s).itemsize, s)
    )
    owners = np.zeros(period, np.uint8)  # For each byte, its scalar's place in the list, from 1.
    floats = sum(scalar.startswith("float") for scalar in scalars)
    leaves = []
    for owner, scalar in enumerate(scalars, 1):
        own = (
            _residues(field.starts + -start, period) for field in fields if field.scalar == scalar
        )
        firsts, size = np.flatnonzero(reduce(or_, own)), np.dtype(scalar).itemsize
        if firsts[-1] + size > period or (np.diff(firsts) < size).any():
            return None
        taken = owners[firsts[:, None] + np.arange(size)]
        if ((taken > 0) & (taken <= floats)).any():
            return None
        firsts = firsts[~taken.any(axis=1)]
        owners[firsts[:, None] + np.arange(size)] = owner
        rows = np.split(firsts, np.flatnonzero(np.diff(firsts) > size) + 1) if firsts.size else []
        for row in rows[: _MOST_FIELDS + 1]:
            lanes = ((len(row),), (size,)) if len(row) > 1 else ((), ())
            leaves.append(Leaf("", scalar, int(row[0]), *lanes))
    return sorted(leaves, key=lambda leaf: leaf.offset)


def _residues(span: Span, period: int) -> NDArray[np.bool_]:
    """Which remainders its members leave."""
    found = np.zeros(period, bool)
    found[span.anchor % period] = True
    for step, low, high in span.axes:
        count = int(min(high - low + 1, period // math.gcd(step, period)))
        found, done = np.roll(found, step * int(low) % period if low > -math.inf else 0), 1
        while done < count:
            more = min(done, count - done)
            found, done = found | np.roll(found, step * more % period), done + more
    return found
