"""The files of `device/` that a piece of generated code needs."""

import re
from functools import cache
from importlib.resources import files

from fpviz.compiler.render.pair_precisions import as_double_double, as_float_float

_FOLDER = files("fpviz.compiler.render") / "device"
_DEFINITION = re.compile(r"^(?:static \w+ (\w+)\(|typedef .* (\w+);)", re.MULTILINE)
# The functions of every other file are always inlined, so that CPU runtimes vectorise across them.
_NOT_INLINED = ("double_double_", "faults", "survey")
_LONG = re.compile(
    r"__attribute__\(\(always_inline\)\)"
    r"(?=\nstatic \w+ (?:(?:dd|ff)_(?:add|mul|div|fma|sqrt)"
    r"|fpviz_(?:to_format|inexact)\w*)\()"
)
_USE = re.compile(r"\b(?:(?:dd|ff)(?:_\w+|\b)|fpviz_\w+)")


@cache
def device_file(name: str) -> str:
    text = (_FOLDER / name).read_text("utf-8")
    if name.startswith(_NOT_INLINED):
        return text
    return re.sub("(?m)^static ", "__attribute__((always_inline))\nstatic ", text)


@cache
def _homes(of_floats: bool) -> dict[str, str]:
    """The text that defines each name, with the double-double files in one of their precisions."""
    spell = as_float_float if of_floats else as_double_double
    texts = [
        spell(device_file(name)) if name.startswith("double_double") else device_file(name)
        for name in sorted(file.name for file in _FOLDER.iterdir() if file.name.endswith(".cl"))
    ]
    return {a or b: text for text in texts for a, b in _DEFINITION.findall(text)}


def helpers_for(code: str, inline: bool = True) -> str:
    """Each file after those that it uses. Without `inline`, the longer helpers are called."""
    seen: set[str] = set()
    ordered: list[str] = []

    def visit(text: str) -> None:
        for word in sorted(set(_USE.findall(re.sub("//.*", "", text)))):
            home = _homes(word.startswith("ff")).get(word)
            if home and home not in seen:
                seen.add(home)
                visit(home)
                ordered.append(home)

    visit(code)
    text = "\n".join(ordered)
    return text if inline else _LONG.sub("__attribute__((noinline))", text)
