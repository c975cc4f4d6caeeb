"""A tab's place as a query string, and back.

A link may come from anyone. It holds numbers, names and what the page's short fields hold, and
never source text, a path or an expression.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from urllib.parse import urlencode

from fpviz.apps.dashboard.state.arithmetic import (
    FORMAT_CHOICES,
    GPU_CHOICES,
    NORM_ONLY,
    ROUNDING_CHOICES,
    Arithmetic,
)
from fpviz.apps.dashboard.state.kernels import parameter_of
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.viewing import LONGEST_FILTER
from fpviz.apps.dashboard.teaching.lesson_walk import Course
from fpviz.apps.lessons import Stop
from fpviz.errors import Error
from fpviz.plots.arrangement import GROUPINGS, Arrangement
from fpviz.workload.expressions import Number
from fpviz.workload.messages import suggest

_SET, _SHOW, _FILE = "set.", "show.", "file:"
_LONGEST = 100  # Of a name or a value.
_LONGER = {"places": 2000, "filter": LONGEST_FILTER}
_USUAL = Place("")


def query_of(course: Course, service: Service) -> str:
    """Empty for a kernel that only this tab has."""
    place, kernels = course.tab.place, course.tab.kernels
    fields: dict[str, object]
    if lesson := course.lesson:
        value, repaired = course.stop
        fields = {"lesson": lesson.name, "at": value, "repair": "yes" if repaired else None}
    elif place.kernel in service.samples or place.kernel == service.first.key:
        kind = "sample" if place.kernel in service.samples else "file"
        fields = {kind: place.kernel.removeprefix(_FILE)}
        # An expression travels as its value, once a run has worked that out.
        result = None if kernels.stale else course.tab.viewing.result
        for name, given in place.params.items():
            known = result.provenance.params.get(name) if result else None
            fields[_SET + name] = known if isinstance(given, str) else given
    else:
        return ""
    if not kernels.draft.saved:
        unsaid = _unsaid_arithmetic(service, place.kernel)
        fields |= {k: v for k, v in vars(place.arithmetic).items() if v != getattr(unsaid, k)}
    fields["device"] = course.chosen_device
    fields |= _looks(place)
    return urlencode({name: value for name, value in fields.items() if value is not None})


def _looks(place: Place) -> dict[str, object]:
    fields: dict[str, object] = {"view": None if place.view == _USUAL.view else place.view}
    fields |= {name: getattr(place, name) for name in ("metric", "site", "finding", "variant")}
    if rows := place.arrangement:
        fields |= {"by": rows.by, "rank": "yes" if rows.ranked else None}
        fields["filter"] = rows.matching or None
    if place.window:
        fields["first"], fields["last"] = (row + 1 for row in place.window)
    return fields | {_SHOW + name: text[:_LONGEST] for name, text in place.controls.items()}


def _unsaid_arithmetic(service: Service, key: str) -> Arithmetic:
    """What a link means where it says nothing. The server's own kernel has its command's."""
    started = service.first.arithmetic if key == service.first.key else Arithmetic()
    return replace(started, format="", rounding="")


def follow(course: Course, service: Service, fields: Mapping[str, str]) -> bool:
    """Says whether the link led anywhere. One that cannot be followed raises, and runs nothing."""
    if not fields.keys() & {"lesson", "sample", "file"}:
        return False
    if any(len(k) > _LONGEST or len(v) > _LONGER.get(k, _LONGEST) for k, v in fields.items()):
        raise Error("The link is too long to be one of fpviz's.")
    place = _place(fields)
    if "lesson" in fields:
        lesson = service.lessons[_one_of("lesson", fields["lesson"], service.lessons)]
        values = lesson.about.slider.values
        value = _number("at", fields["at"]) if "at" in fields else values[0]
        if value not in values:
            raise Error(f"The link's slider value, {value}, is not one of this lesson's.")
        stop = Stop(values[values.index(value)], fields.get("repair") == "yes")
        place = replace(place, arithmetic=_arithmetic(service, "", fields))
        course.choose_device(fields.get("device"))
        course.go(lesson, stop, place)
        return True
    if "sample" in fields:
        draft = service.sample(_one_of("sample", fields["sample"], service.samples))
    elif (draft := service.first).key != _FILE + fields["file"]:
        raise Error(f"The link is about {fields['file']!r}, and this server was not given that.")
    params = {
        _one_of("parameter", name.removeprefix(_SET), draft.defaults): _number(name, text)
        for name, text in fields.items()
        if name.startswith(_SET) and not draft.saved
    }
    arithmetic = _arithmetic(service, draft.key, fields)
    course.choose_device(fields.get("device"))
    course.tab.go(replace(place, kernel=draft.key, params=params, arithmetic=arithmetic))
    return True


def _place(fields: Mapping[str, str]) -> Place:
    """What the result turns out not to have, such as a site or a variant, is passed over."""

    def whole(name: str) -> int | None:
        number = _number(name, fields[name]) if name in fields else None
        return number if isinstance(number, int) else None

    arrangement = None
    if fields.keys() & {"by", "rank", "filter"}:
        by = _one_of("grouping", fields.get("by", GROUPINGS[0]), GROUPINGS)
        arrangement = Arrangement(by, fields.get("rank") == "yes", fields.get("filter", ""))
    first, last = whole("first"), whole("last")
    return Place(
        "",
        view=fields.get("view", _USUAL.view),
        metric=fields.get("metric"),
        site=whole("site"),
        finding=fields.get("finding"),
        variant=fields.get("variant"),
        arrangement=arrangement,
        window=(first - 1, last - 1) if first and last else None,
        controls={k.removeprefix(_SHOW): v for k, v in fields.items() if k.startswith(_SHOW)},
    )


def _arithmetic(service: Service, key: str, fields: Mapping[str, str]) -> Arithmetic:
    unsaid, started = _unsaid_arithmetic(service, key), service.first.arithmetic
    arithmetic = replace(unsaid, **{name: fields[name] for name in vars(unsaid) if name in fields})
    _one_of("format", arithmetic.format, (*FORMAT_CHOICES, started.format))
    _one_of("rounding", arithmetic.rounding, (*ROUNDING_CHOICES, started.rounding))
    _one_of("GPU", arithmetic.gpu, GPU_CHOICES)
    _one_of("rule", arithmetic.rule, ("", NORM_ONLY))
    if not (service.trusted or arithmetic.is_from_the_menus):
        raise Error("The link sets more than a format and a rounding, which a visitor cannot.")
    try:
        arithmetic.applied_to(service.settings)
    except Error as error:
        raise Error(f"The link cannot be followed. {error}") from None
    return arithmetic


def _one_of(noun: str, name: str, known: Collection[str]) -> str:
    if name not in known:
        hint = suggest(name, filter(None, known))
        raise Error(f"The link names the {noun} {name!r}, which is not here.{hint}")
    return name


def _number(name: str, text: str) -> Number:
    if not isinstance(number := parameter_of(text), str) and math.isfinite(number):
        return number
    raise Error(f"The link's {name} is {text!r}, which is not a number.")
