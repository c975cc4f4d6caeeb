"""Whether a build is made to compile quickly or to run quickly. All forms give the same numbers.

Written out and vectorised, a site's instruments take some 10 ms to compile. As a call they take
2 ms. Unvectorised they take under 1 ms and run ten times as slowly, and unoptimised a third of that
and five times as slowly again. So the choice rests on how often a site runs.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fpviz.compiler.ir.core import Constant, Function, Instruction
from fpviz.compiler.ir.flow import back_edges, loop_bodies, varying_values
from fpviz.compiler.ir.functions import GEOMETRIC, Behaviour, behaviour, standard_name
from fpviz.compiler.passes.drivers.batch import MOST_REPEATED
from fpviz.compiler.render.library import device_file
from fpviz.runtime.job import Build, Device, Launch

LARGE = 100  # Operations. Written out, the time to compile more grows faster than their number.
FEW = 16  # So few compile no quicker as vectorised calls.
# Measured executions of the average site, or their like in cost. Below the first they are not
# optimised, below the second not vectorised, and from the third they are written out.
RARELY, SELDOM, OFTEN = 2**13, 2**17, 2**21
_BRIEF = 2**23  # Those of all sites that take a twentieth of a second unvectorised.
_TRIPS = 1024  # Of a loop that has not run yet, and has no constant bound.
_MOST_KEPT = 512
_LANES = 16


class Form(NamedTuple):
    compact: bool = False
    lanes: int = 0  # Work-items that Intel's CPU runtime is to run at once, or 0 for any driver.
    optimised: bool = True


class Load(NamedTuple):
    """What one build is to do."""

    work: float  # Executions of sites in a run, by their cost beside measured ones.
    runs: int = 1
    vectorises: bool = True  # If not, that would not make it quicker.


@dataclass(frozen=True)
class Pace:
    """How much a job runs, and where."""

    device: Device
    guess: int  # Executions of sites in one run, for the build that counts them.
    least: int  # The same, if every loop with no constant bound made one trip.
    work: int  # The guess, until they are counted.
    samples: int

    @staticmethod
    def guessed(
        device: Device, functions: Mapping[str, Function], launches: Sequence[Launch], samples: int
    ) -> "Pace":
        def work(trips: int) -> int:
            each = {name: _guessed_work(function, trips) for name, function in functions.items()}
            return sum(math.prod(n["global_size"]) * each[n["kernel"]] for n in launches)

        return Pace(device, guess := work(_TRIPS), work(1), guess, samples)


def _guessed_work(function: Function, trips: int) -> int:
    definitions, times = function.definitions(), dict.fromkeys(function.blocks, 1)
    for header, body in loop_bodies(function).items():
        tests = (definitions.get(operand) for operand in function.blocks[header][-1].operands)
        compared = (
            o for test in tests if test and test.name[1:] in ("lt", "le") for o in test.operands
        )
        bounds = [o.bits for o in compared if isinstance(o, Constant) and not o.type.is_float]
        for label in body:
            times[label] *= max(bounds, default=0) or trips
    return sum(times[label] for label, each in function.labelled() if each.site is not None)


@dataclass(frozen=True)
class Forms:
    """Those that a workload's kernels can take.

    Intel's CPU runtime computes some things otherwise when it does not vectorise or optimise. Its
    own build does both, and the kernel's values must be those. What it `needs` is read from the
    code, and a run may show that it is not needed after all.
    """

    operations: int
    is_large: bool
    is_straight: bool  # Too long to gather several groups' statistics, and has no loop to.
    is_bulky: bool  # Unoptimised, every value of every item in a group is kept across a barrier.
    needs_vectors: bool
    needs_optimiser: bool

    @staticmethod
    def of(functions: Collection[Function]) -> "Forms":
        sites = [i for f in functions for i in f.instructions() if i.site is not None]
        return Forms(
            len(sites),
            any(function.operations > LARGE for function in functions),
            any(f.operations > MOST_REPEATED and not back_edges(f) for f in functions),
            any(f.has_barrier and f.operations > _MOST_KEPT for f in functions),
            any(map(_needs_vectors, sites)),
            any(map(_needs_optimiser, functions)),
        )

    def best(self, device: Device | None, load: Load) -> Form:
        if device is None or device.kind != "cpu":
            return Form(self.is_large or not load.vectorises)
        each = load.work * load.runs / max(self.operations, 1)
        is_intel = "Intel" in device.platform
        calls_pay = self.is_large or (self.is_straight and is_intel)
        # Samples, which alone make many runs, add little code to a site.
        if each >= OFTEN and load.vectorises and (load.runs > 1 or not calls_pay):
            return Form()
        if not is_intel:
            return Form(True)
        if self.needs_vectors or (load.vectorises and (each >= SELDOM or load.work >= _BRIEF)):
            return Form(True, _LANES) if self.operations > FEW or not load.vectorises else Form()
        is_worth_it = each >= RARELY or load.work >= _BRIEF
        return Form(True, 1, is_worth_it or self.is_bulky or self.needs_optimiser)


def _needs_vectors(site: Instruction) -> bool:
    """A conversion's result is undefined out of range, and differs there."""
    if site.op == "convert":
        return not site.value.type.is_float and "sat" not in site.flags
    return standard_name(site.name) in ("rsqrt", "recip", "divide", *GEOMETRIC)


def _needs_optimiser(function: Function) -> bool:
    """It fuses `mix`, joins a sine and a cosine, and works out functions of constants itself."""
    calls = [
        i for i in function.instructions() if i.op == "math" and behaviour(i) is Behaviour.ROUNDS
    ]
    names, varying = {standard_name(call.name) for call in calls}, varying_values(function)
    folds = any(call.value not in varying for call in calls)
    return folds or "mix" in names or {"sin", "cos"} <= names


def in_form(build: Build, form: Form, is_quick: bool) -> Build:
    """Only a quick build gathers statistics by vectors, since the driver may not allow it."""
    roles = {binding["role"] for each in build["entries"].values() for binding in each["bindings"]}
    options = [*build["options"], *([] if form.optimised else ["-cl-opt-disable"])]
    by_vectors = form.lanes > 1 and is_quick and not build["tangled"]
    if "row_items" not in roles or not (by_vectors or form.lanes == 1):
        return build | {"options": options}
    options += [f"-DFPVIZ_LANES={form.lanes}"] if by_vectors else []
    return build | {"options": options, "rows": (form.lanes, device_file("fold.cl"))}
