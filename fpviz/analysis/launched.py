"""A kernel as every build starts from it: its idioms read, and its pointers placed."""

from dataclasses import replace

from fpviz.instrument.magic_numbers import MagicNumbers
from fpviz.instrument.starts import Starts
from fpviz.ir.core import Function
from fpviz.workload.model import Workload


def as_launched(workload: Workload, kernel: str) -> Function:
    function = MagicNumbers()(replace(workload.program.kernel(kernel).function, name=kernel))
    launches = (launch for launch in workload.launches if launch.kernel == kernel)
    moved = frozenset(n for launch in launches for n, start in enumerate(launch.starts) if start)
    return Starts(moved)(function) if moved else function
