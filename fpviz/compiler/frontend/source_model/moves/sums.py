"""A sum that a loop adds to, as Kahan's compensated sum in float."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fpviz.compiler.frontend.source_model.model import SourceModel
from fpviz.compiler.frontend.source_model.moves.expressions import (
    LOOPS,
    ancestors,
    changes_in,
    is_generic,
    is_private,
    is_statement,
    mentions,
    sign_of,
)
from fpviz.compiler.frontend.source_model.moves.kinds import COMPENSATED, Move
from fpviz.compiler.frontend.source_model.moves.rewrites import (
    Ran,
    Rewrite,
    before_function,
    before_statement,
    has_directives,
    unused_name,
)
from fpviz.compiler.frontend.syntax.editable import bare
from fpviz.compiler.frontend.syntax.tree import Node, Span

_HELPER = """\
// Kahan's sum: `excess` is what rounding has added so far, and comes off the next term.
{qualifiers}void {name}(float *sum, float *excess, float term) {{
  float corrected = term - *excess, total = *sum + corrected;
  *excess = (total - *sum) - corrected;
  *sum = total;
}}
"""


class _Update(NamedTuple):
    node: Node
    target: Node  # The mention of the sum that is assigned to.
    term: Node
    is_subtracted: bool
    whole: Span
    term_span: Span


class Sum(NamedTuple):
    move: Move
    variable: Node
    updates: list[_Update]
    loop: Span  # Within it, nothing else changes the variable.
    function: Node


def find_sums(model: SourceModel, ran: Ran) -> Iterator[Sum]:
    """Of any type."""
    for function in model.functions:
        by_variable = defaultdict(list)
        for node in function.walk():
            if (update := _update(model, node)) and ran(update.whole):
                by_variable[model.nodes[update.target.refers_to]].append(update)
        for variable, updates in by_variable.items():
            if not is_private(variable, function):
                continue
            by_loop = defaultdict(list)
            for update in updates:
                if loop := _loop_around(model, update, variable, updates):
                    by_loop[loop].append(update)
            move = Move(COMPENSATED, function.name, variable.name)
            yield from (Sum(move, variable, each, at, function) for at, each in by_loop.items())


def compensate(model: SourceModel, ran: Ran) -> Iterator[Rewrite]:
    """For each sum that is in float. One helper serves them all, so they keep to one file."""
    syntax, taken = model.syntax, defaultdict[Node, set[str]](set)
    sums = sorted((s for s in find_sums(model, ran) if _is_float(model, s)), key=lambda s: s.loop)
    if not sums:
        return
    helper = unused_name(syntax, "add_compensated")
    qualifiers = "" if model.dialect.is_opencl else "__device__ inline "
    text = _HELPER.format(qualifiers=qualifiers, name=helper)
    definition = before_function(syntax, sums[0].function, text)
    for each in (each for each in sums if each.loop.file == sums[0].loop.file):
        name = each.variable.name
        excess = unused_name(syntax, f"{name}_excess", taken[each.function])
        taken[each.function].add(excess)
        edits = [definition, before_statement(syntax, each.loop, f"float {excess} = 0.0f;")]
        for update in each.updates:
            before, after = "-" if update.is_subtracted else "", ""
            if before and _needs_brackets(update.term):
                before, after = "-(", ")"
            head = update.whole._replace(end=update.term_span.start)
            tail = update.whole._replace(start=update.term_span.end)
            edits += [(head, f"{helper}(&{name}, &{excess}, {before}"), (tail, f"{after})")]
        yield Rewrite(each.move, each.updates[0].whole, "float", edits)


def _needs_brackets(term: Node) -> bool:
    while term.kind == "ImplicitCastExpr":
        term = term.children[0]
    return term.kind.endswith("Operator")


def _is_float(model: SourceModel, found: Sum) -> bool:
    nodes = (found.variable, *(update.term for update in found.updates))
    shapes = (model.types.shape(node.type) for node in nodes)
    return all(s and s.type == "float" for s in shapes) and not is_generic(model, found.variable)


def _update(model: SourceModel, node: Node) -> _Update | None:
    """`sum += x`, `sum -= x`, `sum = sum + x`, `sum = sum - x` or `sum = x + sum`."""
    if (sign := sign_of(node)) not in ("+=", "-=", "="):
        return None
    target, term = bare(node.children[0]), node.children[1]
    variable, shape = model.nodes.get(target.refers_to), model.types.shape(target.type)
    if not (variable and target.kind == "DeclRefExpr" and shape) or shape[1:] != (1, False):
        return None
    if sign == "=":
        total = bare(term)
        if total.kind != "BinaryOperator" or (sign := sign_of(total)) not in ("+", "-"):
            return None
        first, term = total.children
        if sign == "+" and bare(term).refers_to == variable.id:
            first, term = term, first
        if bare(first).refers_to != variable.id:
            return None
    whole, span = model.spans.open(node), model.spans.open(term)
    if not (whole and span and is_statement(node)) or any(mentions(term, variable)):
        return None
    return _Update(node, target, term, sign[0] == "-", whole, span) if whole != span else None


def _loop_around(
    model: SourceModel, update: _Update, variable: Node, updates: list[_Update]
) -> Span | None:
    """The outermost statement that repeats the update, and changes the sum in no other way."""
    found, looped, targets = None, False, {each.target for each in updates}
    for node in ancestors(update.node):
        if not targets.issuperset(changes_in(node, variable)):
            break
        looped |= node.kind in LOOPS
        repeats = node.kind in (*LOOPS, "AttributedStmt") or not found
        block = node.parent if node.parent and node.parent.kind == "CompoundStmt" else None
        if looped and repeats and block and block.parent and block.parent.kind != "SwitchStmt":
            found = model.spans.open(node) or found
    return found if found and not has_directives(model.syntax, found) else None
