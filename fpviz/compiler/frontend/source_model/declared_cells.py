"""The cells of variables, parameters, results and fields, and who else can see their types."""

from collections import defaultdict
from collections.abc import Collection

import networkx as nx

from fpviz.compiler.frontend.source_model.host_code import SHARED, HostCode
from fpviz.compiler.frontend.source_model.model import (
    FUNCTION_KINDS,
    KERNEL,
    SET_BY_THE_HOST,
    Declaration,
    Dialect,
)
from fpviz.compiler.frontend.source_model.ties import Cells
from fpviz.compiler.frontend.syntax.editable import Spans, instances
from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax
from fpviz.compiler.frontend.syntax.types import Shape, Types
from fpviz.compiler.ir.walks import reachable

REINTERPRETED = "its memory is also seen as another type, or goes to a built-in by address"

Binding = tuple[str, int, str]  # A kernel, an argument's position, and the buffer that it gets.


def parameters(function: Node) -> list[Node]:
    return [child for child in function.children if child.kind == "ParmVarDecl"]


def _has(node: Node, kinds: Collection[str]) -> bool:
    return any(child.kind in kinds for child in node.children)


def _is_local(node: Node) -> bool:
    return node.parent is not None and node.parent.kind in ("DeclStmt", *FUNCTION_KINDS)


class Declarations:
    def __init__(
        self, syntax: Syntax, types: Types, spans: Spans, cells: Cells, dialect: Dialect
    ) -> None:
        self._syntax, self._types, self._spans, self._cells = syntax, types, spans, cells
        self._dialect = dialect
        self.nodes = {
            n.id: n for n in reachable([syntax.root], instances) if n.kind.endswith("Decl")
        }
        self.functions = [n for n in self.nodes.values() if n.kind in FUNCTION_KINDS]
        self.cell_of: dict[str, int] = {}
        self.deduced: dict[str, int] = {}  # Instances of templates whose arguments give their type.
        self.written: list[Declaration] = []
        self._declare_all()

    def shape(self, node: Node) -> Shape | None:
        """A function's is that of its result."""
        if node.kind in FUNCTION_KINDS:
            return self._types.shape(node.type.partition("(")[0])
        wanted = node.kind in ("VarDecl", "ParmVarDecl", "FieldDecl")
        return self._types.shape(node.type) if wanted else None

    def _declare_all(self) -> None:
        cells, groups = self._cells, defaultdict(list)
        for node in self.nodes.values():
            if (shape := self.shape(node)) is None:
                continue
            self.cell_of[node.id] = cell = cells.new(shape.type)
            if name := node.label.written:
                position = self._syntax.position(name.file, name.start)
                cells.all[cell].variables.append((node.name, position))
            if shape.type not in self._dialect.types:
                cells.fix(cell, f"fpviz does not rewrite {shape.type} in this language")
            if node.parent and node.parent.facts.get("tagUsed") == "union":
                cells.fix(cell, REINTERPRETED)
            if (
                _has(node, SET_BY_THE_HOST)
                and node.kind == "VarDecl"
                and not node.facts.get("constexpr")
            ):
                cells.fix(cell, f"the host may set `{node.name}`")
            if node.parent is self._syntax.root and node.kind == "VarDecl" and not shape.indirect:
                cells.steady.add(cell)
            owner = node.parent if node.kind == "ParmVarDecl" and node.parent else node
            if owner.kind == "CXXConstructorDecl" or owner.name.startswith("operator"):
                cells.fix(cell, "constructors, operators and lambdas keep their signatures")
            word = self._spans.type_name(node)
            if word is None:
                cells.fix(cell, f"the type of `{node.name}` has no name of its own in the text")
            elif not self._is_template_signature(node, word, cell):
                groups[word, node.parent, shape.lanes].append(node)
        for (word, _, lanes), group in groups.items():
            self.written.append(self._declaration(word, lanes, group))
        for function in self.functions:
            if earlier := self.nodes.get(function.facts.get("previousDecl", "")):
                pairs = zip(*([f, *parameters(f)] for f in (function, earlier)), strict=False)
                for ours, theirs in (pair for pair in pairs if pair[0].id in self.cell_of):
                    cells.tie(self.cell_of[ours.id], self.cell_of[theirs.id])

    def _is_template_signature(self, node: Node, word: Span, cell: int) -> bool:
        """Writing a type there would leave nothing to deduce from. The arguments are cast."""
        function = node.parent if node.kind == "ParmVarDecl" else node
        if function is None or function.kind not in FUNCTION_KINDS:
            return False
        if self._syntax[word] not in self._types.parameters:
            return False
        self._cells.tie(cell, self.deduced.setdefault(function.id, cell))
        if function.kind != "FunctionDecl" or _has(function, KERNEL):
            self._cells.fix(cell, "its type is a template's argument")
        return True

    def _declaration(self, word: Span, lanes: int, group: list[Node]) -> Declaration:
        cells, first = [self.cell_of[node.id] for node in group], group[0]
        found = [self._spans.next_sign(node) for node in group[:-1]]
        commas = [comma for comma in found if comma and self._syntax[comma] == ","]
        statement, start = first.parent, first.begin.written or word
        loop = statement and statement.parent and statement.parent.kind == "ForStmt"
        splits = len(commas) == len(found) and not loop and not first.label.used
        for position, cell in enumerate(cells):
            self._cells.share((word, position if splits else 0), cell)
        name = first.label.written or word
        specifiers = self._syntax[Span(word.file, word.end, name.start)]
        length = len(specifiers.replace("&", "*").replace("(", "*").partition("*")[0].rstrip())
        whole = Span(word.file, start.start, word.end + length)
        return Declaration(word, lanes, whole, cells, commas if splits else [])

    def cells_in(self, spelling: str) -> list[int]:
        """Of the fields of the structs that a type mentions."""
        return [self.cell_of[f.id] for f in self._types.fields(spelling) if f.id in self.cell_of]

    def bind(
        self, kernels: Collection[str], bindings: Collection[Binding], host: HostCode
    ) -> dict[str, str]:
        """Marks what the host and other kernels see. Returns why some functions must stay."""
        launched: list[Node] = []
        others: list[Node] = []
        for function in self.functions:
            if _has(function, KERNEL):
                names = {function.name, function.facts.get("mangledName")}
                matches = [k for k in kernels if k.partition("<")[0].rpartition("::")[2] in names]
                (launched if matches else others).append(function)
                for position, parameter in enumerate(parameters(function) if matches else ()):
                    buffers = {b for k, at, b in bindings if k in matches and at == position}
                    self._bind(parameter, buffers)
        mentions = self._mentions()
        live = {each for f in launched for each in (f.id, *nx.descendants(mentions, f.id))}
        kept = {f.id: "no launch calls it" for f in self.functions if f.id not in live}
        for kernel in others:
            reason = f"`{kernel.name}` uses it too, and the workload does not run that kernel"
            kept |= dict.fromkeys(nx.descendants(mentions, kernel.id), reason)
        for node in filter(host.shares, self.nodes.values()):
            cell = self.cell_of.get(node.id)
            if node.kind in FUNCTION_KINDS:
                kept.setdefault(node.id, SHARED)
            # The fields of a buffer change only if the person lets the host's types change.
            elif cell is not None and not self._cells.all[cell].buffers and not _is_local(node):
                self._cells.fix(cell, SHARED)
        for name, reason in kept.items():
            for node in self.nodes[name].walk():
                if node.id in self.cell_of:
                    self._cells.fix(self.cell_of[node.id], reason)
        return kept

    def _bind(self, parameter: Node, buffers: set[str]) -> None:
        own = [self.cell_of[parameter.id]] if parameter.id in self.cell_of else []
        for cell in (*own, *self.cells_in(parameter.type)):
            self._cells.all[cell].buffers |= buffers
            if not buffers:
                self._cells.fix(cell, f"the host passes `{parameter.name}`")
        for cell in own:
            for buffer in buffers:
                self._cells.share(buffer, cell)
            if "*" not in parameter.type:
                self._cells.steady.add(cell)

    def _mentions(self) -> "nx.DiGraph[str]":
        """From each function to the declarations that it refers to."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        for function in self.functions:
            graph.add_node(function.id)
            if (earlier := function.facts.get("previousDecl")) in self.nodes:
                graph.add_edges_from([(function.id, earlier), (earlier, function.id)])
            for node in function.walk():
                mentioned = [node.refers_to]
                if node.kind == "ParmVarDecl":
                    mentioned += [field.id for field in self._types.fields(node.type)]
                graph.add_edges_from((function.id, n) for n in mentioned if n in self.nodes)
        return graph
