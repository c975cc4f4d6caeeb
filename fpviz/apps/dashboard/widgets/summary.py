"""The dashboard's text, as HTML. Whatever comes from a result or a person is escaped."""

from dataclasses import replace
from html import escape

from fpviz.plots import Heatmap
from fpviz.reports import markup, of_result, result_tables
from fpviz.reports.markup import prose
from fpviz.reports.sections import Remark, of_caveats
from fpviz.results import wording
from fpviz.results.result import Finding, Result
from fpviz.results.verdict import INVENTED_INPUTS, NOT_JUDGED, OVER, TITLES

_FITS_THE_VERDICT = 180  # Characters. A longer one may be cut, and shows whole on hover.
_COLUMNS = (
    "Output",
    "Verdict",
    "Not finite",
    "Relative error",
    "Bits kept",
    "Least bits",
    "Median bits",
)


def explained(text: str) -> str:
    """An attribute that shows the text on hover, and on focus."""
    return f'data-help="{escape(text)}"'


def verdict(result: Result | None, running: bool, chosen: Finding | None, stale: bool) -> str:
    """The verdict, and then the chosen finding, or else the most harmful."""
    if result is None:
        words = "Analysing…" if running else "Press Run to analyse the kernel."
        return f"<div class='sentence faint'><p>{words}</p></div>"
    invented = result.has_caveat(INVENTED_INPUTS)
    emulated = bool(result.provenance.format or result.provenance.rounding)
    unfaithful = result.faithful is False
    terms = {"Invented inputs": invented, "Emulated": emulated, "Not faithful": unfaithful}
    badges = "".join(f"<span class=badge>{term}</span> " for term in terms if terms[term])
    look = "sentence dimmed" if stale else "sentence"
    if result.reason == NOT_JUDGED and running:
        error = wording.relative_error(result.error)
        words = f"The worst output's relative error is <b>{error}</b>. Checking it…"
        return f"<div class='{look}'><p>{badges}{words}</p></div>"
    lead = f"<b class='stamp {result.verdict}'>{TITLES[result.verdict]}</b> {badges}"
    if result.findings:
        index = next((at for at, each in enumerate(result.findings) if each is chosen), 0)
        finding = result.findings[index]
        # One about speed or the driver does not say how accurate the kernel is.
        message = finding.message if finding.harm else f"{result.reason} {finding.message}"
        kind = "finding" if finding.harm else "remark"
        text = f"<p>{lead}{prose(message)}</p>"
        return f"<div class='{look} {kind}' {link(index)} {_whole(message)}>{text}</div>"
    words = result.reason
    if result.verdict == OVER:
        words += " Looking for its causes…" if running else " Its causes were not looked for."
    return f"<div class='{look}' {_whole(words)}><p>{lead}{prose(words)}</p></div>"


def _whole(text: str) -> str:
    return explained(text) if len(text) > _FITS_THE_VERDICT else ""


def link(index: int) -> str:
    return f"data-item={index} role=link tabindex=0"


def outputs(result: Result, running: bool, chosen: Finding | None = None) -> str:
    """The parts of the result's report that the other cards do not show."""
    table = result_tables.outputs(result).only(_COLUMNS)
    reasons = [str(output.attrs.get("reason", NOT_JUDGED)) for output in result.outputs.values()]
    if running and reasons:
        words = table.records["Verdict"].mask([why == NOT_JUDGED for why in reasons], "measuring…")
        table = replace(table, records=table.records.assign(Verdict=words))
    # That the inputs are invented comes first, as it qualifies all the rest.
    caveats = of_caveats(result.caveats).items
    first = [each for each in caveats if each.heading == INVENTED_INPUTS]
    last = [*of_result.about_outputs(result), *(each for each in caveats if each not in first)]
    if result.faithful is not None or not running:
        last.append(of_result.faithfulness(result))
    findings = (
        _finding(remark, index, result.findings[index] is chosen)
        for index, remark in enumerate(of_result.findings(result))
    )
    items = "".join([*map(markup.remark, first), *findings, *map(markup.remark, last)])
    about = result.provenance
    return (
        markup.table(table, lambda row: explained(reasons[row]), explained(table.note))
        + f"<ul>{items}</ul>"
        + markup.faint(f"{about.device} · {about.samples} stochastic samples · seed {about.seed}")
    )


def _finding(remark: Remark, index: int, chosen: bool) -> str:
    """On one line: a click puts it in the verdict, and its case in the inspector."""
    heading = "NaN" if remark.heading == "nan" else remark.heading.capitalize()
    attributes = f"{link(index)} {explained(wording.joined(remark.text, remark.detail))}"
    brief = replace(remark, heading=heading, detail="")
    return markup.remark(brief, attributes, look="chosen" if chosen else "")


def heatmap_key(heatmap: Heatmap) -> str:
    variant = "This variant changes the lines in green." if heatmap.variant else ""
    meaning = wording.SHOWN[heatmap.metric].meaning
    values = heatmap.sites[heatmap.metric].values
    flat = "" if values.any() else "Here it is 0 at every site."
    return key(meaning, flat, heatmap.left_over, heatmap.reduction, variant)


def key(*sentences: str, hatched: str = "did not run") -> str:
    return (
        f"<p class=faint>{escape(wording.joined(*sentences))} <span class=line>"
        f"<span class='key hatched'></span>{hatched}<span class=key></span>not measured</span></p>"
    )


def status(activity: str, fraction: float | None, running: bool, stale: bool) -> str:
    if running:
        value = "" if fraction is None else f" value={fraction:.3f}"
        return f"<p class=line role=status><progress{value}></progress>{escape(activity)}</p>"
    badge = "<span class=badge>Stale: press Run</span>"
    return f"<div class=line role=status>{badge if stale else ''} {escape(activity)}</div>"
