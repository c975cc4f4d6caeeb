"""Whether a build is made to compile quickly or to run quickly. All forms give the same numbers.

Written out and vectorised, a site's instruments take some 10 ms to compile. As a call they take
2 ms, and unvectorised under 1 ms, but then run ten times as slowly. So the choice rests on how
often a site runs, whatever the kernel's size.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fpviz.compiler.ir.core import Function, Type
from fpviz.compiler.ir.flow import back_edges
from fpviz.compiler.render.library import device_file
from fpviz.runtime.job import Build, Device, Launch

LARGE = 100  # Operations. Written out, the time to compile more grows faster than their number.
# Executions of the average float site, in all of a build's runs. Below the first they are not
# vectorised, and from the second they are written out.
SELDOM, OFTEN = 2**17, 2**21
_BRIEF = 2**23  # Executions that take a twentieth of a second unvectorised.
_PAIRS = 4  # A double-double's cost, beside a double's.
_TRIPS = 64  # Of the loops of a kernel that has not run yet.
_LANES = 16
# Intel's CPU runtime gives these other bits unvectorised, which its own build is not.
_VECTORISED = ("rsqrt", "recip", "divide")


class Form(NamedTuple):
    compact: bool = False
    lanes: int = 0  # Work-items that Intel's CPU runtime is to run at once, or 0 for any driver.


@dataclass(frozen=True)
class Pace:
    """How much a job runs, and where."""

    device: Device
    guess: int  # Executions of sites in one run, for the build that counts them.
    samples: int
    work: int = 0  # As counted, once they are.

    @staticmethod
    def guessed(
        device: Device, functions: Mapping[str, Function], launches: Sequence[Launch], samples: int
    ) -> "Pace":
        each = {n: f.operations * (_TRIPS if back_edges(f) else 1) for n, f in functions.items()}
        work = sum(math.prod(launch["global_size"]) * each[launch["kernel"]] for launch in launches)
        return Pace(device, work, samples)


def form_for(functions: Collection[Function], pace: Pace | None, work: int, runs: int) -> Form:
    """For a build that makes so many `runs`, each with so much `work`."""
    is_large = any(function.operations > LARGE for function in functions)
    if pace is None or pace.device.kind != "cpu":
        return Form(is_large)
    sites = [i for function in functions for i in function.instructions() if i.site is not None]
    cost = _PAIRS if any(Type.DOUBLE in site.types for site in sites) else 1
    each = work * runs * cost / max(len(sites), 1)
    # Samples add little code to a site, and are many.
    if each >= OFTEN and (runs > 1 or not is_large):
        return Form()
    if "Intel" not in pace.device.platform:
        return Form(True)
    is_brief = each < SELDOM and work < _BRIEF
    is_scalar = is_brief and not any(site.name.endswith(_VECTORISED) for site in sites)
    return Form(True, 1 if is_scalar else _LANES)


def in_form(build: Build, form: Form, is_quick: bool) -> Build:
    """Only a quick build gathers statistics by vectors, since the driver may not allow it."""
    roles = {binding["role"] for each in build["entries"].values() for binding in each["bindings"]}
    has_rows = "row_items" in roles and (form.lanes == 1 or (form.lanes and is_quick))
    if has_rows:
        build = build | {"rows": (form.lanes, device_file("fold.cl"))}
    if form.lanes == 1:
        return build | {"options": [*build["options"], "-DFPVIZ_SCALAR"]}
    return (
        build | {"options": [*build["options"], f"-DFPVIZ_LANES={_LANES}"]} if has_rows else build
    )
