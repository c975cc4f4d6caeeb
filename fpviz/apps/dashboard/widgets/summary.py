"""The dashboard's text, as HTML. Whatever comes from a result or a person is escaped."""

import re
from html import escape

from fpviz.plots import Heatmap
from fpviz.results import wording
from fpviz.results.result import Caveat, Finding, Result
from fpviz.results.verdict import INVENTED_INPUTS, NOT_JUDGED, OVER, TITLES, verdict_of
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps.model import DONE, Sweep
from fpviz.studies.sweeps.stress import HOLDS

_ERROR = "‖error‖₂ / ‖reference‖₂, or ‖error‖₂ where the reference is all zero; then its −log₂."
_FITS_THE_VERDICT = 180  # Characters. A longer one may be cut, and shows whole on hover.
_SPREAD = (
    "Bits on which the stochastic samples agree, for each element. "
    "Samples can agree and still be wrong, so read this beside the error."
)


def explained(text: str) -> str:
    """An attribute that shows the text on hover, and on focus."""
    return f'data-help="{escape(text)}"'


def verdict(result: Result | None, running: bool, chosen: Finding | None, stale: bool) -> str:
    """The verdict, and then the chosen finding, or else the most harmful."""
    if result is None:
        words = "Analysing…" if running else "Press Run to analyse the kernel."
        return f"<div class='sentence faint'><p>{words}</p></div>"
    invented = any(caveat.kind == INVENTED_INPUTS for caveat in result.caveats)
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
        return f"<div class='{look} {kind}' {_item(index)} {_whole(message)}>{text}</div>"
    words = result.reason
    if result.verdict == OVER:
        words += " Looking for its causes…" if running else " Its causes were not looked for."
    return f"<div class='{look}' {_whole(words)}><p>{lead}{prose(words)}</p></div>"


def _whole(text: str) -> str:
    return explained(text) if len(text) > _FITS_THE_VERDICT else ""


def _item(index: int) -> str:
    return f"data-item={index} role=link tabindex=0"


def prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def outputs(result: Result, running: bool, chosen: Finding | None = None) -> str:
    missing = "measuring…" if running else "not measured"
    rows = []
    for name, output in result.outputs.items():
        error = float(output.attrs["relative_error"])
        cell = f"<b>{wording.relative_error(error)}</b>"
        if count := output.attrs["nonfinite"]:
            cell += f" <span class=faint>leaving out {int(count):,} not finite</span>"
        else:
            kept = wording.error_in_bits(error) + (" kept" if error > 0 else "")
            cell += f" <span class=faint>{kept}</span>"
        if count := output.attrs["unreliable"]:
            cell += f" <span class=faint>(reference unreliable in {int(count):,})</span>"
        if variation := output.attrs.get("variation"):
            cell += f" <span class=faint>(varies by {float(variation):.1e} from run to run)</span>"
        if (theirs := output.attrs.get("driver_error")) is not None:
            cell += (
                f" <span class=faint>(the driver's build: {wording.relative_error(theirs)})</span>"
            )
        bits = wording.significant_bits(output) or f"<span class=faint>{missing}</span>"
        word, why = verdict_of(output), str(output.attrs.get("reason", NOT_JUDGED))
        stamp = f"<b class='stamp {word}' {explained(why)}>{word}</b>"
        stamp = missing if why == NOT_JUDGED else stamp
        rows.append(f"<tr><td>{escape(name)}<td>{stamp}<td>{cell}<td>{bits}")
    table = (
        f"<table><tr><th>Output<th>Verdict<th {explained(_ERROR)}>Relative error"
        f"<th {explained(_SPREAD)}>Significant bits{''.join(rows)}</table>"
    )
    faithful = {
        True: "<li class=good>Faithful: the driver's own build gives the same bits.",
        False: "<li class=finding><b>Not faithful:</b> the driver's own build gives other bits.",
        None: f"<li>Comparison with the driver's own build: {missing}",
    }[result.faithful]
    # That the inputs are invented comes first, as it qualifies all the rest.
    remarks = [_caveat(each) for each in result.caveats if each.kind == INVENTED_INPUTS]
    remarks += [_finding(each, index, each is chosen) for index, each in enumerate(result.findings)]
    remarks += [_caveat(each) for each in result.caveats if each.kind != INVENTED_INPUTS]
    about = result.provenance
    method = f"{about.device} · {about.samples} stochastic samples · seed {about.seed}"
    return f"{table}<ul>{''.join(remarks)}{faithful}</ul><p class=faint>{escape(method)}</p>"


def _placed(remark: Finding | Caveat) -> str:
    place = f"{remark.file}:{remark.line}"
    where = f"{place}: " if remark.line and place not in remark.message else ""
    return prose(where + remark.message)


def _caveat(caveat: Caveat) -> str:
    return f"<li class=caveat>{_placed(caveat)}"


def _finding(finding: Finding, index: int, chosen: bool) -> str:
    """On one line: a click puts it in the verdict, and its case in the inspector."""
    kind = "NaN" if finding.kind == "nan" else finding.kind.capitalize()
    about = explained(wording.joined(finding.message, str(finding.case or "")))
    return (
        f"<li class='finding{' chosen' if chosen else ''}' {_item(index)} {about}>"
        f"<b>{escape(kind)}</b> {_placed(finding)}"
    )


def sweep(found: Sweep, stale: bool) -> str:
    items = (
        ["<li class=caveat>Stale: the kernel or its inputs have changed since."] if stale else []
    )
    kind = "finding" if found.points["over_budget"].any() else "caveat"
    for line in found.verdict.splitlines():
        items.append(f"<li class={'good' if line.startswith(HOLDS) else kind}>{prose(line)}")
    for text, names in found.remarks().items():
        items.append(f"<li class=caveat>{escape(names)}: {prose(text)}")
    items += map(_caveat, found.caveats)
    return f"<ul>{''.join(items)}</ul>" if items else ""


def sweep_terms(found: Sweep) -> str:
    done = f"{found.count(DONE)} of {found.points['status'].size} points"
    return escape(f"{done}, on {found.provenance.device}.")


def comparison(found: Comparison | None, stale: bool) -> str:
    if found is None:
        return (
            "<p class=faint>Compare builds the kernel with and without contraction, fast-math, "
            "flush-to-zero and native functions, and on the other devices. It gives each one's "
            "error and time, and the first line at which it parts from the kernel as written.</p>"
        )
    rows = []
    for index, each in enumerate(found.configurations):
        fastest, slowest = map(wording.duration, (min(each.seconds), max(each.seconds)))
        at = each.parting
        place = f"{at.file}:{at.line}{' (inferred)' if at.inferred else ''}" if at else ""
        rows.append(
            f"<tbody {_item(index) if at else ''}><tr><td>{escape(each.name)}"
            f"<td><b>{wording.relative_error(each.error)}</b>"
            f"<td>{wording.duration(each.median_seconds)} "
            f"<span class=faint>{fastest} to {slowest}</span><td>{escape(place)}"
            f"<tr><td colspan=4>{prose(each.verdict)}"
        )
    header = "<tr><th>Configuration<th>Relative error<th>Median time, and range<th>Parts at"
    notice = "<p class=badge>Stale: press Compare</p>" if stale else ""
    look = "configurations dimmed" if stale else "configurations"
    return (
        f"{notice}<table class='{look}'>{header}{''.join(rows)}</table>"
        f"<ul>{''.join(map(_caveat, found.caveats))}</ul><p class=faint>The baseline ran on "
        f"{escape(found.provenance.device)}. Transfers are not timed.</p>"
    )


def heatmap_key(heatmap: Heatmap) -> str:
    variant = "This variant changes the lines in green." if heatmap.variant else ""
    meaning = wording.SHOWN[heatmap.metric].meaning
    return key(meaning, heatmap.left_over, heatmap.reduction, variant)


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
