"""Precision against speed: the analysis's few variants at first, and then a search's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.models.annotations.geometry import Span

from fpviz.apps.dashboard.state import tuning_work
from fpviz.apps.dashboard.state.run import Run, Work
from fpviz.apps.dashboard.state.tab import Tab
from fpviz.apps.dashboard.state.tuning_work import Tuned
from fpviz.apps.dashboard.views import tuning_text
from fpviz.apps.dashboard.views.chart_views import TradeoffView
from fpviz.apps.dashboard.views.report_view import follow_study
from fpviz.apps.dashboard.widgets import report_text
from fpviz.apps.dashboard.widgets.cards import ChartCard, contained, top_card
from fpviz.apps.dashboard.widgets.clickable import clickable
from fpviz.apps.dashboard.widgets.downloads import download, save_button
from fpviz.apps.dashboard.widgets.style import button, card_heading, markup, shares, stack, styled
from fpviz.compiler.frontend.source_model.model import PRECISIONS
from fpviz.plots import TuningFront
from fpviz.plots.gallery import slug
from fpviz.reports.markup import faint
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.points import Point
from fpviz.studies.tuning.study import TUNE

_DIFF, _LINES, _FIXED, _CAVEATS = "Diff", "Lines", "Not rewritten", "Caveats"
_AS_WRITTEN = {"format": "", "rounding": "", "places": ""}
_HINT = (
    "Click a point for its diff and its heat, or drag the dashed budget. The best within it has a "
    "ring. The steps are the Pareto front, and bars are 98% intervals."
)
_TITLE, _INVITATION = TUNE.offer.title, faint(TUNE.offer.invitation)
_NO_BUDGET = "<p class=faint>The field needs a number that is not negative, such as 1e-6.</p>"


class TuningView:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._card = tab, ChartCard(tab.viewing, "tuning")
        self._drawn: TuningFront | None = None
        self._drawn_points: tuple[Point, ...] = ()
        self._picked: str | None = None  # Until the person picks, the best is shown.
        self._search_seen: object = None
        self._added_seen: tuple[str, ...] = ()
        self._wants_heat = False  # Of the point that was picked, once nothing else is running.
        self._adding = False  # The latest run that this view started is no search.
        self._line, self._rings = Span(), ColumnDataSource({"x": [], "y": [], "fill": []})
        self._budget = pn.widgets.TextInput(
            label="Error budget", value="1e-6", **styled("tolerated", "unlabelled", width=84)
        )
        self._storage = pn.widgets.Checkbox(label="Buffers too", **styled("tick"))
        self._start = button("Tune", self._search)
        self._own = button("Add my edit", self._add_edit)
        self._use = button("Put in editor", self._put_in_editor)
        self._to_best = button("Show the best", self._show_best)
        self._save = save_button("Save (.nc)", "tuning", lambda: self.tuning)
        self._patch = download("Patch", self._patch_bytes, **styled("quiet"))
        self._verdict, self._about = markup("padded", "tuned"), markup("padded", "picked")
        self._kind = pn.widgets.RadioButtonGroup(options=[_DIFF], **styled("switch"))
        actions = {name: partial(self._set_line, name) for name in PRECISIONS}
        look: dict[str, Any] = {"sheet": "tuning.css", "sizing_mode": "stretch_both"}
        self._text = clickable(lambda _: None, "padded", "scrolls", actions=actions, **look)
        self._lay_out(tab)
        self._budget.param.watch(self._show_best, "value")
        self._kind.param.watch(self._show, "value")
        follow_study(tab, self._show)

    def _lay_out(self, tab: Tab) -> None:
        controls = self._budget, self._storage, self._start, self._own, pn.HSpacer(), self._save
        heading = card_heading("Within an error of", *controls)
        top = top_card(heading, self._verdict)
        self._quick = shares(TradeoffView(tab.viewing, tab.kernels, tab.progress).layout, 1)
        self._chart = shares(self._card.layout("Variants"), 5)
        heading = card_heading("", self._kind, pn.HSpacer(), self._to_best, self._use, self._patch)
        look = styled("card", "variant", sizing_mode="stretch_both")
        self._detail = shares(pn.Column(heading, self._about, self._text, **look), 4)
        self.layout = stack(top, self._quick, self._chart, self._detail)

    @property
    def _tuned(self) -> Tuned | None:
        """None also for a saved tuning, to which nothing can be added."""
        found = self._tab.studies.found(_TITLE)
        return found if isinstance(found, Tuned) else None

    @property
    def tuning(self) -> Tuning | None:
        """Judged by the budget that is shown."""
        found: Tuning | None = (
            self._tuned.tuning if self._tuned else self._tab.studies.found(_TITLE)
        )
        budget = self._typed_budget
        return found.with_budget(budget) if found and budget is not None else found

    @property
    def _typed_budget(self) -> float | None:
        try:
            budget = float(self._budget.value or "")
        except ValueError:
            return None
        return budget if 0 <= budget < float("inf") else None

    @property
    def point(self) -> Point | None:
        if (tuning := self.tuning) is None:
            return None
        return next((p for p in tuning.points if p.name == self._picked), tuning.best)

    def _search(self) -> None:
        self._adding = False
        self._show_best()
        work = partial(tuning_work.search, self._storage.value)
        self._tab.study(_TITLE, work, budget=self._budget.value or "", **_AS_WRITTEN)

    def _add(self, make: Callable[[Run], Point]) -> None:
        if self._tuned and self.tuning and not self._tab.progress.running:
            work = partial(tuning_work.add, self._tuned, self.tuning.max_error, make)
            self._extend(work)

    def _extend(self, work: Work) -> None:
        self._adding = True
        self._tab.study(_TITLE, work, **_AS_WRITTEN)

    def pick(self, name: str | None) -> None:
        if name:
            self._picked, self._wants_heat = name, True
            self._show()

    def _show_best(self, *_: object) -> None:
        self._picked, self._wants_heat = None, False
        self._tab.viewing.show_variant(None)
        self._show()

    def _fetch_heat(self, point: Point) -> None:
        if self._wants_heat and not self._tab.progress.running:
            self._wants_heat = False
            if (tuned := self._tuned) and point.name not in tuned.heats:
                self._extend(partial(tuning_work.heat, tuned, point))

    def _set_line(self, precision: str, item: int) -> None:
        if (tuned := self._tuned) and self.point and not self.point.is_rewrite:
            lines = dict.fromkeys(list(tuned.tuner.space.lines)[item : item + 1], precision)
            self._add(partial(tuned.tuner.by_hand, lines, start=self.point))

    def _edits(self) -> dict[str, str]:
        """The editor's texts, where they are not those that were tuned."""
        files, tuned = self._tab.kernels.draft.files, self._tuned
        written = tuned.tuner.record.sources.items() if tuned else ()
        return {n: files[n].text for n, text in written if n in files and files[n].text != text}

    def _add_edit(self) -> None:
        if self._tuned:
            self._add(partial(self._tuned.tuner.rewritten, self._edits()))

    def _put_in_editor(self) -> None:
        if (point := self.point) and self.tuning:
            written = (
                self._tuned.tuner.record.sources if self._tuned else self.tuning.provenance.sources
            )
            for name, text in (written | point.sources).items():
                self._tab.kernels.rewrite(name, text)
            for name, value in point.params.items():
                self._tab.kernels.set_parameter(name, str(value))

    def _patch_bytes(self) -> bytes:
        point, tuning = self.point, self.tuning
        return tuning_text.patch_file(point, tuning) if point and tuning else b""

    def _notice_news(self) -> None:
        """A new search brings its own budget, and a point that the person has added is picked."""
        tuned, found = self._tuned, self._tab.studies.found(_TITLE)
        if (search := tuned.tuner if tuned else found) is not self._search_seen:
            self._search_seen, self._added_seen, self._picked = search, (), None
            if found and (budget := (tuned.tuning if tuned else found).max_error) != (
                self._typed_budget
            ):
                self._budget.value = repr(budget)
        if tuned and tuned.added != self._added_seen:
            self._added_seen, self._picked = tuned.added, tuned.added[-1]

    def _show(self, *_: object) -> None:
        self._notice_news()
        tab, tuned = self._tab, self._tuned
        if tab.viewing.view != _TITLE:
            return
        tuning, point = self.tuning, self.point
        self._start.param.update(visible=tab.kernels.can_study, disabled=tab.progress.running)
        self._own.param.update(visible=bool(self._edits()), disabled=tab.progress.running)
        self._storage.visible = tab.kernels.can_study
        self._quick.visible = tuning is None
        self._chart.visible = self._detail.visible = self._save.visible = tuning is not None
        attempt = None if self._adding else tab.studies.attempt_at(_TITLE)
        standing = report_text.standing(tuning, attempt, tab.progress.running)
        if tuning is None or point is None:
            self._verdict.object = standing + (_INVITATION if tab.kernels.can_study else "")
            return
        self._verdict.object = standing + tuning_text.verdict(tuning)
        if self._typed_budget is None:
            self._verdict.object += _NO_BUDGET
        self._card.dim(tab.studies.is_stale(_TITLE))
        self._show_chart(tuning, point)
        self._show_point(tuning, point)
        # Heat is laid on the original's sites, so the result must be the original's.
        result = tab.viewing.result
        if (
            tuned
            and self._picked
            and result
            and result.provenance.sources == tuning.provenance.sources
        ):
            heat = tuned.heats.get(point.name)
            fits = heat is not None and heat.sites.sizes == result.sites.sizes
            tab.viewing.show_variant(heat if fits and point is not tuning.original else None)
        self._fetch_heat(point)

    def _show_point(self, tuning: Tuning, point: Point) -> None:
        texts = {_DIFF: partial(tuning_text.diff, point)}
        if self._tuned:
            texts[_LINES] = partial(tuning_text.lines, self._tuned.tuner, point)
        for kind, notes in ((_FIXED, tuning.fixed), (_CAVEATS, tuning.caveats)):
            texts |= {kind: partial(tuning_text.notes, notes)} if notes else {}
        kind = self._kind.value if self._kind.value in texts else _DIFF
        self._kind.param.update(options=list(texts), value=kind)
        self._text.html, self._about.object = texts[kind](), tuning_text.about(point, tuning)
        files = self._tab.kernels.draft.files
        editable = all(name in files and files[name].editable for name in point.sources)
        self._patch.param.update(visible=bool(point.patch), filename=f"{slug(point.name)}.patch")
        self._to_best.visible = tuning.met and point is not tuning.best
        self._use.visible = bool(point.patch) and editable and self._tab.kernels.can_study

    def _show_chart(self, tuning: Tuning, point: Point) -> None:
        """The budget and the rings are layers of their own, so that a drag redraws nothing."""
        same = self._drawn is not None and self._drawn_points == tuning.points
        if not (self._drawn and same and self._drawn.has_room_for(tuning.max_error)):
            self._drawn_points = tuning.points
            self._drawn = TuningFront(tuning, marked=False)
            plot = self._card.draw(self._drawn, self._tap)
            look: dict[str, Any] = {"line_color": "#cf222e", "line_dash": "dashed", "line_width": 2}
            self._line = Span(name="budget", dimension="width", editable=True, **look)
            self._line.location = self._drawn.height_of(tuning.max_error)
            self._line.on_change("location", lambda attr, old, new: contained(self._drag, new))
            self._rings = ColumnDataSource({"x": [], "y": [], "fill": []})
            look = {"size": 22, "color": "#0b63ce", "fill_alpha": "fill", "level": "underlay"}
            plot.scatter("x", "y", source=self._rings, name="rings", **look)
            plot.add_layout(self._line)
            self._card.place(plot)
            self._card.explain(_HINT)
        self._card.show(TuningFront(tuning))
        xs, ys = zip(*(self._drawn.places[each.name] for each in (tuning.best, point)), strict=True)
        with pn.io.unlocked():
            self._rings.data = {"x": list(xs), "y": list(ys), "fill": [0, 0.25]}
            height = self._drawn.height_of(tuning.max_error)
            if abs(height - self._line.location) > 0.03:  # type: ignore[operator]
                self._line.location = height

    def _drag(self, height: float) -> None:
        if self._drawn and self.tuning and height != self._drawn.height_of(self.tuning.max_error):
            self._budget.value = f"{self._drawn.error_at(height):.1e}"
            self._show()  # The line comes back if it was dragged off the scale.

    def _tap(self, event: Any) -> None:
        if self._drawn:
            self.pick(self._drawn.point_at(event.x, event.y, self._picked))
