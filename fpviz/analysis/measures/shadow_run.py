"""The shadow run, which gives every site's metrics and every output's error."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measures import shadow_findings
from fpviz.analysis.running import faults
from fpviz.analysis.running.output_errors import Reference, output_dataset, values_of
from fpviz.analysis.running.runs import Runs
from fpviz.analysis.running.site_metrics import Totals
from fpviz.results.result import Result
from fpviz.results.saved import Caveat
from fpviz.runtime.job import Outcome

UNRELIABLE = "unreliable reference"


@dataclass(frozen=True)
class Baseline:
    """The references of the shadow run."""

    followed: Mapping[str, Reference]  # It takes the value's decisions.
    true: Mapping[str, Reference]  # It takes its own; the same, where there was no flip.
    # What the outputs that are updated in place held at the start.
    before: Mapping[str, NDArray[Any]] = field(default_factory=dict)


class Measured(NamedTuple):
    result: Result
    totals: Totals
    baseline: Baseline


def shadow_run(runs: Runs) -> Measured:
    plan, device = runs.plan, runs.runner.device
    outcome = runs.must("shadow", "Running with shadow precision")
    runs.caveats += faults.restarts(runs.builds["shadow"], outcome)
    totals = Totals.of(plan, outcome)
    followed = true = runs.references("shadow", outcome)
    if totals.per_site("flips").any():
        lost = "The outputs' errors are unknown: the reference, left to decide for itself, failed."
        free = runs.may("free", "Running the reference on its own", UNRELIABLE, lost)
        runs.caveats += faults.restarts(runs.builds["free"], free or Outcome())
        true = runs.references("free", free)
    outputs = {
        output.name: output_dataset(output, values_of(output, outcome), true[output.name])
        for output in plan.outputs
    }
    before = {
        output.name: values_of(output, outcome, "before")
        for output in plan.outputs
        if f"before/{output.buffer}" in outcome.arrays
    }
    provenance = replace(
        plan.provenance,
        device=f"{device.name} ({device.key})",
        driver=f"{device.platform} {device.driver}",
    )
    result = Result(totals.sites(), totals.tiles(), outputs, provenance, steps=totals.steps())
    _note_doubts(runs, result, totals, outcome)
    found = [
        *shadow_findings.nonfinite(plan, totals, result),
        *shadow_findings.promotions(plan, totals),
    ]
    result = replace(result, findings=shadow_findings.ranked(found))
    return Measured(result, totals, Baseline(followed, true, before))


def _note_doubts(runs: Runs, result: Result, totals: Totals, outcome: Outcome) -> None:
    for name, output in result.outputs.items():
        if count := output.attrs["nonfinite"]:
            message = (
                f"{count:,} elements of `{name}` are not finite, and are left out of its error."
            )
            runs.note("non-finite", message)
    for site in (runs.plan.sites[row] for row in np.flatnonzero(totals.too_small())):
        message = (
            f"{site.file}:{site.line}: some results are too small for the device's reference, so "
            "this line's own figures are unreliable."
        )
        runs.caveats.append(Caveat(UNRELIABLE, message, site.file, site.line))
    if sizes := " or ".join(map(str, outcome.sub_group_sizes)):
        runs.note("emulated", f"Sub-groups are emulated, with {sizes} work-items each.")
