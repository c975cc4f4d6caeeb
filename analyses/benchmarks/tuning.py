"""Sets fpviz's search beside delta debugging over variables, on the four samples for tuning."""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from benchmarks.conditions import nothing_built
from benchmarks.tables import table

import fpviz
from fpviz.analysis import Settings
from fpviz.studies.request import Request
from fpviz.studies.tuning.points import LEAST_DIFFERENCE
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
    load = Request(sample, {"params": SAMPLES.get(sample)}, settings).load_with
    return Tuner(load(0, {}, QUIET), load, settings, Goal(10.0**-digits, storage=storage), QUIET)


def timed(method, sample, digits, device, storage):
    """From nothing built to a confirmed winner."""
    with nothing_built():
        start = time.monotonic()
        method(tuner := tuner_for(sample, digits, device, storage))
        return tuner, time.monotonic() - start


def types_alone(tuner):
    """The best of the variants that make no move."""
    found, record = tuner.found(), tuner.record
    plain = (point for point in found.points if not record.candidate_of(point).moves)
    return replace(found, points=tuple(plain)).best


def moves_of(tuner):
    kinds = {move.kind for move in tuner.record.candidate_of(tuner.found().best).moves}
    return ", ".join(sorted(kinds)) or "none"


def share(timing, ideal):
    return (timing.speedup - 1) / (ideal.speedup - 1 or np.nan)


def row(sample, digits, device, storage):
    """The table's cells, and the shares: of the two searches, and of ours without moves."""
    ours, our_seconds = timed(fpviz_search, sample, digits, device, storage)
    theirs, their_seconds = timed(delta_debugging, sample, digits, device, storage)
    # The two winners and the ideal are timed once more, in the same rounds.
    winners = [tuner.record.candidate_of(tuner.found().best) for tuner in (ours, theirs)]
    others = map(ours.record.candidate_of, (types_alone(ours), ours.found().ideal))
    first, second, types, everything = ours.bench.measure([*winners, *others], thorough=True)
    ours.bench.release()
    shares = [share(winner.timing, everything.timing) for winner in (first, second, types)]
    cells = {
        "Sample": sample,
        "All-float error": f"{everything.error:.1e}",
        "Ideal": f"{everything.timing.speedup:.2f}",
        "fpviz": f"{first.timing.speedup:.2f}",
        "Share": f"{shares[0]:.0%}",
        "Moves": moves_of(ours),
        "Share by types alone": f"{shares[2]:.0%}",
        "Seconds": f"{our_seconds:.0f}",
        "DD": f"{second.timing.speedup:.2f}",
        "DD share": f"{shares[1]:.0%}",
        "DD seconds": f"{their_seconds:.0f}",
    }
    return cells, shares


def section(options: argparse.Namespace) -> Iterator[str]:
    storage = not options.keep_buffers
    rows = [row(sample, options.digits, options.device, storage) for sample in SAMPLES]
    ours, theirs, types = np.mean([shares for _, shares in rows], axis=0)
    yield table(cells for cells, _ in rows)
    buffers = "free to change type" if storage else "keeping their types"
    yield (
        f"At a budget of 1e-{options.digits}, with buffers {buffers}, "
        f"the mean share is {ours:.0%}, against DD's {theirs:.0%}. "
        f"By types alone it is {types:.0%}."
    )
