"""Sets fpviz's search beside delta debugging over variables, on the four samples for tuning.

    python analyses/tuning.py [--device KEY] [--digits 3 6 9] [--keep-buffers] [SAMPLE ...]

It prints the tables of docs/how-to/tuning.md. Run it on an idle machine.
"""

import argparse
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd

import fpviz
from fpviz.analysis import Settings
from fpviz.compiler.toolchain import caches
from fpviz.runtime import pool
from fpviz.studies.tuning.api import loader
from fpviz.studies.tuning.model import LEAST_DIFFERENCE, Timing
from fpviz.studies.tuning.tuner import Goal, Tuner

# Large enough for the cost of a launch not to hide that of the arithmetic.
SAMPLES = {
    "nbody_step": {"n": 1024},
    "lennard_jones": {"side": 6},
    "euler_flux": {"cells": 65536},
    "hourglass": {"cells": 32},
}
QUIET = fpviz.Monitor()


def following(space, lowered):
    """These variables in float. An operation is in float if none of its operands is a double."""
    low = set(lowered) | {n for n in space.free if not space.knobs[n].variables}
    while wide := {
        reader
        for flow in space.graph.flows
        for reader, _ in flow.readers
        if flow.source not in low and reader in low and reader not in lowered
    }:
        low -= wide
    return dict.fromkeys(low, "float")


def delta_debugging(tuner):
    """Precimonious's search (Rubio-González et al., 2013), for few variables to keep in double.

    It is given every advantage that fpviz's search has: literals and math functions follow their
    operands, a variant that is slower only within the noise counts as no slower, and the winner is
    the fastest of all that it has met.
    """
    space, budget = tuner.space, tuner.goal.max_error
    variables = [number for number in space.free if space.knobs[number].variables]

    def speed(kept):
        candidate = space.candidate(following(space, set(variables) - set(kept)), {})
        if tuner.bench.errors(candidate, rough=True).error > budget:
            return 0
        point = tuner.record.measure(candidate)
        return point.timing.ratio if point and point.error <= budget else 0

    kept, present, count = ([], speed([]), 2) if speed([]) else (variables, 1.0, 2)
    while len(kept) > 1:
        parts = [part.tolist() for part in np.array_split(kept, min(count, len(kept)))]
        rests = [[number for number in kept if number not in part] for part in parts]
        best = max(parts + rests, key=speed)
        if speed(best) * LEAST_DIFFERENCE > present:
            count = 2 if best in parts else max(count - 1, 2)
            kept, present = best, speed(best)
        elif count < len(kept):
            count *= 2
        else:
            break
    deque(tuner.confirm(), maxlen=0)
    tuner.bench.release()


def fpviz_search(tuner):
    deque(tuner.search(QUIET), maxlen=0)


def tuner_for(sample, digits, device, storage):
    settings = Settings(device, norm_only=True)  # As the method that it is set beside.
    load = loader(sample, {"params": SAMPLES[sample]}, settings)
    return Tuner(load(0, {}, QUIET), load, settings, Goal(10.0**-digits, storage=storage), QUIET)


def timed(method, sample, digits, device, storage):
    """From nothing built to a confirmed winner."""
    pool.shut_down()
    with TemporaryDirectory() as empty, mock.patch.object(caches, "root", lambda: Path(empty)):
        start = time.monotonic()
        method(tuner := tuner_for(sample, digits, device, storage))
        seconds = time.monotonic() - start
        pool.shut_down()
    return tuner, seconds


def row(sample, digits, device, storage):
    ours, our_seconds = timed(fpviz_search, sample, digits, device, storage)
    theirs, their_seconds = timed(delta_debugging, sample, digits, device, storage)
    # The two winners and the ideal are timed once more, in the same rounds.
    winners = [tuner.record.candidate_of(tuner.found().best) for tuner in (ours, theirs)]
    ideal = ours.record.candidate_of(ours.found().ideal)
    first, second, everything = ours.bench.measure([*winners, ideal], thorough=True)
    ours.bench.release()
    gain = everything.timing.speedup - 1 or np.nan
    return {
        "Sample": sample,
        "Sites": len(ours.bench.baseline.plan.sites),
        "Digits": digits,
        "All-float error": everything.error,
        "Ideal": everything.timing.speedup,
        "fpviz": first.timing.speedup,
        "Share": (first.timing.speedup - 1) / gain,
        "Seconds": our_seconds,
        "DD": second.timing.speedup,
        "DD share": (second.timing.speedup - 1) / gain,
        "DD seconds": their_seconds,
        "fpviz / DD": Timing(first.timing.seconds, second.timing.seconds).speedup,
        "device": f"{ours.found().provenance.device}, {ours.found().provenance.driver}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=", ".join(SAMPLES))
    parser.add_argument("--digits", nargs="+", type=int, default=[3, 6, 9])
    parser.add_argument("--device")
    parser.add_argument("--keep-buffers", action="store_true", help="in the ideal variant too")
    arguments = parser.parse_args()
    if unknown := set(arguments.samples) - set(SAMPLES):
        parser.error(f"{unknown.pop()} is none of the samples for tuning")
    formats = dict.fromkeys(("Ideal", "fpviz", "DD", "fpviz / DD"), "{:.2f}")
    formats |= dict.fromkeys(("Share", "DD share"), "{:.0%}")
    formats |= {"Seconds": "{:.0f}", "DD seconds": "{:.0f}", "All-float error": "{:.1e}"}
    rows = []
    for digits in arguments.digits:
        for sample in arguments.samples or SAMPLES:
            rows.append(row(sample, digits, arguments.device, not arguments.keep_buffers))
            names = [name for name in rows[0] if name != "device"]
            if len(rows) == 1:
                print(f"On {rows[0]['device']}.\n\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
            cells = (formats.get(name, "{}").format(rows[-1][name]) for name in names)
            print(f"| {' | '.join(cells)} |", flush=True)
    table = pd.DataFrame(rows)
    missed = table[table["All-float error"] > 10.0 ** -table["Digits"]]
    print("\nMean shares where all-float misses the budget:")
    for digits, part in missed.groupby("Digits"):
        print(
            f"{digits} digits: fpviz {part['Share'].mean():.0%}, DD {part['DD share'].mean():.0%}"
        )


if __name__ == "__main__":
    main()
