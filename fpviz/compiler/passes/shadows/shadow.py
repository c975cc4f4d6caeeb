"""Shadow precision: beside every floating-point value, its reference."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import TRUE, Constant, Function, Instruction, Operand, Type, Value
from fpviz.compiler.ir.functions import Behaviour, behaviour
from fpviz.compiler.ir.verify import TERMINATORS
from fpviz.compiler.passes.arithmetic.exact import Number, exact, fraction, significand, widen
from fpviz.compiler.passes.idioms.atomics import Update, find_atomics
from fpviz.compiler.passes.idioms.carriers import Carriers
from fpviz.compiler.passes.shadows import experiments
from fpviz.compiler.passes.shadows.atomic_shadows import AtomicShadows
from fpviz.compiler.passes.shadows.blur import OF_REFERENCE
from fpviz.compiler.passes.shadows.lineage import descent
from fpviz.compiler.passes.shadows.measures import Execution, Measures
from fpviz.compiler.passes.shadows.outlining import CallingRecorder
from fpviz.compiler.passes.shadows.probes import Probe, record_cases
from fpviz.compiler.passes.shadows.statistics import Recorder
from fpviz.compiler.passes.shadows.tape import Tape
from fpviz.compiler.passes.shadows.words import (
    NO_REFERENCE,
    Layout,
    ShadowMemory,
    Words,
    rearranged,
)


class Purpose(Enum):
    MEASURE = auto()  # The reference follows the value's decisions, and every site is measured.
    PROBE = auto()  # The same, but only some concrete cases are recorded.
    FREE = auto()  # The reference decides, and each value is its reference rounded.
    BLAME = auto()  # The reference takes on the rounding residuals of chosen sites.
    EXPOSE = auto()  # It takes on their large local errors, or takes their decisions.
    BIRTHS = auto()  # That of a NaN or an infinity is the label of the site that made it.
    AUDIT = auto()  # It takes what `Amend` gave it, and its steps are marked for `Blur`.
    LINEAGE = auto()  # It says where the value comes from.
    TAPE = auto()  # It is the number of the value's record on a `Tape`.


@dataclass(frozen=True)
class Shadow:
    layout: Layout
    carriers: Carriers
    purpose: Purpose = Purpose.MEASURE
    emulated: bool = False  # `Emulate` will follow.
    probes: tuple[Probe, ...] = ()
    quick: bool = False  # See `QuickMeasures`.
    repeats: bool = False  # As in the `Batch` that will follow.
    causes: bool = True  # As in `Measures`.

    def __call__(self, function: Function) -> Function:
        return _Shadowing(function, self).run()


class _Shadowing:
    def __init__(self, function: Function, settings: Shadow) -> None:
        self.layout, self.carriers = settings.layout, settings.carriers
        self.builder = Builder(function)
        is_blank = settings.purpose in (Purpose.LINEAGE, Purpose.TAPE)
        self.memory = ShadowMemory(self.builder, self.layout, is_blank)
        self.tape = Tape(self.builder) if settings.purpose is Purpose.TAPE else None
        self.purpose, self.probes = settings.purpose, settings.probes
        self.measures = Measures(
            self.builder, self.layout.float_float, settings.emulated, settings.causes
        )
        self.recorder: Recorder | CallingRecorder | None = None
        # `Emulate` must see each site's own measures.
        if self.purpose is Purpose.MEASURE and function.compact and not settings.emulated:
            self.recorder = CallingRecorder(self.measures)
        elif self.purpose is Purpose.MEASURE:
            self.recorder = Recorder(self.measures, settings.quick, settings.repeats)
        self.atomics = find_atomics(function)
        self.atomic_shadows = AtomicShadows(self, self.memory, self.atomics)
        # These are measured when their swap succeeds, so that failed attempts don't count.
        self.attempts = {step.value for u in self.atomics.updates.values() for step in u.steps}
        self.references: dict[Operand, Operand] = {}
        self.words: dict[Operand, Words] = {}

    def run(self) -> Function:
        builder, phis = self.builder, []
        for given in (parameter.target for parameter in builder.parameters):
            if isinstance(given, Value) and given.type.is_float:
                self.references[given] = self.memory.start(given)
        for label, instruction in builder.walk():
            if self.recorder:
                self.recorder.enter(label)
            if self.tape and instruction.op in ("barrier", *TERMINATORS):
                self.tape.end_run()
            if instruction.op == "return" and self.recorder:
                builder.jump(self.recorder.exit)
            elif instruction.result in self.atomics.verdicts:
                builder.append(instruction)
                if self.recorder:
                    self.recorder.count(instruction)
            elif instruction.op == "amend":
                self._amend(instruction)
            elif behaviour(instruction):
                self._operation(instruction)
            elif instruction.op == "atomic" and instruction.memory in self.carriers.holding:
                holds_float = instruction.operands[-1] in self.carriers.holding
                if words := self.atomic_shadows.emit(instruction, holds_float):
                    self.words[instruction.value] = words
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
        if self.recorder is None:
            return builder.finish()
        tallies = self.recorder.finish()
        return replace(builder.finish(), tallies=tallies)

    def reference(self, operand: Operand) -> Operand:
        """An integer is its own."""
        if isinstance(operand, Constant) and operand.type.is_float:
            return self.memory.start(operand)
        return self.references[operand] if operand.type.is_float else operand

    def words_of(self, operand: Operand) -> Words:
        # A float that was only loaded keeps its words, in case it is part of something else.
        if operand in self.words:
            return self.words[operand]
        if operand.type.is_float and isinstance(operand, Value):
            return self.memory.encode(self.references[operand], operand)
        return (NO_REFERENCE,) * self.layout.count(operand.type)

    def _companions(self, operand: Operand, phi: Value) -> list[Operand]:
        if operand.type.is_float:
            return [self.reference(operand)]
        holds = phi in self.carriers.holding
        return [word or NO_REFERENCE for word in self.words_of(operand)] if holds else []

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
                if not self.memory.whole_granules(access):
                    self._mark(self.memory.touches_reference(access))
            if access.value.type.is_float:
                self.references[access.value] = self.memory.decode(words, access.value)
        elif shadowed:
            stored = access.operands[-1]
            words = self.words_of(stored)
            self.memory.store(access, words)
            if stored not in self.carriers.holding:
                return
            only_floats = all(type.is_float for type in access.memory.scalars)
            if 0 < access.alignment < self.layout.granule:
                if words:
                    self._mark(self.builder.all(access.operands[1], self.memory.present(words)))
            elif only_floats and stored in self.carriers.edited:
                self.report_restart(words, access.operands[1])

    def report_restart(self, words: Words, guard: Operand = TRUE) -> None:
        builder = self.builder
        lost = builder.invert(self.memory.present(words)) if words else TRUE
        self._mark(builder.binary("and", guard, lost))

    def _mark(self, happened: Operand, kind: str = "restart") -> None:
        self.builder.report("fpviz_mark", happened, self.builder.new_check(kind))

    def _movement(self, instruction: Instruction) -> None:
        """What rounds nothing: choices, copies, and arithmetic on integers."""
        builder, result, operands = self.builder, instruction.value, instruction.operands
        if instruction.op == "bitcast" and result.type.is_float:
            self.references[result] = self.memory.decode(self.words_of(operands[0]), result)
            if operands[0] in self.carriers.edited:
                self.report_restart(self.words_of(operands[0]))
        elif instruction.op == "pack":
            self.words[result] = self.memory.packed(self.reference(operands[0]), instruction)
        elif instruction.op == "unpack":
            self.references[result], lost = self.memory.unpacked(self.words_of(operands[0]), result)
            if operands[0] in self.carriers.holding:
                self._mark(lost)
            if operands[0] in self.carriers.edited:  # A zero may be padding.
                is_set = builder.compare("ne", operands[0], 0)
                self.report_restart(self.words_of(operands[0]), is_set)
        elif instruction.op == "helper" and result.type.is_float:  # Such as an amendment's noise.
            self.references[result] = self.memory.start(result)
        elif result.type.is_float:
            references = [self.reference(operand) for operand in operands]
            self.references[result] = builder.emit(instruction.op, references[-1].type, *references)
        elif instruction.op == "bitcast":
            self.words[result] = self.words_of(operands[0])
        elif instruction.op == "select" and result in self.carriers.holding:
            pairs = zip(*(self._companions(o, result) for o in operands[1:]), strict=True)
            self.words[result] = tuple(builder.select(operands[0], *pair) for pair in pairs)
        elif operands and (result in self.carriers.holding or instruction.op in ("zext", "shl")):
            words = [self.words_of(operand) for operand in operands]
            self.words[result] = rearranged(instruction, words, self.layout)

    def _amend(self, amendment: Instruction) -> None:
        builder, (value, remainder) = self.builder, amendment.operands
        builder.define(amendment.value, value)
        reference = Number(builder, self.reference(value))
        added = Number.of(builder, remainder, reference.operand.type)
        # Adding a zero would lose a zero's sign.
        amended = reference.unless(added.test("one", 0), reference + added)
        self.references[amendment.value] = amended.operand

    def _exact(self, instruction: Instruction, references: list[Operand], type: Type) -> Operand:
        block = self.builder.blocks[self.builder.label]
        start, own = len(block), exact(self.builder, instruction, references, type)
        if self.purpose is Purpose.AUDIT:
            block[start:] = [
                replace(step, flags=step.flags | OF_REFERENCE) for step in block[start:]
            ]
        return own

    def _operation(self, instruction: Instruction) -> None:
        builder, result = self.builder, instruction.value
        type = self.layout.reference_type(
            result.type if result.type.is_float else instruction.operands[0].type
        )
        references = [self.reference(operand) for operand in instruction.operands]
        if self.purpose is Purpose.LINEAGE:
            builder.append(instruction)
            self.references[result] = descent(builder, references, type)
            return
        if self.tape:
            builder.append(instruction)
            if behaviour(instruction) is not Behaviour.DECIDES:
                number = self.tape.record(instruction, references)
                self.references[result] = builder.convert(number, type)
            elif result.type.is_float:
                self.references[result] = self.memory.start(result)
            return
        own = self._exact(instruction, references, type)
        if self.purpose is Purpose.FREE:
            self.references[result] = own
            if instruction.op == "convert" and result.type.is_float:
                # It keeps the direction of its rounding.
                flags = instruction.flags - {"signed"}
                own = builder.emit(
                    "convert", result.type, builder.convert(own, Type.DOUBLE), flags=flags
                )
            builder.define(result, builder.convert(own, result.type))
            return
        decides = behaviour(instruction) in (Behaviour.DECIDES, Behaviour.REDUCES)
        if self.purpose is Purpose.EXPOSE and decides and instruction.site is not None:
            experiments.deciding_if_chosen(builder, instruction, own)
        else:
            builder.append(instruction)
        execution = Execution(
            instruction, references, own, *self._follow(instruction, references, own)
        )
        self.references[result] = self._observe(execution, measured=result not in self.attempts)

    def _observe(self, execution: Execution, measured: bool) -> Operand:
        """Does what this shadow is for, and returns the reference to go on with."""
        builder, instruction, reference = self.builder, execution.instruction, execution.reference
        if instruction.site is None:
            return reference
        if measured:
            record_cases(self.measures, self.probes, execution)
            if self.recorder:
                self.recorder.record(execution)
        if self.purpose is Purpose.AUDIT and execution.flipped is not None:
            experiments.mark_wide_flips(builder, execution)
        if self.purpose is Purpose.BLAME and reference.type.is_float:
            return experiments.with_residual(builder, instruction, reference)
        if self.purpose is Purpose.BIRTHS and reference.type.is_float:
            return experiments.with_birthplace(self.measures, execution)
        if self.purpose is Purpose.EXPOSE and reference.type.is_float:
            if reference == execution.own:
                return experiments.with_local_error(
                    self.measures, instruction, execution.references, reference
                )
            return builder.select(
                experiments.chosen(builder, instruction), execution.own, reference
            )
        return reference

    def replay(self, update: Update, old: Operand, measured: bool) -> Operand:
        """The reference that an atomic update makes of `old`, in the cell's own reference type."""
        builder = self.builder
        known = {update.old: builder.convert(old, self.layout.reference_type(update.old.type))}
        for step in update.steps:
            references = [
                known.get(operand) or self.reference(operand) for operand in step.operands
            ]
            own = self._exact(step, references, self.reference(step.value).type)
            known[step.value] = self._observe(Execution(step, references, own, own, None), measured)
        return builder.convert(known[update.steps[-1].value], old.type)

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
            agreed = builder.any(builder.compare("oeq", value, own), builder.all(*undefined))
            return value, builder.invert(agreed)
        x = Number(builder, references[0])
        if instruction.name in ("fmod", "remainder", "remquo"):
            a, b = (Number.of(builder, o, own.type) for o in instruction.operands)
            left, divisor = Number(builder, own), Number(builder, references[1])
            taken = ((a - Number(builder, value)) / b).call("rint")
            excess = ((x - left) / divisor).call("rint") - taken
            flipped = excess.test("one", 0)
            followed = left.unless(flipped, excess.apply("fma", divisor, left)).operand
            return followed, None if instruction.name == "remquo" else flipped
        # The second result is the decision, and its flips are counted there.
        type = Type.I32 if instruction.name == "frexp" else instruction.value.type
        decided = builder.math(instruction.name, type, *instruction.operands, part=1)
        if instruction.name == "frexp":
            return significand(x, decided).operand, None
        return fraction(x, Number.of(builder, decided, own.type)).operand, None
