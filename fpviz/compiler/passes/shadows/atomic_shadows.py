"""Keeps the shadows of cells that work-items update atomically. `atomics.py` says how."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from fpviz.compiler.ir.control import retry, when
from fpviz.compiler.ir.core import FLOATS, TRUE, Constant, Instruction, Operand, Type
from fpviz.compiler.passes.arithmetic.exact import Number, widen
from fpviz.compiler.passes.idioms.atomics import Atomics, Update
from fpviz.compiler.passes.shadows.words import NO_REFERENCE, ShadowMemory, Words


class Shadows(Protocol):
    """What the shadow pass knows."""

    def reference(self, operand: Operand) -> Operand: ...

    def words_of(self, operand: Operand) -> Words: ...

    def replay(self, update: Update, old: Operand, measured: bool) -> Operand: ...

    def report_restart(self, words: Words, guard: Operand) -> None: ...


class AtomicShadows:
    def __init__(self, shadows: Shadows, memory: ShadowMemory, atomics: Atomics) -> None:
        self.shadows, self.memory, self.atomics = shadows, memory, atomics
        self.builder, self.layout = memory.builder, memory.layout

    def emit(self, atomic: Instruction, holds_float: bool) -> Words:
        """Emits the atomic too. Returns the words of what it read."""
        builder, update = self.builder, self.atomics.updates.get(atomic.value)
        ordered = atomic.value.type is Type.I32 and not self.layout.differences
        if update and update.is_sum:
            return self._sum(atomic, update)
        if update and ordered:
            is_maximum: Operand = Constant(Type.BOOL, "max" in update.operation.name)
            words = self._extreme(atomic, update.other, is_maximum)
            with when(builder, self._succeeded(atomic)):
                self.shadows.replay(update, self._decoded(words, atomic.value), measured=True)
            return words
        if atomic.value in self.atomics.candidates and ordered:
            # Negative floats are ordered against their bits.
            positive = builder.compare("sge", atomic.operands[2], 0)
            is_maximum = positive if atomic.name == "max" else builder.invert(positive)
            return self._extreme(atomic, self.atomics.candidates[atomic.value], is_maximum)
        if atomic.name == "xchg" and self.layout.differences:
            return self._exchange(atomic)
        builder.append(atomic)
        with when(builder, self._succeeded(atomic)):
            self.memory.store(atomic, ())
            if update:
                self.shadows.replay(update, self._decoded((), atomic.value), measured=True)
            if holds_float:
                self.shadows.report_restart((), TRUE)
        return ()

    def _succeeded(self, atomic: Instruction) -> Operand:
        guard = atomic.operands[1]
        if atomic.name != "cmpxchg":
            return guard
        swapped = self.builder.compare("eq", atomic.value, atomic.operands[2])
        return self.builder.binary("and", guard, swapped)

    def _float(self, bits: Operand) -> Operand:
        return self.builder.bitcast(bits, FLOATS[bits.type.size])

    def _decoded(self, words: Words, bits: Operand) -> Operand:
        return self.memory.decode(words, self._float(bits))

    def _padded(self, first: Operand, atomic: Instruction) -> Words:
        return (first, *[NO_REFERENCE] * (self.layout.count(atomic.value.type) - 1))

    def _change(
        self, atomic: Instruction, index: int, change: Callable[[Operand], Operand]
    ) -> Operand:
        builder, guard = self.builder, atomic.operands[1]
        shadow, offset = self.memory.shadow(atomic.memory), self.memory.offsets(atomic)[index]

        swap = partial(builder.atomic, "cmpxchg", shadow, offset, guard)
        return retry(builder, builder.load(Type.I64, shadow, offset, guard), change, swap, guard)

    def _add(self, atomic: Instruction, difference: Operand) -> Operand:
        builder = self.builder

        def increased(word: Operand) -> Operand:
            so_far = builder.bitcast(word, Type.DOUBLE)
            return builder.bits(builder.emit("fadd", Type.DOUBLE, so_far, difference))

        return self._change(atomic, 0, increased)

    def _sum(self, swap: Instruction, update: Update) -> Words:
        builder = self.builder
        builder.append(swap)
        words = self.memory.load(swap)
        with when(builder, self._succeeded(swap)):
            # What this addition gets wrong does not depend on the error already in the cell.
            exact = self.shadows.replay(update, self._decoded((), swap.value), measured=False)
            error = self.memory.difference(exact, self._float(swap.operands[3]))
            earlier = self._padded(self._add(swap, error), swap)
            self.shadows.replay(update, self._decoded(earlier, swap.value), measured=True)
        return words

    def _exchange(self, exchange: Instruction) -> Words:
        builder, word = self.builder, self.shadows.words_of(exchange.operands[2])[0] or NO_REFERENCE
        builder.append(exchange)
        if not self.atomics.adds_by_exchange:
            return self._padded(self._change(exchange, 0, lambda _: word), exchange)
        # The values go from hand to hand, and all end up in the cell. So their errors stay there.
        self._add(exchange, builder.bitcast(word, Type.DOUBLE))
        return ()

    def _extreme(self, atomic: Instruction, candidate: Operand, is_maximum: Operand) -> Words:
        """The shadow changes first, so a cell with no reference still has its first value."""
        builder, volatile = self.builder, frozenset({"volatile"})
        cell = builder.emit(
            "load", Type.FLOAT, *atomic.operands[:2], allocation=atomic.memory, flags=volatile
        )
        offered = Number(builder, builder.convert(self.shadows.reference(candidate), Type.DOUBLE))

        def improved(word: Operand) -> Operand:
            kept = builder.bitcast(builder.binary("xor", word, -1), Type.DOUBLE)
            absent = builder.compare("eq", word, 0)
            held = Number(builder, builder.select(absent, widen(builder, cell, Type.DOUBLE), kept))
            best = held.call("fmin", offered).unless(is_maximum, held.call("fmax", offered))
            return builder.binary("xor", builder.bitcast(best.operand, Type.I64), -1)

        def no_low_part(word: Operand) -> Operand:
            return Constant.of(Type.I64, -1)

        count = self.layout.count(Type.FLOAT)
        highs = count // 2 if self.layout.all_pairs else count
        words = tuple(
            self._change(atomic, n, improved if n < highs else no_low_part) for n in range(count)
        )
        builder.append(atomic)
        return words
