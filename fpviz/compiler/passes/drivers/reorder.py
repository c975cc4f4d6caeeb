"""Deals the work out in another order, so that atomics meet otherwise, as they may on a GPU.

A CPU runs a group's items one after the other, and its groups nearly so, in the same order each
time. Here each work-item takes on the identity of another, chosen by the run's key.
"""

from dataclasses import dataclass

from fpviz.compiler.ir.builder import Builder
from fpviz.compiler.ir.core import Constant, Function, Operand, Type

_IDS = ("get_group_id", "get_local_id", "get_global_id")
# A prime that is larger than a count has no factor in common with it, and so permutes it.
_PRIMES = (2654435761, 4294967291, 3266489917, 2246822519)


@dataclass(frozen=True)
class Reorder:
    def __call__(self, function: Function) -> Function:
        builder = Builder(function)
        key = builder.host_value("key", Type.I64)
        choice = builder.binary("and", builder.binary("lshr", key, 32), len(_PRIMES) - 1)
        prime: Operand = Constant(Type.I64, _PRIMES[0])
        for number, other in enumerate(_PRIMES[1:], 1):
            chosen = builder.compare("eq", choice, number)
            prime = builder.select(chosen, Constant(Type.I64, other), prime)
        shift = builder.binary("and", key, 2**31 - 1)

        def permuted(index: Operand, count: Operand) -> Operand:
            return builder.binary("rem", builder.add(builder.mul(index, prime), shift), count)

        sizes = [builder.query("get_local_size", axis) for axis in range(3)]
        # The lanes of a sub-group must stay together, and in their places.
        lanes: Operand = Constant(Type.I64, 1)
        for width in dict.fromkeys(_widths(function)):
            known = builder.resize(width, Type.I64) if isinstance(width, Constant) else 2**20
            lanes = builder.builtin("max", lanes, known)
        own, volume = builder.local_id(), builder.volume("get_local_size")
        team, lane = (builder.binary(op, own, lanes) for op in ("div", "rem"))
        whole_teams = builder.binary("div", volume, lanes)
        moved = builder.mul(permuted(team, builder.builtin("max", whole_teams, 1)), lanes)
        item = builder.select(
            builder.compare("ult", team, whole_teams), builder.add(moved, lane), own
        )
        answers: dict[str, list[Operand]] = {name: [] for name in _IDS}
        for axis, size in enumerate(sizes):
            local, item = (builder.binary(op, item, size) for op in ("rem", "div"))
            group = permuted(*(builder.query(n, axis) for n in ("get_group_id", "get_num_groups")))
            start = builder.add(builder.mul(group, size), builder.query("get_global_offset", axis))
            for name, answer in zip(_IDS, (group, local, builder.add(start, local)), strict=True):
                answers[name].append(answer)

        for query in builder.only(lambda i: i.op == "query" and i.name in _IDS):
            found: Operand = Constant(Type.I64, 0)
            for axis, answer in enumerate(answers[query.name]):
                found = builder.select(
                    builder.compare("eq", query.operands[0], axis), answer, found
                )
            builder.define(query.value, found)
        return builder.finish()


def _widths(function: Function) -> list[Operand]:
    return [width for i in function.instructions() if i.op == "barrier" for width in i.operands]
