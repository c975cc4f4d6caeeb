"""Runs as much of a workload as a few seconds allow, and keeps what is sure to be right."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.interpreter.machine import Machine
from fpviz.analysis.interpreter.memory import Memory, Unknown
from fpviz.analysis.interpreter.operations import number_of
from fpviz.analysis.interpreter.register_code import Program
from fpviz.compiler.ir.core import Function, Type
from fpviz.compiler.ir.formats import Format
from fpviz.runtime.job import Job

# In the costs of `register_code.py`, and not in seconds, so that a result repeats.
_USUAL_WORK, _MOST_WORK = 1_000_000, 12_000_000
_TROUBLING_BITS = 8

Site = tuple[str, int]  # A kernel, and an index.


@dataclass(frozen=True)
class Trouble:
    """What a site would do to correctly rounded operands in its own format."""

    kind: str  # "underflow", "overflow" or "loss".
    size: float  # The bits that are lost, or else the decimal exponent of the exact result.


@dataclass
class Sample:
    buffers: dict[str, Memory]
    parts: list[list[int]] = field(default_factory=list)  # Of each launch, those that were run.
    troubles: dict[int, dict[Site, Trouble]] = field(default_factory=lambda: defaultdict(dict))

    def number(self, buffer: str, offset: int, type: Type) -> Any:
        bits = self.buffers[buffer].load(offset, type.size)
        return number_of(bits, type) if type.is_float else bits

    def offsets(self, buffer: str) -> NDArray[np.int64]:
        """Those that were written, and hold what the whole workload would leave there."""
        memory = self.buffers[buffer]
        return np.fromiter(memory.writers if memory.known is None else memory.known, "i8")


@dataclass(frozen=True)
class Interpreter:
    functions: Mapping[str, Function]
    job: Job
    inputs: Mapping[str, NDArray[np.uint8]]
    lanes: int  # Of a sub-group.
    pause: Callable[[], None]  # It may raise, to cancel.

    def sample(self, precision: int, places: Sequence[float]) -> Sample:
        """`places`, from 0 to 1, are where in each launch to look first. Raises `Error`."""
        return self._run(
            precision, {}, lambda _, machine: _order(machine.parts, places), _USUAL_WORK
        )

    def again(
        self, first: Sample, precision: int, formats: Mapping[str, Sequence[Format]]
    ) -> Sample:
        """The same parts, with an eye on each site."""
        return self._run(precision, formats, lambda launch, _: iter(first.parts[launch]), math.inf)

    def _run(
        self,
        precision: int,
        formats: Mapping[str, Sequence[Format]],
        order: Callable[[int, Machine], Iterator[int]],
        usual: float,
    ) -> Sample:
        sample = Sample({name: Memory(self.inputs[name].data) for name in self.job["sizes"]})
        launches, spent = self.job["launches"], 0
        most = 4 * _MOST_WORK if formats else _MOST_WORK
        with gmpy2.context(precision=precision):
            programs = {n: Program(f, formats.get(n, ())) for n, f in self.functions.items()}
            for number, launch in enumerate(launches):
                kernel = launch["kernel"]
                machine = Machine(programs[kernel], self.job, launch, sample.buffers, self.lanes)
                # A sample of a sum is no use, so a launch with atomics gets all that can be spared.
                share = (most / 2 if machine.updated else usual) / len(launches)
                done: list[int] = []
                spoilt = set()
                for part in order(number, machine):
                    self.pause()
                    watcher = partial(
                        _watch, sample.troubles[part], kernel, formats.get(kernel, ())
                    )
                    try:
                        machine.run(part, most - spent, watcher)
                    except Unknown:
                        spoilt.add(part)
                    done.append(part)
                    if machine.spent > share and not formats:
                        break
                spent += machine.spent
                sample.parts.append(done)
                whole = len(done) == machine.parts and not spoilt
                for memory in machine.written:
                    lost = set(done) if memory in machine.updated and not whole else spoilt
                    memory.end_launch(whole, lost)
        return sample


def _order(count: int, places: Sequence[float]) -> Iterator[int]:
    """Each part once. The places take turns with an even spread, in case they are no guide."""
    step = next(n for n in itertools.count(int(0.618 * count)) if math.gcd(n, count) == 1)
    spread = (index * step % count for index in range(count))
    pairs = itertools.zip_longest((int(place * count) for place in places), spread)
    seen: set[int | None] = {None}
    for part in itertools.chain.from_iterable(pairs):
        if part not in seen:
            seen.add(part)
            yield part


def _watch(
    troubles: dict[Site, Trouble],
    kernel: str,
    formats: Sequence[Format],
    site: int,
    result: Any,
    alone: Any,
) -> None:
    format, size = formats[site], abs(result)
    if not gmpy2.is_regular(result) or (kernel, site) in troubles:
        return
    if format.smallest_normal <= size <= format.largest:
        lost = min(float(abs(alone - result) / size), 1.0) * 2.0**format.precision
        if lost >= 2**_TROUBLING_BITS:
            troubles[kernel, site] = Trouble("loss", math.log2(lost))
    # What is left of a true zero after thousands of bits is no underflow.
    elif gmpy2.get_exp(size) > -0.9 * gmpy2.get_context().precision:
        kind = "overflow" if size > 1 else "underflow"
        troubles[kernel, site] = Trouble(kind, gmpy2.get_exp(size) * math.log10(2))
