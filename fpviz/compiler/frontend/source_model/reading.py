"""Reads a syntax tree into a `SourceModel`.

What is not understood keeps the types that it has: its operands are converted back for it, and the
memory that it touches is left alone.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from fpviz.compiler.frontend.languages import OPENCL, language_of, syntax_dump
from fpviz.compiler.frontend.limits import without_tables
from fpviz.compiler.frontend.source_model.declared_cells import (
    REINTERPRETED,
    Binding,
    Declarations,
    parameters,
)
from fpviz.compiler.frontend.source_model.host_code import DeviceSpans, HostCode
from fpviz.compiler.frontend.source_model.model import (
    FUNCTION_KINDS,
    Call,
    Dialect,
    Need,
    Operation,
    SourceModel,
    Term,
)
from fpviz.compiler.frontend.source_model.ties import IN_A_MACRO, Cells
from fpviz.compiler.frontend.syntax.editable import bare
from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax, read_syntax
from fpviz.compiler.frontend.syntax.types import Shape, Types
from fpviz.compiler.ir.program import Program, SourceFile
from fpviz.errors import Error

_ARITHMETIC = {"+": "add", "-": "add", "*": "mul", "/": "div"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BRANCHING = ("IfStmt", "ForStmt", "WhileStmt", "DoStmt", "CaseStmt", "DefaultStmt")
_CASTS = ("CStyleCastExpr", "CXXStaticCastExpr", "CXXFunctionalCastExpr")
_TAKES_ANY_TYPE = re.compile(r"is(nan|inf|finite)|signbit|convert_u?(char|short|int|long).*")
# A jump may pass a new declaration, a lambda may not capture it, and the host has no new helper.
_BARS_MOVES = ("LabelStmt", "LambdaExpr", "CUDAHostAttr")
_ONE_TYPE = "it is a built-in or a construct whose type fpviz does not change"


def read_model(
    clang: Path, program: Program, kernels: Collection[str], bindings: Collection[Binding]
) -> SourceModel:
    """`kernels` are those that are launched."""
    # Offsets must be those of the headers' texts, whatever line ends the files have.
    sources, headers = map(_thinned, (program.compilation.sources, program.headers))
    dump = syntax_dump(clang, replace(program.compilation, sources=sources, given_headers=headers))
    dialect = Dialect(is_opencl=language_of(program.compilation) is OPENCL)
    try:
        return _Reader(read_syntax(program, dump), program, dialect).read(kernels, bindings)
    except RecursionError:
        raise Error("An expression is nested too deeply to be rewritten. Split it up.") from None


def _thinned(files: tuple[SourceFile, ...]) -> tuple[SourceFile, ...]:
    """The tree takes a kilobyte for each number, and those of a large table need no edit."""
    return tuple(
        replace(file, text=without_tables(file.text, keep_positions=True, shortest=2**16))
        for file in files
    )


def _rewritable(functions: list[Node], kept: Collection[str]) -> list[Node]:
    """A template's text counts once, and only if none of its instances must stay as it is."""
    instances = defaultdict(list)
    for function in functions:
        instances[function.begin, function.end].append(function)
    return [
        first
        for first, *others in instances.values()
        if not any(each.id in kept for each in (first, *others))
        and not any(node.kind in _BARS_MOVES for node in first.walk())
    ]


class _Reader:
    def __init__(self, syntax: Syntax, program: Program, dialect: Dialect) -> None:
        self.syntax, self.dialect, self.cells = syntax, dialect, Cells()
        self.sources = tuple(source.name for source in program.compilation.sources)
        self.types = Types(syntax, program.compilation, dialect.is_opencl)
        self.host = HostCode(syntax, program, dialect)
        self.spans = DeviceSpans(syntax, self.types, self.host)
        self.declared = Declarations(syntax, self.types, self.spans, self.cells, dialect)
        self.in_braces = Need.ANY if dialect.is_opencl else Need.NO_WIDER  # C++ does not narrow.
        self.calls: list[Call] = []
        self.function: Node | None = None
        self.kept = ""  # Why the present function stays as it is.
        self.block = self.cells.new_block(None)

    def read(self, kernels: Collection[str], bindings: Collection[Binding]) -> SourceModel:
        declared, cells = self.declared, self.cells
        kept = declared.bind(kernels, bindings, self.host)
        for node in declared.nodes.values():
            if node.kind == "VarDecl" and node.parent and node.parent.kind != "DeclStmt":
                self.visit(node)
        for self.function in declared.functions:
            self.kept, self.block = kept.get(self.function.id, ""), cells.new_block(None)
            first = len(cells.all)
            for child in self.function.children:
                self.visit(child)
            if self._generic is not None:
                self._follow(self._generic, range(first, len(cells.all)))
        graph, knob_of = cells.graph()
        return SourceModel(
            graph,
            knob_of,
            cells.uses,
            self.calls,
            declared.written,
            self.syntax,
            self.dialect,
            self.sources,
            frozenset(self.host.words),
            self.spans,
            self.types,
            declared.nodes,
            declared.cell_of,
            _rewritable(declared.functions, kept),
        )

    @property
    def _generic(self) -> int | None:
        """The cell of the present template's type, if that follows its arguments."""
        cell = self.declared.deduced.get(self.function.id) if self.function else None
        return None if cell is None or self.cells.all[cell].fixed else cell

    def _follow(self, generic: int, made: range) -> None:
        """A template that follows its arguments is one knob, and its own text stays generic."""
        assert self.function is not None
        cells, declared = self.cells, self.declared
        own = [declared.cell_of[n.id] for n in self.function.walk() if n.id in declared.cell_of]
        for cell in (*own, *(cell for cell in made if cells.all[cell].operations)):
            if cells.all[cell].precision == cells.all[generic].precision:
                cells.tie(generic, cell)
        declared.written[:] = [
            each
            for each in declared.written
            if each.cells[0] not in own or self.syntax[each.word] not in self.types.parameters
        ]

    def visit(self, node: Node) -> Term | None:
        """None for what is neither a floating-point value nor memory that holds such values."""
        if node.kind == "VarDecl":
            for child in (child for child in node.children if "valueCategory" in child.facts):
                self._assign(node, child)
            return None
        if node.kind == "ReturnStmt" and node.children and self.function:
            self._assign(self.function, node.children[0])
            return None
        if node.kind in (*FUNCTION_KINDS, "LambdaExpr"):  # Each function is read on its own.
            return None
        if "valueCategory" not in node.facts and node.kind != "CXXCtorInitializer":
            for child in node.children:
                self._free(self._branch(child) if node.kind in _BRANCHING else self.visit(child))
            return None
        term = self._expression(node, self.types.shape(node.type))
        # Constants are cast as a whole: that spares macros, and keeps the compiler's exact folding.
        signed = term and term.kind == "constant" and not node.begin.used
        if term and term.is_constant and not signed and (term.kind == "choice" or node.begin.used):
            handle = self.spans.handle(node, in_body=False)
            if handle and handle.where == "open":
                return Term("constant", term.type, term.lanes, handle=handle, is_constant=True)
        return term

    def _branch(self, node: Node) -> Term | None:
        outer = self.block
        self.block = self.cells.new_block(outer)
        term, self.block = self.visit(node), outer
        return term

    def _expression(self, node: Node, shape: Shape | None) -> Term | None:
        children, sign = node.children, node.facts.get("opcode", "")
        match node.kind:
            case "FloatingLiteral" if shape:
                handle = self.spans.handle(node, in_body=True)
                return Term("constant", shape.type, handle=handle, is_constant=True)
            case "DeclRefExpr" | "MemberExpr" if shape and node.refers_to in self.declared.cell_of:
                for child in children:
                    self.visit(child)
                if self.declared.nodes[node.refers_to].kind not in FUNCTION_KINDS:
                    cell = self.declared.cell_of[node.refers_to]
                    return Term("memory", *shape[:2], cell, is_variable=not children)
            case "ParenExpr" | "ConstantExpr" | "ExprWithCleanups":
                term = self.visit(children[0])
                if term and term.kind in ("value", "constant"):
                    in_body = term.handle is not None and term.handle.where == "body"
                    return replace(term, handle=self.spans.handle(node, in_body))
                return term
            case "ImplicitCastExpr":
                return self._implicit(node, shape)
            case kind if kind in _CASTS:
                return self._cast(node, shape)
            case "ArraySubscriptExpr" | "ExtVectorElementExpr" if shape:
                return self._element(node, shape)
            case "UnaryOperator" if sign == "!":
                self._free(self.visit(children[0]))
                return None
            case "UnaryOperator" if shape:
                term = self.visit(children[0])
                if term and sign in ("++", "--") and not shape.indirect:
                    return self._value(node, shape, term.cell)
                return term and replace(term, is_variable=term.is_variable and sign in "+-")
            case "BinaryOperator" | "CompoundAssignOperator":
                return self._binary(node, shape)
            case "ConditionalOperator" if shape:
                return self._conditional(node, shape)
            case "CompoundLiteralExpr" if shape and shape.lanes > 1 and not shape.indirect:
                parts = [term for part in children[0].children if (term := self.visit(part))]
                return self._named_type(node, Term("vector", shape.type, shape.lanes, parts=parts))
            case "InitListExpr" if not shape:
                self._struct(node)
                return None
            case "CallExpr" | "CXXMemberCallExpr":
                return self._call(node, shape)
        return self._opaque(node, shape, [self.visit(child) for child in children])

    def _opaque(self, node: Node, shape: Shape | None, terms: list[Term | None]) -> Term | None:
        for term in terms:
            self._pin(term)
        if shape is None:
            return None
        return self._result(node, shape, self.cells.new(shape.type, _ONE_TYPE))

    def _result(self, node: Node, shape: Shape, cell: int) -> Term:
        if shape.indirect or node.facts.get("valueCategory") != "prvalue":
            return Term("memory", shape.type, shape.lanes, cell)
        return self._value(node, shape, cell, in_body=True)

    def _pin(self, term: Term | None) -> None:
        if term and term.kind == "memory":
            self.cells.fix(term.cell, REINTERPRETED)
        elif term:
            self.cells.use(self.cells.new(term.type, _ONE_TYPE), [term], Need.SAME, self.block)

    def _free(self, term: Term | None) -> None:
        """Any type will do here, but the branches of a choice of vectors must still agree."""
        if term and term.lanes > 1 and term.kind in ("choice", "vector"):
            self._pin(term)

    def _value(self, node: Node, shape: Shape, cell: int, in_body: bool = False) -> Term:
        return Term("value", shape.type, shape.lanes, cell, self.spans.handle(node, in_body))

    def _operation(self, op: str, shape: Shape, at: Span | None) -> int:
        cell = self.cells.new(shape.type, self.kept)
        if at:
            position = self.syntax.position(at.file, at.start)
            self.cells.all[cell].operations.append(Operation(op, position, shape.lanes, self.block))
        return cell

    def _assign(self, target: Node, source: Node, need: Need = Need.ANY) -> None:
        """To a variable, a field, a parameter or a function's result."""
        shape = self.declared.shape(target)
        if shape is None or target.id not in self.declared.cell_of:
            self._free(self.visit(source))
        elif source.kind == "InitListExpr":
            for element in source.children:
                self._assign(target, element, self.in_braces)
        elif source.kind != "ImplicitValueInitExpr":
            term, cell = self.visit(source), self.declared.cell_of[target.id]
            if term and term.kind == "memory":
                self.cells.tie(cell, term.cell)
            elif term:
                self._store(cell, shape, term, need)

    def _store(self, cell: int, shape: Shape, term: Term, need: Need) -> None:
        need = Need.NO_WIDER if shape.lanes > 1 and need is Need.ANY else need
        self.cells.use(cell, [term], need, self.block)

    def _struct(self, node: Node) -> None:
        fields = [] if "[" in node.type else self.types.own_fields(node.type)
        for position, child in enumerate(node.children):
            if position < len(fields):
                self._assign(fields[position], child, self.in_braces)
            else:
                self._pin(self.visit(child))

    def _implicit(self, node: Node, shape: Shape | None) -> Term | None:
        how, term = node.facts["castKind"], self.visit(node.children[0])
        if how == "BitCast":
            return self._reinterpret(node, shape, term)
        if term and term.kind == "memory" and shape and not shape.indirect and how != "NoOp":
            value = self._value(node, shape, term.cell, in_body=True)
            return replace(value, is_variable=term.is_variable)
        if shape is None:
            self._free(term)
        return term if shape else None

    def _reinterpret(self, node: Node, shape: Shape | None, term: Term | None) -> Term | None:
        self._pin_fields([node, *node.children])
        return self._opaque(node, shape, [term])

    def _pin_fields(self, nodes: list[Node]) -> None:
        for cell in (cell for node in nodes for cell in self.declared.cells_in(node.type)):
            self.cells.fix(cell, REINTERPRETED)

    def _cast(self, node: Node, shape: Shape | None) -> Term | None:
        operand = node.children[0]
        term = self.visit(operand)
        if "*" in node.type or "&" in node.type:
            return self._reinterpret(node, shape, term)
        if shape is None:
            self._free(term)
            return None
        parts = [term] if term else []
        if shape.lanes > 1:
            return self._named_type(node, Term("vector", shape.type, shape.lanes, parts=parts))
        cast = Term("cast", shape.type, parts=parts)
        whole, inner = self.spans.open(node), self.spans.open(operand)
        if node.kind == "CStyleCastExpr" and whole and inner and whole.start < inner.start:
            cast.removable = whole._replace(end=inner.start)
        return self._named_type(node, cast)

    def _named_type(self, node: Node, term: Term) -> Term | None:
        term.is_constant = bool(term.parts) and all(part.is_constant for part in term.parts)
        term.word = self.spans.type_name(node)
        generic = self._generic
        if generic is not None and term.word and self.syntax[term.word] in self.types.parameters:
            return self._value(node, Shape(term.type, term.lanes, False), generic)
        if term.word and (not node.begin.used or not self.spans.open(node)):
            return term
        # The macro as a whole can be cast, which leaves its other uses alone.
        parts: list[Term | None] = [*term.parts] if term.kind == "vector" else []
        return self._opaque(node, Shape(term.type, term.lanes, False), parts)

    def _element(self, node: Node, shape: Shape) -> Term | None:
        terms = [self.visit(child) for child in node.children]
        whole = next(filter(None, terms), None)
        if whole and whole.kind == "memory":
            return Term("memory", shape.type, shape.lanes, whole.cell)
        if whole and whole.kind == "value":
            return self._value(node, shape, whole.cell)
        return self._opaque(node, shape, terms)

    def _binary(self, node: Node, shape: Shape | None) -> Term | None:
        sign, (first, second) = node.facts["opcode"], node.children
        left = self.visit(first)
        right = self._branch(second) if sign in ("&&", "||") else self.visit(second)
        terms = [term for term in (left, right) if term]
        at = self.spans.next_sign(first) or first.end.written
        if sign in (",", "&&", "||"):
            self._free(left)
            if shape:
                return self._opaque(node, shape, [right])
            self._free(right)
            return None
        if terms and "*" in first.type + second.type:
            for term in terms:
                self.cells.tie(term.cell, terms[0].cell)
            return terms[0] if shape else None
        operand = self.types.shape(first.type)
        if not terms or operand is None:
            self._free(right)
            return None
        if left and left.kind == "memory" and sign.endswith("="):
            if sign == "=" and right:
                self._store(left.cell, operand, right, Need.ANY)
            elif sign != "=":
                self._update(node, left, right, at)
            return self._value(node, operand, left.cell) if self.dialect.is_opencl else left
        if sign in _COMPARISONS and operand.lanes == 1:
            self.cells.use(self._operation("compare", operand, at), terms, Need.WIDEST, self.block)
            return None
        if shape is None or sign not in _ARITHMETIC:
            return self._opaque(node, shape, [left, right])
        if all(term.is_constant for term in terms) and all(
            term or bare(child).kind == "IntegerLiteral"
            for term, child in ((left, first), (right, second))
        ):
            return Term("choice", shape.type, shape.lanes, parts=terms, is_constant=True)
        cell = self._operation(_ARITHMETIC[sign], shape, at)
        self.cells.use(cell, terms, Need.WIDEST, self.block)
        return self._value(node, shape, cell)

    def _update(self, node: Node, target: Term, operand: Term | None, at: Span | None) -> None:
        """`sum += x` computes in the type of `sum`, unless `x` is wider."""
        spelling = node.facts["computeResultType"]
        shape = self.types.shape(spelling.get("desugaredQualType", spelling["qualType"]))
        assert shape is not None
        cell = self._operation(_ARITHMETIC[node.facts["opcode"][0]], shape, at)
        self.cells.use(cell, [operand] if operand else [], Need.NO_WIDER, self.block)
        if shape.type == target.type:
            self.cells.tie(cell, target.cell)
            self.cells.use(target.cell, [], Need.ANY, self.block)
        else:
            result = Term("value", shape.type, shape.lanes, cell)
            self.cells.use(target.cell, [result], Need.ANY, self.block)

    def _conditional(self, node: Node, shape: Shape) -> Term | None:
        test, *branches = node.children
        self._free(self.visit(test))
        terms = [self._branch(branch) for branch in branches]
        parts = [term for term in terms if term]
        if parts and all(term.kind == "memory" for term in parts):
            self.cells.tie(parts[0].cell, parts[-1].cell)
            return replace(parts[0], is_variable=False)
        if "ext_vector_type" in test.type:  # A mask's lanes must be as wide as the values.
            return self._opaque(node, shape, terms)
        return Term("choice", shape.type, shape.lanes, parts=parts)

    def _call(self, node: Node, shape: Shape | None) -> Term | None:
        callee, *arguments = node.children
        callee = bare(callee)
        if helper := self.declared.nodes.get(callee.refers_to):
            return self._helper(node, shape, helper)
        name = callee.facts.get("referencedDecl", callee).name
        terms = [self.visit(argument) for argument in arguments]
        parts = [term for term in terms if term]
        word = self.spans.name(callee)
        if _TAKES_ANY_TYPE.fullmatch(name) and (name[0] == "c" or all(t.lanes == 1 for t in parts)):
            self._free(terms[0])
            return None
        if shape and word and re.fullmatch(r"convert_(half|float|double)\d*", name):
            self._free(terms[0])
            return Term("cast", shape.type, shape.lanes, parts=parts, word=word.span)
        function = self.dialect.function(name)
        if not (function and shape and parts) or shape.type not in self.dialect.types:
            self._pin_fields(arguments)
            return self._opaque(node, shape, terms)
        widest = shape._replace(lanes=max(term.lanes for term in parts))
        cell = self._operation(function, widest, node.begin.written)
        knob = self.cells.all[cell]
        knob.precision = "native" if self.dialect.is_quick(name) else knob.precision
        if word and (word.where == "open" or name != function):
            self.calls.append(Call(cell, function, word.span))
            self.cells.share(word.span, cell)
            knob.has_quick_form = self.dialect.has_quick_form(function)
        elif name != function:
            self.cells.fix(cell, IN_A_MACRO)
        self.cells.use(cell, parts, Need.SAME, self.block)
        return self._value(node, shape, cell)

    def _helper(self, node: Node, shape: Shape | None, helper: Node) -> Term | None:
        declared, (callee, *arguments) = self.declared, node.children
        for owner in callee.children if callee.kind == "MemberExpr" else ():
            self.visit(owner)
        generic = declared.deduced.get(helper.id)
        if generic is not None and bare(callee).begin != bare(callee).end:
            self.cells.fix(generic, "its type is a template's argument")
        namesakes = {f.type for f in declared.functions if f.name == helper.name}
        overloaded = generic is None and len(namesakes) > 1
        for parameter, argument in zip(parameters(helper), arguments, strict=False):
            if overloaded and parameter.id in declared.cell_of:
                self.cells.fix(declared.cell_of[parameter.id], f"`{helper.name}` is overloaded")
            exact = overloaded or generic is not None
            self._assign(parameter, argument, Need.SAME if exact else Need.ANY)
        if shape is None or helper.id not in declared.cell_of:
            return self._opaque(node, shape, [])
        return self._result(node, shape, declared.cell_of[helper.id])
