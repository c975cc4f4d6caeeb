"""Builds, checks and times every mix of double and float, to show what types alone could gain.

    python analyses/tuning_ceiling.py [--device KEY] [--digits 6] [--groups 10] [SAMPLE ...]

docs/reference/figures.md has the method. Run it on an idle machine.
"""

import argparse
import itertools
import sys
from collections import defaultdict

from benchmarks.tables import table
from benchmarks.tuning import SAMPLES, fpviz_search, share, tuner_for, types_alone

AT_ONCE = 16  # Variants that are built and then timed together. A worker keeps 48 builds.
# How many of the fastest go on to each further heat, and its rounds.
HEATS = ((64, 7), (12, 21))
FINAL_ROUNDS = 101
LEAST_STEP = 1.01  # Less than a speed-up that is reported, so that small gains can add up.


def rough_errors(tuner, candidates):
    tuner.bench.foresee(candidates, rough=True)
    return [tuner.bench.errors(candidate, rough=True).error for candidate in candidates]


def in_float(space, knobs):
    return space.candidate(dict.fromkeys(knobs, "float"), {})


def grouped(space, knobs, most):
    """Each buffer is a group, and each line. Neighbouring lines that run least are joined."""

    def line(number):
        knob = space.knobs[number]
        places = [each.position for each in knob.operations] or [at for _, at in knob.variables]
        return min(line for _, line, _ in places)

    def work(group):
        return sum(space.executions(each) for n in group for each in space.knobs[n].operations)

    buffers, by_line = [], defaultdict(list)
    for number in knobs:
        if space.knobs[number].buffers:
            buffers.append([number])
        else:
            by_line[line(number)].append(number)
    lines = [by_line[number] for number in sorted(by_line)]
    while len(lines) > max(most - len(buffers), 1):
        at = min(range(len(lines) - 1), key=lambda at: work(lines[at] + lines[at + 1]))
        lines[at : at + 2] = [lines[at] + lines[at + 1]]
    return buffers + lines


def batches(items):
    return (items[first : first + AT_ONCE] for first in range(0, len(items), AT_ONCE))


def timed(tuner, candidates, rounds):
    timings = [each for part in batches(candidates) for each in tuner.bench.time(part, rounds, 0)]
    return list(zip(candidates, timings, strict=True))


def by_speed(pairs):
    return [candidate for candidate, _ in sorted(pairs, key=lambda pair: -pair[1].ratio)]


def ranked_within_budget(tuner, candidates):
    pairs = []
    for done, part in enumerate(batches(candidates)):
        print(f"{done * AT_ONCE} of {len(candidates)}  ", end="\r", file=sys.stderr)
        fits = [error <= tuner.goal.max_error for error in rough_errors(tuner, part)]
        pairs += timed(tuner, list(itertools.compress(part, fits)), 3)
    return by_speed(pairs)


def fastest(tuner, ranked):
    """The first of many noisy timings flatters itself, so the leaders are timed again."""
    for count, rounds in HEATS:
        ranked = by_speed(timed(tuner, ranked[:count], rounds))
    return ranked[0]


def refined(tuner, best, knobs):
    """Groups are coarse, so each knob is then turned on its own, for as long as one gains."""
    space = tuner.space
    while True:
        choice = dict(best.choice)
        turned = [
            {n: "float" if space.precision(choice, n) == "double" else "double"} for n in knobs
        ]
        neighbours = [space.candidate(choice | each, {}) for each in turned]
        rival = fastest(tuner, ranked_within_budget(tuner, neighbours))
        held, challenged = tuner.bench.time([best, rival], FINAL_ROUNDS, 0)
        if challenged.ratio < LEAST_STEP * held.ratio:
            return best
        best = rival


def row(sample, digits, most_groups, device):
    tuner = tuner_for(sample, digits, device, storage=True)
    fpviz_search(tuner)
    space, budget, found = tuner.space, tuner.goal.max_error, tuner.found()
    alone = rough_errors(tuner, [in_float(space, [number]) for number in space.free])
    open_knobs = [n for n, error in zip(space.free, alone, strict=True) if error <= budget]
    groups = grouped(space, open_knobs, most_groups)
    mixes = [
        in_float(space, itertools.chain(*itertools.compress(groups, lowered)))
        for lowered in itertools.product((False, True), repeat=len(groups))
    ]
    keeping = ranked_within_budget(tuner, mixes)
    all_float, searched = map(tuner.record.candidate_of, (found.ideal, types_alone(tuner)))
    leaders = [searched, fastest(tuner, keeping)]
    highest = fastest(tuner, [refined(tuner, each, open_knobs) for each in leaders])
    ideal, ours, mix, ceiling = tuner.bench.time([all_float, *leaders, highest], FINAL_ROUNDS, 0)
    tuner.bench.release()
    timings = {"fpviz, no moves": ours, "Best mix": mix, "Ceiling": ceiling}
    shares = [share(each, ideal) for each in timings.values()]
    cells = {
        "Sample": sample,
        "Knobs": len(space.free),
        "Must be double": len(space.free) - len(open_knobs),
        "Mixes": len(mixes),
        "Within budget": len(keeping),
        "Ideal": f"{ideal.speedup:.2f}",
    }
    for name, each in timings.items():
        cells[name] = f"{each.speedup:.2f} ({share(each, ideal):.0%})"
    return cells, shares, f"{found.provenance.device}, {found.provenance.driver}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=", ".join(SAMPLES))
    parser.add_argument("--digits", type=int, default=6)
    parser.add_argument("--groups", type=int, default=10, help="each doubles the time")
    parser.add_argument("--device")
    arguments = parser.parse_args()
    if unknown := set(arguments.samples) - set(SAMPLES):
        parser.error(f"{unknown.pop()} is none of the samples for tuning")
    choices = arguments.digits, arguments.groups, arguments.device
    rows = [row(sample, *choices) for sample in arguments.samples or SAMPLES]
    cells, every, devices = zip(*rows, strict=True)
    print(f"On {devices[0]}.\n\n{table(cells)}")
    means = (sum(shares) / len(shares) for shares in zip(*every, strict=True))
    print(
        "\nMean shares: fpviz without moves {:.0%}, best mix {:.0%}, ceiling {:.0%}".format(*means)
    )


if __name__ == "__main__":
    main()
