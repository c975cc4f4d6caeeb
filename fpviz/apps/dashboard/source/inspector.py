"""The selected site: its numbers, its worst case, and where its error comes from and goes."""

import math
import re
from functools import cached_property, partial
from html import escape
from typing import Any

import numpy as np
import panel as pn

from fpviz.apps.dashboard.source import site_figures
from fpviz.apps.dashboard.source.definitions import call_chain, macros
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.viewing import Spot
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.downloads import chart_buttons
from fpviz.apps.dashboard.widgets.style import styled
from fpviz.apps.dashboard.widgets.summary import explained
from fpviz.compiler.ir.formats import Format, parse_format
from fpviz.plots import SiteHistogram
from fpviz.plots.scale import Scale
from fpviz.results import wording
from fpviz.results.matching import matched_sites
from fpviz.results.result import Inspection, Result, Variant
from fpviz.results.verdict import OVER, verdict_of
from fpviz.results.wording import SHOWN

_SHORTER = {
    "error_bits_max": "Worst",
    "error_bits_mean": "Mean",
    "local_bits_max": "Local",
    "stochastic_bits_mean": "Stochastic",
    "cancelled_bits_max": "Cancelled",
    "nonfinite_born": "NaN, ∞",
}
_SHORT = {name: _SHORTER.get(name, metric.title) for name, metric in SHOWN.items()}
_FROM = (
    "Whose rounding made the worst case's error. Each share is measured, by adding that site's "
    "rounding errors to the reference. A share may be negative."
)
_FED = "Sites whose results may be its operands, going by the source, with their worst errors."
_TO = (
    "The share of each output's error that this site's rounding made; then the sites that may "
    "take its result, going by the source, with their worst errors."
)
_MOST_LISTED, _LEAST_SHARE = 3, 0.005


class Sites:
    """What is looked up at each selection, made once for a result."""

    def __init__(self, result: Result, variant: Variant | None, baseline: Result | None) -> None:
        self.result, self.variant, self.baseline = result, variant, baseline
        self._dataset = (variant or result).sites
        self._columns = {name: column.values for name, column in self._dataset.variables.items()}
        self.inspections = {} if variant else {each.site: each for each in result.inspections}
        self.links = np.array(() if variant else result.links, int).reshape(-1, 2)
        self.labels = wording.site_labels(self._dataset)
        self.code = wording.site_code(self._dataset, result.provenance.sources)
        self.macros = macros(result.provenance.sources)
        self.scale = Scale.of(self._dataset, "error_bits_max")

    def of(self, site: int, name: str, missing: Any = math.nan) -> Any:
        return self._columns[name][site].item() if name in self._columns else missing

    def format(self, site: int) -> Format:
        return parse_format(self.of(site, "format", self.of(site, "type")))

    @cached_property
    def earlier(self) -> dict[int, int]:
        """The baseline's sites."""
        if self.baseline is None or self.baseline is self.result or self.variant:
            return {}
        return matched_sites(self.baseline, self.result)

    def ways_out(self, site: int) -> list[tuple[str, Spot]]:
        """The site's own place, the macro that it is in, and the calls that reach it."""
        own = Spot(*(self.of(site, name) for name in ("file", "line", "column")))
        word = re.match(r"\w*", self.code[site][own.column - 1 :])
        name = word[0] if word else ""
        return [
            (f"{own.file}:{own.line}:{own.column}", own),
            *((f"in macro {name}", spot) for spot in self.macros.get(name, ())[:1]),
            *(
                (f"in {function}, called at {spot.file}:{spot.line}", spot)
                for function, spot in call_chain(self.of(site, "calls", ""))
            ),
        ]


class Inspector:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._sites: Sites | None = None
        actions = {
            "worse": lambda _: tab.viewing.step(-1),
            "better": lambda _: tab.viewing.step(1),
            "follow": self._follow,
            "inspect": lambda _: tab.inspect(),
            "metric": lambda at: tab.viewing.set_metric([*_SHORT][at % len(_SHORT)]),
        }
        look = styled("site", sheet="inspector.css", sizing_mode="stretch_both")
        self._text = clickable(tab.viewing.select, actions=actions, **look)
        self._corner = pn.Row(chart_buttons(tab.viewing, self._histogram), **styled("corner"))
        look = styled("card", "inspector", sizing_mode="stretch_both")
        self.layout = pn.Column(self._text, self._corner, **look)
        names = ["result", "variant", "baseline", "selected", "metric"]
        follow(self._show, {tab.viewing: names, tab.kernels: ["stale"], tab.progress: ["running"]})

    def _histogram(self) -> SiteHistogram | None:
        sites, site = self._sites, self._tab.viewing.selected
        found = sites.inspections.get(site) if sites and site is not None else None
        return (
            SiteHistogram(sites.result, found.site) if sites and found and found.histogram else None
        )

    def _follow(self, index: int) -> None:
        if self._sites and self._tab.viewing.selected is not None:
            for _, spot in self._sites.ways_out(self._tab.viewing.selected)[index : index + 1]:
                self._tab.viewing.spot = Spot(spot.file, spot.line, spot.column)

    def _show(self) -> None:
        viewing, old = self._tab.viewing, self._sites
        if viewing.result is None or viewing.selected is None:
            self._sites = None
            self._text.html = "<p class=absent>Select an operator or a row to inspect it.</p>"
        else:
            wanted = viewing.result, viewing.variant, viewing.baseline
            had = (old.result, old.variant, old.baseline) if old else (None,) * 3
            same = all(a is b for a, b in zip(wanted, had, strict=True))
            self._sites = sites = old if old and same else Sites(*wanted)
            self._text.html = _Text(self._tab, sites, viewing.selected).html()
        # With `visible`, the whole page would be laid out anew.
        self._corner.css_classes = ["corner", "unseen"] if self._histogram() is None else ["corner"]


class _Text:
    def __init__(self, tab: Tab, sites: Sites, site: int) -> None:
        self.sites, self.site, self.viewing = sites, site, tab.viewing
        self.running, self.stale = tab.progress.running, tab.kernels.stale
        self.can_fetch = tab.kernels.can_study and not (self.running or self.stale)
        self.of = partial(sites.of, site)
        self.inspection: Inspection | None = sites.inspections.get(site)

    def html(self) -> str:
        body = "<p class=absent>This site did not run.</p>"
        if self.of("executions"):
            format = self.sites.format(self.site)
            parts = (
                site_figures.histogram(self.inspection, self.sites.scale),
                site_figures.ranges(self.of("magnitude_min"), self.of("magnitude_max"), format),
                self._comes_from() + self._goes_to(),
            )
            figures = "".join(f"<section>{part}</section>" for part in parts)
            body = f"{self._numbers()}{self._case(format)}<div class=figures>{figures}</div>"
        stale = " class=dimmed" if self.stale else ""
        return f"<article aria-label=Inspector{stale}>{self._header()}{body}</article>"

    def _header(self) -> str:
        sites = self.sites
        kind = wording.kind(self.of("type"), sites.format(self.site).name)
        ways = " ".join(
            f"<button class=link data-action=follow data-item={at}>{escape(text)}</button>"
            for at, (text, _) in enumerate(sites.ways_out(self.site))
        )
        variant = f" <span class=badge>{escape(sites.variant.name)}</span>" if sites.variant else ""
        order, metric = self.viewing.ranking(), SHOWN[self.viewing.metric].title
        rank = f"{order.index(self.site) + 1:,} of {len(order):,}" if self.site in order else ""
        steps = [
            f"<button class=step data-action={action} data-item=0 aria-label='{label}' "
            f"{explained(f'{label}, by “{metric}”. Key: {key}')}>{arrow}</button>"
            for action, label, key, arrow in (
                ("worse", "Previous worst site", "[", "‹"),
                ("better", "Next worst site", "]", "›"),
            )
        ]
        return (
            f"<header><h2>{escape(kind)} {escape(self.of('op'))}{variant}</h2>"
            f"<p class=ways>{ways}</p><nav>{steps[0]}<span>{rank}</span>{steps[1]}</nav></header>"
        )

    def _numbers(self) -> str:
        baseline, earlier = self.sites.baseline, self.sites.earlier.get(self.site)
        if baseline and earlier is not None:  # Bits count in ulps, which differ with the format.
            formats = baseline.sites.get("format", baseline.sites["type"]).values
            earlier = (
                earlier if parse_format(formats[earlier]) == self.sites.format(self.site) else None
            )
        cells = []
        for at, (name, short) in enumerate(_SHORT.items()):
            value, metric, was = self.of(name), SHOWN[name], ""
            if baseline and earlier is not None and name in baseline.sites:
                before = wording.brief(name, baseline.sites[name].values[earlier])
                if before != wording.brief(name, value):
                    was = f"<small class=was>was {before}</small>"
            unit = "<small>bits</small>" if metric.unit == "bits" and not math.isnan(value) else ""
            about = f"{metric.title}: {wording.metric_value(name, value)}. {metric.meaning}"
            cells.append(
                f"<button data-action=metric data-item={at} {explained(about)} "
                f"aria-pressed={str(name == self.viewing.metric).lower()}><span>{short}</span>"
                f"<b{'' if abs(value) > 0 else ' class=none'}>"
                f"{wording.brief(name, value)} {was or unit}</b></button>"
            )
        return f"<div class=numbers>{''.join(cells)}</div>"

    def _case(self, format: Format) -> str:
        found, op = self.inspection, self.of("op")
        if found and found.case:
            title = "Worst case" if found.repeats else "A case near the worst"
            title = "A flip" if self.of("flips") and not self.of("nonfinite_born") else title
            return site_figures.case(title, found.case, op, format)
        findings = () if self.sites.variant else self.sites.result.findings
        for finding in (each for each in findings if each.site == self.site):
            if finding.case:
                return site_figures.case(f"A case of {finding.kind}", finding.case, op, format)
        return f"<div class='case absent'>{self._why_no_case()}</div>"

    def _why_no_case(self) -> str:
        if self.sites.variant:
            return "Cases are fetched for the kernel as written."
        if self.running:
            return "Its worst case comes with a later stage."
        if self.inspection:
            return "Its worst case did not come again: atomics or races go otherwise in each run."
        if self.can_fetch:
            return self._offer("Fetch this site's worst case")
        return "Its worst case was not fetched. A result keeps those of the sites that matter most."

    def _offer(self, words: str) -> str:
        about = explained("Runs the kernel again, watching this site. Key: i")
        return f"<button class=offer data-action=inspect data-item=0 {about}>{words}</button>"

    def _row(self, site: int, amount: str, fill: float) -> str:
        label = "this site" if site == self.site else self.sites.labels[site]
        about = explained(self.sites.code[site].strip()[:200] or label)
        return f"<button class=row data-item={site} {about}>{_bar(label, amount, fill)}</button>"

    def _linked(self, end: int, most: int) -> str:
        links, scale = self.sites.links, self.sites.scale
        others = [site for site in links[links[:, end] == self.site, 1 - end] if site != self.site]
        bits = {site: self.sites.of(site, "error_bits_max") for site in others}
        worst = sorted(bits, key=lambda site: -bits[site])[:most]
        return "".join(self._row(s, f"{bits[s]:.1f} bits", bits[s] / scale.top) for s in worst)

    def _comes_from(self) -> str:
        found = self.inspection
        if found and found.origins is not None:
            listed = found.origins[:_MOST_LISTED]
            rows = [self._row(site, f"{share:z.0%}", abs(share)) for site, share in listed]
            if abs(rest := 1 - sum(share for _, share in listed)) >= 0.015:
                rows.append(f"<p class=row>{_bar('the rest', f'{rest:z.0%}', abs(rest))}</p>")
            title = f"<h3 {explained(_FROM)}>Its error comes from</h3>"
            return f"{title}<div class=born>{''.join(rows)}</div>"
        traceable = (
            found and found.repeats and found.case and 0 < abs(found.case.error or 0) < math.inf
        )
        none = "No other site" if self.sites.links.size else "Not recorded"
        rows = [self._linked(1, _MOST_LISTED) or f"<p class=faint>{none}</p>"]
        offer = self._offer("Trace the error") if traceable and self.can_fetch else ""
        return f"<h3 {explained(_FED)}>Operands come from {offer}</h3>{''.join(rows)}"

    def _goes_to(self) -> str:
        shares = [] if self.sites.variant else harmed_outputs(self.sites.result, self.site)
        rows = [
            f"<p class='row born'>{_bar(f'error of {name}', f'{share:z.0%}', abs(share))}</p>"
            for name, share in shares[:2]
        ]
        listed = "".join(rows) + self._linked(0, _MOST_LISTED - len(rows))
        return f"<h3 {explained(_TO)}>Goes to</h3>{listed}" if listed else ""


def harmed_outputs(result: Result, site: int) -> list[tuple[str, float]]:
    """The site's shares of their errors. Those that fail come first, and then the most harmed."""
    if not result.blame:
        return []
    names, shares = result.blame["output"].values.tolist(), result.blame["share"].values[:, site]
    pairs = list(zip(names, shares.tolist(), strict=True))

    def harm(pair: tuple[str, float]) -> tuple[bool, float]:
        output = result.outputs[pair[0]]
        error = np.nan_to_num(output.attrs["relative_error"])
        return verdict_of(output) == OVER, abs(pair[1]) * float(error)

    if harmed := [pair for pair in pairs if abs(pair[1]) >= _LEAST_SHARE]:
        return sorted(harmed, key=harm, reverse=True)
    # Naming one of several would say that the site's result goes there.
    measured = not np.isnan(shares).any()
    return [(names[0] if len(names) == 1 else "any output", 0.0)] if measured else []


def _bar(label: str, amount: str, fill: float) -> str:
    return (
        f"<span>{escape(label)}</span><i><i style='width: {min(fill, 1):.0%}'></i></i>"
        f"<b>{amount}</b>"
    )
