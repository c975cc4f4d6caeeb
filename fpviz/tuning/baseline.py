"""The original kernel's runs: how often each site runs, and the reference for every variant."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from fpviz.analysis.births import with_birthplaces
from fpviz.analysis.blame import contributions
from fpviz.analysis.inputs import read_inputs
from fpviz.analysis.local import prepared
from fpviz.analysis.measuring import shadow_run
from fpviz.analysis.outputs import Reference, worst_error
from fpviz.analysis.runs import Runs
from fpviz.analysis.settings import Settings
from fpviz.analysis.tasks import like_the_value
from fpviz.ir.formats import parse_format
from fpviz.monitor import Monitor
from fpviz.tuning.candidates import Position
from fpviz.workload.model import Workload

_ACTIVITY = "Computing the reference"


class Baseline:
    """`monitor` may be replaced between calls."""

    def __init__(self, workload: Workload, settings: Settings, monitor: Monitor) -> None:
        self.workload, self.monitor = workload, monitor
        with prepared(workload, settings, monitor) as runs:
            runs.must("check", "Checking every access")
            start = time.monotonic()
            self.result, totals, self.references = shadow_run(runs)
            self.shadow_seconds = time.monotonic() - start  # With its compiling.
            self.born = any(each.spoils for each in with_birthplaces(runs, self.result, totals))
            self.plan, self.device, self.fuel = runs.plan, runs.runner.device, runs.fuel
            self.caveats = tuple(dict.fromkeys(runs.caveats))
        self._wide: Mapping[str, Reference] | None = None

    def has_inputs_of(self, workload: Workload) -> bool:
        theirs = self.plan.with_inputs(read_inputs(workload))
        return theirs.provenance.input_hashes == self.plan.provenance.input_hashes

    def reference(self, for_doubles: bool) -> Mapping[str, Reference]:
        """The usual reference of a float is a double, which is too narrow to judge doubles by."""
        if not for_doubles or all(site.type == "double" for site in self.plan.sites):
            return self.references.true
        if self._wide is None:
            with self.runs() as runs:
                runs.tasks["wide"] = like_the_value(runs.plan, "wide", "wide")
                self._wide = runs.references("wide", runs.must("wide", _ACTIVITY))
        return self._wide

    @contextmanager
    def runs(self, emulating: bool = False) -> Iterator[Runs]:
        settings = replace(self.plan.settings, rounding="nearest" if emulating else None)
        with prepared(self.workload, settings, self.monitor) as runs:
            runs.must("check", "Checking every access")
            yield runs

    def emulated_error(self, runs: Runs, formats: Mapping[Position | str, str]) -> float:
        """`runs` must be emulating. A format that is no narrower than a site's is ignored."""
        sites = []
        for site in runs.plan.sites:
            position = runs.builds.functions[site.kernel].sites[site.index].argument  # type: ignore[attr-defined]
            passed = [b for *at, b in runs.builds.bindings if at == [site.kernel, position]]  # type: ignore[attr-defined]
            places = passed or [(site.file, site.line, site.column)]
            name = next((formats[place] for place in places if place in formats), None)
            fits = name and parse_format(name).fits_in(parse_format(site.type))
            sites.append(replace(site, format=name, emulated=True) if name and fits else site)
        task = like_the_value(replace(runs.plan, sites=tuple(sites)), "narrowed", "sample")
        outcome = runs.attempt(task, "Emulating")
        if not outcome.ended_well:
            return float("inf")
        return worst_error(self.plan.outputs, outcome, self.references.true, self.born)

    def blamed_error(self, runs: Runs, positions: set[Position]) -> float:
        """The error that the rounding of the sites at these positions makes on its own."""
        sites = enumerate(runs.plan.sites)
        rows = [row for row, site in sites if (site.file, site.line, site.column) in positions]
        found = contributions(runs, self.references, "blame", rows)
        errors = [output.attrs["relative_error"] for output in self.result.outputs.values()]
        return float("inf") if found is None else float((found[:, 1] * errors).max())
