"""NumPy has no bfloat16 and no 8-bit floats, so the host holds each in a float."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.formats import FORMATS
from fpviz.workload.model import Buffer


def to_format(memory: NDArray[Any], format: str) -> NDArray[Any]:
    """Rounds contiguous floats to nearest even. 8-bit floats saturate, as CUDA's do."""
    bits = memory.reshape(-1).view(np.uint32)
    floats = bits.view(np.float32)
    if format == "bf16":
        rounded = np.where(np.isnan(floats), 0x7FC00000, bits + 0x7FFF + (bits >> 16 & 1))
        floats = (rounded.astype(np.uint32) & 0xFFFF0000).view(np.float32)
    else:
        own = FORMATS[format]
        floats = np.clip(floats, -own.largest, own.largest)
        place = np.maximum(np.frexp(floats)[1], own.smallest_exponent + 1) - own.precision
        floats = np.ldexp(np.rint(np.ldexp(floats, -place)), place)
    return floats.view(memory.dtype).reshape(memory.shape)


def _contents(buffer: Buffer) -> NDArray[Any]:
    return to_format(buffer.contents(), buffer.element.format)


def with_formats(buffers: Mapping[str, Buffer]) -> tuple[dict[str, Buffer], list[str]]:
    """The buffers with their contents rounded, where they hold such floats, and notes on those."""
    rounded = {
        name: replace(buffer, contents=partial(_contents, buffer))
        for name, buffer in buffers.items()
        if buffer.element.format
    }
    notes = []
    for format in dict.fromkeys(buffer.element.format for buffer in rounded.values()):
        names = (name for name, buffer in rounded.items() if buffer.element.format == format)
        notes.append(
            f"{'bfloat16' if format == 'bf16' else format} is emulated in floats, and its timings "
            f"mean nothing. The contents of {', '.join(names)} were rounded to it."
        )
    return {**buffers, **rounded}, notes
