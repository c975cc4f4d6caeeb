"""Names the causes of the error in each output that is over its budget.

What a site looks like proves nothing: Kahan's compensation cancels wholly, and is right. So each
cause is backed by blame, or by an experiment that shows that it alone harms the output.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fpviz.analysis.causes.evidence import MOST_OF_A_KIND, Evidence, Laboratory, Origins
from fpviz.analysis.causes.roundings import Roundings
from fpviz.analysis.judging.judge import Judge
from fpviz.analysis.measures.phrases import births, named, place, times
from fpviz.analysis.measures.shadow_findings import ranked
from fpviz.analysis.running.output_errors import values_of
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.passes.shadows.experiments import EXPOSING_BITS
from fpviz.results.result import Finding, Result
from fpviz.runtime.job import Outcome


class Diagnosis:
    def __init__(self, runs: Runs, result: Result, judge: Judge) -> None:
        self.runs, self.plan, self.result = runs, runs.plan, result
        self.judge, self.baseline = judge, judge.focused

    def findings(self) -> tuple[Finding, ...]:
        given, laboratory = self.result.findings, Laboratory(self.runs, self.baseline)
        found = [finding for finding in given if not finding.spoils]
        for output in self.plan.outputs:
            spoiling = [f for f in given if f.spoils and f.output == output.name]
            if output.name not in self.judge.standards:
                found += spoiling
                continue
            if not spoiling and output.name not in self.judge.failures:
                continue
            evidence = Evidence(laboratory, self.result, self.judge.standards[output.name])
            values = evidence.dataset.value.values
            rounds = self.baseline.followed[output.name].relative_error(values) > evidence.budget
            causes = Roundings(evidence).findings() if rounds else []
            # It comes first, as it explains the NaNs and the flips too.
            contraction = self._contraction(evidence, causes, bool(spoiling))
            found += contraction
            found += [
                replace(f, origins=f.origins or (*evidence.origins(f.site),)) for f in spoiling
            ]
            found += self._flips(evidence, evidence.budget if rounds or spoiling else 0)
            found += [] if contraction else causes
        return ranked(found)

    def _flips(self, evidence: Evidence, floor: float) -> Iterator[Finding]:
        name, plan, metric = evidence.output.name, self.plan, evidence.metric
        true, followed = self.baseline.true[name], self.baseline.followed[name]
        harm = true.relative_size(followed.minus(true)) if metric["flips"].any() else 0
        if not harm > floor:
            return
        rows = evidence.suspects("flips", 1, list(range(len(plan.sites))))
        harms = {row: evidence.harm(row) if len(rows) > 1 else harm for row in rows}
        # If no flip does harm by itself, they do it together.
        rows = [row for row in rows if harms[row] >= harm / 10] or rows
        for row in sorted(rows, key=lambda row: -harms[row])[:MOST_OF_A_KIND]:
            origins = self._inexact_before(evidence, row)
            text = (
                f"{named(plan, plan.sites[row])} decides otherwise than exact arithmetic would, "
                f"{times(metric['flips'][row], metric['executions'][row])}."
            )
            text += f" Its operand is rounded {births(plan, origins)}." if origins else ""
            yield evidence.finding("flip", row, text, origins, min(harms[row], harm) or harm)

    def _inexact_before(self, evidence: Evidence, row: int) -> Origins:
        """Blame does not pass through a decision, so these are the roundings that feed it."""
        local, sites = evidence.metric["local_bits_max"], self.plan.sites
        rows = [r for r in np.argsort(-local).tolist() if local[r] and sites[r].rounds]
        return dict.fromkeys([r for r in rows if self.plan.reaches(r, row)][:MOST_OF_A_KIND])

    @cached_property
    def _uncontracted(self) -> Outcome | None:
        outcome = self.runs.attempt("uncontracted", "Trying the kernel without contraction")
        return outcome if outcome.ended_well else None

    def _contraction(
        self, evidence: Evidence, causes: list[Finding], spoilt: bool
    ) -> list[Finding]:
        """Takes the place of the other causes, if the error goes when nothing is fused."""
        plan, output = self.plan, evidence.output
        # One that only steers a branch feeds no output.
        flipping = np.flatnonzero(evidence.metric["flips"]).tolist()
        rows = [
            row
            for row, site in enumerate(plan.sites)
            if site.contracted
            and (row in evidence.feeders or any(plan.reaches(row, other) for other in flipping))
        ]
        rows = evidence.suspects("local_bits_max", EXPOSING_BITS, rows)
        if not rows or plan.settings.emulates or "uncontracted" not in self.runs.tasks:
            return []
        if self._uncontracted is None:
            return []
        values = values_of(output, self._uncontracted)
        reference = self.baseline.true[output.name]
        error = reference.relative_error(values)
        cured = not reference.spoilt(values)
        # An error that is only just over the budget can fall under it by chance.
        if not (cured and error <= evidence.budget and (spoilt or 4 * error < evidence.error)):
            return []
        if spoilt and (~np.isfinite(values)).sum() >= evidence.dataset.attrs["nonfinite"]:
            return []
        row = next((f.site for f in causes if f.site is not None and f.site in rows), rows[0])
        text = (
            f"The compiler fuses one product on line {place(plan, plan.sites[row])} and rounds the "
            f"other term, so the two no longer cancel exactly. With nothing fused, the error is "
            f"{error:.2g}."
        )
        harm = math.inf if spoilt else evidence.error
        remedy = "contraction in CUDA" if plan.is_cuda else ""
        return [evidence.finding("contraction", row, text, {row: None}, harm, remedy)]
