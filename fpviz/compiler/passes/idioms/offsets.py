"""The bytes that each access may start at, as far as the code and its launches show."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from fpviz.compiler.ir.core import (
    ENTRY,
    TRUE,
    Constant,
    Function,
    Instruction,
    Operand,
    Type,
    Value,
)
from fpviz.compiler.ir.flow import back_edges, graph
from fpviz.compiler.ir.spans import Field, Span
from fpviz.compiler.ir.walks import reachable

ANY, NATURAL = Span.between(-math.inf, math.inf), Span.between(0, math.inf)
_RESIZES = ("copy", "sext", "zext", "trunc")
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


@dataclass(frozen=True)
class Given:
    """What is known of all a kernel's launches. Memory goes by its allocation's name."""

    values: Mapping[Value, Span] = field(default_factory=dict)
    queries: Mapping[tuple[str, int], Span] = field(default_factory=dict)  # By name and dimension.
    structs: Mapping[str, frozenset[bytes]] = field(default_factory=dict)  # Passed by value.
    starts: Mapping[str, Span] = field(default_factory=dict)  # Of pointers, in their buffers.
    fields: Mapping[str, Sequence[Field]] = field(default_factory=dict)  # Of buffers with floats.


# One number is "lt", "le", "gt", "ge", "eq" or "ne" another, and whether that is as unsigned.
_Fact = tuple[str, Operand, bool]


class Offsets:
    """Index arithmetic is taken not to overflow."""

    def __init__(self, function: Function, given: Given) -> None:
        self._given, self._written = given, function.written()
        self._definitions = function.definitions()
        self._facts = self._find_facts(function)
        self._spans: dict[Operand, Span] = {
            parameter.target: given.values.get(parameter.target, ANY)
            for parameter in function.parameters
            if isinstance(parameter.target, Value)
        }
        self._settle(function)
        self._accesses: dict[Instruction, Span] = {}
        for label, block in function.blocks.items():
            for access in (i for i in block if i.is_access):
                span = self._at(access.operands[0], label)
                span += given.starts.get(access.memory.name, 0)
                self._accesses[access] = span | self._accesses.get(access, span)

    def proven(self, access: Instruction) -> Span:
        return self._accesses[access]

    def of(self, access: Instruction) -> Span:
        """Trusts the alignment that the access claims."""
        return self.proven(access).aligned(access.alignment or access.accessed_type.size)

    def as_sum(self, operand: Operand) -> tuple[frozenset[tuple[Operand, int]], int]:
        """Multiples of values, and a constant. Neighbours in memory differ only in the constant."""
        terms: dict[Operand, int] = defaultdict(int)
        constant, work = 0, [(operand, 1)]
        for _ in range(200):
            if not work:
                break
            operand, factor = work.pop()
            source = self._definitions.get(operand)
            if isinstance(operand, Constant):
                constant += factor * operand.signed
            elif source and source.op in ("add", "copy", "sext", "zext"):
                work += [(each, factor) for each in source.operands]
            elif source and source.op == "mul" and any(map(_is_constant, source.operands)):
                other, scale = sorted(source.operands, key=_is_constant)
                assert isinstance(scale, Constant)
                work.append((other, factor * scale.signed))
            else:
                terms[operand] += factor
        for operand, factor in work:
            terms[operand] += factor
        return frozenset(terms.items()), constant

    def _origin(self, operand: Operand) -> Operand:
        while source := self._definitions.get(operand):
            if source.op not in _RESIZES or min(t.size for t in source.types) < 4:
                break
            operand = source.operands[0]
        return operand

    def _find_facts(self, function: Function) -> dict[int, dict[Operand, list[_Fact]]]:
        """For each block, what the branches on the way to it have shown."""
        edges = graph(function.blocks)
        parents, before = edges.dominators(ENTRY), edges.reversed()
        facts: dict[int, dict[Operand, list[_Fact]]] = {ENTRY: {}}
        for label in (label for label in function.blocks if label != ENTRY):
            facts[label], last = dict(facts[parents[label]]), function.blocks[parents[label]][-1]
            if last.op == "branch" and len(before[label]) == 1:
                for subject, fact in self._implied(last.operands[0], label == last.labels[0]):
                    facts[label][subject] = [*facts[label].get(subject, ()), fact]
        return facts

    def _implied(self, condition: Operand, holds: bool) -> Iterator[tuple[Operand, _Fact]]:
        if (test := self._definitions.get(condition)) is None:
            return
        if test.op == "icmp":
            relation = test.name[-2:] if holds else _NEGATED[test.name[-2:]]
            (left, right), unsigned = test.operands, test.name[0] == "u"
            yield self._origin(left), (relation, right, unsigned)
            yield self._origin(right), (_MIRRORED[relation], left, unsigned)
        elif test.op == ("and" if holds else "or"):
            for operand in test.operands:
                yield from self._implied(operand, holds)
        elif test.op == "xor" and test.operands[1] == TRUE:
            yield from self._implied(test.operands[0], not holds)

    def _plain(self, operand: Operand) -> Span:
        if isinstance(operand, Constant):
            return Span(operand.bits if operand.type is Type.BOOL else operand.signed)
        return self._spans.get(operand, ANY)

    def _at(self, operand: Operand, label: int) -> Span:
        span, low, high = self._plain(operand), -math.inf, math.inf
        for relation, other, unsigned in self._facts[label].get(self._origin(operand), ()):
            bound = self._plain(other)
            if unsigned and bound.low < 0:
                continue
            if relation in ("lt", "le", "eq"):
                high = min(high, bound.high - (1 if relation == "lt" else 0))
                low = max(low, 0) if unsigned else low
            if relation in ("gt", "ge", "eq") and not (unsigned and span.low < 0):
                low = max(low, bound.low + (1 if relation == "gt" else 0))
        if low <= span.low and span.high <= high:
            return span
        # A launch that never comes here would leave nothing, and not even its alignment.
        clipped = span.clipped(low, high)
        return clipped if low <= clipped.low <= high else span

    def _settle(self, function: Function) -> None:
        def parts(operand: Operand) -> tuple[Operand, ...]:
            source = self._definitions.get(operand)
            return source.operands if source and not operand.type.is_float else ()

        asked = [access.operands[0] for access in function.accesses()]
        asked += [o for facts in self._facts.values() for f in facts.values() for _, o, _ in f]
        wanted = set(reachable(asked, parts))
        steps = [(label, i) for label, i in function.labelled() if i.result in wanted]
        headers, changed = {header for _, header in back_edges(function)}, True
        while changed:
            changed = False
            for label, instruction in steps:
                old, new = self._spans.get(instruction.value), self._evaluate(label, instruction)
                if instruction.op == "phi" and label in headers and old:
                    new = _widened(old, old | new)
                    changed |= new != old
                changed |= old is None and bool(headers)
                self._spans[instruction.value] = new

    def _evaluate(self, label: int, instruction: Instruction) -> Span:
        type, op = instruction.value.type, instruction.op
        if type is Type.BOOL:
            return Span.between(0, 1)
        if type.is_float:
            return ANY
        if op == "phi":
            ways = zip(instruction.operands, instruction.labels, strict=True)
            known = (way for way in ways if _is_constant(way[0]) or way[0] in self._spans)
            return reduce(or_, (self._at(*way) for way in known))
        operands = [self._at(operand, label) for operand in instruction.operands]
        if op == "query":
            dimension = None if operands[0].axes else operands[0].anchor
            return self._given.queries.get((instruction.name, dimension), NATURAL)  # type: ignore[arg-type]
        if op == "atomic":  # As an index, its result is a count.
            return NATURAL
        if op == "load":
            return self._loaded(instruction, operands[0])
        if op == "sext" and instruction.operands[0].type is Type.BOOL:
            return Span.between(-1, 0)
        if type.size < 4:
            return ANY
        return _computed(instruction.name if op == "builtin" else op, operands)

    def _loaded(self, load: Instruction, offset: Span) -> Span:
        passed = self._given.structs.get(load.memory.name)
        if not passed or offset.axes or load.memory in self._written:
            return ANY
        pieces = (data[offset.anchor :][: load.value.type.size] for data in passed)
        return reduce(or_, (Span(int.from_bytes(piece, "little", signed=True)) for piece in pieces))


def _is_constant(operand: Operand) -> bool:
    return isinstance(operand, Constant)


def _widened(old: Span, new: Span) -> Span:
    """A bound that moves round a loop is given up. The loop's own test brings it back."""
    if new == old:
        return old
    low = new.low if new.low == old.low else -math.inf
    high = new.high if new.high == old.high else math.inf
    return Span.between(low, high, new.step, new.anchor)


def _computed(op: str, operands: list[Span]) -> Span:
    match op, operands:
        case "copy" | "sext" | "trunc", [value]:
            return value
        case "zext", [value] if value.low >= 0:
            return value
        case "zext", [value]:  # Only its low bits are sure, if it wraps.
            return Span.between(0, math.inf, math.gcd(value.step, 256), value.anchor)
        case "add", [left, right]:
            return left + right
        case "sub", [left, right]:
            return left - right
        case "mul" | "mul24", [left, right]:
            return left * right
        case "mad24", [left, right, term]:
            return left * right + term
        case "select", [_, chosen, other]:
            return chosen | other
        case "min", [left, right]:
            return (left | right).clipped(-math.inf, min(left.high, right.high))
        case "max", [left, right]:
            return (left | right).clipped(max(left.low, right.low), math.inf)
        case "clamp", [value, low, high]:
            return (value | low | high).clipped(low.low, high.high)
        case "shl", [value, Span(anchor=bits, axes=())] if 0 <= bits < 64:
            return value * Span(1 << bits)
        case "lshr" | "ashr", [value, Span(anchor=bits, axes=())] if 0 <= bits < 64:
            return _computed("div", [value, Span(1 << bits)])
        case "div", [value, Span(anchor=divisor, axes=())] if divisor > 0 and value.low >= 0:
            most = value.high // divisor if value.high < math.inf else math.inf
            return Span.between(value.low // divisor, most)
        case "rem", [value, divisor] if divisor.low > 0 and value.low >= 0:
            step = math.gcd(value.divisor, divisor.divisor)
            return Span.between(0, min(value.high, divisor.high - 1), step)
        case "and", [_, Span(anchor=mask, axes=())] if mask >= 0:
            return Span.between(0, mask, mask & -mask)
        case "and", [value, Span(anchor=mask, axes=())]:
            return Span.between(value.low - ~mask, value.high, mask & -mask)
        case "or", [value, other] if 0 <= other.low <= other.high < value.divisor & -value.divisor:
            return value + other
    return ANY
