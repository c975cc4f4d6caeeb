"""The tuning view's HTML. People's text is escaped here."""

from collections.abc import Iterable

from fpviz.apps.dashboard.state.studies import STALE
from fpviz.compiler.frontend.source_model.model import PRECISIONS
from fpviz.reports import markup
from fpviz.reports.markup import prose, shown
from fpviz.reports.sections import Patch, of_caveats
from fpviz.results.saved import STOPPED, Caveat
from fpviz.results.wording import duration, relative_error
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.points import Point
from fpviz.studies.tuning.tuner import Tuner


def verdict(tuning: Tuning) -> str:
    """That a search is unfinished is said above this."""
    return f"<p>{prose(tuning.summary() if tuning.complete else tuning.outcome())}</p>"


def about(point: Point, tuning: Tuning) -> str:
    facts = [f"error {relative_error(point.error)}"]
    if point.fresh_errors:
        facts.append(f"up to {relative_error(max(point.fresh_errors))} on fresh seeds")
    if point.least_budget > point.worst_error and not tuning.doubt:
        facts.append(f"least budget {relative_error(point.least_budget)}")
    facts += [] if point is tuning.original else [point.speed]
    facts += [duration(point.timing.median_seconds)] if point.timing else []
    objection = tuning.objection(point)
    over = f"<span class=badge>{objection}</span> " if objection else ""
    return f"<p>{over}<b>{shown(point.name)}</b>: {prose(', '.join(facts))}</p>" + markup.faint(
        _against_the_best(point, tuning)
    )


def _against_the_best(point: Point, tuning: Tuning) -> str:
    if tuning.doubt or not tuning.met:
        return ""
    if point is tuning.best:
        return "This is the variant that the summary above is about."
    return f"You picked this one. The summary above is about “{tuning.best.name}”."


def patch_file(point: Point, tuning: Tuning) -> bytes:
    """Any warnings stand before the diff, where `patch` and `git apply` pass over them."""
    caveats = [*tuning.caveats, *tuning.implied_caveats()]
    warnings = [each.message for each in caveats if each.kind in (STOPPED, STALE.kind)]
    if objection := tuning.objection(point):
        warnings.append(f"At a budget of {tuning.max_error:.3g}, this variant is {objection}.")
    text = "".join(f"# {warning}\n" for warning in warnings) + point.patch
    return text.encode(errors="surrogateescape")


def diff(point: Point) -> str:
    lines = Patch("", point.patch, "").lines() or point.advice()
    return markup.diff(lines) if lines else markup.faint("No change.")


def notes(listed: Iterable[Caveat]) -> str:
    return markup.remarks(of_caveats(listed).items)


def lines(tuner: Tuner, point: Point) -> str:
    """A button's item is its line's place in `space.lines`, and its action the precision."""
    if point.is_rewrite:
        return markup.faint(
            "This variant is your own text, so its lines cannot be set here. Pick another point, "
            "or press Tune to start from the text in the editor."
        )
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
            f'<div class=choice><span class=faint title="{shown(file)}">{line}</span>'
            f"<code>{shown(code)}</code><span>{''.join(buttons)}</span></div>"
        )
    return "".join(rows) or "<p class=faint>No line can be changed.</p>"
