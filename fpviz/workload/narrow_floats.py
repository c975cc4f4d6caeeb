"""NumPy has no bfloat16, so the host holds each as a float, with zeros in its lower half."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.workload.model import Buffer


def to_bfloats(memory: NDArray[Any]) -> NDArray[Any]:
    """Rounds contiguous floats to nearest, and ties to even."""
    bits = memory.reshape(-1).view(np.uint32)
    rounded = np.where(
        np.isnan(bits.view(np.float32)), 0x7FC00000, bits + 0x7FFF + (bits >> 16 & 1)
    )
    return (rounded.astype(np.uint32) & 0xFFFF0000).view(memory.dtype).reshape(memory.shape)


def from_bfloats(bits: NDArray[np.uint16]) -> bytes:
    return (bits.astype(np.uint32) << 16).tobytes()


def _contents(buffer: Buffer) -> NDArray[Any]:
    return to_bfloats(buffer.contents())


def with_bfloats(buffers: Mapping[str, Buffer]) -> tuple[dict[str, Buffer], list[str]]:
    """The buffers with their contents rounded, where they hold bfloat16s, and a note on those."""
    rounded = {
        name: replace(buffer, contents=partial(_contents, buffer))
        for name, buffer in buffers.items()
        if buffer.element.format
    }
    note = (
        f"bfloat16 is emulated in floats, and its timings mean nothing. The contents of "
        f"{', '.join(rounded)} were rounded to it."
    )
    return {**buffers, **rounded}, [note] if rounded else []
