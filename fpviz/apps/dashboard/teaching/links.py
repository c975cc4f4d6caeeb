"""A tab's place as a query string, and back.

A link may come from anyone. It holds numbers and names from the server's own menus, and never
source text, a path or an expression.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from urllib.parse import urlencode

from fpviz.apps.dashboard.state.arithmetic import FORMAT_CHOICES, ROUNDING_CHOICES
from fpviz.apps.dashboard.state.kernels import parameter_of
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.teaching.lesson_walk import Course
from fpviz.apps.lessons import Stop
from fpviz.errors import Error
from fpviz.workload.expressions import Number
from fpviz.workload.messages import suggest

_SET, _FILE = "set.", "file:"
_LONGEST = 100  # Of a name or a value.
_USUAL = Place("")


def query_of(course: Course, service: Service) -> str:
    """Empty for a kernel that only this tab has."""
    place = course.tab.place
    fields: dict[str, object]
    if lesson := course.lesson:
        stop = course.stop
        fields = {"lesson": lesson.name, "at": stop.value, "repair": "yes" if stop.repaired else ""}
    elif place.kernel in service.samples or place.kernel == service.first.key:
        kind = "sample" if place.kernel in service.samples else "file"
        fields = {kind: place.kernel.removeprefix(_FILE)}
        # An expression travels as its value, once a run has worked that out.
        result = None if course.tab.kernels.stale else course.tab.viewing.result
        for name, value in place.params.items():
            known = result.provenance.params.get(name) if result else None
            fields[_SET + name] = known if isinstance(value, str) else value
    else:
        return ""
    for name in ("format", "rounding", "view", "metric", "site"):
        if getattr(place, name) != getattr(_USUAL, name):
            fields[name] = getattr(place, name)
    return urlencode({name: value for name, value in fields.items() if value not in ("", None)})


def follow(course: Course, service: Service, fields: Mapping[str, str]) -> bool:
    """Says whether the link led anywhere. One that cannot be followed raises, and runs nothing."""
    if not fields.keys() & {"lesson", "sample", "file"}:
        return False
    if any(len(text) > _LONGEST for pair in fields.items() for text in pair):
        raise Error("The link is too long to be one of fpviz's.")
    site = _number("site", fields["site"]) if "site" in fields else None
    place = Place(
        "",
        format=_one_of("format", fields.get("format", ""), FORMAT_CHOICES),
        rounding=_one_of("rounding", fields.get("rounding", ""), ROUNDING_CHOICES),
        view=fields.get("view", _USUAL.view),
        metric=fields.get("metric", _USUAL.metric),
        site=site if isinstance(site, int) else None,
    )
    if "lesson" in fields:
        lesson = service.lessons[_one_of("lesson", fields["lesson"], service.lessons)]
        values = lesson.about.slider.values
        value = _number("at", fields["at"]) if "at" in fields else values[0]
        if value not in values:
            raise Error(f"The link's slider value, {value}, is not one of this lesson's.")
        stop = Stop(values[values.index(value)], fields.get("repair") == "yes")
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
    course.tab.go(replace(place, kernel=draft.key, params=params))
    return True


def _one_of(noun: str, name: str, known: Collection[str]) -> str:
    if name not in known:
        hint = suggest(name, filter(None, known))
        raise Error(f"The link names the {noun} {name!r}, which is not here.{hint}")
    return name


def _number(name: str, text: str) -> Number:
    if not isinstance(number := parameter_of(text), str) and math.isfinite(number):
        return number
    raise Error(f"The link's {name} is {text!r}, which is not a number.")
