"""Lessons: a kernel with a fault, a slider that brings it out, a prediction, and a repair."""

from fpviz.apps.lessons.model import Lesson, Stop
from fpviz.apps.lessons.shelf import all_lessons, lessons_in

__all__ = ["Lesson", "Stop", "all_lessons", "lessons_in"]
