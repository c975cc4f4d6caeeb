"""The terms on which numbers were measured. They go wherever a figure or a table goes."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fpviz.results import wording
from fpviz.results.saved import Caveat, Saved
from fpviz.text import first_few

_MOST_PLACES = 20


def subjects(chart: Any) -> dict[str, Saved]:
    """What a chart draws, by the names of its fields. Some set a baseline beside their result."""
    values = {field.name: getattr(chart, field.name) for field in dataclasses.fields(chart)}
    return {name: value for name, value in values.items() if isinstance(value, Saved)}


def full_caption(chart: Any) -> str:
    return wording.joined(f"{chart.title}.", chart.caption, chart_terms(chart))


def chart_terms(chart: Any) -> str:
    (_, first), *others = subjects(chart).items()
    more = (f"For the {name}, {found.provenance.name}: {terms(found)}" for name, found in others)
    return wording.joined(terms(first), *more)


def short_caption(chart: Any) -> str:
    """What fits along the foot of a slide."""
    every = subjects(chart).values()
    devices = dict.fromkeys(found.provenance.device for found in every)
    kinds = dict.fromkeys(caveat.kind for found in every for caveat in caveats(found))
    where = " against ".join(devices)
    return f"{where}. Caveats: {', '.join(kinds)}." if kinds else where


def terms(found: Saved) -> str:
    stated = (f"{name}: {value}." for name, value in found.conditions().items())
    return wording.joined(*stated, *_grouped(caveats(found)))


def caveats(found: Saved) -> list[Caveat]:
    return [*found.caveats, *found.implied_caveats()]


def _grouped(every: list[Caveat]) -> Iterator[str]:
    """A remark that is made of many lines is made once, with the others' places."""
    alike: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for caveat in every:
        place = f"{caveat.file}:{caveat.line}" if caveat.line else ""
        words = re.sub(rf"^{re.escape(place)}(:\d+)?: ", "", caveat.message)
        alike[caveat.kind][" ".join(words.split())] += filter(None, [place])
    for kind, remarks in alike.items():
        yield f"{kind[:1].upper()}{kind[1:]}:"
        for words, places in remarks.items():
            named = first_few(places, _MOST_PLACES)
            yield f"({named}) {words}" if named else words
