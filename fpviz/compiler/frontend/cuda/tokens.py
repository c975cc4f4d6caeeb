"""The tokens that clang's preprocessor makes of a file, and how to take some out of its text."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import PurePath
from typing import NamedTuple

from fpviz.compiler.ir.core import Location

_DUMPED = re.compile(r"(?ms)^\w+ '(.*?)'\t(?: \[.*?\])*\tLoc=<([^\n]*?):(\d+):(\d+)[ >]")
_COMMENT = rb"/\*(?s:.*?)\*/|//(?:\\\n|.)*"
_LITERAL = rb"""R"(\w*)\((?s:.*?)\)\1"|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_DIRECTIVE = rb"^[ \t]*#(?:" + _COMMENT + rb'|"(?:\\.|[^"\\\n])*"|\\[ \t]*\n|.)*'
_PIECES = re.compile(b"|".join([_COMMENT, _LITERAL, b"(?P<directive>%s)" % _DIRECTIVE]), re.M)
_LOOP_PRAGMA = re.compile(rb"\s*#\s*pragma\s+((GCC\s+|no)?unroll|clang\s+loop)")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<<<": ">>>"}

Position = tuple[int, int]  # A line and a column, in bytes.


class Token(NamedTuple):
    """What a macro expands to stands where the macro's name does."""

    text: str
    file: str
    position: Position

    @property
    def location(self) -> Location:
        return Location(self.file, *self.position)


def read_dump(dump: str) -> list[Token]:
    found = _DUMPED.findall(dump)
    names = {file: str(PurePath(file)) for file in {each[1] for each in found}}
    return [Token(text, names[file], (int(n), int(at))) for text, file, n, at in found if text]


def group_end(words: Sequence[str], start: int) -> int:
    """The index after the bracket that closes the one at `start`."""
    opener, depth = words[start], 0
    for index in range(start, len(words)):
        depth += (words[index] == opener) - (words[index] == _CLOSERS[opener])
        if depth == 0:
            return index + 1
    return len(words)


def listed(words: Sequence[str], start: int) -> tuple[list[list[str]], int]:
    """The items of the list that opens at `start`, with any bracket, and the index after it."""
    items: list[list[str]] = [[]]
    angled, angles, index = words[start] == "<", 0, start + 1
    stop = len(words) if angled else group_end(words, start) - 1
    while index < stop and words[index] != ";":
        word = words[index]
        end = group_end(words, index) if word in _CLOSERS else index + 1
        if word in (">", ">>", ">>>") and angled and len(word) > angles:
            items[-1] += [">"] * angles
            break
        if word == "<" and words[index - 1].isidentifier():
            angles += 1
        elif word in (">", ">>", ">>>"):
            angles = max(angles - len(word), 0)
        if word == "," and not angles:
            items.append([])
        else:
            items[-1] += words[index:end]
        index = end
    return [item for item in items if item], index + 1


def _directives(text: bytes) -> Iterator[re.Match[bytes]]:
    return (found for found in _PIECES.finditer(text) if found["directive"])


def _spaces(text: bytes) -> bytes:
    return re.sub(rb"[^\n]", b" ", text)


def without(directives: str, text: str) -> str:
    """Blanks the directives whose names match this pattern."""
    data = bytearray(text.encode())
    for found in _directives(bytes(data)):
        if re.match(rb"\s*#\s*(%s)\b" % directives.encode(), found[0]):
            data[found.start() : found.end()] = _spaces(found[0])
    return data.decode()


def blanked(text: str, kept: Mapping[Position, bool], ends: Collection[Position]) -> str:
    """Spaces in place of tokens that are not kept, and `;` at `ends`. Directives stay."""
    original = text.encode()
    data = bytearray(original)
    starts = [0, *accumulate(len(line) + 1 for line in original.split(b"\n"))]
    offsets = {(line, column): starts[line - 1] + column - 1 for line, column in sorted(kept)}
    for position, (start, stop) in zip(
        offsets, pairwise([*offsets.values(), len(data)]), strict=True
    ):
        if not kept[position]:
            data[start:stop] = _spaces(original[start:stop])
            if position in ends:
                data[start] = ord(";")
    for found in _directives(original):
        if not _LOOP_PRAGMA.match(found[0]):  # It goes with its loop.
            data[found.start() : found.end()] = found[0]
    return data.decode()
