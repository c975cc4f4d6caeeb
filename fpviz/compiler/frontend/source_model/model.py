"""The floating-point types in a source, as things that a patch can change.

A *cell* is something that has a precision: an operation, a variable, a field or a buffer. Cells
that the text cannot give different precisions, such as a pointer and what it points to, form one
*knob*. `reading.py` finds them, and `edits.py` turns them.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from fpviz.compiler.frontend.syntax.editable import Handle, Spans
from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax
from fpviz.compiler.frontend.syntax.types import Types
from fpviz.compiler.ir.functions import FUNCTIONS, TWO_RESULTS, standard_name

# From coarse to fine. "native" is float, with the device's quick form of a math function.
PRECISIONS = ("half", "native", "float", "double")
# Of clang's nodes.
FUNCTION_KINDS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
KERNEL = ("OpenCLKernelAttr", "CUDAGlobalAttr")
SET_BY_THE_HOST = ("CUDAConstantAttr", "CUDADeviceAttr")

_ANY_PRECISION = {*FUNCTIONS, "fma"} - TWO_RESULTS - {"nextafter"}
_C_ONLY_FOR_DOUBLE = _ANY_PRECISION - {"min", "max"}

Position = tuple[str, int, int]


def type_of(precision: str) -> str:
    return "float" if precision == "native" else precision


def is_finer(one: str, other: str) -> bool:
    return PRECISIONS.index(one) > PRECISIONS.index(other)


@dataclass(frozen=True)
class Dialect:
    """How a language spells precisions."""

    is_opencl: bool

    @property
    def types(self) -> tuple[str, ...]:
        # CUDA's __half is a class, which does not convert as the other two do.
        return ("half", "float", "double") if self.is_opencl else ("float", "double")

    def function(self, name: str) -> str | None:
        """The standard name of a math function that exists in every precision."""
        if self.is_opencl:
            names = [standard_name(name)]
        else:
            names = [name, name.removeprefix("__").removesuffix("f")]
        return next((each for each in names if each in _ANY_PRECISION - {"divide", "recip"}), None)

    def is_quick(self, name: str) -> bool:
        return standard_name(name) != name if self.is_opencl else name.startswith("__")

    def has_quick_form(self, function: str) -> bool:
        both = ("cos", "sin", "tan", "exp", "exp10", "log", "log2", "log10")
        only = ("exp2", "powr", "rsqrt", "sqrt") if self.is_opencl else ("pow",)
        return function in (*both, *only)

    def spell(self, function: str, precision: str) -> str:
        quick = precision == "native" and self.has_quick_form(function)
        if self.is_opencl:
            return f"native_{function}" if quick else function
        suffix = "f" if precision != "double" and function in _C_ONLY_FOR_DOUBLE else ""
        return f"__{function}{suffix}" if quick else function + suffix


class Operation(NamedTuple):
    op: str  # "add", "mul", "div", "compare", or a function's standard name.
    position: Position  # Where its site is.
    lanes: int
    block: int


@dataclass(eq=False)
class Knob:
    precision: str  # As written.
    fixed: str = ""  # Why it cannot be changed.
    operations: list[Operation] = field(default_factory=list)
    variables: list[tuple[str, Position]] = field(default_factory=list)
    buffers: set[str] = field(default_factory=set)  # Their contents have its type.
    has_quick_form: bool = False


class Flow(NamedTuple):
    """A value that must be converted once, if any of its readers has another type."""

    source: int
    made_in: frozenset[int]  # Blocks. None is given for what is loaded anew for each reader.
    readers: tuple[tuple[int, int], ...]  # A knob and a block.
    lanes: int


@dataclass(frozen=True)
class Graph:
    """Knobs are known by their index. A block is code that runs equally often throughout."""

    knobs: list[Knob]
    flows: list[Flow]
    enclosing: list[int | None]  # For each block.


class Need(Enum):
    """What a reader needs of an operand's type."""

    ANY = auto()  # It is converted, as in an assignment.
    NO_WIDER = auto()
    WIDEST = auto()  # As NO_WIDER, and one operand has the reader's own: C's usual conversions.
    SAME = auto()


@dataclass(eq=False)
class Term:
    """An expression, as far as its type goes.

    A "value" has the type of its `cell`, and "memory" is a place or a pointer to such values. A
    "constant" is a literal, or a macro made of them. A "choice" passes on one of its `parts`. A
    "cast" and a "vector" name their type in the word `word`.
    """

    kind: str
    type: str
    lanes: int = 1
    cell: int = -1
    handle: Handle | None = None
    parts: list["Term"] = field(default_factory=list)
    word: Span | None = None
    removable: Span | None = None  # A cast's own text.
    is_constant: bool = False
    is_variable: bool = False  # One of that name, and no element of an array.


class Use(NamedTuple):
    cell: int
    operands: list[Term]
    need: Need
    block: int


class Call(NamedTuple):
    cell: int
    function: str
    word: Span


class Declaration(NamedTuple):
    """One type's name, and the variables that share it."""

    word: Span
    lanes: int
    specifiers: Span
    cells: list[int]
    commas: list[Span]  # Before each cell but the first, if the declaration can be split.


@dataclass(frozen=True)
class SourceModel:
    graph: Graph
    knob_of: list[int]  # For each cell.
    uses: list[Use]
    calls: list[Call]
    declarations: list[Declaration]
    syntax: Syntax
    dialect: Dialect
    sources: tuple[str, ...]  # The files that are not headers.
    host_words: frozenset[str]  # The names that host code may use.
    # For `moves`, which work on the tree.
    spans: Spans
    types: Types
    nodes: dict[str, Node]  # Declarations, by their ids.
    cell_of: dict[str, int]
    functions: list[Node]  # Those whose statements may be rewritten.
