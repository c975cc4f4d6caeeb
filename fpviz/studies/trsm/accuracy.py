"""What inverting blocks costs as the condition number grows, and the lines that are to blame."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fpviz.analysis import Settings, stages
from fpviz.results.result import Result
from fpviz.studies.request import Request
from fpviz.studies.trsm.bench import SAMPLES, Bench
from fpviz.studies.trsm.model import (
    BLOCKS,
    CLBLAST,
    MEASURES,
    SCIPY,
    SUBSTITUTION,
    Precision,
    Share,
    Solved,
)
from fpviz.studies.trsm.scope import Scope
from fpviz.studies.trsm.systems import System, factor_system

_COLUMNS = 4


def errors(bench: Bench, scope: Scope, precision: Precision, clblast: bool) -> Iterator[Solved]:
    makers: dict[str, Callable[[int, int, float, int], System]] = {
        "blur": bench.blur,
        "factor": partial(factor_system, random_b=False),
        "factor, random b": partial(factor_system, random_b=True),
    }
    # Past this, rounding the matrix can make it singular.
    most = 1 / float(np.finfo(f"f{precision // 8}").eps)
    for name, make in makers.items():
        for condition in (each for each in scope.conditions if each < most):
            system = make(scope.order, _COLUMNS, condition, precision)
            solvers = {(SUBSTITUTION, 0): bench.kernels(system, SUBSTITUTION, {})}
            for block in scope.blocks:
                solvers[BLOCKS, block] = bench.kernels(system, BLOCKS, {"block": block})
            if clblast and precision > 16:
                solvers[CLBLAST, 0] = bench.clblast(system)
            solutions = bench.solutions(solvers)
            if precision > 16:
                solutions[SCIPY, 0] = system.by_scipy(system.a.dtype)
            for (solver, block), x in solutions.items():
                yield Solved(name, precision, system.condition, solver, block, *system.errors(x))


def analysed(bench: Bench, params: dict[str, int], blame: bool) -> Result:
    settings = Settings(bench.device.key, samples=0, blame=blame)
    loaded = Request(SAMPLES[BLOCKS], {"params": params}, settings, bench.monitor).load()
    return deque(stages(loaded, settings, bench.monitor), maxlen=1)[0]


def blame(bench: Bench, scope: Scope) -> Iterator[Share]:
    """Of the sample in float, at its own condition number."""
    for residual, measure in enumerate(MEASURES):
        for block in scope.blocks:
            params = {"n": scope.order, "block": block, "residual": residual}
            result = analysed(bench, params, blame=True)
            bench.caveats |= dict.fromkeys(result.caveats)
            lines = result.sites.to_dataframe().groupby(["kernel", "file", "line"])["blame"].sum()
            for (kernel, file, line), share in lines[lines != 0].items():
                yield Share(measure, block, kernel, file, int(line), float(share))
