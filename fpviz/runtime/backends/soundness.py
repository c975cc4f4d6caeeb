"""Tests on a device the arithmetic that every measure rests on.

It asks only for what OpenCL and CUDA both promise. So a device may flush subnormal floats, or
divide floats inexactly: that is the kernel's error there, and fpviz measures it.
"""

import os
import re
import zlib
from collections.abc import Iterator
from fractions import Fraction
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error
from fpviz.runtime.backends.protocol import Queue, zeros
from fpviz.runtime.backends.storage import restore, store, stored_at
from fpviz.runtime.job import Device, lone_source, model_of

_MOST_ITEMS = 32
# Variables that add to a driver's options, or change how it builds.
_SWITCHES = re.compile(r"CL_CONFIG_|IGC_|(POCL|AMD_OCL|OCLGRIND|CLC)_.*(FLAGS|OPTIONS)")
# A pass is remembered for as long as these stay the same.
_VERSION = (
    "runtime/backends/soundness.py",
    "runtime/backends/soundness.cl",
    "runtime/backends/cuda/dialect.py",
    "runtime/backends/cuda/opencl.cuh",
    "compiler/render/device/double_double.cl",
)

Answers = Iterator[tuple[str, NDArray[Any]]]


def _numbers(type: str, items: int) -> NDArray[Any]:
    a, b, large = (np.sqrt(np.arange(items) + start).astype(type) for start in (2.5, 40.25, 7e7))
    return np.concatenate([a, b, -(a * b), large, a, np.array([np.inf, -0.0], type)])


def _of_either_type(name: str, numbers: NDArray[Any]) -> Answers:
    a, b, c, large, _ = numbers[:-2].reshape(5, -1)

    def exactly(formula: Any, *operands: NDArray[Any]) -> NDArray[Any]:
        """Each of these results fits the type."""
        rows = zip(*(operand.tolist() for operand in operands), strict=True)
        return np.array([float(formula(*map(Fraction, row))) for row in rows], numbers.dtype)

    yield f"A {name} product is rounded before it is added to", np.zeros_like(a)
    yield f"A {name} multiply-add rounds once", exactly(lambda x, y, z: x * y + z, a, b, c)
    yield f"Sums of {name}s keep their order", (a + large) - large
    yield f"A {name} sum's error is exact", exactly(lambda x, y, z: x + y - z, a, large, a + large)
    product = exactly(lambda x, y, z: x * y - z, a, large, a * large)
    yield f"A {name} product's error is exact", product
    yield f"A {name} can be NaN", np.ones(len(a), "u8")
    yield f"A {name} zero has a sign", np.zeros_like(a)


def _answers(floats: NDArray[Any], words: NDArray[Any], doubles: NDArray[Any] | None) -> Answers:
    """In the kernel's order."""
    yield "A barrier orders local memory", words[::-1]
    yield "Integers have 64 bits", (words ^ words >> 31) * np.uint64(0x9E3779B97F4A7C15)
    yield "A half is stored to nearest", floats[: len(words)].astype("f2")
    yield from _of_either_type("float", floats)
    if doubles is not None:
        yield from _of_either_type("double", doubles)
        a, b = doubles[:-2].reshape(5, -1)[:2]
        yield "Doubles are divided to nearest", a / b
        yield "A double's square root is the nearest", np.sqrt(a)
        yield "Subnormal doubles are kept", a * 2.0**-1040
        yield "A double converts to the nearest float", a.astype("f4")


def _text(name: str) -> str:
    return files("fpviz").joinpath(*name.split("/")).read_text("utf-8")


def trials(device: Device, queue: Queue) -> dict[str, bool]:
    """Each as a claim, and whether it holds."""
    from fpviz.compiler.render.library import helpers_for  # Most commands have no need of it.

    items = min(_MOST_ITEMS, device.max_work_group)
    floats, doubles = _numbers("f4", items), _numbers("f8", items) if device.fp64 else None
    words = np.arange(1, items + 1, dtype="u8") * np.uint64(0xD1342543DE82EF95)
    answers = dict(_answers(floats, words, doubles))
    lines = ["#pragma OPENCL FP_CONTRACT OFF", f"#define ITEMS {items}", helpers_for("ff")]
    if device.fp64:
        lines += ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable", "#define HAS_DOUBLE"]
        lines.append(helpers_for("dd"))
    text = "\n".join([*lines, _text("runtime/backends/soundness.cl")])
    kernel = queue.build(lone_source(text))["trials"]
    found, total = np.empty((len(answers), items), "u8"), np.empty(1, "u4")
    results, count = zeros(queue, found.nbytes), zeros(queue, total.nbytes)
    buffers = [results, queue.holding(floats), queue.holding(words), count]
    buffers += [] if doubles is None else [queue.holding(doubles)]
    kernel.bind(enumerate(buffers))
    kernel.launch([items], [items])
    queue.read(results, found)
    queue.read(count, total)
    return {
        claim: np.array_equal(bits, answer.view(f"u{answer.itemsize}"))
        for (claim, answer), bits in zip(answers.items(), found, strict=True)
    } | {"Atomics lose no update": int(total[0]) == sum(range(items))}


def require(device: Device, queue: Queue) -> None:
    """Refuses a device that fails. One that has passed is not tried again."""
    switches = sorted(pair for pair in os.environ.items() if _SWITCHES.match(pair[0]))
    version = [zlib.crc32(_text(name).encode()) for name in _VERSION]
    record = stored_at("sound", model_of(device), switches, version)
    if restore(record, "passed"):
        return
    if broken := [claim for claim, holds in trials(device, queue).items() if not holds]:
        told = "; ".join(claim[0].lower() + claim[1:] for claim in broken[:3])
        names = ", ".join(name for name, _ in switches)
        raise Error(
            f"{device.key} would give wrong numbers, so fpviz does not use it. It fails these "
            f"tests: {told}. {f'Unset {names}, or choose' if names else 'Choose'} another device. "
            f"`fpviz devices --check --device {device.key}` shows all the tests."
        )
    store(record, passed=b"")
