"""Shadow precision: beside every floating-point value, its reference."""

from dataclasses import dataclass, replace

from fpviz.instrument.carriers import Carriers
from fpviz.instrument.exact import Number, exact, fraction, significand, widen
from fpviz.instrument.statistics import Recorder
from fpviz.instrument.words import NO_REFERENCE, Layout, ShadowMemory, Words, rearranged
from fpviz.ir.builder import Builder
from fpviz.ir.core import TRUE, Constant, Function, Instruction, Operand, Type, Value
from fpviz.ir.functions import Behaviour, behaviour


@dataclass(frozen=True)
class Shadow:
    """The reference follows the value's decisions, and every site is measured against it.

    In a `free` run it is the other way round: the reference decides, each value is its reference
    rounded, and nothing is measured.
    """

    layout: Layout
    carriers: Carriers
    free: bool = False

    def __call__(self, function: Function) -> Function:
        return _Shadowing(function, self).run()


class _Shadowing:
    def __init__(self, function: Function, settings: Shadow) -> None:
        self.layout, self.carriers = settings.layout, settings.carriers
        self.builder = Builder(function)
        self.memory = ShadowMemory(self.builder, self.layout)
        self.recorder = None if settings.free else Recorder(self.builder)
        self.references: dict[Operand, Operand] = {}
        self.words: dict[Operand, Words] = {}

    def run(self) -> Function:
        builder, phis = self.builder, []
        for parameter in builder.parameters:
            if isinstance(parameter.target, Value) and parameter.target.type.is_float:
                self._restart(parameter.target)
        for label, instruction in builder.walk():
            if instruction.op == "return" and self.recorder:
                builder.jump(self.recorder.exit)
            elif behaviour(instruction):
                self._operation(label, instruction)
            else:
                builder.append(instruction)
                if instruction.op == "phi":
                    self._open_phi(instruction.value)
                    phis.append((label, instruction))
                elif instruction.is_access:
                    self._access(instruction)
                elif instruction.result:
                    self._movement(instruction)
        for label, phi in phis:
            builder.enter(label)
            incoming = [self._companions(operand, phi.value) for operand in phi.operands]
            for index, result in enumerate(self._companions(phi.value, phi.value)):
                assert isinstance(result, Value)
                operands = tuple(companions[index] for companions in incoming)
                builder.append(replace(phi, result=result, operands=operands))
        tallies = self.recorder.finish() if self.recorder else ()
        return replace(builder.finish(), tallies=tallies)

    def _restart(self, value: Value) -> None:
        self.references[value] = widen(self.builder, value, self.layout.reference_type(value.type))

    def _reference(self, operand: Operand) -> Operand:
        """An integer is its own."""
        if isinstance(operand, Constant) and operand.type.is_float:
            return widen(self.builder, operand, self.layout.reference_type(operand.type))
        return self.references[operand] if operand.type.is_float else operand

    def _words(self, operand: Operand) -> Words:
        # A float that was only loaded keeps its words, in case it is part of something else.
        if operand in self.words:
            return self.words[operand]
        if operand.type.is_float and isinstance(operand, Value):
            return self.memory.encode(self.references[operand], operand.type)
        return (NO_REFERENCE,) * self.layout.count(operand.type)

    def _companions(self, operand: Operand, phi: Value) -> list[Operand]:
        if operand.type.is_float:
            return [self._reference(operand)]
        holds = phi in self.carriers.holding
        return [word or NO_REFERENCE for word in self._words(operand)] if holds else []

    def _open_phi(self, result: Value) -> None:
        new = self.builder.new_value
        if result.type.is_float:
            self.references[result] = new(self.layout.reference_type(result.type))
        elif result in self.carriers.holding:
            self.words[result] = tuple(new(Type.I64) for _ in range(self.layout.count(result.type)))

    def _access(self, access: Instruction) -> None:
        shadowed = access.memory in self.carriers.holding
        if access.op == "load":
            words = self.memory.load(access) if shadowed else ()
            if shadowed:
                self.words[access.value] = words
            if access.value.type.is_float:
                self.references[access.value] = self.memory.decode(words, access.value)
        elif shadowed:
            stored = access.operands[-1]
            if access.name in ("xchg", "cmpxchg") and stored in self.carriers.holding:
                raise access.location.error("fpviz cannot analyse an atomic exchange of floats")
            words = self._words(stored) if access.op == "store" else ()
            self.memory.store(access, words)
            if stored not in self.carriers.holding:
                return
            only_floats = all(type.is_float for type in access.memory.scalars)
            if 0 < access.alignment < self.layout.granule or (only_floats and not words):
                self._report_restart((), access.operands[1])
            elif only_floats and stored in self.carriers.edited:
                self._report_restart(words, access.operands[1])

    def _report_restart(self, words: Words, guard: Operand = TRUE) -> None:
        builder = self.builder
        lost = builder.invert(self.memory.present(words)) if words else TRUE
        happened, check = builder.binary("and", guard, lost), builder.new_check("restart")
        status = builder.host_memory("status")
        builder.effect("helper", happened, check, name="fpviz_mark", allocation=status)

    def _movement(self, instruction: Instruction) -> None:
        """What rounds nothing: choices, copies, and arithmetic on integers."""
        builder, result, operands = self.builder, instruction.value, instruction.operands
        if instruction.op == "bitcast" and result.type.is_float:
            self.references[result] = self.memory.decode(self._words(operands[0]), result)
            if operands[0] in self.carriers.edited:
                self._report_restart(self._words(operands[0]))
        elif result.type.is_float:
            references = [self._reference(operand) for operand in operands]
            self.references[result] = builder.emit(instruction.op, references[-1].type, *references)
        elif instruction.op == "bitcast":
            self.words[result] = self._words(operands[0])
        elif instruction.op == "select" and result in self.carriers.holding:
            pairs = zip(*(self._companions(o, result) for o in operands[1:]), strict=True)
            self.words[result] = tuple(builder.select(operands[0], *pair) for pair in pairs)
        elif operands and (result in self.carriers.holding or instruction.op in ("zext", "shl")):
            words = [self._words(operand) for operand in operands]
            self.words[result] = rearranged(instruction, words, self.layout)

    def _operation(self, label: int, instruction: Instruction) -> None:
        builder, result = self.builder, instruction.value
        type = self.layout.reference_type(
            result.type if result.type.is_float else instruction.operands[0].type
        )
        references = [self._reference(operand) for operand in instruction.operands]
        own = exact(builder, instruction, references, type)
        if self.recorder is None:
            self.references[result] = own
            if instruction.op == "convert" and result.type.is_float:
                # It keeps the direction of its rounding.
                flags = instruction.flags - {"signed"}
                own = builder.emit(
                    "convert", result.type, builder.convert(own, Type.DOUBLE), flags=flags
                )
            builder.define(result, builder.convert(own, result.type))
            return
        builder.append(instruction)
        self.references[result], flipped = self._follow(instruction, references, own)
        if instruction.site is not None:
            self.recorder.record(
                label, instruction, references, own, self.references[result], flipped
            )

    def _follow(
        self, instruction: Instruction, references: list[Operand], own: Operand
    ) -> tuple[Operand, Operand | None]:
        """The reference that takes the value's decision, and whether its own was another."""
        builder, kind = self.builder, behaviour(instruction)
        if kind not in (Behaviour.DECIDES, Behaviour.REDUCES):
            return own, None
        value = widen(builder, instruction.value, own.type)
        if not value.type.is_float:
            return value, builder.compare("ne", value, own)
        if kind is Behaviour.DECIDES:
            undefined = (builder.compare("uno", each, each) for each in (value, own))
            agreed = builder.binary(
                "or", builder.compare("oeq", value, own), builder.binary("and", *undefined)
            )
            return value, builder.invert(agreed)
        x = Number(builder, references[0])
        if instruction.name in ("fmod", "remainder"):
            a, b = (Number(builder, widen(builder, o, own.type)) for o in instruction.operands)
            left, divisor = Number(builder, own), Number(builder, references[1])
            taken = ((a - Number(builder, value)) / b).call("rint")
            excess = ((x - left) / divisor).call("rint") - taken
            flipped = excess.test("one", 0)
            return left.unless(flipped, excess.apply("fma", divisor, left)).operand, flipped
        # The second result is the decision, and its flips are counted there.
        type = Type.I32 if instruction.name == "frexp" else instruction.value.type
        decided = builder.emit("math", type, *instruction.operands, name=instruction.name, part=1)
        if instruction.name == "frexp":
            return significand(x, decided).operand, None
        return fraction(x, Number(builder, widen(builder, decided, own.type))).operand, None
