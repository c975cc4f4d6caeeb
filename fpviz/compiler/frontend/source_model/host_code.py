"""The text that host code uses too. A patch is checked only on the kernel, so it must leave that.

Host code is never compiled, so this goes by names: what the host's text mentions is shared, and so
is what that mentions in turn. A mere namesake costs a change, and never breaks a program.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from fpviz.compiler.frontend.source_model.model import (
    FUNCTION_KINDS,
    KERNEL,
    SET_BY_THE_HOST,
    Dialect,
)
from fpviz.compiler.frontend.syntax.editable import Handle, Spans
from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax
from fpviz.compiler.frontend.syntax.types import Types
from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.walks import reachable

SHARED = "host code may use it too"

_WORD = re.compile(r"[A-Za-z_]\w*")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(?:define[ \t]+(\w+))?.*")
_INCLUDED = re.compile(r'#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)')
# How a file that two compilers read tells them apart.
_ASKS_WHO_READS = re.compile(
    r"(ifn?def|defined)[\s(]*(__OPENCL_(C_)?VERSION__|__cplusplus|__CUDACC__|__HIPCC__)"
)
_HOST_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".hip")
_LARGEST_HOST_FILE = 2**22
_ON_THE_DEVICE = ("CUDADeviceAttr", *KERNEL)


@dataclass(eq=False)
class _Item:
    """A macro, or a declaration outside any function or class."""

    span: Span
    names: set[str]
    mentions: set[str]
    node: Node | None = None


def _outermost(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.kind in ("NamespaceDecl", "LinkageSpecDecl"):
            yield from _outermost(child)
        else:
            yield child


def _entity(node: Node) -> Node:
    """A template's function, class or variable."""
    inner = (child for child in node.children if child.name == node.name)
    return next(inner, node) if node.kind.endswith("TemplateDecl") else node


def _marks(node: Node) -> set[str]:
    return {child.kind for child in _entity(node).children if child.kind.endswith("Attr")}


class HostCode:
    def __init__(self, syntax: Syntax, program: Program, dialect: Dialect) -> None:
        self._syntax, self._dialect = syntax, dialect
        self._headers = {header.name for header in program.headers}
        self._for_both = {
            name for name, code in syntax.code.items() if _ASKS_WHO_READS.search(code)
        }
        self._items = [*self._declarations(), *self._macros(program)]
        self._named: dict[str, list[_Item]] = defaultdict(list)
        for item in self._items:
            for name in item.names:
                self._named[name].append(item)
        self.words = self._host_words(program)
        kernels = (i for i in self._items if i.node and _marks(i.node) & set(KERNEL))
        needed = self._reached(kernels, self._items)
        usable = [item for item in self._items if self._host_can_use(item)]
        starts = (i for i in usable if i.names & self.words or self._is_meant_for_host(i, needed))
        self._shared: dict[str, list[_Item]] = defaultdict(list)
        for item in self._reached(starts, usable):
            self._shared[item.span.file].append(item)
            self.words |= item.mentions

    def shares(self, node: Node) -> bool:
        """Of a declaration. A shared class can still have members that only a device calls."""
        if node.kind in FUNCTION_KINDS and not self._host_can_call(node):
            return False
        return any(item.node for item in self._around(node.begin.written))

    def shares_macro_at(self, span: Span) -> bool:
        return any(not item.node for item in self._around(span))

    def _around(self, span: Span | None) -> Iterator[_Item]:
        if span:
            yield from (
                i for i in self._shared[span.file] if i.span.start <= span.start < i.span.end
            )

    def _declarations(self) -> Iterator[_Item]:
        for node in _outermost(self._syntax.root):
            first, last = node.begin.written, node.end.written
            if not (first and last and first.file == last.file):
                continue
            span = Span(first.file, first.start, max(first.end, last.end))
            # What a macro declares is spelt in its arguments, or pasted together.
            types = (each.type for each in node.walk() if first.start == last.start)
            mentions = set(_WORD.findall(" ".join([self._syntax[span], *types])))
            names = {node.name}
            if node.name.startswith("operator"):  # It is called without its name.
                names = set(_WORD.findall(_entity(node).type)) - {"const", "float", "double", "int"}
            yield _Item(span, names, mentions, node)

    def _macros(self, program: Program) -> Iterator[_Item]:
        for option in (each for each in program.compilation.options if each.startswith("-D")):
            name, *words = _WORD.findall(option[2:])
            yield _Item(Span("", 0, 0), {name}, set(words))
        for file, code in self._syntax.code.items():
            for found in (found for found in _DIRECTIVE.finditer(code) if found[1]):
                body = code[found.end(1) : found.end()]
                yield _Item(Span(file, *found.span()), {found[1]}, set(_WORD.findall(body)))

    def _host_words(self, program: Program) -> set[str]:
        """Of the text that the device's compiler did not take, and of the host's files nearby."""
        words: set[str] = set()
        for file, code in self._syntax.code.items():
            if not self._dialect.is_opencl or file in self._for_both:
                rest = list(_DIRECTIVE.sub(lambda found: " " * len(found[0]), code))
                for _, start, end in (i.span for i in self._items if i.span.file == file):
                    rest[start:end] = " " * (end - start)
                words.update(_WORD.findall("".join(rest)))
        return words.union(*map(_WORD.findall, _includers(program)))

    def _host_can_call(self, function: Node) -> bool:
        marks = _marks(function)
        if self._dialect.is_opencl:
            return marks.isdisjoint(KERNEL)
        return "CUDAHostAttr" in marks or marks.isdisjoint(_ON_THE_DEVICE)

    def _host_can_use(self, item: _Item) -> bool:
        if item.node and _entity(item.node).kind in FUNCTION_KINDS:
            return self._host_can_call(item.node)
        return True

    def _is_meant_for_host(self, item: _Item, needed: set[_Item]) -> bool:
        """Whether or not the code that uses it is in sight."""
        in_header = item.span.file in self._headers
        if in_header and item.span.file in self._for_both:
            return True
        if item.node is None or item.node.name.startswith("operator"):
            return False
        kind = _entity(item.node).kind
        if kind in FUNCTION_KINDS:
            return not self._dialect.is_opencl and (in_header or item not in needed)
        if _marks(item.node) & set(SET_BY_THE_HOST) and not item.node.facts.get("constexpr"):
            return True
        is_data = kind == "VarDecl" or (kind.endswith("RecordDecl") and bool(item.node.name))
        return (is_data or item.node.names_a_struct) and item not in needed

    def _reached(self, starts: Iterable[_Item], among: Iterable[_Item]) -> set[_Item]:
        allowed = set(among)

        def mentioned(item: _Item) -> set[_Item]:
            return {each for word in item.mentions for each in self._named[word]} & allowed

        return set(reachable(starts, mentioned))


def _neighbours(program: Program) -> dict[Path, str]:
    """The texts of the other C and C++ files in the folders of the kernel's own."""
    compilation, texts = program.compilation, {}
    home = compilation.folder.resolve()
    own = {compilation.path_of(file.name).resolve() for file in program.files}
    for folder in {home, *(path.parent for path in own)}:
        for found in (path for path in folder.glob("*") if path.suffix.lower() in _HOST_SUFFIXES):
            with suppress(OSError, RuntimeError):  # The latter is for a loop of links.
                path = found.resolve()
                is_visible = not compilation.confined or path.is_relative_to(home)
                if is_visible and path not in own and path.is_file():
                    with path.open(encoding="latin-1") as file:
                        texts[path] = file.read(_LARGEST_HOST_FILE)
    return texts


def _includers(program: Program) -> Iterator[str]:
    """Those of them that include one of the kernel's files, directly or through each other."""
    texts = _neighbours(program)
    names = {PurePath(file.name).name for file in program.files}
    while found := [path for path, text in texts.items() if names & set(_INCLUDED.findall(text))]:
        names = {path.name for path in found}
        yield from map(texts.pop, found)


class DeviceSpans(Spans):
    """None of them lies in a macro that host code uses."""

    def __init__(self, syntax: Syntax, types: Types, host: HostCode) -> None:
        super().__init__(syntax, types)
        self._host = host

    def handle(self, node: Node, in_body: bool) -> Handle | None:
        found = super().handle(node, in_body)
        return None if found and self._host.shares_macro_at(found.span) else found

    def name(self, node: Node) -> Handle | None:
        found = super().name(node)
        return None if found and self._host.shares_macro_at(found.span) else found

    def type_name(self, node: Node) -> Span | None:
        found = super().type_name(node)
        return None if found and self._host.shares_macro_at(found) else found
