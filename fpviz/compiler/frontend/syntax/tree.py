"""Clang's syntax tree, cut down to the person's own declarations.

Clang counts bytes. Texts here are UTF-8 read as Latin-1, so that an index is a byte offset.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from fpviz.compiler.frontend.clang import joined_source
from fpviz.compiler.ir.names import Names
from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.walks import reachable

_NOT_CODE = re.compile(r"""//(?:\\\n|.)*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")


class Span(NamedTuple):
    file: str
    start: int
    end: int


class Token(NamedTuple):
    spelled: Span | None  # None outside the person's files.
    used: Span | None = None  # The name of the outermost macro whose expansion it is part of.
    argument: bool = False  # It came into a macro as an argument.

    @property
    def written(self) -> Span | None:
        return self.used or self.spelled


@dataclass(eq=False)
class Node:
    id: str
    kind: str
    name: str
    type: str
    begin: Token
    end: Token
    label: Token  # A declaration's name.
    facts: dict[str, Any]  # Clang's other keys, such as `opcode`.
    children: list["Node"]
    parent: "Node | None" = field(default=None, repr=False)

    def walk(self) -> Iterator["Node"]:
        return reachable([self], lambda node: node.children)

    @property
    def names_a_struct(self) -> bool:
        """Of a typedef that also defines it."""
        return any("ownedTagDecl" in child.facts for child in self.children)

    @property
    def refers_to(self) -> str:
        target: Node | None = self.facts.get("referencedDecl")
        return target.id if target else str(self.facts.get("referencedMemberDecl", ""))


@dataclass(frozen=True)
class Syntax:
    root: Node
    texts: dict[str, str]
    code: dict[str, str]  # The same, with comments and strings blanked.

    def __getitem__(self, span: Span) -> str:
        return self.code[span.file][span.start : span.end]

    @cached_property
    def _line_starts(self) -> dict[str, list[int]]:
        return {
            file: [0, *(end.end() for end in re.finditer("\n", text))]
            for file, text in self.texts.items()
        }

    def line(self, span: Span) -> int:
        return bisect_right(self._line_starts[span.file], span.start)

    def position(self, file: str, offset: int) -> tuple[str, int, int]:
        """As a site's: the line, and the column in characters."""
        text = self.texts[file]
        before = text[text.rfind("\n", 0, offset) + 1 : offset]
        return file, text.count("\n", 0, offset) + 1, len(from_bytes(before)) + 1


def to_bytes(text: str) -> str:
    return text.encode().decode("latin-1")


def from_bytes(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def read_syntax(program: Program, dump: bytes) -> Syntax:
    """`dump` is what clang's -ast-dump=json prints for the program."""
    texts = {file.name: to_bytes(file.text) for file in program.files}
    joined, starts, end = to_bytes(joined_source(program.compilation)), {}, 0
    for source in program.compilation.sources:
        starts[source.name] = joined.index("\n", joined.index("#line", end)) + 1
        end = starts[source.name] + len(texts[source.name])
    root = json.loads(dump, object_hook=_Reader(texts, starts, program.compilation.names).convert)
    code = {
        name: _NOT_CODE.sub(lambda found: re.sub(".", " ", found[0]), text).replace("\\\n", "  ")
        for name, text in texts.items()
    }
    return Syntax(root, texts, code)


class _Reader:
    """Clang names a file only when it changes, so places are converted in the order written."""

    def __init__(self, texts: dict[str, str], starts: dict[str, int], names: Names) -> None:
        self._name_of = cache(lambda file: names.of(str(PurePath(file))))
        self._texts, self._starts, self._file = texts, starts, ""

    def convert(self, found: dict[str, Any]) -> Any:
        if "offset" in found and "tokLen" in found:
            self._file = found.get("file", self._file)
            span = self._span(found["offset"], found["tokLen"])
            return Token(span, None, found.get("isMacroArgExpansion", False))
        if "spellingLoc" in found:
            used = found["expansionLoc"]
            return Token(used.spelled and found["spellingLoc"].spelled, used.spelled, used.argument)
        return self._node(found) if "kind" in found else found

    def _span(self, offset: int, length: int) -> Span | None:
        name = self._name_of(self._file)
        if self._file == "<stdin>":
            start, name = max((at, name) for name, at in self._starts.items() if at <= offset)
            offset -= start
        inside = offset < len(self._texts.get(name, ""))
        return Span(name, offset, offset + length) if inside else None

    def _node(self, facts: dict[str, Any]) -> Node:
        ends, type = facts.pop("range", {}), facts.pop("type", {})
        places = ends.get("begin"), ends.get("end"), facts.pop("loc", None)
        begin, end, label = (place or Token(None) for place in places)
        # An initialiser list that leaves elements out has all its children under this key.
        inner = facts.pop("inner", []) + facts.pop("array_filler", [])
        children = [child for child in inner if isinstance(child, Node)]
        if facts["kind"] == "TranslationUnitDecl":
            children = [child for child in children if child.begin.written]
        spelling = type.get("desugaredQualType") or type.get("qualType", "")
        kind, name = facts.pop("kind"), facts.pop("name", "")
        node = Node(facts.pop("id", ""), kind, name, spelling, begin, end, label, facts, children)
        for child in children:
            child.parent = node
        return node
