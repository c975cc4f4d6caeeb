"""The terms on which numbers were measured. They go wherever a figure or a table goes."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fpviz.results import wording
from fpviz.results.result import Caveat, Provenance, Result
from fpviz.results.verdict import ARBITRARY, WIDENED
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.sweeps.model import DONE, Sweep
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.tuning.model import Tuning

_MOST_PLACES = 20
_UNFAITHFUL = "The driver's own build of the untouched kernel gives other bits"


@runtime_checkable
class Saved(Protocol):
    """Whatever `fpviz.load` opens."""

    @property
    def provenance(self) -> Provenance: ...

    @property
    def caveats(self) -> tuple[Caveat, ...]: ...

    def save(self, path: str | Path) -> None: ...


def subjects(chart: Any) -> dict[str, Saved]:
    """What a chart draws, by the names of its fields. Some set a baseline beside their result."""
    values = {field.name: getattr(chart, field.name) for field in dataclasses.fields(chart)}
    return {name: value for name, value in values.items() if isinstance(value, Saved)}


def full_caption(chart: Any) -> str:
    (_, first), *others = subjects(chart).items()
    more = (f"For the {name}, {found.provenance.name}: {terms(found)}" for name, found in others)
    return wording.joined(f"{chart.title}.", chart.caption, terms(first), *more)


def short_caption(chart: Any) -> str:
    """What fits along the foot of a slide."""
    every = subjects(chart).values()
    devices = dict.fromkeys(found.provenance.device for found in every)
    kinds = dict.fromkeys(caveat.kind for found in every for caveat in caveats(found))
    return " against ".join(devices) + f". Caveats: {', '.join(kinds)}." * bool(kinds)


def terms(found: Saved) -> str:
    stated = (f"{name}: {value}." for name, value in conditions(found).items())
    return wording.joined(*stated, *_grouped(caveats(found)))


def conditions(found: Saved) -> dict[str, str]:
    origin = found.provenance
    stated = {
        "Verdict": found.verdict if isinstance(found, Result) else "",
        "Device": f"{origin.device}, driver {origin.driver}",
        "Parameters": ", ".join(f"{name} = {value}" for name, value in origin.params.items()),
        # A folder of headers changes no number, and its path is nobody else's business.
        "Options": " ".join(option for option in origin.options if not option.startswith("-I")),
        "Norm": "an output's error is ‖value − reference‖₂ / ‖reference‖₂",
        "Reference": _reference(found),
        "Seed": str(origin.seed),
        "Stochastic samples": _samples(found),
    }
    return {name: value for name, value in stated.items() if value}


def _reference(found: Saved) -> str:
    if isinstance(found, Assessment):
        return "SciPy's FFT in long double"
    if isinstance(found, TrsmStudy):
        return "mpmath at 200 bits, on up to 4 columns; for blame, the same operations in double"
    pairs = any(caveat.kind == "float-float reference" for caveat in found.caveats)
    wider = "float-float" if pairs else "double for half and float, and double-double for double"
    if isinstance(found, Tuning) and not pairs:
        wider = "double, or in double-double where the original or the variant has doubles"
    if not isinstance(found, Result):
        return f"the original's operations in {wider}"
    doubles = set((found.sites["type"] == "double").values.tolist())
    if len(doubles) == 1 and not pairs:
        wider = "double-double" if True in doubles else "double"
    kinds = {caveat.kind for caveat in found.caveats}
    if WIDENED in kinds:
        wider = "double-double"
    if ARBITRARY in kinds:
        wider += ", and in arbitrary precision where that was in doubt"
    if any(variant.name == "double" and variant.changed for variant in found.variants):
        wider += " (double-double for the variants' errors)"
    free = ", taking its own decisions for the outputs" * bool(found.sites["flips"].any())
    return f"the same operations in {wider}{free}"


def _samples(found: Saved) -> str:
    outputs = found.outputs.values() if isinstance(found, Result) else ()
    usable = min((int(output.attrs.get("sample_count", 0)) for output in outputs), default=0)
    asked = found.provenance.samples
    return "none" if not usable else str(usable) if usable == asked else f"{usable} of {asked}"


def caveats(found: Saved) -> list[Caveat]:
    """Its own, and those that it records in other ways."""
    more = []
    if isinstance(found, Result) and found.faithful is False:
        more = [Caveat("unfaithful", f"{_UNFAITHFUL}. These numbers are of the kernel as written.")]
    elif isinstance(found, Result) and found.faithful is None:
        more = [Caveat("unchecked", "It was not compared with the driver's own build.")]
    elif isinstance(found, Sweep):
        more = list(_of_some_points(found))
    return [*found.caveats, *more]


def _of_some_points(sweep: Sweep) -> Iterator[Caveat]:
    points = sweep.points
    total = points["status"].size
    for kind, words, where in (
        ("not measured", "There are no numbers", points["status"] != DONE),
        ("emulated", "The arithmetic is emulated, and so not timed,", points["emulated"]),
        ("unfaithful", _UNFAITHFUL, points["unfaithful"]),
    ):
        if where.any():
            yield Caveat(kind, f"{words} at {int(where.sum())} of {total} points.")
    alike = defaultdict(list)  # Notes that differ only in their numbers.
    for note in "\n".join(points["notes"].values.flat).splitlines():
        alike[re.sub(r"\d[\d,.e+-]*", "0", note)].append(note)
    for first, *others in (notes for notes in alike.values() if notes[0]):
        share = f"{len(others) + 1} of {total}" + ", with other numbers" * bool({*others} - {first})
        yield Caveat("at some points", f"{first.removesuffix('.')} ({share}).")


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
            more = len(places) - _MOST_PLACES
            named = ", ".join(places[:_MOST_PLACES]) + f" and {more} more" * (more > 0)
            yield f"({named}) {words}" if named else words
