"""Gives each finding one concrete execution to show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.outputs import doubles
from fpviz.analysis.result import Case, Finding
from fpviz.analysis.runs import Runs
from fpviz.analysis.sites import Totals
from fpviz.analysis.tasks import like_the_value
from fpviz.instrument import probes
from fpviz.instrument.experiments import EXPOSING_BITS
from fpviz.instrument.probes import CASE_WORDS, Probe
from fpviz.ir.core import Constant, Type

# The measure whose worst execution shows each kind of finding. For the rest it is the error.
_FIELDS = {"cancellation": "local_max", "amplification": "local_max", "contraction": "local_max"}
_FIELDS |= {"absorption": "absorbed", "nan": "nan_born", "overflow": "nonfinite_born"}
_FIELDS |= {"flip": "flips", "underflow": "smallest_max", "flush-to-zero": "smallest_max"}
_MOST_CASES = 16


def _probe(runs: Runs, totals: Totals, finding: Finding, row: int) -> Probe:
    field = _FIELDS.get(finding.kind, "error_max")
    if field == "nonfinite_born" and not totals.per_site(field)[row]:
        field = "largest_max"  # It saturates.
    if field == "nan_born" and not totals.per_site(field)[row]:
        field = "unmeasured"  # It starts from an infinity.
    threshold = int(totals.per_site(field)[row]) if field.endswith("_max") else 1
    if runs.plan.has_atomics and threshold > 2**24:
        threshold -= 2**24  # Two bits short of the worst, which another order may not reach.
    # A NaN or an infinity may hold the record, and shows nothing: a bad finite one will do.
    finite = field in ("local_max", "error_max") and bool(totals.per_site("unmeasured")[row])
    if finite:
        threshold = min(threshold, Constant.of(Type.FLOAT, 2**EXPOSING_BITS).bits)
    return Probe(runs.plan.sites[row].index, field, threshold, finite)


def _case(words: NDArray[np.uint32], runs: Runs) -> Case | None:
    if words[probes.STATE] != probes.WRITTEN:
        return None
    launch = int(words[probes.LAUNCH])
    rank = len(runs.plan.job["launches"][launch]["global_size"])
    bits: NDArray[Any] = words[probes.NUMBERS :].view("u8")
    value, reference, *operands = doubles(bits, runs.plan.settings.float_float).tolist()
    item = tuple(words[probes.POSITION :][:rank].tolist())
    return Case(launch, item, tuple(operands[: words[probes.COUNT]]), value, reference)


def with_cases(runs: Runs, totals: Totals, findings: Sequence[Finding]) -> list[Finding]:
    wanted: dict[str, dict[int, Probe]] = defaultdict(dict)
    for number, finding in enumerate(findings[:_MOST_CASES]):
        if finding.site is not None and finding.kind != "promotion":
            kernel = runs.plan.sites[finding.site].kernel
            wanted[kernel][number] = _probe(runs, totals, finding, finding.site)
    if not wanted or runs.prober is None:
        return list(findings)
    build = runs.prober({kernel: tuple(slots.values()) for kernel, slots in wanted.items()})
    cases = {kernel: np.zeros((len(slots), CASE_WORDS), "u4") for kernel, slots in wanted.items()}
    for words in cases.values():
        words[:, probes.ITEM] = 2**32 - 1
    for state in (probes.SEARCHING, probes.WRITING):
        for words in cases.values():
            words[:, probes.STATE] = state
        tables = {"cases": {kernel: words.ravel().tolist() for kernel, words in cases.items()}}
        outcome = runs.attempt(
            like_the_value(runs.plan, "probe", "probe", tables), "Fetching examples", build
        )
        if not outcome.ended_well:
            return list(findings)
        cases = {k: outcome.arrays[f"cases/{k}"].reshape(-1, CASE_WORDS).copy() for k in cases}
    found = {
        number: _case(words, runs)
        for kernel, slots in wanted.items()
        for number, words in zip(slots, cases[kernel], strict=True)
    }
    return [replace(finding, case=found.get(number)) for number, finding in enumerate(findings)]
