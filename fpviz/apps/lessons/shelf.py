"""Finds lessons: each folder that has a lesson.toml, among the samples or a teacher's own."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fpviz.apps.lessons.lesson_file import Document, parse
from fpviz.apps.lessons.model import PLACEHOLDER, Lesson
from fpviz.apps.lessons.readings import QUOTABLE
from fpviz.errors import Error
from fpviz.workload import Bounds, Sample
from fpviz.workload.expressions import Number
from fpviz.workload.files import Folder, read_text
from fpviz.workload.messages import Place, suggest
from fpviz.workload.shipped import describe, sample_root

FILE = "lesson.toml"


def all_lessons(folders: Sequence[Path] = ()) -> dict[str, Lesson]:
    """By name. Those in `folders` come first, and replace fpviz's own of the same name."""
    own = lessons_in(folders)
    shipped = _ordered(sorted(sample_root().rglob(FILE)))
    return own | {name: lesson for name, lesson in shipped.items() if name not in own}


def lessons_in(folders: Sequence[Path]) -> dict[str, Lesson]:
    paths: dict[str, Path] = {}
    for path in (path for folder in folders for path in _files(folder)):
        if (other := paths.setdefault(path.parent.name, path)) != path:
            raise Error(f"{other} and {path} make two lessons of one name. Rename one.")
    return _ordered(paths.values())


def _files(folder: Path) -> list[Path]:
    """The folder is a lesson, or holds lessons."""
    root = Path(os.path.realpath(folder))
    if not os.path.isdir(root):  # noqa: PTH112 - Path's raises where it may not look.
        raise Error(f"{str(folder)!r} is not a folder.")
    inside = sorted([*root.glob("*"), *root.glob("*/*")])
    found = [path for path in inside if path.name.lower() == FILE]
    if not found:
        raise Error(f"There is no {FILE} in {str(folder)!r}, or in a folder directly inside it.")
    return found


def _ordered(paths: Iterable[Path]) -> dict[str, Lesson]:
    lessons = sorted(map(_read, paths), key=lambda lesson: lesson.about.order)
    return {lesson.name: lesson for lesson in lessons}


def _read(path: Path) -> Lesson:
    folder = path.parent
    place = Place(f"{folder.name}/{path.name}", "")
    with place.blamed():
        place = Place(place.file, read_text(path))
    about = parse(place)
    slider = about.slider
    if len(set(slider.values)) < len(slider.values):
        raise place.at("slider", "values").error("Give each value once.")
    if about.prediction.at not in slider.values[1:]:
        raise place.at("prediction", "at").error("Give one of the slider's values after the first.")
    if any(not low <= high for low, high in about.prediction.choices.values()):
        raise place.at("prediction", "choices").error("Give the lowest, and then the highest.")

    name = (about.workload or folder.name).removesuffix(".toml")
    with place.at("workload").blamed():
        kernel, defaults = _sample(folder, name, about)
    with place.at("repair", "workload").blamed():
        repaired = (about.repair.workload or f"{name}_fixed").removesuffix(".toml")
        repair, _ = _sample(folder, repaired, about)
    places = {key: place.at("params", key) for key in about.params}
    for key, at in (places | {slider.parameter: place.at("slider", "parameter")}).items():
        if key not in defaults:
            hint = suggest(key, defaults, "Its parameters are")
            raise at.error(f"{kernel.workload.name} has no parameter {key!r}.{hint}")
    _check_placeholders(place, about)
    return Lesson(folder.name, about, kernel, repair)


def _sample(folder: Path, name: str, about: Document) -> tuple[Sample, Mapping[str, Number]]:
    """A workload in the lesson's folder, or else one that ships with fpviz."""
    file = f"{name}.toml"
    workload = Folder(folder, confined=True).resolve(file)
    if not workload.is_file():
        shipped = {path.stem: path for path in sample_root().rglob("*.toml")}
        workload = shipped.get(name) or Folder(folder, confined=True).file(file)
    source, defaults = describe(workload)
    values = {key: [value] for key, value in about.params.items()}
    values[about.slider.parameter] = about.slider.values
    bounds = {
        key: Bounds(min(each), max(each), 1, float(each[0]))
        for key, each in values.items()
        if key in defaults
    }
    return Sample(name, about.title, "", workload.parent, workload, source, bounds), defaults


def _check_placeholders(place: Place, about: Document) -> None:
    names = [*QUOTABLE, about.slider.parameter, *about.params]
    for at, text in (
        (place.at("prediction", "explanation"), about.prediction.explanation),
        (place.at("repair", "text"), about.repair.text),
    ):
        for name in PLACEHOLDER.findall(text):
            if name not in names:
                raise at.error(f"There is no number {{{name}}}.{suggest(name, names)}")
