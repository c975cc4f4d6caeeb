"""Lessons as HTML. Their text is Markdown in which HTML stays text, and images are not fetched."""

import math
from html import escape

from markdown_it import MarkdownIt

from fpviz.apps.dashboard.teaching.lesson_walk import Course, Notes, Numbers
from fpviz.apps.lessons import Lesson, Stop
from fpviz.apps.lessons.readings import TITLES, spelt
from fpviz.workload.expressions import Number

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("image")


def _prose(text: str) -> str:
    return str(_MARKDOWN.render(text))


def _phrase(text: str) -> str:
    return str(_MARKDOWN.renderInline(text))


def _button(action: str, item: int, label: str, attributes: str = "") -> str:
    """The scripts send the action and the item when it is pressed."""
    return f"<button data-action={action} data-item={item} {attributes}>{label}</button>"


def gallery(course: Course) -> str:
    cards = []
    for index, lesson in enumerate(course.lessons.values()):
        done = any(stop.repaired for stop in course.notes[lesson.name].seen)
        label = (
            f"<small>Lesson {index + 1}{' · done ✓' if done else ''}</small>"
            f"<b>{escape(lesson.about.title)}</b>"
            f"<span>{escape(lesson.about.summary)}</span>"
        )
        current = "aria-current=true" if lesson is course.lesson else ""
        cards.append(_button("open", index, label, current))
    return "".join(cards)


def parts(course: Course, lesson: Lesson) -> dict[str, str]:
    """By the class of the element that each fills. Only those that change are redrawn."""
    notes, stop = course.notes[lesson.name], course.stop
    number = list(course.lessons).index(lesson.name) + 1
    place = f"<small>Lesson {number} of {len(course.lessons)}</small>"
    return {
        "reading": f"{place}<h2>{escape(lesson.about.title)}</h2>{_prose(lesson.about.text)}",
        "prediction": _prediction(lesson, notes),
        "readout": _readout(course, lesson),
        "bars": _bars(lesson, notes, stop),
        "outcome": _outcome(lesson, notes, course.departure),
        "repair": _repair(course, lesson, stop),
    }


def _prediction(lesson: Lesson, notes: Notes) -> str:
    numbers = notes.seen.get(lesson.fault)
    answer = lesson.answer(numbers) if numbers else None
    buttons = []
    for index, text in enumerate(lesson.about.prediction.choices):
        attributes = f"aria-pressed={str(text == notes.prediction).lower()}"
        if numbers:
            attributes += " disabled class=right" if text == answer else " disabled"
        label = f"{text} ✓" if text == answer else text
        buttons.append(_button("predict", index, escape(label), attributes))
    return (
        f"<h3>Predict</h3><p>{_phrase(lesson.about.prediction.question)}</p>"
        f"<div class=choices role=group aria-label='Your prediction'>{''.join(buttons)}</div>"
    )


def _readout(course: Course, lesson: Lesson) -> str:
    measure, tab = lesson.about.measure, course.tab
    number = "…" if tab.progress.running else "–"
    if course.numbers:
        whole = course.numbers["precision" if measure.endswith("bits") else "elements"]
        number = f"<b>{spelt(course.numbers[measure])}</b> of {spelt(whole)}"
    kind = "repaired" if course.stop.repaired else "written"
    words = filter(None, (TITLES[measure], kind if course.stop.repaired else "", course.departure))
    return f"<span><i class={kind}></i>{escape(', '.join(words))}</span><span>{number}</span>"


def _bars(lesson: Lesson, notes: Notes, now: Stop) -> str:
    """A column for each of the slider's stops, filled in as they are visited."""
    measure = lesson.about.measure
    scale = "precision" if measure.endswith("bits") else measure
    top = max((numbers[scale] for numbers in notes.seen.values()), default=0) or 1

    def bar(kind: str, numbers: Numbers | None) -> str:
        return f"<i class={kind} style=height:{numbers[measure] / top:.1%}></i>" if numbers else ""

    columns = []
    for value in lesson.about.slider.values:
        written, repaired = (notes.seen.get(Stop(value, each)) for each in (False, True))
        shown = repaired if now.repaired else written
        marks = [mark for mark, at in (("now", now), ("asked", lesson.fault)) if value == at.value]
        columns.append(
            f"<div class='{' '.join(marks)}'><b>{_short(shown[measure]) if shown else ''}</b>"
            f"<p>{bar('written', written)}{bar('repaired', repaired)}</p>"
            f"<small>{_short(value)}</small></div>"
        )
    return "".join(columns)


def _short(number: Number) -> str:
    """To fit under a column."""
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if size <= abs(number) < 1e3 * size and (abs(number) >= 10 * size or not number % size):
            return f"{math.trunc(number / size)}{suffix}"
    if number and not 1e-3 <= abs(number) < 1e9:
        return f"{number:.0e}".replace("e-0", "e-").replace("e+", "e")
    return f"{number:.4g}"


def _outcome(lesson: Lesson, notes: Notes, departure: str) -> str:
    if not (numbers := notes.seen.get(lesson.fault)):
        hint = f"Move the slider to {spelt(lesson.fault.value)} to find out."
        if departure:
            hint = f"The question is about the kernel as it was, and this one is {departure}."
        return f"<p class=hint>{hint}</p>" if notes.prediction or departure else ""
    answer = lesson.answer(numbers)
    if answer is None:
        verdict = "None of the choices fits on this device."
    elif notes.prediction is None:
        verdict = f"The answer is “{answer}”."
    else:
        verdict = "As you predicted." if answer == notes.prediction else "Not as you predicted."
    text = lesson.quoting(lesson.about.prediction.explanation, lesson.fault, numbers)
    return f"<h3>{escape(verdict)}</h3>{_prose(text)}"


def _repair(course: Course, lesson: Lesson, stop: Stop) -> str:
    if not stop.repaired:
        if lesson.fault not in course.notes[lesson.name].seen:
            return ""  # The repair would give the answer away.
        return f"<nav>{_button('repair', 1, 'Show the repair', 'class=main')}</nav>"
    text = lesson.quoting(lesson.about.repair.text, stop, course.numbers)
    following = list(course.lessons).index(lesson.name) + 1
    last = following == len(course.lessons)
    onward = "" if last else _button("open", following, "Next lesson", "class=main")
    return (
        f"<h3>The repair</h3>{_prose(text)}"
        f"<nav>{_button('repair', 0, 'Show the fault')}{onward}</nav>"
    )
