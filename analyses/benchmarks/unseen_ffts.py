"""`fpviz.fft` on the host, at shapes drawn at random. Each signal is timed by itself."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.fft

import fpviz
from fpviz.fft.candidates import CANDIDATES, GROUPS
from fpviz.fft.error_measures import BUDGETS, L2, Reference
from fpviz.fft.signal_batch import Batch
from fpviz.monitor import Monitor
from fpviz.runtime.devices import pick_device
from fpviz.runtime.timing import seconds_of
from fpviz.studies.calibration import signals
from fpviz.studies.calibration.bench import Bench, typed
from fpviz.studies.calibration.model import NEAR

SHAPES, DRAWS = 150, 32
SIZES = {"2¹² to 2¹⁵": (12, 15), "2¹⁵ to 2¹⁸": (15, 18), "2¹⁸ to 2²⁰": (18, 20)}
FAMILIES = (*signals.TRAINED, *signals.HELD_OUT, signals.peaks)


def random_rows(random: np.random.Generator, elements: float) -> np.ndarray:
    """The length is a power of two, a product of small primes or any number, equally often."""
    any_one = int(2 ** random.uniform(7, math.log2(elements)))
    lengths = 2 ** int(math.log2(any_one)), scipy.fft.next_fast_len(any_one, real=True)
    length = int(random.choice([*lengths, min(any_one, 130_000 - any_one % 1000)]))
    shape, (single, real) = (max(int(elements / length), 1), length), random.random(2) < 0.5
    while True:
        rows = signals.draw(random.choice(FAMILIES), random, shape, real)
        if not single or 1e-30 < np.abs(rows).max() < 1e30:
            return typed(rows, single, real)


def scipy_in_double(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    wide = rows.astype(np.promote_types(rows.dtype, float), copy=False)
    return scipy.fft.fft(wide, overwrite_x=wide is not rows).astype(dtype, copy=False)


def trials(bench: Bench, model: Path, rows: np.ndarray) -> Iterator[dict[str, float]]:
    options = {"model": model, "candidates": "host"}
    steps = (np.arange(DRAWS) + bench.random.random()) / DRAWS
    budgets = np.exp(np.interp(steps, (0, 1), np.log(BUDGETS[L2]))).tolist()
    first = seconds_of(partial(fpviz.fft.fft, rows, max_error=budgets[-1], **options))
    able = [each for each in bench.candidates if each.takes(rows.shape[1])]
    errors, _ = bench.errors(Batch(rows), able)
    reference = Reference(scipy.fft.fft(rows.astype(np.clongdouble)))
    timed = fpviz.fft.plan(rows, timed=True, **options)
    calls, routes, measured = {}, [], {}
    for budget in budgets:
        choice = fpviz.fft.explain(rows, max_error=budget, **options)
        plan = replace(timed, max_error=budget)
        dtype, planned = choice.values.dtype, plan.explain(rows)
        story = choice.candidate, choice.discarded, planned.candidate, planned.discarded
        routes.append(route := (*story, dtype, choice.looked))
        if route in measured:  # The same work gives the same values.
            continue
        measured[route] = max(reference.errors(c.values)[L2].max() for c in (choice, planned))
        calls["fft", route] = partial(fpviz.fft.fft, rows, max_error=budget, **options)
        calls["plan", route] = partial(plan, rows)
        calls["scipy", dtype] = partial(scipy_in_double, rows, dtype)
        calls |= {(name, dtype): call for name, call in bench.calls(rows, able, dtype).items()}
    with np.errstate(all="ignore"):
        seconds = bench.seconds(calls)
    for budget, route in zip(budgets, routes, strict=True):
        chosen, discarded, planned, replanned, dtype, _ = route
        alone = {each.name: seconds[each.name, dtype] for each in able}
        double = min(alone[each.name] for each in able if not each.narrow)
        best = min(alone[name] for name in alone if errors[name][L2].max() <= budget)
        yield {
            "near": alone[chosen] <= NEAR * best and not discarded,
            "plan near": alone[planned] <= NEAR * best and not replanned,
            "missed": measured[route] > budget,
            "fft": double / seconds["fft", route],
            "plan": double / seconds["plan", route],
            "hindsight": double / best,
            "scipy": seconds["scipy", dtype] / seconds["fft", route],
            "first": first / seconds["fft", routes[-1]],
        }


def scores(device: str, model: Path, seed: int) -> Iterator[dict[str, str]]:
    random, host = np.random.default_rng(seed), [CANDIDATES[name] for name in GROUPS["host"]]
    bench = Bench(pick_device(device), host, 0, random, Monitor())
    for size, powers in SIZES.items():
        sizes = 2 ** random.uniform(*powers, SHAPES // len(SIZES))
        found = pd.DataFrame(
            trial for each in sizes for trial in trials(bench, model, random_rows(random, each))
        )
        mean = found.mean()
        yield {
            "Elements": size,
            "Within 10%": f"{mean['near']:.1%}",
            "Missed": f"{mean['missed']:.2%}",
            "Speed-up": f"{mean['fft']:.2f}×",
            "Timed plan": f"{mean['plan near']:.1%}, {mean['plan']:.2f}×",
            "Hindsight": f"{mean['hindsight']:.2f}×",
            "Over SciPy in double": f"{mean['scipy']:.2f}×",
            "First call ÷ later ones": f"{found['first'].median():.1f}",
        }
