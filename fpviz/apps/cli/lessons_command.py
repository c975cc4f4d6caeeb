"""`fpviz lessons`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fpviz.apps.cli import flags
from fpviz.apps.cli.requests import settings_of
from fpviz.apps.cli.streams import DONE, OVER_BUDGET, Progress, emit
from fpviz.text import inert

if TYPE_CHECKING:
    from fpviz.analysis import Settings
    from fpviz.apps.lessons import Lesson


def add_commands(command: flags.Command) -> None:
    parser = command(lessons, "list the lessons, or check that they hold on this machine")
    flags.option(parser, "names LESSON", "a lesson's name, or a folder of your own", nargs="*")
    meaning = "run every stop of the slider; the exit status is 1 if a fault or a repair fails"
    flags.switch(parser, "--check", meaning)
    flags.add_run_options(parser)


def lessons(arguments: Namespace, progress: Progress) -> int:
    from dataclasses import replace

    from fpviz.reports.terminal import grid, render

    chosen = _chosen(arguments.names)
    if not arguments.check:
        rows = [(lesson.name, lesson.about.title) for lesson in chosen]
        emit(render([grid(("Lesson", "Title"), rows)]))
        return DONE
    settings = replace(settings_of(arguments), samples=0)
    holding = [_check(lesson, settings, progress) for lesson in chosen]
    return DONE if all(holding) else OVER_BUDGET


def _chosen(names: list[str]) -> "list[Lesson]":
    """As with samples, a name wins over a folder of that name."""
    from fpviz.apps.lessons import all_lessons, lessons_in
    from fpviz.errors import Error
    from fpviz.workload.messages import suggest

    shipped = all_lessons()
    chosen = [] if names else list(shipped.values())
    for name in names:
        if name in shipped:
            chosen.append(shipped[name])
        elif Path(name).exists():
            chosen += lessons_in([Path(name)]).values()
        else:
            raise Error(f"There is no lesson or folder named {name!r}.{suggest(name, shipped)}")
    return chosen


def _check(lesson: "Lesson", settings: "Settings", progress: Progress) -> bool:
    from fpviz.apps.lessons import Stop, claims
    from fpviz.apps.lessons.readings import TITLES, measured, spelt
    from fpviz.reports.terminal import grid, heading, render

    about = lesson.about
    results = claims.analysed(lesson, lesson.stops, settings, progress)
    numbers = {stop: measured(result) for stop, result in results.items()}

    def cell(stop: Stop) -> str:
        kinds = [f"({finding.kind})" for finding in results[stop].findings[:1]]
        return " ".join([*kinds, spelt(numbers[stop][about.measure])])

    rows = [(spelt(each), cell(Stop(each)), cell(Stop(each, True))) for each in about.slider.values]
    objections = list(claims.objections(lesson, results))
    lines = [
        f"Answer: {lesson.answer(numbers[lesson.fault]) or 'none fits'}",
        lesson.quoting(about.prediction.explanation, lesson.fault, numbers[lesson.fault]),
        lesson.quoting(about.repair.text, lesson.cure, numbers[lesson.cure]),
        *(objections or ["The lesson holds."]),
    ]
    progress.clear()
    title = heading(f"{lesson.name}: {TITLES[about.measure]}")
    table = grid((about.slider.parameter, "As written", "Repaired"), rows, [True] * 3)
    emit(render([title, table, *(inert(" ".join(line.split())) for line in lines)]))
    return not objections
