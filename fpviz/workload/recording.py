"""A workload that Python code builds up, from arrays and launch by launch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from fpviz.errors import Error
from fpviz.ir.program import Program
from fpviz.ir.signature import Element
from fpviz.workload.arrays import Stored
from fpviz.workload.bfloats import with_bfloats
from fpviz.workload.binding import MAX_LAUNCHES, find_kernel
from fpviz.workload.buffers import choose_element
from fpviz.workload.document import LaunchTable
from fpviz.workload.launches import LaunchPlan
from fpviz.workload.layout import Layout
from fpviz.workload.messages import Place, suggest
from fpviz.workload.model import Buffer, Launch, Workload


def _plain(value: Any) -> Any:
    """NumPy's numbers, arrays and records as a workload file would give them."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.names:
        record: Any = value
        return {name: _plain(record[name]) for name in value.dtype.names}
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class Recording:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.launches: list[Launch] = []
        self.holders: dict[str, str] = {}  # Giving a name new contents makes a new buffer.
        self.written: set[str] = set()
        self._arrays: dict[str, NDArray[Any]] = {}
        self._uses: dict[str, dict[Element, None]] = defaultdict(dict)

    def holder(self, name: str) -> str:
        if name not in self.holders:
            raise Error(f"There is no buffer {name!r}.{suggest(name, self.holders, 'Buffers')}")
        return self.holders[name]

    def array(self, holder: str) -> NDArray[Any]:
        return self._arrays[holder].copy()

    def put(self, name: str, array: ArrayLike) -> None:
        holder = f"{name} ({len(self._arrays)})" if name in self._arrays else name
        try:
            self._arrays[holder] = np.array(array, order="C")
        except ValueError as error:
            raise Error(f"The buffer {name!r} is not an array: {error}") from None
        self.holders[name] = holder

    def launch(self, kernel: str, global_size: Any, local: Any, args: Mapping[str, Any]) -> None:
        place = Place(f"launch {len(self.launches) + 1}", "")
        if len(self.launches) == MAX_LAUNCHES:
            raise place.error(f"A workload may have at most {MAX_LAUNCHES:,} launches.")
        if arrays := [name for name, given in args.items() if np.size(given) > 1024]:
            raise place.error(f"Put the array for {arrays[0]!r} in a buffer, and pass its name.")
        signature, args = find_kernel(self.program, kernel, place, "its name"), dict(args)
        keys = {"kernel": kernel, "global": global_size, "local": local, "args": args}
        if signature.warp_size:
            keys["shared_bytes"] = args.pop("shared_bytes", None)
        for argument in signature.arguments:
            initial = argument.variable and argument.variable.initial
            if initial and argument.name not in self.holders:
                self.put(argument.name, np.frombuffer(initial, argument.element.dtype))
        try:
            table = LaunchTable.model_validate(_plain(keys))
        except ValidationError as error:
            first = error.errors()[0]
            raise place.at(*first["loc"][:2]).error(first["msg"]) from None
        plan = LaunchPlan(place, table, signature, {}, self.holders, passes_variables=True)
        self.launches.append(plan.launch(0, self.holders))
        for name, argument in plan.buffers:
            self._uses[self.holders[name]][argument.element] = None
            if argument.written:
                self.written.add(self.holders[name])

    def buffer(self, holder: str) -> tuple[Buffer, list[str]]:
        array = self._arrays[holder]
        try:
            element, notes = choose_element(list(self._uses[holder]), None)
            stored = Stored(array.shape, array.dtype, lambda: array)
            buffer, roundings = Layout(stored, element, None).buffer()
            notes += roundings
        except Error as error:
            message = str(error).replace("file's array", "array").replace("file", "array")
            raise Error(f"The buffer {holder!r}: {message}") from None
        rounded, remarks = with_bfloats({holder: buffer})
        return rounded[holder], [f"Buffer {holder!r}: {note}" for note in notes] + remarks

    def workload(self, outputs: Sequence[str] | None = None) -> Workload:
        made = {holder: self.buffer(holder) for holder in self._uses}
        results = {name: holder for name, holder in self.holders.items() if holder in self.written}
        if not results:
            raise Error("No launch writes a buffer, so there is no result to analyse.")
        floats = [name for name, holder in results.items() if made[holder][0].element.holds_floats]
        for name in outputs or ():
            if self.holder(name) not in self.written:
                raise Error(
                    f"No launch writes {name!r}. The written ones are: {', '.join(results)}."
                )
        return Workload(
            name=PurePath(self.program.compilation.sources[0].name).stem,
            text=f"# {len(self.launches):,} launches, driven from Python.\n",
            params={},
            program=self.program,
            buffers={holder: buffer for holder, (buffer, _) in made.items()},
            launches=tuple(self.launches),
            outputs={name: results[name] for name in outputs or floats or results},
            invented=False,
            notes=tuple(note for _, notes in made.values() for note in notes),
        )
