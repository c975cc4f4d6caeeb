"""Gives each finding one concrete execution to show."""

from collections.abc import Sequence
from dataclasses import replace

from fpviz.analysis.measures.probing import Probing, Target
from fpviz.analysis.running.runs import Runs
from fpviz.analysis.running.site_metrics import Totals
from fpviz.compiler.ir.core import Constant, Type
from fpviz.compiler.passes.shadows.experiments import EXPOSING_BITS
from fpviz.compiler.passes.shadows.measures import Measure
from fpviz.results.result import Finding

# The measure whose worst execution shows each kind of finding. For the rest it is the error.
_FIELDS: dict[str, Measure]
_FIELDS = {"cancellation": "local_max", "amplification": "local_max", "contraction": "local_max"}
_FIELDS |= {"absorption": "absorbed", "nan": "nan_born", "overflow": "nonfinite_born"}
_FIELDS |= {"flip": "flips", "underflow": "smallest_max", "flush-to-zero": "smallest_max"}
_MOST_CASES = 16


def _target(totals: Totals, kind: str, row: int) -> Target:
    field = _FIELDS.get(kind, "error_max")
    if field == "nonfinite_born" and not totals.per_site(field)[row]:
        field = "largest_max"  # It saturates.
    if field == "nan_born" and not totals.per_site(field)[row]:
        field = "unmeasured"  # It starts from an infinity.
    threshold = int(totals.per_site(field)[row]) if field.endswith("_max") else 1
    # A NaN or an infinity may hold the record, and shows nothing: a bad finite one will do.
    finite = field in ("local_max", "error_max") and bool(totals.per_site("unmeasured")[row])
    if finite:
        threshold = min(threshold, Constant.of(Type.FLOAT, 2**EXPOSING_BITS).bits)
    return Target(row, field, threshold, finite)


def with_cases(runs: Runs, totals: Totals, findings: Sequence[Finding]) -> list[Finding]:
    targets = {
        number: _target(totals, finding.kind, finding.site)
        for number, finding in enumerate(findings[:_MOST_CASES])
        if finding.site is not None and finding.kind != "promotion"
    }
    if not targets or runs.maker is None:
        return list(findings)
    probing = Probing(runs, list(targets.values()), "Fetching examples", traced=False)
    if probing.search() is None or (cases := probing.fetch()) is None:
        return list(findings)
    found = dict(zip(targets, cases, strict=True))
    return [replace(finding, case=found.get(number)) for number, finding in enumerate(findings)]
