"""A lesson's kernels, as the page knows kernels."""

from collections.abc import Iterable
from dataclasses import replace

from fpviz.apps.dashboard.state.draft import Draft
from fpviz.apps.lessons import Lesson, Stop


def _key(lesson: Lesson, repaired: bool) -> str:
    return f"{'repair' if repaired else 'lesson'}:{lesson.name}"


def lesson_keys(lessons: Iterable[Lesson]) -> dict[str, tuple[Lesson, bool]]:
    """A draft's key → its lesson, and whether it is the repair."""
    return {_key(each, fixed): (each, fixed) for each in lessons for fixed in (False, True)}


def draft_of(lesson: Lesson, stop: Stop) -> Draft:
    """Confined, since a lesson may be a stranger's, and visitors see the files that it reads."""
    sample = lesson.sample(stop)
    if stop.repaired:
        sample = replace(sample, title=f"{sample.title} (repaired)")
    key, params = _key(lesson, stop.repaired), lesson.params(stop)
    return Draft(key, sample.workload, overrides=params, options={"confined": True}, sample=sample)
