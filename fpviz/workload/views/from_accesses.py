"""Finds the floats that kernels keep in buffers of other types, from how they use those."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fpviz.compiler.ir.core import FLOATS, Constant, Function, Instruction, Location, Type
from fpviz.compiler.ir.program import Kernel, Program
from fpviz.compiler.ir.signature import Element
from fpviz.compiler.ir.spans import Field, Span, fields_of
from fpviz.compiler.passes.idioms.float_bytes import (
    EDITED,
    FLOAT,
    INTEGER,
    FloatBytes,
    Marks,
    any_of,
    buffers_of,
    in_memory,
    marks_of,
    mixes_types,
    part,
    whole_floats,
)
from fpviz.compiler.passes.idioms.offsets import Given
from fpviz.compiler.passes.idioms.packets import Packets
from fpviz.compiler.passes.idioms.sign_bits import SignBits
from fpviz.workload.given import by_kernel, given_to
from fpviz.workload.model import Launch
from fpviz.workload.views.fitting import fitted
from fpviz.workload.views.view import View

_MOST_ROUNDS = 8  # In each, a view can follow a copy into one more buffer.


@dataclass(frozen=True)
class Touch:
    """An access's use of some bytes."""

    field: Field
    location: Location
    stores: bool
    byte: int | None = None  # For a float, which of its bytes. None if that is not known.
    is_firm: bool = True  # Otherwise it yields to any float there, as a constant or a copy does.
    is_edited: bool = False


@dataclass
class Viewing:
    """All by buffer."""

    views: dict[str, View] = dataclasses.field(default_factory=dict)
    # Stores of floats that no view was found for, or that go against the one that was stated.
    unplaced: dict[str, Location] = dataclasses.field(default_factory=dict)
    # Stores of floats' edited bits.
    edited: dict[str, Location] = dataclasses.field(default_factory=dict)


def infer_views(
    program: Program,
    launches: Sequence[Launch],
    declared: Mapping[str, Element],
    stated: Mapping[str, View],
    swaps: Sequence[Sequence[str]] = (),
) -> Viewing:
    """Buffers that are swapped get one view."""
    viewing, suspects = Viewing(dict(stated)), set[str]()
    known: dict[str, tuple[Given, dict[int, list[Touch]]]] = {}
    alike = {name: names for names in swaps for name in names}
    for _ in range(_MOST_ROUNDS):
        fields = {name: fields_of(element) for name, element in declared.items()}
        fields |= {name: view.fields() for name, view in viewing.views.items()}
        touches: dict[str, dict[Touch, None]] = defaultdict(dict)
        for kernel, own in by_kernel(launches).items():
            function = program.kernel(kernel).function
            given = given_to(function, own, fields)
            passed = {pair for launch in own for pair in enumerate(launch.arguments)}
            if not mixes_types(function, given) and suspects.isdisjoint(n for _, n in passed):
                continue
            if kernel not in known or known[kernel][0] != given:
                known[kernel] = given, touches_of(function, given)
            arguments = program.kernel(kernel).signature.arguments
            for position, name in sorted(p for p in passed if p[1] in declared):
                for buffer in () if arguments[position].image else alike.get(str(name), [name]):
                    touches[str(buffer)] |= dict.fromkeys(known[kernel][1].get(position, ()))
        before = viewing.views, suspects
        viewing = Viewing(dict(stated))
        for name, found in touches.items():
            _settle(viewing, name, list(found), declared[name])
        suspects = {*viewing.views, *viewing.unplaced}
        if (viewing.views, suspects) == before:
            break
    return viewing


def _settle(viewing: Viewing, name: str, touches: list[Touch], declared: Element) -> None:
    stated = viewing.views.get(name)
    fields = stated.fields() if stated else fields_of(declared)
    floats = [touch for touch in touches if touch.field.is_float]
    strangers = [touch for touch in floats if not _has_room(fields, touch.field)]
    if stated:  # To call floats integers is the person's choice.
        others = [field for field in fields if field.is_float]
        strangers = [touch for touch in strangers if _overlaps(touch.field, others)]
    elif strangers and (view := view_for(touches, declared)):
        viewing.views[name], strangers, fields = view, [], view.fields()
    for touch in (touch for touch in strangers if touch.stores):
        viewing.unplaced.setdefault(name, touch.location)
    seen = [field for field in fields if field.is_float]
    for touch in (touch for touch in touches if touch.is_edited and not stated):
        if not _overlaps(touch.field, seen):
            viewing.edited.setdefault(name, touch.location)


def _has_room(fields: list[Field], wanted: Field) -> bool:
    return bool(in_memory(fields, wanted.starts, 1)[0] & marks_of(FLOATS[wanted.size])[0])


def _overlaps(one: Field, others: Sequence[Field]) -> bool:
    return any(other.overlaps(one.starts, one.size) for other in others)


def view_for(touches: Sequence[Touch], declared: Element) -> View | None:
    placed = [touch for touch in touches if touch.field.is_float and touch.byte is not None]
    floats = list(dict.fromkeys(touch.field for touch in placed))
    if not floats:
        return None
    stored = any(touch.stores for touch in placed)
    for scalar in {field.scalar for field in floats}:
        bytes_ = {touch.byte for touch in placed if touch.field.scalar == scalar}
        if len(bytes_) < np.dtype(scalar).itemsize:
            return None
    integers: dict[Field, None] = {}
    for touch in (touch for touch in touches if touch.byte is None):
        if touch.field.is_float:
            if not _overlaps(touch.field, [f for f in floats if f.scalar == touch.field.scalar]):
                return None
        elif (touch.is_firm and (touch.stores or not stored)) or not _overlaps(touch.field, floats):
            integers[touch.field] = None
    # A struct's own floats stay, though no kernel touches them.
    own = fields_of(declared) if declared.dtype.names else []
    floats += [field for field in own if field.is_float and not _overlaps(field, floats)]
    return fitted([*floats, *integers], declared)


def views_of_inputs(kernel: Kernel) -> dict[str, Element]:
    """By argument: the elements of raw buffers that it reads, where any launch would show them."""
    function = kernel.function
    elements = {
        m.name: kernel.signature.arguments[n].element for m, n in buffers_of(function).items()
    }
    given = Given(fields={name: fields_of(e) for name, e in elements.items() if e.holds_floats})
    touches, found = touches_of(function, given) if mixes_types(function, given) else {}, {}
    for position, argument in enumerate(kernel.signature.arguments):
        if argument.read and not (
            argument.element.holds_floats or argument.image or argument.variable
        ):
            view = view_for(touches.get(position, ()), argument.element)
            if view and (element := view.numbers or view.record):
                found[argument.name] = element
    return found


def touches_of(function: Function, given: Given) -> dict[int, list[Touch]]:
    """By the argument's position."""
    function = SignBits(given)(Packets(given)(function))
    marks, buffers = FloatBytes(function, given), buffers_of(function)
    touches: dict[int, list[Touch]] = defaultdict(list)
    for access in (i for i in function.instructions() if i.is_access and i.memory in buffers):
        touches[buffers[access.memory]] += _touches(access, marks)
    return touches


def _moved(access: Instruction, marks: FloatBytes) -> Marks:
    """What a store's bytes hold, or what a load's are used as."""
    type, stored = access.accessed_type, access.operands[2:][-1:]
    if access.op == "atomic" and access.name not in ("xchg", "cmpxchg", "min", "max"):
        return (INTEGER,) * type.size
    if type.is_float and stored != (Constant(type, 0),):
        return marks_of(type)
    found = marks.holds(stored[0]) if stored else marks.used_as(access.value)
    # Where they may be floats of several types, those that the buffer has are meant.
    pairs = zip(found, marks.laid_out(access), strict=True)
    return tuple(each & (laid | ~FLOAT) if each & laid & FLOAT else each for each, laid in pairs)


def _touches(access: Instruction, marks: FloatBytes) -> Iterator[Touch]:
    starts, moved = marks.offsets.of(access), _moved(access, marks)
    at, stores = access.location, access.op != "load"
    of_floats = {
        byte for byte, each in enumerate(moved) if each & FLOAT and not each & (INTEGER | EDITED)
    }
    if of_floats and _is_extract(moved, of_floats):
        of_floats = set()
    for byte in sorted(of_floats):
        if found := part(moved[byte]):
            yield Touch(_floats(starts + (byte - found[1]), found[0]), at, stores, found[1])
            continue
        for type in (type for type in FLOATS.values() if moved[byte] & any_of(marks_of(type))):
            yield Touch(_floats(starts + byte, type), at, stores)
    width = len(moved)  # The rest are integers, as wide as they can be beside those floats.
    while any((byte in of_floats) != (byte & -width in of_floats) for byte in range(len(moved))):
        width //= 2
    for byte in sorted(set(range(0, len(moved), width)) - of_floats):
        held = any_of(moved[byte : byte + width])
        is_edited = bool(held & (EDITED | FLOAT))
        is_firm = bool(held & INTEGER) and not is_edited
        integers = Field(starts + byte, f"int{8 * width}", width)
        yield Touch(integers, at, stores, None, is_firm, stores and is_edited)


def _is_extract(moved: Marks, of_floats: set[int]) -> bool:
    """Some bytes of a float among others, as a digit for sorting or a masked float has."""
    parts = (part(moved[byte]) for byte in of_floats)
    return len(of_floats) < len(moved) and all(parts) and not whole_floats(moved)


def _floats(starts: Span, type: Type) -> Field:
    return Field(starts, np.dtype(type.numpy).name, type.size)
