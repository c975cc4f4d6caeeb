"""Fuses products into additions as NVIDIA's two compilers do, across statements too.

A product is fused only if it then disappears: all its uses must be additions in its basic block.

1. NVVM takes sums of floats and doubles, but no differences. Of two products, it fuses the one
   whose factors are ready first.
2. ptxas takes what is left, and the 16-bit types. It starts with products that are used once, and
   of two it fuses the left one.

The rules are inferred from the compilers' output, against which `analyses/fusion.py` checks them.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from fpviz.compiler.frontend.cuda.simplified import Form, Simplified, is_narrow
from fpviz.compiler.frontend.cuda.stretches import Stretches
from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Instruction, Operand, Type, Undefined, Value
from fpviz.compiler.ir.functions import behaviour
from fpviz.compiler.ir.walks import reachable

# The flags of the two lanes of an operation on a `half2`. Only like lanes are fused.
PAIR_LANES = frozenset({"low", "high"})
_SIGNS = {"fadd": (1, 1), "fsub": (1, -1)}
_MOST_USES = 4  # Of a product that NVVM fuses.
_FIRST_LOAD_RANK = 2**16
# ptxas expands these into a quick path and a branch to a slow one, which ends a basic block.
_BRANCHING = "sqrt sin cos tan sincos pow pown fmod remainder remquo cbrt tgamma lgamma".split()
# Their last step is fused like any product, in the place of another. They stay whole here, since
# their last bits are not NVIDIA's anyway.
_END_IN_PRODUCTS = "exp log10 native_log native_log10 native_divide native_tan".split()
_STRAIGHT_IN_DOUBLE = "fabs fmin fmax copysign floor ceil trunc rint isnan isinf isfinite".split()


@dataclass(frozen=True)
class _Term:
    sign: int
    operand: Operand  # With no negation.
    name: Operand


def fused(function: Function, fixed: set[int]) -> Function:
    """A fused product has no site of its own any more. The `fixed` sites are never fused."""
    choice = _Choice(function, fixed)
    if not choice.chosen:
        return function
    builder = Builder(function)

    def signed(sign: int, operand: Operand) -> Operand:
        if sign < 0 and isinstance(operand, Constant) and not isinstance(operand, Undefined):
            return Constant.of(operand.type, -operand.real)
        return builder.emit("fneg", operand.type, operand) if sign < 0 else operand

    simplified = choice.simplified
    sums = (value for value, form in simplified.forms.items() if form.op in _SIGNS)
    additions = {value for value in sums if simplified.name(value) in choice.chosen}
    for old in builder.only(lambda i: i.result in additions):
        result, addition = old.value, simplified.forms[old.value]
        terms = choice.terms(addition)
        side = [term.name for term in terms].index(choice.chosen[simplified.name(result)])
        left, right = simplified.forms[terms[side].operand].operands
        addend = signed(_SIGNS[addition.op][1 - side], addition.operands[1 - side])
        operands = signed(terms[side].sign, left), right, addend
        source = addition.source
        flags = source.flags | {"contracted"}
        builder.append(replace(source, op="fma", result=result, operands=operands, flags=flags))
        assert source.site is not None
        builder.sites[source.site] = replace(builder.sites[source.site], op="fma", type=result.type)
    return _without_leftovers(builder.finish(), function)


class _Choice:
    """`chosen` has the product for each addition that is fused, both by their names."""

    def __init__(self, function: Function, fixed: set[int]) -> None:
        self.simplified = simplified = Simplified(function, fixed)
        self.chosen: dict[Operand, Operand] = {}
        self._stretches = Stretches(function, simplified)
        # For each name, what uses it and in which block. None stands for a store or a branch.
        self._uses: dict[Operand, list[tuple[Operand | None, int]]] = defaultdict(list)
        self._find_uses(function)
        self._ranks: dict[Operand, int] = {}
        self._pieces: dict[Operand, int] = {}  # How many branching operations come before each.
        self._number(function)
        self._sums = {
            value: self.terms(form)
            for value, form in simplified.forms.items()
            if form.op in _SIGNS and form.is_free and value in self._uses
        }
        for addition in reversed(self._sums):
            self._as_nvvm(addition)
        for most in (1, None):
            for addition in self._sums:
                self._as_ptxas(addition, most)
        self.chosen = {a: p for a, p in self.chosen.items() if simplified.forms[p].op == "fmul"}

    def terms(self, addition: Form) -> list[_Term]:
        simplified, terms = self.simplified, []
        for side, given in zip(_SIGNS[addition.op], addition.operands, strict=True):
            sign, operand = simplified.signed(given)
            terms.append(_Term(side * sign, operand, simplified.name(operand)))
        return terms

    def _find_uses(self, function: Function) -> None:
        """Of what is needed at all. A negation is no use of its own, being part of its user."""
        simplified = self.simplified

        def used(user: Operand | None, label: int, operands: tuple[Operand, ...]) -> list[Operand]:
            names = [simplified.name(simplified.signed(operand)[1]) for operand in operands]
            for name in names:
                self._uses[name].append((user, label))
            return names

        def following(name: Operand) -> list[Operand]:
            form = simplified.forms.get(name)
            return used(name, simplified.blocks[name], form.operands) if form else []

        needed = [
            name
            for label, i in function.labelled()
            if (i.result is None or i.op == "atomic") and id(i) not in simplified.dead_stores
            for name in used(None, label, i.operands)
        ]
        list(reachable(needed, following))

    def _number(self, function: Function) -> None:
        """The ranks are those by which LLVM's reassociation orders an addition's operands."""
        simplified, ranks, pieces = self.simplified, self._ranks, 0
        ranks |= {p.target: n for n, p in enumerate(function.parameters, 3)}  # type: ignore[misc]
        latest = _FIRST_LOAD_RANK
        for instruction in function.instructions():
            if not instruction.result or instruction.result not in self._uses:
                continue
            value, form = instruction.result, simplified.forms.get(instruction.result)
            if form is None:
                continue
            pieces += _branches(form)
            self._pieces[value] = pieces
            if form.op in ("phi", "load", "atomic", "helper"):
                ranks[value] = latest = latest + 1
            else:
                names = (simplified.name(simplified.signed(o)[1]) for o in form.operands)
                ranks[value] = 1 + max((ranks.get(name, 0) for name in names), default=0)

    def _product(self, term: _Term) -> Form | None:
        form = self.simplified.forms.get(term.name)
        if form and form.op == "math" and form.source.value.type is Type.FLOAT:
            return form if form.source.name in _END_IN_PRODUCTS and not is_narrow(form) else None
        return form if form and form.op == "fmul" and form.is_free else None

    def _factors(self, term: _Term) -> tuple[Operand, ...]:
        """As far as NVVM can see them."""
        product = self._product(term)
        return (
            product.operands if product and product.op == "fmul" and not is_narrow(product) else ()
        )

    def _left(self, product: Operand) -> list[tuple[Operand | None, int]]:
        """Its uses, but for those into which it is fused."""
        uses = list(self._uses[product])
        for user in dict.fromkeys(use for use in uses if self.chosen.get(use[0]) == product):  # type: ignore[arg-type]
            uses.remove(user)
        return uses

    def _is_open(self, user: Operand | None) -> bool:
        return user in self._sums and user not in self.chosen

    def _is_beside(self, product: Operand) -> bool:
        return self._stretches.are_together(product, self._uses[product])

    def _sign(self, term: _Term) -> int:
        """The optimiser moves a minus into a constant, or else out of a product."""
        simplified, factors = self.simplified, self._factors(term)
        if simplified.is_constant(term.operand):
            return 1
        if any(map(simplified.is_constant, factors)):
            return term.sign
        signs = [simplified.signed(factor)[0] for factor in factors]
        return term.sign if signs.count(-1) % 2 == 0 else -term.sign

    def _is_plain_sum(self, user: Operand | None) -> bool:
        return user in self._sums and all(self._sign(term) > 0 for term in self._sums[user])

    def _has_negative_constant(self, term: _Term) -> bool:
        simplified, factors = self.simplified, self._factors(term)
        signs = (simplified.number(factor) or simplified.signed(factor)[0] for factor in factors)
        return any(map(simplified.is_constant, factors)) and math.prod(signs) < 0

    def _as_nvvm(self, addition: Operand) -> None:
        if is_narrow(self.simplified.forms[addition]) or not self._is_plain_sum(addition):
            return
        terms = self._sums[addition]
        for term in sorted(
            terms, key=lambda t: (self._has_negative_constant(t), self._ranks.get(t.name, 0))
        ):
            uses = self._left(term.name) if self._product(term) else []
            sums = all(self._is_open(user) and self._is_plain_sum(user) for user, _ in uses)
            if 0 < len(uses) <= _MOST_USES and sums and self._is_beside(term.name):
                self.chosen[addition] = term.name
                return

    def _as_ptxas(self, addition: Operand, most_uses: int | None) -> None:
        terms = self._sums[addition]
        if not is_narrow(self.simplified.forms[addition]):  # It has turned -a + b round.
            terms = sorted(terms, key=lambda term: -self._sign(term))
        for term in terms:
            if not (product := self._product(term)) or addition in self.chosen:
                continue
            users = [user for user, _ in self._left(term.name)]
            if len(set(users)) < len(users) or len(users) > (most_uses or len(users)):
                continue
            if not all(map(self._is_open, users)) or self._is_doubling(term):
                continue
            forms = (self.simplified.forms[user] for user in filter(None, users))
            if any((form.source.flags ^ product.source.flags) & PAIR_LANES for form in forms):
                continue
            piece = self._pieces[term.name]
            is_near = self._is_beside(term.name) and all(self._pieces[u] == piece for u in users)  # type: ignore[index]
            if is_near or (len(users) == 1 and all(map(self._is_at_hand, product.operands))):
                self.chosen |= dict.fromkeys(filter(None, users), term.name)

    def _is_doubling(self, term: _Term) -> bool:
        """NVVM has made an addition of that."""
        return 2 in map(self.simplified.number, self._factors(term))

    def _is_at_hand(self, factor: Operand) -> bool:
        """A product of arguments and constants is made anew wherever it is wanted."""
        name = self.simplified.name(self.simplified.signed(factor)[1])
        return self.simplified.is_constant(name) or name not in self.simplified.blocks


def _branches(form: Form) -> bool:
    source = form.source
    if source.value.type is Type.DOUBLE and form.op == "math":
        return source.name not in _STRAIGHT_IN_DOUBLE
    return form.op == "fdiv" or (form.op == "math" and source.name in _BRANCHING)


def _without_leftovers(function: Function, before: Function) -> Function:
    """Drops the arithmetic that fusion has left with no use, and its sites."""
    used_before, users = set(before.users()), function.users()
    counts = {value: len(using) for value, using in users.items()}
    dropped: set[Value] = set()
    for instruction in reversed(list(function.instructions())):
        computes = instruction.op == "copy" or behaviour(instruction) is not None
        if computes and instruction.value in used_before and not counts.get(instruction.value):
            dropped.add(instruction.value)
            for operand in instruction.operands:
                counts[operand] -= 1
    blocks = {n: [i for i in b if i.result not in dropped] for n, b in function.blocks.items()}
    function = replace(function, blocks=blocks)
    gone = {i.site for i in before.instructions()} - {i.site for i in function.instructions()}
    kept = [number for number in range(len(function.sites)) if number not in gone]
    numbers: dict[int | None, int] = {old: new for new, old in enumerate(kept)}

    def renumbered(instruction: Instruction) -> Instruction:
        return replace(instruction, site=numbers.get(instruction.site))

    return replace(function.mapped(renumbered), sites=tuple(function.sites[n] for n in kept))
