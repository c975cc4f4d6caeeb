"""A teacher's lesson, in a folder of its own. It is the one that docs/how-to/teaching.md shows."""

import re

from tests.support import ROOT

MANUAL = (ROOT / "docs/how-to/teaching.md").read_text("utf-8")
# Each of its files is a block of code after its name.
FILES = dict(re.findall(r"^`tiny_step/(\S+)`.*\n\n```\w+\n((?:.*\n)*?)```", MANUAL, re.MULTILINE))


def write_lesson(parent, *replacements, name="tiny_step"):
    """Each replacement is the old and the new text in lesson.toml."""
    (folder := parent / name).mkdir(parents=True)
    files = FILES | {
        "step_fixed.toml": FILES["step.toml"].replace("step.cl", "step_fixed.cl"),
        "step_fixed.cl": FILES["step.cl"].replace("exp(x[i]) - 1.0f", "expm1(x[i])"),
    }
    for old, new in replacements:
        assert old in files["lesson.toml"]
        files["lesson.toml"] = files["lesson.toml"].replace(old, new)
    for file, text in files.items():
        (folder / file).write_text(text, "utf-8")
    return folder
