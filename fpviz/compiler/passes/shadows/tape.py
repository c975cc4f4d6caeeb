"""Writes down how each result depends on earlier ones, so that one sweep can blame every site.

A float's reference is the number of the record that made it, from 1, or a NaN if none did. A record
has its site, its rounding residual, and up to three parents with its derivative by each.
`device/sweep.cl` reads them backwards: this is reverse-mode differentiation (Linnainmaa, 1976).

Each work-group numbers its records from a counter of its own. A run of operations takes its numbers
as it starts, and ends at a barrier, so a record comes after its parents whoever made them.
"""

from collections.abc import Sequence
from dataclasses import replace

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.calls import call, moved, shape
from fpviz.compiler.ir.control import when
from fpviz.compiler.ir.core import TRUE, Constant, Instruction, Operand, Type
from fpviz.compiler.passes.arithmetic.exact import Number, exact, widen, wider
from fpviz.compiler.passes.shadows.experiments import residual, word_of

RECORD_BYTES, _PARENTS = 48, 3
_ZERO = Constant(Type.I32, 0)

Edge = tuple[Operand, Operand]  # A parent's number, and the derivative by it.


class Tape:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        group = builder.linear_id("get_group_id", "get_num_groups")
        counter = builder.add(group, builder.host_value("first_counter", Type.I64))
        self._counter = builder.mul(counter, 4)
        # The block and the place in it at which this run of operations takes its numbers.
        self._taking: tuple[list[Instruction], int] | None = None
        self._taken = 0

    def end_run(self) -> None:
        if self._taking:
            block, place = self._taking
            *address, _ = block[place].operands
            block[place] = replace(
                block[place], operands=(*address, Constant(Type.I32, self._taken))
            )
        self._taking, self._taken = None, 0

    def record(self, instruction: Instruction, references: Sequence[Operand]) -> Operand:
        """Returns the result's reference, as a double."""
        builder = self._builder
        if self._taking is None:
            builder.atomic("add", builder.host_memory("counters"), self._counter, TRUE, _ZERO)
            block = builder.blocks[builder.label]
            self._taking = block, len(block) - 1
        block, place = self._taking
        first = builder.add(block[place].value, self._taken)
        parents = [builder.convert(each, Type.DOUBLE) for each in references if each.type.is_float]
        count = max(len(parents) // 2, 1)  # Each further record takes in the one before.
        self._taken += count

        def body(inner: Builder, given: list[Operand]) -> Operand:
            number, site, value, *rest = given
            seen = moved(instruction, rest[len(parents) :], value)
            _write(inner, seen, number, count, site, rest[: len(parents)])
            return inner.emit("convert", Type.DOUBLE, inner.add(number, count))

        site = _ZERO if instruction.site is None else word_of(builder, instruction)
        given = [first, site, instruction.value, *parents, *instruction.operands]
        made = call(builder, shape(instruction), given, body)
        assert made is not None
        return made


def _write(
    builder: Builder,
    instruction: Instruction,
    number: Operand,
    count: int,
    site: Operand,
    parents: list[Operand],
) -> None:
    """A run that only counts the records has no room for any."""
    place = builder.binary("sub", number, builder.host_value("first_record", Type.I32))
    end = builder.add(builder.resize(place, Type.I64), count)
    with when(builder, builder.compare("ule", end, builder.host_value("room", Type.I64))):
        saturated = frozenset({"sat"})  # A NaN gives 0.
        numbers = (builder.emit("convert", Type.I32, each, flags=saturated) for each in parents)
        edges: list[Edge] = list(
            zip(numbers, (d.operand for d in _derivatives(builder, instruction)), strict=True)
        )
        for extra in range(count - 1):
            _put(
                builder,
                builder.add(place, extra),
                _ZERO,
                Constant(Type.DOUBLE, 0),
                edges[:_PARENTS],
            )
            edges[:_PARENTS] = [(builder.add(number, extra + 1), Constant.of(Type.DOUBLE, 1))]
        rounding = builder.convert(residual(builder, instruction, _wide(instruction)), Type.DOUBLE)
        _put(builder, builder.add(place, count - 1), site, rounding, edges)


def _put(
    builder: Builder, place: Operand, site: Operand, rounding: Operand, edges: Sequence[Edge]
) -> None:
    edges = [*edges, *[(_ZERO, Constant(Type.DOUBLE, 0))] * (_PARENTS - len(edges))]
    offset = builder.mul(builder.resize(place, Type.I64), RECORD_BYTES)
    for field in (site, *(n for n, _ in edges), rounding, *(d for _, d in edges)):
        builder.store(field, builder.host_memory("tape"), offset)
        offset = builder.add(offset, field.type.size)


def _wide(instruction: Instruction) -> Type:
    return wider(instruction.value.type)


def _derivatives(builder: Builder, instruction: Instruction) -> list[Number]:
    """By each operand that is a float, as doubles."""
    floats = [Number.of(builder, each) for each in instruction.operands if each.type.is_float]
    one = Number(builder, Constant.of(Type.DOUBLE, 1))
    match instruction.op, floats:
        case "fadd" | "convert", _:
            return [one] * len(floats)
        case "fsub", _:
            return [one, one.constant(-1)]
        case "fmul" | "fma", [left, right, *addend]:
            return [right, left, *[one] * len(addend)]
        case "fdiv", [left, right]:
            return [one / right, (left / right / right).apply("fneg")]
        case "mma", [*factors, _]:
            return [*factors[len(factors) // 2 :], *factors[: len(factors) // 2], one]
    return _differences(builder, instruction)


def _differences(builder: Builder, instruction: Instruction) -> list[Number]:
    """Over a step of under one rounding, for which the wider type has bits to spare."""
    type = _wide(instruction)
    wide = [widen(builder, operand, type) for operand in instruction.operands]
    start, found = Number(builder, exact(builder, instruction, wide, type)), []
    for place, operand in enumerate(wide):
        if operand.type.is_float:
            x = Number(builder, operand)
            step = x.unless(x.test("oeq", 0), 1) * (2.0**-55 if type is Type.PAIR else 2.0**-26)
            stepped = [*wide[:place], (x + step).operand, *wide[place + 1 :]]
            end = Number(builder, exact(builder, instruction, stepped, type))
            found.append(Number.of(builder, ((end - start) / step).operand))
    return found
