"""Tests a lesson on a device: the slider brings the fault out, and the repair cures it."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.apps.lessons.model import Lesson, Stop
from fpviz.apps.lessons.readings import measured, spelt
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.monitor import Monitor
from fpviz.results.result import Result


def analysed(
    lesson: Lesson, stops: Iterable[Stop], settings: Settings, monitor: Monitor | None = None
) -> dict[Stop, Result]:
    programs: dict[Compilation, Program] = {}

    def analyse(stop: Stop) -> Result:
        loaded = workload.load(
            lesson.sample(stop).workload,
            params=lesson.params(stop),
            seed=settings.seed,
            confined=True,
            programs=programs,
            monitor=monitor,
        )
        return deque(stages(loaded, settings, monitor), maxlen=1)[0]

    return {stop: analyse(stop) for stop in stops}


def objections(lesson: Lesson, results: Mapping[Stop, Result]) -> Iterator[str]:
    """A fault is a finding, which is what a student reads along the top of the page."""

    def at(stop: Stop) -> str:
        return f"{lesson.about.slider.parameter} = {spelt(stop.value)}"

    for stop, result in results.items():
        if result.findings and (stop.repaired or stop == lesson.start):
            what = "The repair has" if stop.repaired else "The slider starts with"
            yield f"{what} a fault at {at(stop)}: {result.findings[0].message}"
    numbers, measure = measured(results[lesson.fault]), lesson.about.measure
    if not results[lesson.fault].findings:
        yield f"No fault appears at {at(lesson.fault)}."
    if lesson.answer(numbers) is None:
        yield f"No choice fits: at {at(lesson.fault)}, {measure} is {spelt(numbers[measure])}."
