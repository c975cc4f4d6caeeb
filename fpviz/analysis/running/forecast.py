"""Forecasts a long job's time from its first launches, and refuses at once what would time out."""

import math

import numpy as np

from fpviz.analysis.planning.tasks import blame_groups
from fpviz.analysis.running.runs import Runs
from fpviz.errors import Error
from fpviz.results.wording import wait

LONG_ITEMS = 2**28  # With fewer work-items in all, a trial would cost more than it saves.
_TRIAL_SHARE, _FEWEST_LAUNCHES = 0.004, 32
_SURE = 1.5  # A forecast may be this many times too long.
_SHADOW_RUNS = 5  # Or their like: the first, and those for the verdict and the timings.


def forecast(runs: Runs) -> None:
    """Tells `runs` how long the analysis will take. A fault is left for the first whole run."""
    plan, settings = runs.plan, runs.plan.settings
    launches = plan.job["launches"]
    items = np.cumsum([math.prod(launch["global_size"]) for launch in launches], dtype="f8")
    if runs.maker is None or items[-1] < LONG_ITEMS or len(launches) < _FEWEST_LAUNCHES:
        return
    kernels = [launch["kernel"] for launch in launches]
    # It takes in every kernel that runs often, since their costs for a work-item differ.
    firsts = (kernels.index(each) for each in set(kernels) if kernels.count(each) > 4)
    count = 1 + max(1, *firsts, int(np.searchsorted(items, _TRIAL_SHARE * items[-1])))
    if items[count - 1] > items[-1] / 8:
        return
    seconds: dict[str, float] = {}
    for name in ("check", "shadow", *(["sample 0"] if settings.samples else [])):
        task = runs.tasks[name] | {"name": "trial", "launches": count, "fetch": False}
        # A driver may finish its build in the first launch.
        for _ in range(2):
            if not (outcome := runs.attempt(task, "Trying the first launches")).ended_well:
                return
            whole_run = outcome.seconds * items[-1] / items[count - 1]
            seconds[name] = min(seconds.get(name, math.inf), whole_run)
    blaming = len(blame_groups(plan)) if settings.blame else 0
    least = seconds["check"] + seconds["shadow"] * _SHADOW_RUNS
    whole = least + seconds["shadow"] * blaming + seconds.get("sample 0", 0) * settings.samples
    if (longest := max(seconds.values())) > _SURE * settings.timeout:
        raise Error(
            f"From its first {count:,} launches, one run will take about {wait(longest)}, and the "
            f"limit is {settings.timeout:g} s. With --timeout {100 * math.ceil(longest / 40)}, the "
            f"analysis takes about {wait(whole)}, or {wait(least)} with --samples 0 --no-blame. Or "
            "make the problem smaller with --set."
        )
    runs.expect(whole)
