"""A first guess at a workload for a kernel that came without one, as data.

Every size-like integer gets the same value, and a buffer is large enough for any index made of
such sizes unless the source plainly shows a smaller need. Nothing here runs the kernel.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fpviz.ir.program import Program
from fpviz.ir.signature import Argument, Element, Leaf, Signature, Space
from fpviz.workload.expressions import Number
from fpviz.workload.hints import Hints

# Integers whose names say that they are not sizes, with a value and the reason for it.
_INTEGERS = (
    (r"(.*_)?(off|offset|start|begin|first|base|shift|pad|padding)(_.*|[xyz])?", 0, "an offset"),
    (r"inc_?[a-z]?|increment|batch(es|_size|_count)?", 1, "a unit step"),
    (r"(.*_)?(radius|halo|border|order|degree)|r", 2, "a small reach"),
    (r"(.*_|n)?(iter|iters|iterations?|steps|repeats?|terms)", 16, "a number of rounds"),
    (
        r"(.*_)?(flag|mode|seed|index|idx)|(is|use|do)_.*|[ijt]|step|pass|stage",
        1,
        "a switch or an index",
    ),
    (r"(.*_|n)?(channels|components|dims)|(filter|kernel|mask|window)_.*", 3, "a small count"),
)
_FLOATS = (
    (r"(.*_)?(eps|epsilon|tol|tolerance|soft|softening)(_.*|2)?", 0.0001),
    (r"d[txyz]|h|(.*_)?(delta|step|rate)(_.*)?|timestep", 0.01),
    (r".*min|(.*_)?(lo|low|lower)|min_.*", 0.1),
)
_FLOAT = 0.7  # Not a power of two, by which products would be exact.
_FLOAT_FILL = "uniform(0.1, 1)"  # Inside the domains of sqrt, log, acos and division.


@dataclass
class Entry:
    value: Any  # As it stands in TOML.
    comment: str = ""


@dataclass
class Guess:
    kernel: str
    params: dict[str, Entry] = field(default_factory=dict)
    buffers: dict[str, Entry] = field(default_factory=dict)
    global_size: list[str] = field(default_factory=list)
    local_size: list[str | int] | None = None
    args: dict[str, Any] = field(default_factory=dict)


def guess(signature: Signature, program: Program) -> Guess:
    return _Guesser(signature, program).guess()


class _Guesser:
    def __init__(self, signature: Signature, program: Program) -> None:
        self._signature = signature
        self._names = {argument.name for argument in signature.arguments}
        self._hints = Hints(program, signature.name)
        self._result = Guess(signature.name)
        required = signature.required_local or ()
        wide_axes = [axis + 1 for axis, length in enumerate(required) if length > 1]
        self._rank = max(1, signature.dimensions, *wide_axes)

    def guess(self) -> Guess:
        result, arguments = self._result, self._signature.arguments
        pointers = [each for each in arguments if each.space in (Space.GLOBAL, Space.CONSTANT)]
        values = [each for each in arguments if each.space is Space.PRIVATE]
        sizes = [each.name for each in values if self._is_size(each)]
        reaches = {each.name: self._hints.reach(each.name) for each in pointers}

        small = any(each.element.size < 4 for each in values if each.name in sizes)
        roomy = [each for each in pointers if reaches[each.name] is None]
        start = {1: 256 if roomy or small else 4096, 2: 64, 3: 16}[self._rank]
        if any(each.space is Space.CONSTANT for each in pointers):
            start = min(start, 256)  # Devices promise only 64 KiB of constant memory.
        group = self._group()
        for length in group:
            start = math.lcm(start, length)
        n = "n" if "n" in sizes else self._unused("n")
        result.params[n] = Entry(start, "the problem's size")
        others = [name for name in sizes if name != n]
        result.params.update({name: Entry(n, "taken for a size") for name in others})
        side = n
        if others:
            side = self._unused("side")
            largest = f"max({', '.join([n, *others])})"
            result.params[side] = Entry(largest, "sizes the launch and the buffers")
        for argument in values:
            if argument.name not in sizes:
                self._add_value(argument, n)

        result.global_size = [side] * self._rank
        result.local_size = list(group) or None
        for argument in pointers:
            self._add_buffer(argument, reaches[argument.name], side, group)
        for argument in arguments:
            if argument.space is Space.LOCAL:
                # Twice the group covers double buffering in 1-D; the margin covers a tile's halo.
                length = 2 * group[0] + 8 if self._rank == 1 else math.prod(g + 4 for g in group)
                result.args[argument.name] = f"local({length})"
        return result

    def _unused(self, name: str) -> str:
        return self._unused(name + "_") if name in self._names else name

    def _is_size(self, argument: Argument) -> bool:
        dtype = argument.element.dtype
        return dtype.kind in "iu" and self._integer(argument.name, dtype.itemsize) is None

    def _integer(self, name: str, width: int) -> tuple[int, str] | None:
        """A value and its reason, or None for a size."""
        if width == 1:
            return 1, "a switch"
        if name == "k" and "m" not in self._names:  # Beside m, it is a matrix product's depth.
            return 4, "an index or a small count"
        words = _words(name)
        return next(
            ((value, why) for form, value, why in _INTEGERS if re.fullmatch(form, words)), None
        )

    def _group(self) -> tuple[int, ...]:
        signature = self._signature
        if signature.required_local:
            return signature.required_local[: self._rank]
        if not signature.uses_groups and all(
            a.space is not Space.LOCAL for a in signature.arguments
        ):
            return ()
        length = self._hints.tile_length()
        if length and length & (length - 1) == 0 and length**self._rank <= 1024:
            return (length,) * self._rank
        return ({1: 64, 2: 16, 3: 4}[self._rank],) * self._rank

    def _add_value(self, argument: Argument, n: str) -> None:
        def value(leaf: Leaf) -> Number | str:
            name, dtype = leaf.path.split(".")[-1] or argument.name, np.dtype(leaf.scalar)
            if dtype.kind == "f":
                return next((x for form, x in _FLOATS if re.fullmatch(form, _words(name))), _FLOAT)
            return (self._integer(name, dtype.itemsize) or (n,))[0]

        element = argument.element
        if element.dtype.names is not None:
            self._result.args[argument.name] = {leaf.path: value(leaf) for leaf in element.leaves}
        elif element.dtype.shape:
            [leaf] = element.leaves
            self._result.args[argument.name] = [value(leaf)] * leaf.shape[0]
        else:
            known = element.dtype.kind != "f" and self._integer(argument.name, element.size)
            comment = f"taken for {known[1]}" if known else element.name
            entry = Entry(value(element.leaves[0]), comment)
            self._result.params[argument.name] = entry

    def _add_buffer(
        self, argument: Argument, reach: str | None, side: str, group: tuple[int, ...]
    ) -> None:
        role = {(True, True): "read and written", (True, False): "read", (False, True): "written"}
        comment = (
            f"{argument.element.name}, {role.get((argument.read, argument.written), 'unused')}"
        )
        length: str | int
        if reach == "item":
            length = side
        elif reach == "group":
            length = f"{side} // {group[0]}" if group else side
        elif reach == "first":
            length = 1
        elif argument.space is Space.CONSTANT:
            length = max(1, min(1024, 2**14 // argument.element.size))
        else:
            length = f"({side} + 4) ** {max(2, self._rank)}"
            comment += "; with room to spare"
        table: dict[str, Any] = {"shape": [length]}
        if argument.read:
            index = "i0" if "i" in self._names else "i"
            table["fill"] = _fill(argument.name, argument.element, side, index)
        self._result.buffers[argument.name] = Entry(table, comment)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _fill(name: str, element: Element, side: str, index: str) -> str | dict[str, str]:
    def for_leaf(leaf: Leaf) -> str:
        dtype, words = np.dtype(leaf.scalar), _words(leaf.path or name)
        if dtype.kind == "f":
            return _FLOAT_FILL
        if dtype.itemsize == 1:
            return "integers(0, 2)" if re.search("mask|flag", words) else "integers(0, 128)"
        if re.search("ptr|offset|start|delim", words):  # Rising, as in a sparse matrix's rows.
            return f"min({index}, {side})"
        return "integers(1, 5)" if re.search("count|len|size", words) else f"integers(0, {side})"

    fills = {leaf.path: for_leaf(leaf) for leaf in element.leaves}
    return fills.get("", fills)
