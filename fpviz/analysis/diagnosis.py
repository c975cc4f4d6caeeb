"""Names the causes of the error in each output that is over its budget.

What a site looks like proves nothing: Kahan's compensation cancels wholly, and is right. So each
cause is backed by blame, or by an experiment that shows that it alone harms the output.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.blame import Baseline, contributions
from fpviz.analysis.findings import finding_at, ranked
from fpviz.analysis.origins import with_birthplaces
from fpviz.analysis.outputs import values_of
from fpviz.analysis.plan import Output
from fpviz.analysis.result import Finding, Result
from fpviz.analysis.runs import Runs
from fpviz.analysis.sentences import births, kept, line_of, named
from fpviz.analysis.sites import Totals
from fpviz.instrument.experiments import EXPOSING_BITS
from fpviz.ir.formats import parse_format

_ORIGIN, _CULPRIT = 0.05, 0.15  # The blame at which a site is mentioned, and gets a finding.
_STALLING = 0.05  # The share of a sum's terms that must vanish for it to be called absorption.
_MOST_EXPERIMENTS, _MOST_OF_A_KIND = 32, 3


class Diagnosis:
    def __init__(self, runs: Runs, result: Result, totals: Totals, baseline: Baseline) -> None:
        self.runs, self.plan, self.result = runs, runs.plan, result
        self.totals, self.baseline = totals, baseline
        self.metric = {name: result.sites[name].values for name in result.sites.data_vars}
        self._effects: dict[int, NDArray[Any] | None] = {}

    def findings(self) -> tuple[Finding, ...]:
        found = [
            self._with_origins(finding)
            for finding in with_birthplaces(self.runs, self.result, self.totals)
        ]
        for index, output in enumerate(self.plan.outputs):
            name = output.name
            values, budget = self.result.outputs[name].value.values, self.plan.budget(output)
            spoilt = any(f.output == name and f.spoils for f in found)
            if spoilt or self.result.outputs[name].attrs["relative_error"] > budget:
                rounding = self.baseline.followed[name].relative_error(values)
                causes = list(self._rounding(index, output)) if rounding > budget else []
                found += self._flips(index, output, budget * (rounding > budget or spoilt))
                found += self._contraction(output, causes) or causes
        return ranked(found)

    def _shares(self, output: str) -> NDArray[np.float64]:
        shares: NDArray[np.float64] = self.result.blame.share.sel(output=output).values
        return shares

    def _origins(self, output: str, row: int) -> dict[int, float]:
        """The blamed sites whose error arrives at this one."""
        shares = self._shares(output)
        rows = [r for r in np.argsort(-shares).tolist() if shares[r] >= _ORIGIN]
        return {r: float(shares[r]) for r in rows if r == row or self.plan.reaches(r, row)}

    def _with_origins(self, finding: Finding) -> Finding:
        if finding.kind != "nan" or finding.site is None:
            return finding
        origins = self._origins(finding.output, finding.site)
        return replace(finding, origins=tuple(origins) or (finding.site,))

    def _harm(self, index: int, row: int) -> float:
        """The relative error that this site's large local errors, or its flips, cause alone."""
        if row not in self._effects:
            self._effects[row] = contributions(self.runs, self.baseline, "expose", [row])
        effect = self._effects[row]
        error = float(self.result.outputs[self.plan.outputs[index].name].attrs["relative_error"])
        # Untried, or it sent the kernel astray: either way it cannot be cleared.
        return error if effect is None else error * float(effect[index, 1])

    def _suspects(self, field: str, least: float, rows: list[int]) -> list[int]:
        measure = self.metric[field]
        suspects = sorted((row for row in rows if measure[row] >= least), key=lambda r: -measure[r])
        return suspects[:_MOST_EXPERIMENTS]

    def _flips(self, index: int, output: Output, floor: float) -> list[Finding]:
        name, plan = output.name, self.plan
        true, followed = self.baseline.true[name], self.baseline.followed[name]
        harm = true.relative_size(followed.minus(true)) if followed is not true else 0
        if not harm > floor:
            return []
        rows = self._suspects("flips", 1, list(range(len(plan.sites))))
        harms = {row: self._harm(index, row) if len(rows) > 1 else harm for row in rows}
        # If no flip does harm by itself, they do it together.
        rows = [row for row in rows if harms[row] >= harm / 10] or rows
        return [
            finding_at(
                plan,
                "flip",
                row,
                f"{kept(name, self.result.outputs[name])} {named(plan, plan.sites[row])} decides "
                f"otherwise than exact arithmetic would, in {self.metric['flips'][row]:,} of "
                f"{self.metric['executions'][row]:,} executions.",
                origins=self._inexact_before(row),
                output=name,
                harm=min(harms[row], harm) or harm,
            )
            for row in sorted(rows, key=lambda row: -harms[row])[:_MOST_OF_A_KIND]
        ]

    def _inexact_before(self, row: int) -> tuple[int, ...]:
        """Blame does not pass through a decision, so these are the roundings that feed it."""
        local, sites = self.metric["local_bits_max"], self.plan.sites
        rows = [r for r in np.argsort(-local).tolist() if local[r] and sites[r].rounds]
        return tuple(r for r in rows if self.plan.reaches(r, row))[:_MOST_OF_A_KIND]

    def _rounding(self, index: int, output: Output) -> Iterator[Finding]:
        name, plan, shares = output.name, self.plan, self._shares(output.name)
        lead, error = (
            kept(name, self.result.outputs[name]),
            self.result.outputs[name].attrs["relative_error"],
        )
        feeders = [row for row in range(len(plan.sites)) if plan.feeds(row, output)]
        exposing = self._exposing(index, output, feeders)
        cancelling = [r for r in exposing if self.metric["cancelled_bits_max"][r] >= EXPOSING_BITS]
        culprits = [row for row in feeders if shares[row] >= _CULPRIT]
        # An overflow that later turns finite again can defeat blame.
        if abs(float(self.result.blame.left_over.sel(output=name))) > _CULPRIT:
            culprits += [row for row in feeders if self.metric["nonfinite_born"][row]]
        out_of_range = set()
        told = False
        for row in culprits:
            revealed = any(row == other or plan.reaches(row, other) for other in cancelling)
            kind, text = self._own_fault(row, revealed)
            if kind in ("overflow", "underflow"):
                out_of_range.add(row)
            if kind and not (kind == "overflow" and self.result.outputs[name].attrs["nonfinite"]):
                told, share = True, min(max(float(shares[row]), _CULPRIT), 1)
                text = f"{lead} {named(plan, plan.sites[row])} {text}"
                text += f" That is {shares[row]:.0%} of the error." * bool(shares[row] >= _CULPRIT)
                yield finding_at(
                    plan, kind, row, text, origins=(row,), output=name, harm=error * share
                )
        for row in exposing:
            origins = self._origins(name, row)
            if row in cancelling or not (origins and out_of_range.issuperset(origins)):
                told = True
                yield self._exposure(row, row in cancelling, origins, name)
        if not told and not self.result.outputs[name].attrs["nonfinite"]:
            rows = np.argsort(-shares)[:_MOST_OF_A_KIND].tolist()
            origins = {
                row: float(shares[row]) for row in rows if shares[row] >= min(_ORIGIN, shares.max())
            }
            text = (
                f"{lead} No one operation loses them: ordinary roundings add up or grow, most "
                f"of all {births(plan, origins)}."
            )
            yield finding_at(
                plan, "rounding", rows[0], text, origins=tuple(origins), output=name, harm=error
            )

    def _exposing(self, index: int, output: Output, feeders: list[int]) -> list[int]:
        rows = self._suspects("local_bits_max", EXPOSING_BITS, feeders)
        harms = {row: self._harm(index, row) for row in rows if self.plan.sites[row].rounds}
        # The experiment gives a site operands that are half an ulp off; real ones are worse.
        least = max([self.plan.budget(output) / 16, *(harm / 10 for harm in harms.values())])
        return sorted((r for r in harms if harms[r] >= least), key=lambda r: -harms[r])[
            :_MOST_OF_A_KIND
        ]

    def _own_fault(self, row: int, revealed: bool) -> tuple[str, str]:
        """What is wrong at a blamed site itself. Its error may be ordinary, but `revealed`."""
        site, executions = self.plan.sites[row], self.metric["executions"][row]
        format, absorbed = parse_format(site.format), self.metric["absorbed"][row]
        if born := self.metric["nonfinite_born"][row]:
            return "overflow", f"overflows {format.name}, in {born:,} of {executions:,} executions."
        if site.emulated and self.metric["magnitude_max"][row] > format.largest:
            return "overflow", f"saturates at {format.largest:g}, the largest {format.name}."
        is_sum, smallest = self.plan.is_running_sum(row), self.metric["magnitude_min"][row]
        # A sum's tiny start is no underflow, and an addition's subnormal result is exact.
        tiny = (
            self.metric["magnitude_max" if is_sum else "magnitude_min"][row]
            < format.smallest_normal
        )
        if tiny and site.op not in ("add", "sub") and not revealed:
            return "underflow", (
                f"underflows: its results go down to {smallest:.2g}, and {format.name} loses bits "
                f"under {format.smallest_normal:.2g}."
            )
        if absorbed >= _STALLING * executions and (is_sum or not revealed):
            return "absorption", (
                f"changes nothing in {absorbed:,} of {executions:,} executions: its term is too "
                "small beside the total."
            )
        if is_sum and (not revealed or self.metric["error_bits_mean"][row] > math.log2(100)):
            return "accumulation", "rounds a running sum each time, and those errors pile up."
        return "", ""

    def _exposure(self, row: int, cancels: bool, origins: dict[int, float], name: str) -> Finding:
        plan, output = self.plan, self.result.outputs[name]
        site, kind = plan.sites[row], "cancellation" if cancels else "amplification"
        bits = self.metric["cancelled_bits_max" if cancels else "local_bits_max"][row]
        deed = (
            f"Line {line_of(plan, site)} cancels"
            if cancels
            else f"{named(plan, site)} magnifies error by"
        )
        text = f"{deed} up to {bits:.0f} bits"
        text += f" and exposes error born {births(plan, origins)}." if origins else "."
        remedy = kind
        if cancels and origins and all(plan.is_running_sum(origin) for origin in origins):
            steps = any(plan.reaches(row, origin) for origin in origins)
            remedy += " of state" if steps else " of sums"
        harm = output.attrs["relative_error"] * min(max(sum(origins.values()), _CULPRIT), 1)
        # At equal harm it comes before the findings on its origins, which it explains.
        harm *= 1 + 2**-20
        text = f"{kept(name, output)} {text}"
        return finding_at(
            plan, kind, row, text, remedy, origins=tuple(origins), output=name, harm=harm
        )

    @cached_property
    def _uncontracted(self) -> Any:
        outcome = self.runs.attempt("uncontracted", "Trying the kernel without contraction")
        return outcome if outcome.ended_well else None

    def _contraction(self, output: Output, causes: list[Finding]) -> list[Finding]:
        """Takes the place of the other causes, if the error goes when nothing is fused."""
        plan, name, local = self.plan, output.name, self.metric["local_bits_max"]
        rows = [
            row
            for row, site in enumerate(plan.sites)
            if site.contracted and plan.feeds(row, output)
        ]
        rows = self._suspects("local_bits_max", EXPOSING_BITS, rows)
        if not rows or "uncontracted" not in self.runs.tasks or self._uncontracted is None:
            return []
        values = values_of(output, self._uncontracted)
        error = self.baseline.true[name].relative_error(values)
        if not (np.isfinite(values).all() and error <= plan.budget(output)):
            return []
        row = next((f.site for f in causes if f.site in rows), None) or max(
            rows, key=local.__getitem__
        )
        text = (
            f"{kept(name, self.result.outputs[name])} The compiler fuses one product on line "
            f"{line_of(plan, plan.sites[row])} and rounds the other term, so the two no longer "
            f"cancel exactly. With nothing fused, the error is {error:.2g}."
        )
        harm = (
            math.inf
            if self.result.outputs[name].attrs["nonfinite"]
            else self.result.outputs[name].attrs["relative_error"]
        )
        origins = tuple(self._origins(name, row))
        return [finding_at(plan, "contraction", row, text, origins=origins, output=name, harm=harm)]
