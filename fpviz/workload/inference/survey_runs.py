"""Measuring a candidate: written out and bound like any workload, with buffers grown to fit."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.program import Program
from fpviz.compiler.ir.signature import Space
from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.workload.binding import bind
from fpviz.workload.buffers import BufferMaker
from fpviz.workload.document import Document
from fpviz.workload.expressions import Quantity
from fpviz.workload.files import Folder
from fpviz.workload.inference.choices import Candidate
from fpviz.workload.inference.starter_text import Lengths, Renderer, problem_size
from fpviz.workload.inference.trials import Report, Trials
from fpviz.workload.messages import Place
from fpviz.workload.model import Workload
from fpviz.workload.params import resolve
from fpviz.workload.views.from_accesses import views_of_inputs

_FUEL, _MOST_ITEMS, _MOST_BYTES = 2**19, 2**16, 2**25
_MOST_ROUNDS = 5  # Each reads indices that the one before lacked.


class Bench:
    def __init__(self, program: Program, trials: Trials, monitor: Monitor) -> None:
        self._program, self.trials, self._monitor = program, trials, monitor
        kernel, self.clues, self.entered = trials.kernel, trials.clues, trials.entered
        views, arguments = views_of_inputs(kernel), kernel.signature.arguments
        self.renderer = Renderer(kernel.signature, program.compilation, self.clues, views)
        # Fills are chosen for what the buffers hold.
        viewed = (replace(a, element=views.get(a.name, a.element)) for a in arguments)
        self.signature = replace(kernel.signature, arguments=tuple(viewed))
        self.pointers = [
            a.name
            for a in arguments
            if a.space is not Space.PRIVATE and not (a.image or a.variable or a.per_item)
        ]
        self._contents: dict[str, tuple[object, NDArray[np.uint8]]] = {}
        self.work = self.crashes = 0

    def measure(self, candidate: Candidate, like: Report | None, room: int = 1) -> Report:
        """Starts from the lengths of a report that is `like` it. `room` scales the limits."""
        lengths = dict.fromkeys(self.pointers, problem_size(candidate))
        return self._grow(candidate, lengths | (like.lengths if like else {}), room, {}, 0)

    def refit(
        self, candidate: Candidate, formulas: Lengths, params: Mapping[str, Quantity], seed: int
    ) -> tuple[dict[str, int | str], Report]:
        """Measures under the person's parameters and seed, and replaces formulas that are wrong."""
        workload, _ = self._bind(candidate, formulas, params, seed)
        [launch], lengths = workload.launches, {}
        declared = self.trials.kernel.signature.arguments
        for argument, passed in zip(declared, launch.arguments, strict=True):
            if argument.name in self.pointers and not isinstance(passed, bytes):
                size = passed if isinstance(passed, int) else workload.buffers[passed].size
                lengths[argument.name] = size // argument.element.size
        report, fitted = self._grow(candidate, lengths, 16, params, seed), dict(formulas)
        for name, length in report.lengths.items() if report.usable else ():
            spare = length < lengths[name] and name not in self.clues.gathered
            if spare or length > lengths[name]:
                fitted[name] = length
        return fitted, report

    def _grow(
        self,
        candidate: Candidate,
        lengths: dict[str, int],
        room: int,
        params: Mapping[str, Quantity],
        seed: int,
    ) -> Report:
        for _ in range(_MOST_ROUNDS):
            try:
                workload, document = self._bind(candidate, lengths, params, seed)
                if (
                    math.prod(workload.launches[0].global_size) > _MOST_ITEMS * room
                    or sum(b.size for b in workload.buffers.values()) > _MOST_BYTES * room
                ):
                    raise Error("The launch is too large for a trial.")
                contents = self._fill(workload, document, seed)
            except Cancelled:
                raise
            except Error as misfit:  # Such as a size that its type cannot hold.
                return Report([Error(str(misfit))], stopped=True)
            report = self.trials.run(workload, contents, _FUEL * room, room)
            self.work += report.work
            self.crashes += report.crashed
            short = {name: need for name, need in report.lengths.items() if need > lengths[name]}
            if not short:
                return report
            lengths = lengths | short
        report.faults.append(Error(f"The kernel reaches ever further into {next(iter(short))}."))
        return report

    def _bind(
        self, candidate: Candidate, lengths: Lengths, params: Mapping[str, Quantity], seed: int
    ) -> tuple[Workload, Document]:
        place = Place("the starter workload", self.renderer.text(candidate, lengths))
        document = Document.model_validate(tomllib.loads(place.text))
        values = resolve(place, document.params, params)
        maker = BufferMaker(place, values, Folder(self._program.compilation.folder, True), seed)
        return bind(document, self._program, maker, self._monitor, trial=True), document

    def _fill(
        self, workload: Workload, document: Document, seed: int
    ) -> dict[str, NDArray[np.uint8]]:
        """Most buffers are the same as in the trial before."""
        for name, buffer in workload.buffers.items():
            fill = document.buffers[name].fill if name in document.buffers else document.constants
            used = {key: value for key, value in workload.params.items() if key in str(fill)}
            key = buffer.shape, buffer.size, fill, used, seed
            if name not in self._contents or self._contents[name][0] != key:
                self._contents[name] = key, buffer.contents().reshape(-1).view(np.uint8)
        return {name: data for name, (_, data) in self._contents.items()}
