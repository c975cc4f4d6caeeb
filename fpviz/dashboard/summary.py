"""The dashboard's text, as HTML. Whatever comes from a result or a person is escaped."""

import math
import re
from html import escape

from fpviz.analysis.metrics import METRICS
from fpviz.analysis.result import Caveat, Finding, Result
from fpviz.plots import Heatmap, wording
from fpviz.plots.scale import HATCH, NOT_MEASURED

_ERROR = "‖error‖₂ / ‖reference‖₂, or ‖error‖₂ where the reference is all zero; then its −log₂."
_SPREAD = (
    "Bits on which the stochastic samples agree, for each element. "
    "Samples can agree and still be wrong, so read this beside the error."
)


def outputs(result: Result, running: bool) -> str:
    missing = "measuring…" if running else "not measured"
    rows = []
    for name, output in result.outputs.items():
        error = float(output.attrs["relative_error"])
        cell = f"<b>{wording.relative_error(error)}</b>"
        if count := output.attrs["nonfinite"]:
            cell += f" <span class=faint>leaving out {int(count):,} not finite</span>"
        else:
            cell += f" <span class=faint>{wording.error_in_bits(error)}</span>"
        if count := output.attrs["unreliable"]:
            cell += f" <span class=faint>(reference unreliable in {int(count):,})</span>"
        if variation := output.attrs.get("variation"):
            cell += f" <span class=faint>(varies by {float(variation):.1e} from run to run)</span>"
        bits = wording.significant_bits(output) or f"<span class=faint>{missing}</span>"
        rows.append(f"<tr><td>{escape(name)}<td>{cell}<td>{bits}")
    table = (
        f"<table><tr><th>Output<th title='{_ERROR}'>Relative error"
        f"<th title='{_SPREAD}'>Significant bits{''.join(rows)}</table>"
    )
    faithful = {
        True: "<li class=good>Faithful: the driver's own build gives the same bits.",
        False: "<li class=finding><b>Not faithful:</b> the driver's own build gives other bits.",
        None: f"<li>Comparison with the driver's own build: {missing}",
    }[result.faithful]
    every: list[Finding | Caveat] = [*result.findings, *result.caveats]
    # That the inputs are invented comes first, as it qualifies all the rest.
    remarks = map(_remark, sorted(every, key=lambda remark: remark.kind != "invented inputs"))
    if not result.findings:
        # Only some faults are looked for, so an empty list is no verdict.
        faithful += "<li class=faint>Judge by the error above: not every fault raises a finding."
    about = result.provenance
    method = f"{about.device} · {about.samples} stochastic samples · seed {about.seed}"
    return f"{table}<ul>{''.join(remarks)}{faithful}</ul><p class=faint>{escape(method)}</p>"


def _remark(remark: Finding | Caveat) -> str:
    place = f"{remark.file}:{remark.line}"
    where = f"{place}: " if remark.line and place not in remark.message else ""
    text = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(where + remark.message))
    if isinstance(remark, Caveat):
        return f"<li class=caveat>{text}"
    case = f" <span class=faint>{escape(str(remark.case))}</span>" if remark.case else ""
    return f"<li class=finding>{text}{case}"


def site(heatmap: Heatmap, index: int) -> str:
    numbers = heatmap.sites.isel(site=[index])
    place = escape(wording.site_places(numbers)[0])
    variant = (
        f" <span class=faint>{escape(heatmap.variant.name)} variant</span>"
        if heatmap.variant
        else ""
    )
    title = f'<h2 class=line title="{place}">{place}{variant}</h2>'
    if not numbers.executions.item():
        return f"{title}<p class=faint>This site did not run.</p>"
    cells = []
    for name, metric in METRICS.items():
        value = numbers[name].item() if name in numbers else math.nan
        text = wording.metric_value(name, value)
        cells.append(
            f'<div title="{escape(metric.meaning)}"><dt>{metric.title}</dt>'
            f"<dd{' class=faint' if math.isnan(value) else ''}>{text}</dd></div>"
        )
    if not heatmap.variant and "blame" in numbers and not math.isnan(numbers.blame.item()):
        share = f"<dt>Blame</dt><dd>{numbers.blame.item():z.0%}</dd>"
        cells.append(f'<div title="Its share of the outputs’ error.">{share}</div>')
    return f"{title}<dl>{''.join(cells)}</dl>"


def heatmap_key(heatmap: Heatmap) -> str:
    hatch = f"repeating-linear-gradient(135deg, #fff 0 3px, {HATCH} 3px 4px)"
    variant = "This variant changes the lines in green." if heatmap.variant else ""
    return (
        f"<p class=faint>{METRICS[heatmap.metric].meaning} {heatmap.reduction} {variant}"
        f"<span class=line><span class=key style='background: {hatch}'></span>did not run"
        f"<span class=key style='background: {NOT_MEASURED}'></span>not measured</span></p>"
    )


def status(activity: str, fraction: float | None, running: bool, stale: bool) -> str:
    if running:
        value = "" if fraction is None else f" value={fraction:.3f}"
        return f"<p class=line role=status><progress{value}></progress>{escape(activity)}</p>"
    badge = "<span class=badge>Stale results: press Run</span>"
    return f"<div role=status>{badge if stale else ''} {escape(activity)}</div>"
