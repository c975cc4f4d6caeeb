"""The verdict and the references, each held against mpmath."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import formulas
from benchmarks.tables import table

FORMULAS = range(1000, 1100)  # Their seeds. The tests use others.
DRAWS = 500  # From each of a function's ranges.


def verdict_section(options: argparse.Namespace) -> Iterator[str]:
    summary, _ = formulas.survey(FORMULAS, options.device)
    yield summary


def references_section(_: argparse.Namespace) -> Iterator[str]:
    # The ranges and the judge are the tests', which draw fewer arguments.
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from tests.support.double_double_accuracy import FUNCTIONS, draw, errors, references
    from tests.support.double_double_device import PRECISIONS, evaluate

    worst: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for precision in PRECISIONS:
        drawn = {name: draw(name, DRAWS, precision) for name in FUNCTIONS}
        arguments = {(name, ""): rows[precision.kept(rows)] for name, rows in drawn.items()}
        devices = evaluate(arguments, precision)
        for (name, label), rows in arguments.items():
            expected, family = references(name, rows), worst[FUNCTIONS[name].family]
            for results in devices.values():
                error = errors(results[name, label], expected, precision).max()
                family[precision.name] = max(family[precision.name], error)
    yield table(
        {"Family": family} | {name: f"{error:.2g}" for name, error in found.items()}
        for family, found in worst.items()
    )
    ran_on = "; ".join(devices)
    yield f"These are the worst of {DRAWS} arguments from each range, on all devices ({ran_on})."
