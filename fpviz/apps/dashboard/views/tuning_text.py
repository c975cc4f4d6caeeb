"""The tuning view's HTML. People's text is escaped here."""

import re
from collections.abc import Iterable
from html import escape

from fpviz.compiler.frontend.source_model.model import PRECISIONS
from fpviz.results.result import Caveat
from fpviz.results.wording import duration, relative_error
from fpviz.studies.tuning import sentences
from fpviz.studies.tuning.model import Point, Tuning
from fpviz.studies.tuning.tuner import Tuner
from fpviz.text import inert

_CLASSES = {"+": "added", "-": "removed", "@": "faint"}
_HEADINGS = ("--- a/", "+++ b/")


def _shown(text: str) -> str:
    return escape(inert(text))


def _unbroken(html: str) -> str:
    """A browser would end a line inside 3.5e-07, at its hyphen."""
    return re.sub(r"[\d.]+e-\d+", r"<span class=unbroken>\g<0></span>", html)


def verdict(tuning: Tuning, searching: bool) -> str:
    return f"<p>{_unbroken(_shown(sentences.verdict(tuning, searching)))}</p>"


def about(point: Point, tuning: Tuning) -> str:
    facts = [f"error {relative_error(point.error)}"]
    if point.fresh_errors:
        facts.append(f"up to {relative_error(max(point.fresh_errors))} on fresh seeds")
    if point.least_budget > point.worst_error and not tuning.doubt:
        facts.append(f"least budget {relative_error(point.least_budget)}")
    facts += [] if point is tuning.original else [sentences.speed(point)]
    facts += [duration(point.timing.median_seconds)] if point.timing else []
    objection = sentences.objection(point, tuning)
    over = f"<span class=badge>{objection}</span> " if objection else ""
    return f"<p>{over}<b>{_shown(point.name)}</b>: {_unbroken(', '.join(facts))}</p>"


def diff(point: Point) -> str:
    lines = point.patch.replace("\r", "").splitlines() or sentences.advice(point)
    looks = (
        "faint" if line.startswith(_HEADINGS) else _CLASSES.get(line[:1], "") for line in lines
    )
    rows = (
        f'<p class="{look}">{_shown(line)}</p>' for look, line in zip(looks, lines, strict=True)
    )
    return f"<div class=diff>{''.join(rows)}</div>" if lines else "<p class=faint>No change.</p>"


def notes(listed: Iterable[Caveat]) -> str:
    items = "".join(f"<li>{_shown(note.message)}</li>" for note in listed)
    return f"<ul class=notes>{items}</ul>" if items else "<p class=faint>None.</p>"


def lines(tuner: Tuner, point: Point) -> str:
    """A button's item is its line's place in `space.lines`, and its action the precision."""
    space, choice, rows = tuner.space, tuner.record.candidate_of(point).choice, []
    texts = {name: text.split("\n") for name, text in tuner.record.files.texts.items()}
    for item, ((file, line), knobs) in enumerate(space.lines.items()):
        present = {space.precision(choice, knob) for knob in knobs}
        buttons = (
            f"<button data-item={item} data-action={name} aria-pressed="
            f'"{"false" if name not in present else "true" if len(present) == 1 else "mixed"}" '
            f'aria-label="{name} on line {line}">{name}</button>'
            for name in PRECISIONS[::-1]
            if name == "half" or any(space.can_be(knob, name) for knob in knobs)
        )
        code = "".join(texts.get(file, [])[line - 1 : line]).strip()
        rows.append(
            f'<div class=choice><span class=faint title="{_shown(file)}">{line}</span>'
            f"<code>{_shown(code)}</code><span>{''.join(buttons)}</span></div>"
        )
    return "".join(rows) or "<p class=faint>No line can be changed.</p>"
