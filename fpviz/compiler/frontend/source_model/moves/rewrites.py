"""A move, the edits that make it, and where new statements and definitions go."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from fpviz.compiler.frontend.source_model.edits import edited
from fpviz.compiler.frontend.source_model.moves.kinds import Move
from fpviz.compiler.frontend.syntax.tree import Node, Span, Syntax

_PRAGMA_OR_COMMENT = re.compile(r"[ \t]*(#[ \t]*pragma|//)")
_COMMENT_OR_GAP = re.compile(r"//.*|/\*[\s\S]*?\*/|(\n\s*\n)")
_ENDS_AN_ITEM = re.compile(r"(?m)^[ \t]*#.*|[;{}]")
_CONDITIONAL = re.compile(r"(?m)^[ \t]*#[ \t]*(if|el|endif|define|undef)")

Edit = tuple[Span, str]
Ran = Callable[[Span], bool]  # Whether the code there ran, so that a change can be checked.


@dataclass(frozen=True)
class Rewrite:
    move: Move
    at: Span
    was: str  # The type of its subject.
    edits: list[Edit]


def rewritten(syntax: Syntax, rewrites: Iterable[Rewrite]) -> dict[str, str]:
    """The new text of each file that changes. An edit that several need is made once."""
    replaced: dict[Span, str] = {}
    for span, text in dict.fromkeys(edit for each in rewrites for edit in each.edits):
        replaced[span] = replaced.get(span, "") + text
    return edited(syntax, replaced, {})


def unused_name(syntax: Syntax, wanted: str, taken: Collection[str] = ()) -> str:
    names = (f"{wanted}{number if number > 1 else ''}" for number in itertools.count(1))
    code = "\n".join(syntax.code.values())
    return next(n for n in names if n not in taken and not re.search(rf"\b{n}\b", code))


def has_directives(syntax: Syntax, span: Span) -> bool:
    """With other options, there may be code here that the tree does not show."""
    return _CONDITIONAL.search(syntax[span]) is not None


def before_statement(syntax: Syntax, statement: Span, text: str) -> Edit:
    """On a line of its own if the statement has one, and above its pragmas and comments."""
    file, source = statement.file, syntax.texts[statement.file]
    start = source.rfind("\n", 0, statement.start) + 1
    if source[start : statement.start].strip() and not _PRAGMA_OR_COMMENT.match(source, start):
        return Span(file, statement.start, statement.start), f"{text} "
    lines = source[start : statement.end].split("\n")
    line = next((line for line in lines if not _PRAGMA_OR_COMMENT.match(line)), "")
    while start and _PRAGMA_OR_COMMENT.match(source, above := source.rfind("\n", 0, start - 1) + 1):
        start = above
    return Span(file, start, start), f"{line[: len(line) - len(line.lstrip())]}{text}\n"


def before_function(syntax: Syntax, function: Node, text: str) -> Edit:
    """Outside any class or namespace, and above the function's attributes and comments."""
    while function.parent and function.parent is not syntax.root:
        function = function.parent
    assert function.begin.written is not None
    file, begin, _ = function.begin.written
    source = syntax.texts[file]
    earlier = max(
        (end.end() for end in _ENDS_AN_ITEM.finditer(syntax.code[file], 0, begin)), default=0
    )
    gaps = [gap.end() for gap in _COMMENT_OR_GAP.finditer(source, earlier, begin) if gap[1]]
    if gaps or not earlier:
        start = max(gaps, default=0)
        return Span(file, start, start), f"{text}\n"
    start = source.find("\n", earlier, begin) + 1 or begin
    return Span(file, start, start), f"\n{text}\n"
