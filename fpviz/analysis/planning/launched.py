"""A kernel as every build starts from it: its idioms read, and its pointers placed."""

from dataclasses import replace

from fpviz.compiler.ir.core import Function
from fpviz.compiler.passes.idioms.magic_numbers import MagicNumbers
from fpviz.compiler.passes.idioms.offsets import Given
from fpviz.compiler.passes.idioms.packets import Packets
from fpviz.compiler.passes.idioms.sign_bits import SignBits
from fpviz.compiler.passes.idioms.starts import Starts
from fpviz.compiler.passes.idioms.typed_accesses import TypedAccesses
from fpviz.workload.given import given_to
from fpviz.workload.model import Workload


def given_by(workload: Workload, kernel: str) -> Given:
    launches = [launch for launch in workload.launches if launch.kernel == kernel]
    fields = {name: buffer.fields for name, buffer in workload.buffers.items()}
    return given_to(workload.program.kernel(kernel).function, launches, fields)


def local_arguments(workload: Workload, kernel: str) -> tuple[int, ...]:
    """For each argument, the most bytes of local memory that a launch gives it."""
    passed = {launch.arguments for launch in workload.launches if launch.kernel == kernel}
    sizes = ([each if isinstance(each, int) else 0 for each in arguments] for arguments in passed)
    return tuple(map(max, zip(*sizes, strict=True)))


def as_launched(workload: Workload, kernel: str) -> Function:
    function = replace(workload.program.kernel(kernel).function, name=kernel)
    given = given_by(workload, kernel)
    for step in (Packets(given), TypedAccesses(given), SignBits(given), MagicNumbers()):
        function = step(function)
    launches = (launch for launch in workload.launches if launch.kernel == kernel)
    moved = frozenset(n for launch in launches for n, start in enumerate(launch.starts) if start)
    return Starts(moved)(function) if moved else function
