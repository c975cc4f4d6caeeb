"""The source with some knobs turned: the fewest edits that give each cell its new type."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from fpviz.compiler.frontend.source_model.model import (
    Declaration,
    Need,
    SourceModel,
    Term,
    Use,
    is_finer,
    type_of,
)
from fpviz.compiler.frontend.syntax.tree import Span, Syntax, from_bytes

_SUFFIXES = {"half": "h", "float": "f", "double": ""}
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_LITERAL = re.compile(r"((?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)[fFhH]?")
_OPENCL_CONSTANT = re.compile(
    r"M_(E|LOG2E|LOG10E|LN2|LN10|PI(_[24])?|[12]_PI|2_SQRTPI|SQRT(2|1_2))"
)


def rewrite(model: SourceModel, precisions: Mapping[int, str]) -> dict[str, str]:
    """The new text of each file that changes, given the precisions of some knobs."""
    return _Editor(model, precisions).texts()


def edited(
    syntax: Syntax, replaced: Mapping[Span, str], wrapped: Mapping[Span, tuple[str, str]]
) -> dict[str, str]:
    """The new text of each file that has an edit."""
    edits = defaultdict(list)
    for span, text in replaced.items():
        edits[span.file].append((span.start, 2 if span.end > span.start else -1, 0, span.end, text))
    for span, (before, after) in wrapped.items():
        # At one offset, brackets close, and then open from the outside in.
        edits[span.file].append((span.start, 1, -span.end, span.start, before))
        edits[span.file].append((span.end, 0, 0, span.end, after))
    texts = {}
    for file, listed in edits.items():
        old, pieces, done = syntax.texts[file], [], 0
        for start, _, _, end, text in sorted(listed):
            pieces += [old[done:start], text]
            done = max(done, end)
        texts[file] = from_bytes("".join([*pieces, old[done:]]))
    return texts


def redeclared(
    syntax: Syntax, declaration: Declaration, types: Mapping[int, str]
) -> dict[Span, str]:
    """The edits that give some of its cells these types. It is split where they come to differ."""
    word, _, specifiers, cells, commas = declaration
    text = syntax.texts[word.file]
    edits = {word: types[cells[0]]} if cells[0] in types else {}
    for comma, before, cell in zip(commas, cells, cells[1:], strict=False):
        if (name := types.get(cell, syntax[word])) == types.get(before, syntax[word]):
            continue
        again = text[specifiers.start : word.start] + name + text[word.end : specifiers.end]
        following = re.compile(r"\S").search(syntax.code[word.file], comma.end)
        end = following.start() if following else comma.end
        gap = text[comma.end : end] or " "
        if "\n" in gap and not gap.rpartition("\n")[2].strip():
            line = text[text.rfind("\n", 0, specifiers.start) + 1 : specifiers.start]
            gap = gap[: gap.rfind("\n") + 1] + line[: len(line) - len(line.lstrip())]
        edits[comma._replace(end=end)] = f";{gap}{again} "
    return edits


def _spelling(type: str, lanes: int) -> str:
    return f"{type}{lanes}" if lanes > 1 else type


class _Editor:
    def __init__(self, model: SourceModel, precisions: Mapping[int, str]) -> None:
        self.model, self.syntax, self.precisions = model, model.syntax, precisions
        self.replaced: dict[Span, str] = {}
        self.retyped: dict[Span, str] = {}  # Names of types.
        self.wrapped: dict[Span, tuple[str, str]] = {}

    def was(self, cell: int) -> str:
        return self.model.graph.knobs[self.model.knob_of[cell]].precision

    def now(self, cell: int) -> str:
        return self.precisions.get(self.model.knob_of[cell], self.was(cell))

    def changes_type(self, cell: int) -> bool:
        return type_of(self.now(cell)) != type_of(self.was(cell))

    def texts(self) -> dict[str, str]:
        for declaration in self.model.declarations:
            self._declare(declaration)
        for use in self.model.uses:
            if self.changes_type(use.cell) or any(map(self._is_affected, use.operands)):
                self._fit_all(use)
        for cell, function, word in self.model.calls:
            spell = self.model.dialect.spell
            if (name := spell(function, self.now(cell))) != spell(function, self.was(cell)):
                self.replaced[word] = name
        self._prefer_typedefs()
        self._enable_types()
        return edited(self.syntax, self.replaced | self.retyped, self.wrapped)

    def _type(self, term: Term) -> str:
        return type_of(self.now(term.cell)) if term.kind == "value" else term.type

    def _is_affected(self, term: Term) -> bool:
        if term.kind == "value":
            return self.changes_type(term.cell)
        return any(map(self._is_affected, term.parts))

    def _declare(self, declaration: Declaration) -> None:
        changed = filter(self.changes_type, declaration.cells)
        names = {cell: _spelling(type_of(self.now(cell)), declaration.lanes) for cell in changed}
        for span, text in redeclared(self.syntax, declaration, names).items():
            (self.retyped if span == declaration.word else self.replaced)[span] = text

    def _fit_all(self, use: Use) -> None:
        want, moved = type_of(self.now(use.cell)), self.changes_type(use.cell)
        found = [self._fit(term, want, use.need, moved) for term in use.operands]
        if use.need is Need.WIDEST and want not in found:
            self._fit(min(use.operands, key=lambda term: term.is_constant), want, Need.SAME, moved)

    def _fit(self, term: Term, want: str, need: Need, moved: bool) -> str:
        """Makes the term fit for a reader of the type `want`, and returns the type that it gets."""
        need = Need.SAME if term.lanes > 1 else need
        if term.kind == "choice":
            found = [self._fit(part, want, need, moved) for part in term.parts]
            return max(found, key=("half", "float", "double").index, default=want)
        if term.kind == "vector":
            return self._fit_vector(term, want)
        if term.kind == "cast":
            return self._fit_cast(term, want, need, moved)
        have = self._type(term)
        if have == want or term.handle is None:
            return have
        if term.kind == "constant" and (moved or need is Need.SAME) and self._respell(term, want):
            return want
        if need is Need.ANY or (need is not Need.SAME and is_finer(want, have)):
            return have
        span, _, form = term.handle
        if term.lanes > 1:
            name = f"convert_{_spelling(want, term.lanes)}"
            self.wrapped[span] = (name, "") if form == "bracketed" else (f"{name}(", ")")
        else:
            self.wrapped[span] = (f"({want})(", ")") if form == "loose" else (f"({want})", "")
        return want

    def _respell(self, term: Term, want: str) -> bool:
        """A literal is widened only if that keeps its value, which is what the reference uses."""
        assert term.handle is not None
        span = term.handle.span
        text = self.syntax[span]
        if number := _LITERAL.search(text):
            if text.strip("() ") != number[0]:
                return False
            with np.errstate(over="ignore"):
                held = np.array(number[1], "f8").astype("f2" if term.type == "half" else "f4")
            if is_finer(want, term.type) and float(held) != float(number[1]):
                return False
            literal = Span(span.file, span.start + number.start(), span.start + number.end())
            self.replaced[literal] = number[1] + _SUFFIXES[want]
            return True
        if self.model.dialect.is_opencl and want == "float" and _OPENCL_CONSTANT.fullmatch(text):
            self.replaced[span] = f"{text}_F"
            return True
        return False

    def _fit_vector(self, term: Term, want: str) -> str:
        assert term.word is not None
        if want != term.type:
            self.retyped[term.word] = _spelling(want, term.lanes)
        for part in term.parts:
            self._fit(part, want, Need.ANY, want != term.type)
        return want

    def _fit_cast(self, term: Term, want: str, need: Need, moved: bool) -> str:
        assert term.word is not None
        inner = term.parts[0] if term.parts else None
        have = inner and self._type(inner)
        # The reference takes a constant's cast as exact, so undoing it would change the answer.
        if term.is_constant and is_finer(want, term.type) and term.handle is None:
            if need is Need.SAME:
                start = term.removable or term.word
                self.wrapped[start] = (f"({want})", "")
            return want if need is Need.SAME else term.type
        follows = moved or need is Need.SAME
        target = want if follows else term.type
        if have == target and term.removable and inner and inner.kind == "value":
            self.replaced[term.removable] = ""
        elif target != term.type:
            prefix = "convert_" if self.syntax[term.word].startswith("convert_") else ""
            self.retyped[term.word] = prefix + _spelling(target, term.lanes)
        return target

    def _definitions(self, name: str) -> Iterator[Span]:
        pattern = rf"\btypedef\s+(\w+)\s+{name}\s*;|#\s*define\s+{name}[ \t]+(\w+)"
        for file in self.model.sources:
            for found in re.finditer(pattern, self.syntax.code[file]):
                yield Span(file, *found.span(1 if found[1] else 2))

    def _prefer_typedefs(self) -> None:
        """Where every use of a type's name changes alike, its definition changes instead."""
        uses: dict[str, dict[Span, str]] = defaultdict(dict)
        for span, spelling in self.retyped.items():
            uses[self.syntax[span]][span] = spelling
        everything = "\n".join([*self.syntax.code.values(), *self.replaced.values()])
        for name, changed in uses.items():
            if name in self.model.host_words:
                continue
            definitions, spellings = list(self._definitions(name)), set(changed.values())
            mentions = len(re.findall(rf"\b{name}\b", everything))
            splits = any(text.startswith(";") for text in self.replaced.values())
            if len(definitions) == len(spellings) == mentions - len(changed) == 1 and not splits:
                self.replaced[definitions[0]] = spellings.pop()
                for span in changed:
                    del self.retyped[span]

    def _enable_types(self) -> None:
        """A pragma goes before the first line of code."""
        used = {
            type_of(p)
            for knob, p in self.precisions.items()
            if p != self.model.graph.knobs[knob].precision
        }
        file, everything = self.model.sources[0], "\n".join(self.syntax.code.values())
        first = re.search(r"(?m)^ *\S", self.syntax.code[file])
        follows_comment = first and self.syntax.texts[file][first.start() : first.end() - 1].strip()
        start = first.start() if first and not follows_comment else 0
        lines = [
            f"#pragma OPENCL EXTENSION {extension} : enable\n"
            for type, extension in _EXTENSIONS.items()
            if type in used and extension not in everything and self.model.dialect.is_opencl
        ]
        if lines and (self.replaced or self.retyped or self.wrapped):
            self.replaced[Span(file, start, start)] = "".join(lines)
