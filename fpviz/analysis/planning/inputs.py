"""The floating-point numbers that a workload's kernels are given."""

import hashlib
from collections.abc import Container, Mapping

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.planning.dataflow import Bindings
from fpviz.compiler.ir.core import Function
from fpviz.compiler.ir.formats import parse_format
from fpviz.runtime.job import REMAINDERS, Field, Job
from fpviz.runtime.seeds import numbers_in
from fpviz.workload.model import Workload

Inputs = dict[str, NDArray[np.uint8]]


def read_inputs(workload: Workload) -> Inputs:
    return {name: b.contents().reshape(-1).view(np.uint8) for name, b in workload.buffers.items()}


def hashes_of(inputs: Inputs) -> dict[str, str]:
    return {name: hashlib.sha256(data.data).hexdigest() for name, data in inputs.items()}


def read_remainders(workload: Workload, rounded: list[str]) -> Inputs:
    buffers = ((name, workload.buffers[name].remainders) for name in rounded)
    return {REMAINDERS + name: read().view(np.uint8) for name, read in buffers if read}


def float_fields(workload: Workload, read: Container[str]) -> dict[str, list[Field]]:
    """Of each buffer that has some, and is among those that are `read`."""
    fields: dict[str, list[Field]] = {}
    for name, buffer in workload.buffers.items():
        element = buffer.element
        for leaf in element.leaves if name in read else ():
            if leaf.is_float:
                field = Field(
                    path=leaf.path,
                    scalar=leaf.scalar,
                    precision=parse_format(element.format or leaf.scalar).precision,
                    offset=leaf.offset,
                    shape=[buffer.size // element.size, *leaf.shape],
                    strides=[element.size, *leaf.strides],
                )
                fields.setdefault(name, []).append(field)
    return fields


def first_readers(
    functions: Mapping[str, Function], bindings: Bindings
) -> dict[str, tuple[str, int]]:
    readers: dict[str, tuple[str, int]] = {}
    for kernel, position, buffer in sorted(bindings):
        function = functions[kernel]
        target = function.parameters[position].target
        for access in (i for i in function.instructions() if i.allocation == target):
            if access.op != "store":
                readers.setdefault(buffer, (access.location.file, access.location.line))
    return readers


def holds_only_nans(job: Job, inputs: Inputs) -> bool:
    """Zeros in a buffer that is written are room, not data."""
    found = False
    for name, fields in job["fields"].items():
        for numbers in (numbers_in(inputs[name], field) for field in fields):
            if np.isnan(numbers[0]).all() and np.isnan(numbers).all():
                found = True
            elif name not in job["written"] or numbers.any():
                return False
    return found
