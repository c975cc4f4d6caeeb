"""A result against the baseline, as HTML."""

import difflib
import math
from collections.abc import Iterator
from html import escape

import xarray as xr

from fpviz.apps.dashboard.widgets.summary import explained
from fpviz.results import wording
from fpviz.results.matching import caution, matched_files, obstacle, other_terms
from fpviz.results.result import Result
from fpviz.results.verdict import NOT_JUDGED, OVER, TITLES, UNKNOWN, verdict_of
from fpviz.text import first_few

_PIN = "Keeps this result, to compare with a rewrite, another device or another format. Key: p"
_MOST_DIFF_LINES = 200


def change(before: float, now: float) -> tuple[str, str]:
    """Of a relative error, in words, with a class for them."""
    if before == now == math.inf:
        return "not finite in either", ""
    if before == now or (math.isnan(before) and math.isnan(now)):
        return "the same", ""
    if math.isnan(before) or math.isnan(now):
        return "unknown", ""
    kind, low, high = "better" if now < before else "worse", min(before, now), max(before, now)
    if not low or math.isinf(high):
        return ("now exact" if not now else "now finite" if now < before else "larger"), kind
    if (factor := high / low) < 1.05:
        return "about the same", ""
    spelt = f"{float(f'{factor:.2g}'):,.10g}" if factor < 1e7 else f"{factor:.1e}"
    return f"{spelt}× {'smaller' if now < before else 'larger'}", kind


def chip_words(before: Result, now: Result) -> tuple[str, str]:
    """With a class, which gives credit or blame only where nothing but the kernel has changed."""
    if why := obstacle(before, now):
        return f"Not comparable: {why}", ""
    words, kind = change(before.error, now.error)
    if terms := other_terms(before, now):
        return f"Error {words} (changed: {first_few(terms, 2)})", ""
    if now.verdict == OVER != before.verdict and kind != "worse":
        return f"Error {words}, but now over budget", "worse"
    return f"Error {words}", kind


def pin(result: Result | None, baseline: Result | None, running: bool) -> str:
    if result is None:
        return ""
    chip, label = "", "Pin as baseline" if baseline is None else "Pin this instead"
    if baseline is result:
        label = "Unpin baseline"
    elif baseline:
        words, kind = chip_words(baseline, result)
        if running and result.reason == NOT_JUDGED:
            words = "Comparing…"
        both = " and is now ".join(wording.relative_error(r.error) for r in (baseline, result))
        errors = f"The worst output's relative error was {both}."
        about = explained(wording.joined(errors, caution(baseline, result)))
        action = "data-action=compare data-item=0 data-reveals=right"
        chip = f"<button class='{kind}' {action} {about}>{words}</button>"
    busy = " disabled" if running and baseline is not result else ""
    return f"{chip}<button data-action=pin data-item=0 {explained(_PIN)}{busy}>{label}</button>"


def comparison(before: Result, now: Result) -> str:
    rows = "".join(
        f"<tr><th>{name}<td>{old}<td>{new}<td>{remark}"
        for name, old, new, remark in _rows(before, now)
    )
    table = f"<table class=against><tr><th><th>Baseline<th>Now<th>{rows}</table>"
    warning = "" if before is now else caution(before, now)
    return (f"<p>{escape(warning)}</p>" if warning else "") + table + _diff(before, now)


def _rows(before: Result, now: Result) -> Iterator[tuple[str, str, str, str]]:
    yield "Verdict", TITLES[before.verdict], TITLES[now.verdict], ""
    alike = not other_terms(before, now)
    for name in {**before.outputs, **now.outputs}:
        pair = [r.outputs.get(name) for r in (before, now)]
        errors = [math.nan if o is None else float(o.attrs["relative_error"]) for o in pair]
        old, new = map(_error, pair)
        words, kind = change(*errors)
        partial = any(o is None or o.attrs["nonfinite"] or verdict_of(o) == UNKNOWN for o in pair)
        remark = "" if partial else f"<b class='{kind if alike else ''}'>{words}</b>"
        yield f"Error of <code>{escape(name)}</code>", old, new, remark
    old, new = (
        escape(", ".join(dict.fromkeys(f.kind for f in r.findings)))
        or ("none" if r.blame else "not looked for")
        for r in (before, now)
    )
    yield "Findings", old, new, ""
    old, new = map(_time, (before, now))
    yield "Time", old, new, ""
    earlier, later = map(_terms, (before, now))
    for name in {**earlier, **later}:
        if earlier.get(name) != later.get(name):
            yield escape(name), escape(earlier.get(name, "–")), escape(later.get(name, "–")), ""
    same = before.provenance.input_hashes == now.provenance.input_hashes
    yield "Input buffers", "", "the same" if same else "<b>different</b>", ""


def _error(output: xr.Dataset | None) -> str:
    if output is None:
        return "–"
    error = wording.relative_error(float(output.attrs["relative_error"]))
    return f"{error} ({count:,} not finite)" if (count := output.attrs["nonfinite"]) else error


def _time(result: Result) -> str:
    """Two analyses are not timed side by side, so no speed-up is worked out from them."""
    emulated = result.provenance.format or result.provenance.rounding
    seconds = result.seconds.get("native")
    return "emulated" if emulated else "–" if seconds is None else wording.duration(seconds)


def _terms(result: Result) -> dict[str, str]:
    about = result.provenance
    return {
        "Kernel": about.name,
        "Device": about.device,
        "Format": ", ".join(about.format) or "as written",
        "Rounding": about.rounding or "as written",
        "GPU": about.gpu or "no tensor cores",
        "Options": " ".join(about.options) or "none",
        "Seed": str(about.seed),
    } | {f"{name} =": str(value) for name, value in about.params.items()}


def _diff(before: Result, now: Result) -> str:
    lines = []
    for name, was in matched_files(before, now).items():
        old, new = before.provenance.sources[was], now.provenance.sources[name]
        if changes := list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0))[2:]:
            lines += [f"@{name}", *(line for line in changes if line[0] != "@")]
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"@and {more:,} more lines"]
    kinds = {"+": "added", "-": "removed", "@": "faint"}
    rows = (f"<p class={kinds[line[0]]}>{escape(line.removeprefix('@'))}</p>" for line in lines)
    return f"<div class=diff>{''.join(rows)}</div>"
