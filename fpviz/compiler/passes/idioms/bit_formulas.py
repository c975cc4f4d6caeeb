"""Each bit of an integer, as a formula in the bits of the values that it is made from.

A formula is an exclusive or of products of such bits. Equal formulas are spelt alike, so it does
not matter how the source spells a mask or a choice.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import xor

from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Value

Atom = tuple[Value, int]  # A bit of a value that has no formula of its own.
Formula = frozenset[frozenset[Atom]]
Bits = tuple[Formula, ...]  # Lowest first.

ZERO: Formula = frozenset()
ONE: Formula = frozenset({frozenset()})
_MOST_PRODUCTS, _MOST_IN_CARRY = 32, 2
TRACED = "and or xor add sub shl lshr ashr select phi trunc zext sext copy bitcast".split()


def formula(atom: Atom) -> Formula:
    return frozenset({frozenset({atom})})


def atoms(bit: Formula) -> list[Atom]:
    return sorted(frozenset().union(*bit), key=lambda atom: (atom[0].number, atom[1]))


def only_atom(bit: Formula) -> Atom | None:
    return next((atom for atom in atoms(bit)[:1] if bit == formula(atom)), None)


def times(left: Formula, right: Formula) -> Formula:
    return reduce(xor, (frozenset({a | b}) for a in left for b in right), ZERO)


def substituted(bit: Formula, known: Mapping[Atom, Formula]) -> Formula:
    def product(factors: Iterable[Atom]) -> Formula:
        return reduce(times, (known[a] if a in known else formula(a) for a in factors), ONE)

    return reduce(xor, map(product, bit), ZERO)


class BitFormulas:
    """`is_whole` says of a phi that it is to have no formula."""

    def __init__(self, function: Function, is_whole: Callable[[Value], bool]) -> None:
        self._is_whole = is_whole
        self._definitions = function.definitions()
        self._ranks = {value: rank for rank, value in enumerate(self._definitions)}
        self._known: dict[Value, Bits] = {}

    def of(self, value: Value) -> Bits:
        wanted, work = set(), [value]
        while work:
            if (each := work.pop()) not in wanted and each not in self._known:
                wanted.add(each)
                source = self._traced(each)
                work += [o for o in source.operands if isinstance(o, Value)] if source else []
        for each in sorted(wanted, key=lambda each: self._ranks.get(each, -1)):
            source = self._traced(each)
            bits = self._evaluate(source) if source else None
            if bits and each.type.is_float and len(set(bits[:-1])) > 1:
                bits = None  # It is a number, and no mask or lone sign in a float's clothes.
            if bits is None or any(len(bit) > _MOST_PRODUCTS for bit in bits):
                bits = tuple(formula((each, n)) for n in range(each.type.bits))
            self._known[each] = bits
        return self._known[value]

    def _traced(self, value: Value) -> Instruction | None:
        source = self._definitions.get(value)
        if source is None or (value.type.is_float and source.op != "bitcast"):
            return None
        if source.op == "phi":
            ranks = (self._ranks.get(operand, -1) for operand in source.operands)
            loops = max(ranks, default=-1) >= self._ranks[value]
            return None if loops or self._is_whole(value) else source
        is_settled = source.op == "icmp" and all(isinstance(o, Constant) for o in source.operands)
        return source if source.op in TRACED or is_settled else None

    def _bits(self, operand: Operand) -> Bits:
        if isinstance(operand, Constant):
            return tuple(ONE if operand.bits >> n & 1 else ZERO for n in range(operand.type.bits))
        return self._known[operand]

    def _evaluate(self, instruction: Instruction) -> Bits | None:
        width, last = instruction.value.type.bits, instruction.operands[-1]
        operands, zeros = [self._bits(o) for o in instruction.operands], (ZERO,) * width
        match instruction.op, operands:
            case "copy" | "bitcast" | "trunc" | "zext", [bits]:
                return (bits + zeros)[:width]
            case "sext", [bits]:
                return (bits + bits[-1:] * width)[:width]
            case "shl", [bits, _] if isinstance(last, Constant):
                return (zeros[: last.bits % width] + bits)[:width]
            case "lshr", [bits, _] if isinstance(last, Constant):
                return (bits[last.bits % width :] + zeros)[:width]
            case "ashr", [bits, _] if isinstance(last, Constant):
                return (bits[last.bits % width :] + bits[-1:] * width)[:width]
            case "and", [left, right]:
                return tuple(map(times, left, right))
            case "xor", [left, right]:
                return tuple(map(xor, left, right))
            case "or", [left, right]:
                return tuple(a ^ b ^ times(a, b) for a, b in zip(left, right, strict=True))
            case "add", [left, right]:
                return _sum(left, right, ZERO)
            case "sub", [left, right]:
                return _sum(left, tuple(bit ^ ONE for bit in right), ONE)
            case "select", [(condition,), chosen, other]:
                return tuple(
                    b ^ times(condition, a ^ b) for a, b in zip(chosen, other, strict=True)
                )
            case "icmp", [left, right] if instruction.name in ("eq", "ne"):
                return (ONE if (left == right) == (instruction.name == "eq") else ZERO,)
            case "phi", _:
                ways = enumerate(zip(*operands, strict=True))
                return tuple(
                    bits[0] if len(set(bits)) == 1 else formula((instruction.value, n))
                    for n, bits in ways
                )
        return None


def _sum(left: Bits, right: Bits, carry: Formula) -> Bits | None:
    """Only where carries stay simple, as in making a mask of a condition or adding a sign bit."""
    bits = []
    for a, b in zip(left, right, strict=True):
        if len(carry) > _MOST_IN_CARRY or len(atoms(carry)) > 1:
            return None
        bits.append(a ^ b ^ carry)
        carry = times(a, b) ^ times(carry, a ^ b)
    return tuple(bits)
