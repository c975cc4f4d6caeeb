"""Each command's wait, with empty caches and then again, and beside another checkout's."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.conditions import nothing_built
from benchmarks.tables import table

from fpviz import workload

# A small kernel, and two large ones in double. Each has the parameter that is swept.
SAMPLES = {"variance": "offset=1,100,1e4", "euler_flux": "ripple=0.001,0.01,0.1"}
SAMPLES |= {"hourglass": "corner=1,10,100"}


def seconds(arguments: Sequence[object], folder: Path, checkout: Path | None = None) -> float:
    """Raises `subprocess.CalledProcessError` if the command is refused."""
    environment = os.environ | ({"PYTHONPATH": str(checkout.absolute())} if checkout else {})
    command = [sys.executable, "-m", "fpviz", *map(str, arguments)]
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, cwd=folder, env=environment, check=False)
    if run.returncode == 2:
        run.check_returncode()
    return time.perf_counter() - start


def cold_and_warm(
    arguments: Sequence[object], folder: Path, checkout: Path | None = None
) -> tuple[float, float]:
    with nothing_built():
        return seconds(arguments, folder, checkout), seconds(arguments, folder, checkout)


def _cell(waits: tuple[float, float]) -> str:
    return "{:.1f}, {:.1f}".format(*waits)


def _waits(name: str, options: argparse.Namespace, folder: Path) -> dict[str, str]:
    sample, device = workload.samples()[name], ("--device", options.device)
    target, found = (sample.workload, *device), {}
    found["`analyze`"] = _cell(cold_and_warm(["analyze", *target], folder))
    if options.against:
        theirs = cold_and_warm(["analyze", *target], folder, options.against)
        found[f"`analyze`, {options.against_name}"] = _cell(theirs)
    commands = {
        "`analyze -o`": ["analyze", *target, "-o", "saved.nc"],
        "`export`": ["export", "saved.nc", "-o", "figures"],
        "`starter`": ["starter", sample.source],
        "`sweep`, 3 points": ["sweep", *target, "--over", SAMPLES[name]],
        "`stress`": ["stress", *target],
        "`compare`": ["compare", *target],
        "`bits`": ["bits", *target, "--max-error", 0.2],
    }
    return found | {title: _cell(cold_and_warm(each, folder)) for title, each in commands.items()}


def section(options: argparse.Namespace) -> Iterator[str]:
    waits = {}
    for name in SAMPLES:
        with TemporaryDirectory() as folder:
            waits[name] = _waits(name, options, Path(folder))
    yield table(
        {"Seconds: cold, warm": title} | {name: found[title] for name, found in waits.items()}
        for title in waits["variance"]
    )
