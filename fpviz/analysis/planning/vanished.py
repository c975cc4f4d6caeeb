"""Literals and arguments that a site's format makes zero, such as an `eps` of 1e-8 in half."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fpviz.analysis.planning.site_records import SiteRecord
from fpviz.compiler.ir.core import Constant, Function, Operand, Value
from fpviz.workload.model import Workload


@dataclass(frozen=True)
class Vanished:
    row: int
    what: str  # Such as "The literal 1e-08".


def vanished_constants(
    workload: Workload, functions: Mapping[str, Function], sites: Sequence[SiteRecord]
) -> Iterator[Vanished]:
    rows = {(site.kernel, site.index): row for row, site in enumerate(sites)}
    for kernel, function in functions.items():
        arguments = dict(_arguments(workload, kernel, function))
        for instruction in function.instructions():
            if instruction.site is None:
                continue
            row = rows[kernel, instruction.site]
            for operand in instruction.operands:
                what, number = arguments.get(operand, ("", 0.0))
                if isinstance(operand, Constant) and operand.type.is_float:
                    what, number = "The literal", operand.real
                if 0 < 2 * abs(number) <= sites[row].arithmetic.smallest:
                    yield Vanished(row, f"{what} {abs(number):.6g}")


def _arguments(
    workload: Workload, kernel: str, function: Function
) -> Iterator[tuple[Operand, tuple[str, float]]]:
    """As the first launch passes them."""
    launch = next(launch for launch in workload.launches if launch.kernel == kernel)
    names = (argument.name for argument in workload.program.kernel(kernel).signature.arguments)
    for name, passed, parameter in zip(names, launch.arguments, function.parameters, strict=False):
        target = parameter.target
        if isinstance(passed, bytes) and isinstance(target, Value) and target.type.is_float:
            [number] = np.frombuffer(passed, target.type.numpy).tolist()
            yield target, (f"The argument `{name}` of", number)
