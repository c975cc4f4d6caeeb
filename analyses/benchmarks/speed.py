"""The instrumented runs against native code and LLVM's NSan."""

import argparse
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks import kernels, nsan
from benchmarks.conditions import one_core
from benchmarks.tables import table

from fpviz.analysis import Settings

JUDGED = ("nbody", "gemm", "heat")  # The targets are for these.
# Each row's target, how the judged workloads are summed up for it, and the two figures divided.
RATIOS = {
    "NSan ÷ shadow": ("mean ≥ 4", geometric_mean, "nsan", "shadow"),
    "Shadow ÷ native": ("mean ≤ 8", geometric_mean, "shadow", "native"),
    "Sample ÷ native": ("mean ≤ 6", geometric_mean, "stochastic", "native"),
    "Tenfold work ÷ shadow": ("worst ≤ 11", max, "tenfold", "shadow"),
    "Memory ÷ buffers": ("worst ≤ 3", max, "shadow bytes", "own bytes"),
}


def rows(figures: dict[str, dict[str, float]]) -> Iterator[dict[str, str]]:
    times = {name: f"{1e3 * found['native']:.1f}" for name, found in figures.items()}
    yield {"On one core": "Native, ms", "Target": "", "Measured": "", **times}
    for title, (target, summary, above, below) in RATIOS.items():
        ratios = {
            name: found[above] / found[below] for name, found in figures.items() if above in found
        }
        complete = all(name in ratios for name in JUDGED)
        measured = f"{summary(ratios[name] for name in JUDGED):.2f}" if complete else "not measured"
        cells = {
            name: f"{ratio:.4g}" if ratio > 999 else f"{ratio:.3g}"
            for name, ratio in ratios.items()
        }
        yield {"On one core": title, "Target": target, "Measured": measured, **cells}


def section(options: argparse.Namespace) -> Iterator[str]:
    rival = options.clang and nsan.version(options.clang)
    settings = Settings(options.device, samples=1, blame=False, threads=1, timeout=600)
    figures = {}
    with one_core():
        for name in options.workloads:
            figures[name] = kernels.times(name, settings, options.clang, scaling=name in JUDGED)
            if name in JUDGED:
                figures[name] |= kernels.memory(name, settings)
    yield table(rows(figures))
    yield f"NSan is from {rival}." if rival else "NSan was left out, since no `--clang` was given."
