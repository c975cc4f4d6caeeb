"""Putting a person's data files in place of a starter's invented inputs, by editing its text."""

import bisect
import math
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fpviz.compiler.ir.program import Kernel, Program
from fpviz.compiler.ir.signature import Argument
from fpviz.errors import Error
from fpviz.workload.buffers import BufferMaker
from fpviz.workload.document import BufferTable, Document, parse
from fpviz.workload.expressions import Quantity, count
from fpviz.workload.files import Folder
from fpviz.workload.inference.starter_text import INVENTED
from fpviz.workload.messages import Place
from fpviz.workload.params import resolve
from fpviz.workload.spelling import toml_entry

SUFFIXES = (".npy", ".npz", ".csv", ".tsv", ".txt", ".bin", ".raw")
_LARGEST_SIZE = 2**31
_ROUNDED_UP = re.compile(r"^round_up\((.*), \d+\)$")

Shape = tuple[int, ...]


def as_ones_own(text: str) -> str:
    """Without the line that marks its inputs as invented."""
    return re.sub(rf"{re.escape(INVENTED)}\n?", "", text)


@dataclass(frozen=True)
class Given:
    text: str  # The workload, with the file in it.
    shape: Shape  # The file's, in elements.
    size: tuple[str, int] | None  # The parameter and the value with which all the files fit.


@dataclass(frozen=True)
class OwnData:
    place: Place  # The workload as it stands.
    starter: str  # As it was made. Its shapes say how the buffers' sizes follow the problem's.
    program: Program
    folder: Folder
    overrides: Mapping[str, Quantity]

    @cached_property
    def _document(self) -> Document:
        return parse(self.place)

    @cached_property
    def inputs(self) -> dict[str, Argument]:
        """The buffers that a launch reads, each with an argument that it is passed as."""
        found, kernels = {}, self.program.kernels
        for launch in self._document.launch:
            kernel = kernels.get(launch.kernel or next(iter(kernels), ""))
            for argument in kernel.signature.arguments if isinstance(kernel, Kernel) else ():
                name = launch.args.get(argument.name, argument.name)
                if argument.read and isinstance(name, str) and name in self._document.buffers:
                    found[name] = argument
        return found

    @property
    def invented_buffers(self) -> list[str]:
        return [name for name in self.inputs if self._document.buffers[name].file is None]

    @property
    def invented_values(self) -> list[str]:
        """The scalars and constants, apart from the problem's size and what follows from it."""
        document = self._document
        params = [name for name, value in [*document.params.items()][1:] if _is_number(value)]
        passed = (pair for launch in document.launch for pair in launch.args.items())
        arguments = [name for name, value in passed if not isinstance(value, str)]
        return [*params, *document.constants, *arguments]

    def with_file(self, name: str, file: str) -> Given:
        """The buffer takes the file's shape. The problem's size follows, if one fits every file."""
        old = self._document.buffers[name]
        entry: dict[str, Any] = old.model_dump(include={"type", "view"}, exclude_none=True)
        entry["file"] = file
        with suppress(Error):  # A table may have a column of this name, beside others.
            self._shape(name, BufferTable(**entry, columns=[name]))
            entry["columns"] = [name]
        tables = {each: self._document.buffers[each] for each in self.inputs}
        tables[name] = BufferTable(**entry)
        shapes = {each: self._shape(each, table) for each, table in tables.items() if table.file}
        text = _with_entry(self.place.text, "buffers", name, entry)
        if size := self._size_for(shapes):
            text = _with_entry(text, "params", *size)
            if len(shapes) == len(tables) and not self.invented_values:
                text = as_ones_own(text)
        return Given(text, shapes[name], size)

    def _shape(self, name: str, table: BufferTable) -> Shape:
        params = resolve(self.place, self._document.params, self.overrides)
        maker = BufferMaker(Place(self.place.file, ""), params, self.folder, 0)
        return maker.make(name, table, [self.inputs[name].element])[0].shape

    def _size_for(self, shapes: Mapping[str, Shape]) -> tuple[str, int] | None:
        made = parse(Place(self.place.file, self.starter)).buffers
        rules = {name: rule for name in shapes if name in made and (rule := made[name].shape)}
        if not (rules and self._document.params):
            return None
        key = next(iter(self._document.params))
        # A launch is rounded up to whole work-groups, and a person's data is not.
        defaults = {
            name: _ROUNDED_UP.sub(r"\1", value) if isinstance(value, str) else value
            for name, value in self._document.params.items()
        }

        def wanted(name: str, size: int) -> Shape:
            params = resolve(self.place, defaults, {**self.overrides, key: size})
            return tuple(count(length, params) for length in rules[name])

        def elements(size: int) -> int:
            with suppress(Error):  # A length such as n - 1 is none for the least sizes.
                return sum(math.prod(wanted(name, size)) for name in rules)
            return 0

        with suppress(Error):
            now = int(resolve(self.place, defaults, self.overrides)[key])
            total = sum(math.prod(shapes[name]) for name in rules)
            for size in (now, bisect.bisect_left(range(_LARGEST_SIZE), total, 1, key=elements)):
                if all(_fits(shapes[name], wanted(name, size)) for name in rules):
                    return key, size
        return None


def _is_number(value: object) -> bool:
    return not isinstance(value, str)


def _fits(found: Shape, wanted: Shape) -> bool:
    """Flat data fits any shape of its size. A table that would be flattened is left to be asked."""
    axes, wanted_axes = ([n for n in shape if n > 1] for shape in (found, wanted))
    return math.prod(found) == math.prod(wanted) and (len(axes) <= 1 or axes == wanted_axes)


def _with_entry(text: str, table: str, name: str, value: Any) -> str:
    """It keeps every other line and the entry's comment, which a TOML writer would not."""
    expected = tomllib.loads(text)
    expected[table][name] = value
    for line in re.finditer(rf'(?m)^"?{re.escape(name)}"? *=.*?(  # [^"\n]*)?$', text):
        edited = text[: line.start()] + toml_entry(name, value) + (line[1] or "")
        edited += text[line.end() :]
        with suppress(ValueError):
            if tomllib.loads(edited) == expected:
                return edited
    raise Error(f"The workload has no one line for {name!r}. Write {toml_entry(name, value)}.")
