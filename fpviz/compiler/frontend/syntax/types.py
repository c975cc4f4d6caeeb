"""What the types in a syntax tree are made of."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fpviz.compiler.frontend.syntax.tree import Node, Syntax
from fpviz.compiler.ir.program import Compilation

_FLOAT = re.compile(r"(half|float|double)(2|3|4|8|16)?")
_LANES = re.compile(r"ext_vector_type\((\d+)\)")


class Shape(NamedTuple):
    type: str  # Of the numbers: "half", "float" or "double".
    lanes: int
    indirect: bool  # An array of them, a pointer or a reference.


class Types:
    def __init__(self, syntax: Syntax, compilation: Compilation, has_vectors: bool) -> None:
        self._has_vectors = has_vectors
        self._meanings: dict[str, str] = {}
        self._records: dict[str, list[Node]] = {}
        self.parameters: set[str] = set()  # Of templates.
        latest: list[Node] = []
        for node in syntax.root.walk():
            if node.kind.endswith(("RecordDecl", "SpecializationDecl")) and node.begin.written:
                latest = [node]
                self._records.setdefault(node.name, []).append(node)
            elif node.kind in ("TypedefDecl", "TypeAliasDecl"):
                self._meanings[node.name] = node.type
                if node.names_a_struct:
                    self._records[node.name] = latest
            elif node.kind == "TemplateTypeParmDecl":
                self.parameters.add(node.name)
        defines = "\n".join(syntax.code.values())
        macros = re.findall(r"(?m)^\s*#\s*define\s+(\w+)[ \t]+(\w+)[ \t]*$", defines)
        macros += re.findall(r"(?m)^-D(\w+)=(\w+)$", "\n".join(compilation.options))
        self._macros = dict(macros)

    def _expanded(self, spelling: str) -> str:
        """Clang looks through typedefs only at the top of a type."""
        for _ in range(8):
            spelling = re.sub(r"\w+", lambda word: self._meanings.get(word[0], word[0]), spelling)
        return spelling

    def shape(self, spelling: str) -> Shape | None:
        """None for a type that is not made of one kind of floating-point number."""
        spelling = self._expanded(spelling)
        found = next(filter(None, map(_FLOAT.fullmatch, re.findall(r"\w+", spelling))), None)
        if found is None or "<" in spelling or (found[2] and not self._has_vectors):
            return None
        lanes = _LANES.search(spelling)
        indirect = any(sign in spelling for sign in "*[&")
        return Shape(found[1], int(lanes[1] if lanes else found[2] or 1), indirect)

    def names_a_float(self, word: str) -> bool:
        """It stands for a scalar or a vector, so that another such name can take its place."""
        for _ in range(8):
            word = self._macros.get(word, word)
        shape = self.shape(word)
        return word in self.parameters or (shape is not None and not shape.indirect)

    def fields(self, spelling: str) -> Iterator[Node]:
        """Of the structs that this type mentions, and of theirs."""
        waiting, seen = [spelling], set[str]()
        while waiting:
            for word in set(re.findall(r"\w+", self._expanded(waiting.pop()))) - seen:
                seen.add(word)
                for node in (n for record in self._records.get(word, ()) for n in record.walk()):
                    if node.kind == "FieldDecl":
                        waiting.append(node.type)
                        yield node

    def own_fields(self, spelling: str) -> list[Node]:
        """Of a struct, in order."""
        words = re.findall(r"\w+", self._expanded(spelling))
        record = next((self._records[word] for word in words if self._records.get(word)), [])
        return [child for each in record for child in each.children if child.kind == "FieldDecl"]
