"""Tunes the sample for a device, and races it against CLBlast."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import median

from fpviz.errors import Error
from fpviz.studies.trsm.bench import Bench
from fpviz.studies.trsm.model import (
    BLOCKS,
    CLBLAST_BLOCK,
    CLBLAST_TUNED,
    MOST_DIFFERENCE,
    SUBSTITUTION,
    TUNED,
    TUNED_LIKE_CLBLAST,
    TYPES,
    Precision,
    Race,
    Trial,
)
from fpviz.studies.trsm.scope import Scope

CONDITION = 1e3  # Half still keeps something.
_START = {"block": 32, "group": 16, "group_rows": 1}
_OTHER_CASES = (
    {"transposed": 1, "unit": 1},
    {"right": 1},
    {"right": 1, "upper": 1, "transposed": 1},
)
# For CLBlast's direct GEMM: the side of a group's tile, and its work-items down and across.
# Fewer work-items unroll so far that a build takes many times as long.
_CLBLAST_SHAPES = ((16, 8, 8), (16, 4, 4), (16, 2, 8))


def trials(bench: Bench, scope: Scope, precision: Precision) -> list[Trial]:
    """Every tile; then, with the fastest, every block and work-group; and substitution."""
    system = replace(bench.blur(scope.size, scope.size, CONDITION, precision), checked=2)

    def tried(solver: str, candidates: Iterable[dict[str, int]]) -> list[Trial]:
        named = {f"{solver} with {params}": params for params in candidates}
        solvers = {name: bench.kernels(system, solver, params) for name, params in named.items()}
        return [
            Trial(solver, precision, named[name], seconds, *system.errors(x))
            for name, (seconds, x) in bench.race(solvers, scope.rounds).items()
        ]

    shapes = itertools.product(scope.tiles, scope.lanes)
    first = tried(BLOCKS, (_START | {"tile": tile, "lanes": lanes} for tile, lanes in shapes))
    best = _fastest(first, BLOCKS)
    rest = (
        best | {"block": block, "group": across, "group_rows": down}
        for block, (across, down) in itertools.product(scope.blocks, scope.groups)
    )
    twins = itertools.product(scope.lanes, sorted({across for across, _ in scope.groups}))
    return [
        *first,
        *tried(BLOCKS, (params for params in rest if params != best)),
        *tried(SUBSTITUTION, ({"lanes": lanes, "group": group} for lanes, group in twins)),
    ]


def _fastest(tried: Iterable[Trial], solver: str) -> dict[str, int]:
    own = [trial for trial in tried if trial.solver == solver]
    if not own:
        raise Error(f"The device could run the solve by {solver} in no configuration.")
    return min(own, key=lambda trial: trial.median_seconds).params


def tune_clblast(bench: Bench, scope: Scope, precision: Precision) -> str:
    """Leaves the bench's CLBlast with the GEMM that makes its own solve fastest, and names it."""
    system = bench.blur(scope.size, scope.size, CONDITION, precision)
    bench.load(system)

    def seconds(values: Mapping[str, int]) -> float:
        bench.call("set_clblast", "XgemmDirect", precision, values)
        for times, x in bench.race({CLBLAST_TUNED: bench.clblast(system)}, scope.rounds).values():
            if system.difference(x) <= MOST_DIFFERENCE:
                return median(times)
        return math.inf

    best = min(itertools.starmap(_direct_gemm, _CLBLAST_SHAPES), key=seconds)
    bench.call("set_clblast", "XgemmDirect", precision, best)
    return " ".join(f"{name}={value}" for name, value in best.items())


def _direct_gemm(side: int, down: int, across: int) -> dict[str, int]:
    groups = {"MDIMCD": down, "MDIMAD": down, "NDIMCD": across, "NDIMBD": across}
    vectors = {"VWMD": min(side // down, 8), "VWND": min(side // across, 8)}
    return {"WGD": side, **groups, **vectors, "KWID": 2, "PADA": 0, "PADB": 0}


def races(
    bench: Bench, rivals: Mapping[str, Bench], scope: Scope, tried: list[Trial]
) -> Iterator[Race]:
    """The winners are timed anew, also at sizes and in cases that they were not tuned for."""
    precision, best = tried[0].precision, _fastest(tried, BLOCKS)
    problems: list[tuple[int, dict[str, int]]]
    problems = [(size, {}) for size in sorted({scope.size, *scope.other_sizes})]
    for size, case in (*problems, *((scope.size, case) for case in _OTHER_CASES)):
        system = bench.blur(size, size, CONDITION, precision, **case)
        solvers = {
            TUNED: bench.kernels(system, BLOCKS, best),
            TUNED_LIKE_CLBLAST: bench.kernels(system, BLOCKS, best | {"block": CLBLAST_BLOCK}),
            SUBSTITUTION: bench.kernels(system, SUBSTITUTION, _fastest(tried, SUBSTITUTION)),
            **{name: rival.clblast(system) for name, rival in rivals.items()},
        }
        timed = bench.race(solvers, scope.rounds)
        seconds = {name: times for name, (times, _) in timed.items()}
        differences = {name: system.difference(x) for name, (_, x) in timed.items()}
        for name in (name for name in timed if differences[name] > MOST_DIFFERENCE):
            wrong = f"{name} disagrees with SciPy in {TYPES[precision]} at size {size}."
            bench.note("wrong solution", f"{wrong} Its time there is left out.")
        yield Race(precision, size, ", ".join(case) or "left, lower", seconds, differences)
