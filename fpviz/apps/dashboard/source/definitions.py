"""Where macros and functions are defined, as far as the text alone tells. The editor goes there."""

import re
from collections.abc import Mapping

from fpviz.apps.dashboard.state.viewing import Spot

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
_FUNCTION = re.compile(r"\b(\w+)\s*\((?:[^(){};]|\([^(){};]*+\))*+\)\s*(?:const\s*)?\{")
_CALL = re.compile(r"(?:^|, in )(.+?) called at (.+?):(\d+):(\d+)(?=, in |$)")
_KEYWORDS = {"if", "for", "while", "switch", "constexpr", "__attribute__"}


def macros(sources: Mapping[str, str]) -> dict[str, list[Spot]]:
    return _found(sources, _MACRO)


def definitions(sources: Mapping[str, str]) -> dict[str, list[Spot]]:
    """A name has several if it is overloaded, or defined under several conditions."""
    return _found(sources, _FUNCTION) | macros(sources)


def _found(sources: Mapping[str, str], pattern: re.Pattern[str]) -> dict[str, list[Spot]]:
    found: dict[str, list[Spot]] = {}
    for file, text in sources.items():
        code = _COMMENT.sub(lambda comment: re.sub(".", " ", comment[0]), text)
        line, counted = 1, 0
        for match in pattern.finditer(code):
            if match[1] not in _KEYWORDS:
                start = match.start(1)
                line, counted = line + code.count("\n", counted, start), start
                spot = Spot(file, line, start - code.rfind("\n", 0, start))
                found.setdefault(match[1], []).append(spot)
    return found


def call_chain(calls: str) -> list[tuple[str, Spot]]:
    """From a site's `calls`: each function, and where it is called."""
    return [(name, Spot(file, int(y), int(x))) for name, file, y, x in _CALL.findall(calls)]
