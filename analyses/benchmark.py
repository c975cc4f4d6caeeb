"""Measures fpviz against its speed targets. docs/reference/figures.md has the method.

python analyses/benchmark.py --clang PATH
python analyses/benchmark.py --rows shadow,stochastic --workloads gemm
python analyses/benchmark.py --rows edit,slider --samples heat
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import geometric_mean

from benchmarks import kernels, nsan, waits
from benchmarks.tables import print_table

from fpviz import Error, workload
from fpviz.analysis import Settings
from fpviz.runtime import pool
from fpviz.runtime.devices import pick_device

JUDGED = ("nbody", "gemm", "heat")  # The targets are for these.
TIMED_ROWS = ("nsan", "shadow", "stochastic", "scaling")
ROWS = (*TIMED_ROWS, "memory", "edit", "slider", "help", "analyze")
Figures = dict[str, dict[str, float]]  # By workload or sample, and then by what was measured.

# Each gives a figure of one workload, if what it needs was measured.
KERNEL_COLUMNS = {
    "Native, ms": lambda f: f"{1e3 * f['native']:.1f}",
    "Shadow, ms": lambda f: f"{1e3 * f['shadow']:.1f}",
    "Sample, ms": lambda f: f"{1e3 * f['stochastic']:.1f}",
    "NSan, ms": lambda f: f"{1e3 * f['nsan']:.1f}",
    "NSan ÷ shadow": lambda f: f"{f['nsan'] / f['shadow']:.2f}",
    "Shadow ÷ native": lambda f: f"{f['shadow'] / f['native']:.1f}",
    "Sample ÷ native": lambda f: f"{f['stochastic'] / f['native']:.1f}",
    "10× the work": lambda f: f"{f['tenfold'] / f['shadow']:.1f}×",
    "Memory": lambda f: f"{f['factor']:.2f}× + {f['constant'] / 2**20:.1f} MiB",
    "First shadow run, with any builds not cached, s": lambda f: f"{f['first shadow']:.1f}",
}
SAMPLE_COLUMNS = {
    "Edit, s": lambda f: f"{f['edit']:.2f}",
    "Slider, s": lambda f: f"{f['slider']:.2f}",
    "`analyze`, s": lambda f: f"{f['analyze']:.2f}",
}


@contextmanager
def one_core() -> Iterator[None]:
    """For the workers and the ports, which inherit it."""
    cores = os.sched_getaffinity(0)
    pool.shut_down()
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        pool.shut_down()
        os.sched_setaffinity(0, cores)


def measure_kernels(options: argparse.Namespace) -> Figures:
    rows, figures = options.rows, {}
    settings = Settings(options.device, samples=1, blame=False, threads=1, timeout=600)
    clang = options.clang if "nsan" in rows else None
    with one_core():
        for name in options.workloads if set(rows) & {*TIMED_ROWS, "memory"} else ():
            print(f"Measuring {name}", file=sys.stderr)
            found = figures[name] = {}
            sized = name in JUDGED or options.all_sizes
            if set(rows) & set(TIMED_ROWS):
                scaling = sized and "scaling" in rows
                found |= kernels.times(name, settings, options.rounds, clang, scaling)
            if sized and "memory" in rows:
                found |= kernels.memory(name, settings)
    return figures


def measure_waits(options: argparse.Namespace) -> Figures:
    settings, samples = Settings(options.device), workload.samples()
    device = ["--device", options.device] if options.device else []
    ways = {
        "edit": lambda name: waits.edit(samples[name], settings),
        "slider": lambda name: waits.slider(samples[name], settings),
        "analyze": lambda name: waits.command(1, "analyze", name, *device),
    }
    figures: Figures = {}
    for row in (row for row in ways if row in options.rows):
        print(f"Measuring {row}", file=sys.stderr)
        for name in options.samples:
            figures.setdefault(name, {})[row] = ways[row](name)
    return figures


def targets(rows: list[str], judged: Figures, waited: Figures) -> Iterator[tuple[str, ...]]:
    def ratios(above: str, below: str) -> list[float]:
        return [found[above] / found[below] for found in judged.values()]

    def at_most(what: str, limit: float, measured: float, unit: str) -> tuple[str, ...]:
        met = "yes" if round(measured, 2) <= limit else "**no**"
        return what, f"≤ {limit:g}{unit}", f"{measured:.2f}{unit}", met

    def at_least(what: str, limit: float, measured: float) -> tuple[str, ...]:
        return what, f"≥ {limit:g}×", f"{measured:.2f}×", "yes" if measured >= limit else "**no**"

    kernel_rows = rows if judged else ()
    if "nsan" in kernel_rows:
        faster = ratios("nsan", "shadow")
        yield at_least("Shadow run's speed against NSan, geometric mean", 3, geometric_mean(faster))
        yield at_least("The same, worst workload", 1.5, min(faster))
    for row, what, limit in (("shadow", "Shadow run", 10), ("stochastic", "One sample", 6)):
        if row in kernel_rows:
            slower = geometric_mean(ratios(row, "native"))
            yield at_most(f"{what}'s time against native, geometric mean", limit, slower, "×")
    if "memory" in kernel_rows:
        factor = max(found["factor"] for found in judged.values())
        yield at_most("Device memory that grows with the launch, worst workload", 3, factor, "×")
    if "scaling" in kernel_rows:
        longer = max(ratios("tenfold", "shadow"))
        yield at_most("Time for ten times the work, worst workload", 11, longer, "×")
    for row, what, limit in (
        ("edit", "Edit to new heatmap", 2),
        ("slider", "Moving a slider", 0.5),
        ("analyze", "`fpviz analyze`, warm", 3),
    ):
        if row in rows:
            yield at_most(
                f"{what}, worst sample", limit, max(f[row] for f in waited.values()), " s"
            )
    if "help" in rows:
        yield at_most("`fpviz --help`", 0.3, waits.command(5, "--help"), " s")


def print_figures(title: str, figures: Figures, columns: dict) -> None:
    def cell(column: str, found: dict[str, float]) -> str:
        try:
            return columns[column](found)
        except KeyError:
            return ""

    cells = {column: [cell(column, found) for found in figures.values()] for column in columns}
    print_table([title, *figures], ([name, *row] for name, row in cells.items() if any(row)))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--clang", help="a clang that has NSan; without one, NSan is left out")
    parser.add_argument("--device", help="as for fpviz")
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds; default: 3")
    parser.add_argument(
        "--all-sizes", action="store_true", help="scaling and memory for the other workloads too"
    )
    choices = {"rows": ROWS, "workloads": [*kernels.LARGER], "samples": [*workload.samples()]}
    for name, known in choices.items():
        every = ",".join(known)
        parser.add_argument(f"--{name}", type=lambda t: t.split(","), default=every, help=every)
    options = parser.parse_args()
    for name, known in choices.items():
        if not set(getattr(options, name)) <= set(known):
            parser.error(f"--{name} takes some of {','.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if "nsan" in options.rows and not options.clang:
        print("Without --clang, NSan is left out.", file=sys.stderr)
        options.rows.remove("nsan")
    return options


def main(options: argparse.Namespace) -> None:
    device = pick_device(options.device)
    print(f"{device.name}; {device.platform} {device.driver}; {device.compute_units} compute units")
    if "nsan" in options.rows:
        print(f"NSan from {nsan.version(options.clang)}")
    figures = measure_kernels(options)
    print_figures("On one core" if device.kind == "cpu" else "", figures, KERNEL_COLUMNS)
    waited = measure_waits(options)
    print_figures("On all cores", waited, SAMPLE_COLUMNS)
    judged = {name: found for name, found in figures.items() if name in JUDGED}
    print_table(["", "Target", "Measured", "Met"], targets(options.rows, judged, waited))


if __name__ == "__main__":
    try:
        main(parse_options())
    except Error as error:
        sys.exit(f"error: {error}")
