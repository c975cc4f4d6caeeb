"""The waits for kernels that are drawn at random from a folder, unedited and with no workload."""

import argparse
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import cold_and_warm
from benchmarks.conditions import nothing_built
from benchmarks.tables import table
from coverage import Options, Record, kernels_in, options_for, read_rules
from screenshot import dashboard

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.planning.forms import LARGE
from fpviz.plots import Heatmap, to_bokeh

KERNELS = 24


def _drawn(options: argparse.Namespace) -> Iterator[tuple[Record, Options]]:
    """One kernel from each file."""
    folder, rules = options.public.resolve(), read_rules(options.public_options)
    draws = random.Random(options.seed)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.cl"))
    for file in draws.sample(files, len(files)):
        given = options_for(folder, file, rules)
        with suppress(fpviz.Error):
            if records := [record for record in kernels_in(file, given) if not record.outcome]:
                yield draws.choice(records), given


def _in_python(record: Record, given: Options, device: str) -> dict[str, float]:
    choices = {"kernel": record.kernel, "defines": given.defines, "includes": given.includes}
    with nothing_built():
        fpviz.analyze("summation", device, samples=0, blame=False)  # The workers start.
        start = time.perf_counter()
        loaded = workload.load(given.sources, device=device, **choices)
        with closing(stages(loaded, Settings(device))) as results:
            to_bokeh(Heatmap(next(results)))
            found = {"Python: to the heatmap": time.perf_counter() - start}
            list(results)
    return found | {"Python: whole": time.perf_counter() - start}


def measure(record: Record, given: Options, options: argparse.Namespace) -> dict[str, float]:
    target = [*given.sources, "--kernel", record.kernel, "--device", options.device]
    target += [*(f"-D{each}" for each in given.defines), *(f"-I{each}" for each in given.includes)]
    found = {}
    with TemporaryDirectory() as folder:
        for checkout in dict.fromkeys([None, options.against]):
            name = f", {options.against_name}" if checkout else ""
            cold, warm = cold_and_warm(["analyze", *target], Path(folder), checkout)
            found |= {f"`analyze`, cold{name}": cold, f"`analyze`, warm{name}": warm}
    found |= _in_python(record, given, options.device)
    if len(given.sources) == 1:  # The dashboard opens no more.
        with nothing_built():
            start = time.perf_counter()
            with dashboard(*target):
                found["Dashboard: from its start"] = time.perf_counter() - start
    return found


def section(options: argparse.Namespace) -> Iterator[str]:
    waits: list[tuple[int, dict[str, float]]] = []
    for record, given in _drawn(options):
        with suppress(subprocess.CalledProcessError):
            waits.append((record.sites, measure(record, given, options)))
        if len(waits) == KERNELS:
            break
    if not waits:
        raise fpviz.Error(f"No kernel in {options.public} could be analysed.")

    def cell(title: str, kept: list[dict[str, float]]) -> str:
        seconds = [found[title] for found in kept if title in found]
        return f"{statistics.median(seconds):.1f}, {max(seconds):.1f}" if seconds else ""

    large = [found for sites, found in waits if sites > LARGE]
    columns = {f"All {len(waits)}": [found for _, found in waits]}
    columns[f"The {len(large)} of over {LARGE} sites"] = large
    yield table(
        {"Seconds: median, worst": title} | {name: cell(title, of) for name, of in columns.items()}
        for title in dict.fromkeys(title for _, found in waits for title in found)
    )
    sites = [sites for sites, _ in waits]
    yield (
        f"They were drawn with seed {options.seed}, and have {min(sites)} to {max(sites):,} sites."
    )
