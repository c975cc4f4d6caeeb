"""The files of `device/` that a piece of generated code needs."""

import re
from functools import cache
from importlib.resources import files

_FOLDER = files("fpviz.codegen") / "device"
_DEFINITION = re.compile(r"^(?:static \w+ (\w+)\(|typedef .* (\w+);)", re.MULTILINE)
_USE = re.compile(r"\b(?:dd\b|dd_\w+|fpviz_\w+)")


@cache
def device_file(name: str) -> str:
    return (_FOLDER / name).read_text("utf-8")


@cache
def _homes() -> dict[str, str]:
    names = sorted(file.name for file in _FOLDER.iterdir() if file.name.endswith(".cl"))
    return {a or b: name for name in names for a, b in _DEFINITION.findall(device_file(name))}


def helpers_for(code: str) -> str:
    """Each file after those that it uses."""
    seen: set[str] = set()
    ordered: list[str] = []

    def visit(text: str) -> None:
        used = _USE.findall(re.sub("//.*", "", text))
        for name in sorted({_homes()[word] for word in used if word in _homes()}):
            if name not in seen:
                seen.add(name)
                visit(device_file(name))
                ordered.append(device_file(name))

    visit(code)
    return "\n".join(ordered)
