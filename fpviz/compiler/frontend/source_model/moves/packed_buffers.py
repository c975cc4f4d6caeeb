"""A read-only buffer of doubles, as pairs of floats or in fixed point.

Where only the differences of its values need double, float or integer arithmetic can then take
them, and the kernel is spared its conversions. Variables that merely copy its elements follow it.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from fpviz.compiler.frontend.source_model.edits import redeclared
from fpviz.compiler.frontend.source_model.model import FUNCTION_KINDS, SourceModel
from fpviz.compiler.frontend.source_model.moves.expressions import (
    ancestors,
    callee_of,
    can_be_repeated,
    is_statement,
    mentions,
    outermost,
    reader_of,
    sign_of,
)
from fpviz.compiler.frontend.source_model.moves.kinds import Move
from fpviz.compiler.frontend.source_model.moves.rewrites import (
    Edit,
    Rewrite,
    before_function,
    has_directives,
)
from fpviz.compiler.frontend.syntax.editable import UNSEEN, bare
from fpviz.compiler.frontend.syntax.tree import Node, Span
from fpviz.compiler.ir.packing import Packing

_CASTS = ("CStyleCastExpr", "CXXStaticCastExpr", "CXXFunctionalCastExpr")
_TAKE_ANY_EXPRESSION = ("VarDecl", "ParenExpr", "CallExpr", "InitListExpr", "ReturnStmt")


class _Unfit(Exception):
    """Some use of the buffer cannot be rewritten."""


class _Read(NamedTuple):
    holder: Node  # The declaration of a pointer or of a copy.
    value: Node  # The element, or some of its lanes.
    span: Span  # The value's.
    element: str
    swizzle: str  # Such as ".x", or empty.

    def field(self, name: str) -> str:
        return f"{self.element}.{name}{self.swizzle}"


def packing_move(buffer: str, packing: Packing) -> Move:
    return Move(packing.type(1), "", buffer)


def pack(model: SourceModel, wanted: Mapping[str, Packing]) -> list[Rewrite]:
    """One for each buffer, or none if some buffer is unfit. They hold only together."""
    try:
        return _Packer(model, wanted).rewrites()
    except _Unfit:
        return []


def spared_differences(model: SourceModel, wanted: Mapping[str, Packing]) -> int:
    """How many that now need double would not, with these buffers packed."""
    try:
        return _Packer(model, wanted).differences
    except _Unfit:
        return 0


def _function_of(node: Node) -> Node:
    return next((each for each in ancestors(node) if each.kind in FUNCTION_KINDS), node)


def _element_at(mention: Node) -> Node | None:
    """None where a pointer or an array is only passed on, moved or compared."""
    node = mention
    while any(sign in node.type for sign in "*["):
        parent = reader_of(node)
        follows = parent.kind == "UnaryOperator" and sign_of(parent) == "*"
        moves = "*" in parent.type and parent.kind.endswith("Operator")
        if parent.kind in ("UnaryExprOrTypeTraitExpr", "ExtVectorElementExpr"):  # sizeof, or ->x.
            raise _Unfit
        if not (parent.kind == "ArraySubscriptExpr" or follows or moves):
            return None
        node = parent
    address = reader_of(node)
    if node is not mention and sign_of(address) == "&":
        return _element_at(address)
    return node


class _Packer:
    def __init__(self, model: SourceModel, wanted: Mapping[str, Packing]) -> None:
        self._model, self._syntax, self._spans = model, model.syntax, model.spans
        self._wanted = wanted
        self._holders: dict[Node, Packing] = {}
        self._arguments: dict[str, Node] = {}  # For each buffer, a pointer to it.
        for number, knob in enumerate(model.graph.knobs):
            if not knob.buffers.isdisjoint(wanted):
                self._add_pointers(number)
        if self._arguments.keys() != wanted.keys():
            raise _Unfit
        self._reads: dict[Node, _Read] = {}
        for pointer in self._holders:
            self._reads |= self._reads_of(pointer, is_copy=False)
        self._add_copies()

    def _add_pointers(self, number: int) -> None:
        """Pointers that may be given one another's values share a knob."""
        model, knob = self._model, self._model.graph.knobs[number]
        packing, *others = {self._wanted.get(buffer) for buffer in knob.buffers}
        if others or packing is None or knob.fixed or knob.precision != "double":
            raise _Unfit
        own = (model.nodes[name] for name, c in model.cell_of.items() if model.knob_of[c] == number)
        pointers = list(own)
        for pointer in pointers:
            is_pointer = pointer.type.count("*") == 1 and "[" not in pointer.type
            if not (is_pointer and pointer.kind.endswith("VarDecl")):
                raise _Unfit
            if _function_of(pointer) not in model.functions:
                raise _Unfit
        self._holders |= dict.fromkeys(pointers, packing)
        for buffer in knob.buffers:
            self._arguments[buffer] = next((p for p in pointers if p.name == buffer), pointers[0])

    def _reads_of(self, holder: Node, is_copy: bool) -> dict[Node, _Read]:
        reads = {}
        for mention in mentions(_function_of(holder), holder):
            if (element := _element_at(mention)) is None:
                if is_copy:
                    raise _Unfit
            elif not (is_copy and self._source_of(element)):
                read = self._read(holder, element)
                reads[read.value] = read
        return reads

    def _read(self, holder: Node, element: Node) -> _Read:
        value = lanes if (lanes := reader_of(element)).kind == "ExtVectorElementExpr" else element
        # In a macro that has brackets of its own, only those have a text.
        layers = [value, *ancestors(value, reader_of(value))]
        if not any(layer.facts.get("castKind") == "LValueToRValue" for layer in layers):
            raise _Unfit
        span = next(filter(None, map(self._spans.open, layers)), None)
        whole = span if value is element else self._spans.open(value.children[0])
        if not (span and whole and can_be_repeated(element)):
            raise _Unfit
        if value is not element and span != self._spans.open(value):
            raise _Unfit
        text = " ".join(self._syntax[whole].split())
        is_loose = element.kind == "UnaryOperator" and whole == self._spans.open(element)
        swizzle = self._syntax[span._replace(start=whole.end)].strip()
        return _Read(holder, value, span, f"({text})" if is_loose else text, swizzle)

    def _source_of(self, place: Node) -> Node | None:
        """What a statement assigns to the whole of this place."""
        parent = reader_of(place)
        if sign_of(parent) == "=" and bare(parent.children[0]) is place and is_statement(parent):
            return bare(parent.children[1])
        return None

    def _sources(self, variable: Node) -> list[Node]:
        places = map(_element_at, mentions(_function_of(variable), variable))
        assigned = (self._source_of(place) for place in places if place)
        given = [bare(child) for child in variable.children if "valueCategory" in child.facts]
        return given + [source for source in assigned if source]

    def _target_of(self, read: _Read) -> Node | None:
        """The variable or the array that this whole element is copied to."""
        parent = reader_of(read.value)
        if sign_of(parent) == "=":
            place = bare(parent.children[0])
            while place.kind == "ArraySubscriptExpr":
                place = bare(place.children[0])
            parent = self._model.nodes.get(place.refers_to, parent)
        is_local = parent.kind == "VarDecl" and _function_of(parent) is not parent
        return parent if is_local and not read.swizzle else None

    def _add_copies(self) -> None:
        copies: list[Node] = []
        while targets := [t for t in self._new_targets() if self._try_copy(t)]:
            copies += targets
        for copy in reversed(copies):
            own = [read for read in self._reads.values() if read.holder is copy]
            if not any(self._difference(r) or self._target_of(r) in self._holders for r in own):
                del self._holders[copy]
                for read in own:
                    del self._reads[read.value]

    def _new_targets(self) -> list[Node]:
        targets = dict.fromkeys(map(self._target_of, self._reads.values()))
        return [target for target in targets if target and target not in self._holders]

    def _try_copy(self, variable: Node) -> bool:
        model, shape = self._model, self._model.types.shape(variable.type)
        if not shape or shape.type != "double" or any(sign in variable.type for sign in "*&"):
            return False
        if model.graph.knobs[model.knob_of[model.cell_of[variable.id]]].fixed:
            return False
        [declaration] = (d for d in model.declarations if model.cell_of[variable.id] in d.cells)
        if variable.label.used or (len(declaration.cells) > 1 and not declaration.commas):
            return False
        try:
            sources = [self._reads.get(source) for source in self._sources(variable)]
            reads = self._reads_of(variable, is_copy=True)
        except _Unfit:
            return False
        forms = {
            read and not read.swizzle and (self._holders[read.holder], self._lanes(read.value))
            for read in sources
        }
        if len(forms) > 1 or not (form := forms.pop()) or form[1] != shape.lanes:
            return False
        self._holders[variable] = form[0]
        self._reads |= reads
        return True

    def _lanes(self, node: Node) -> int:
        shape = self._model.types.shape(node.type)
        assert shape is not None
        return shape.lanes

    def _narrowing(self, value: Node) -> Node | None:
        """The expression whose value is this one's in float: itself, if no cast is written."""
        parent = reader_of(value)
        converts = parent.kind == "CallExpr" and callee_of(parent).rstrip("0123456789") == (
            "convert_float"
        )
        node = parent if converts or parent.kind in _CASTS else outermost(value)
        shape = self._model.types.shape(node.type)
        if not (shape and shape[:2] == ("float", self._lanes(value))):
            return None
        return node if self._spans.open(node) else None

    def _difference(self, read: _Read) -> tuple[Node, _Read, _Read] | None:
        """The narrowed difference of two like values that this is one of, and those two."""
        node = reader_of(read.value)
        if node.kind != "BinaryOperator" or sign_of(node) != "-":
            return None
        first, second = (self._reads.get(bare(child)) for child in node.children)
        if not (first and second and (narrowed := self._narrowing(node))):
            return None
        forms = {(self._holders[r.holder], self._lanes(r.value)) for r in (first, second)}
        return (narrowed, first, second) if len(forms) == 1 else None

    @property
    def differences(self) -> int:
        return len({found[0] for found in map(self._difference, self._reads.values()) if found})

    def rewrites(self) -> list[Rewrite]:
        syntax, spans = self._syntax, sorted(read.span for read in self._reads.values())
        functions = {self._spans.open(f): f for f in map(_function_of, self._holders)}
        texts = sorted(text for text in functions if text and not has_directives(syntax, text))
        nested = any(one.end > other.start for one, other in pairwise(spans))
        if nested or not spans or len(texts) < len(functions) or texts[0].file != texts[-1].file:
            raise _Unfit
        forms = dict.fromkeys((p, self._lanes(holder)) for holder, p in self._holders.items())
        edits = [
            before_function(syntax, functions[texts[0]], packing.definition(lanes))
            for packing, lanes in forms
            if packing.type(lanes) not in (node.name for node in self._model.nodes.values())
        ]
        edits += [*self._declarations(), *filter(None, map(self._edit, self._reads.values()))]
        return [
            Rewrite(packing_move(buffer, self._wanted[buffer]), at, "double", edits)
            for buffer, pointer in self._arguments.items()
            if (at := pointer.label.written or pointer.begin.written)
        ]

    def _declarations(self) -> Iterator[Edit]:
        model = self._model
        packings = {model.cell_of[holder.id]: packing for holder, packing in self._holders.items()}
        if any(holder.label.used for holder in self._holders):
            raise _Unfit
        for declaration in model.declarations:
            own = (cell for cell in declaration.cells if cell in packings)
            names = {cell: packings[cell].type(declaration.lanes) for cell in own}
            if names and self._syntax[declaration.word] in model.types.parameters:
                raise _Unfit
            yield from redeclared(self._syntax, declaration, names).items()

    def _edit(self, read: _Read) -> Edit | None:
        if self._target_of(read) in self._holders:
            return None
        packing, lanes = self._holders[read.holder], self._lanes(read.value)

        def converted(text: str, type: str) -> str:
            """A scalar's conversion is implied by the step that it is multiplied by."""
            return f"convert_{type}{lanes}({text})" if lanes > 1 else text

        step = f"0x1p-{packing.fraction_bits}"
        if difference := self._difference(read):
            narrowed, first, second = difference
            if packing.is_fixed:
                steps = f"{first.field('steps')} - {second.field('steps')}"
                steps = converted(steps, "float") if lanes > 1 else f"({steps})"
                return self._in_place_of(narrowed, f"{steps} * {step}f")
            parts = (f"({first.field(name)} - {second.field(name)})" for name in ("high", "low"))
            return self._in_place_of(narrowed, " + ".join(parts))
        if narrowed_alone := self._narrowing(read.value):
            if packing.is_fixed:
                steps = converted(read.field("steps"), "float")
                return self._in_place_of(narrowed_alone, f"{steps} * {step}f")
            return self._in_place_of(narrowed_alone, read.field("high"), is_tight=True)
        if packing.is_fixed:
            text = f"{converted(read.field('steps'), 'double')} * {step}"
        else:
            high, low = (converted(read.field(name), "double") for name in ("high", "low"))
            text = f"{high if lanes > 1 else f'(double){high}'} + {low}"
        return self._in_place_of(outermost(read.value), text)

    def _in_place_of(self, node: Node, text: str, is_tight: bool = False) -> Edit:
        parent = node.parent
        while parent and parent.kind in UNSEEN:
            parent = parent.parent
        if not (parent and (span := self._spans.open(node))):
            raise _Unfit
        assigns = sign_of(parent) == "=" or parent.kind == "CompoundAssignOperator"
        stands_alone = assigns or parent.kind in _TAKE_ANY_EXPRESSION
        # `(double4)(x)` has one pair of brackets, and the tree gives them to the operand.
        keeps_brackets = parent.kind in _CASTS
        return span, text if (is_tight or stands_alone) and not keeps_brackets else f"({text})"
