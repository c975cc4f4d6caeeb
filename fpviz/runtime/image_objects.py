"""Real images, samplers and pointers, for the driver's own build. It travels in job files."""

from typing import Any

import numpy as np
import pyopencl as cl

from fpviz.runtime.job import Image

_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
_ADDRESSING = ("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")


def sampler(queue: Any, bits: int) -> Any:
    addressing = getattr(cl.addressing_mode, _ADDRESSING[(bits & 0xE) // 2])
    filtering = cl.filter_mode.LINEAR if bits & 0x20 else cl.filter_mode.NEAREST
    return cl.Sampler(queue.context, bool(bits & 1), addressing, filtering)


class SharedCopy:
    """Only in shared virtual memory can a pointer argument start at any byte."""

    def __init__(self, queue: Any, buffer: Any) -> None:
        self._queue, self._buffer, self._bytes = queue, buffer, np.empty(buffer.size, "u1")
        self._memory = cl.csvm_empty(queue.context, buffer.size + 1, np.dtype("u1"), alignment=128)
        cl.enqueue_copy(queue, self._bytes, buffer)
        cl.enqueue_copy(queue, cl.SVM(self._memory[:-1]), self._bytes)

    def at(self, start: int) -> Any:
        return cl.SVM(self._memory[start:])

    def write_back(self) -> None:
        cl.enqueue_copy(self._queue, self._bytes, cl.SVM(self._memory[:-1]))
        cl.enqueue_copy(self._queue, self._buffer, self._bytes)


class Texture:
    def __init__(self, queue: Any, image: Image, buffer: Any) -> None:
        self._queue, self._buffer = queue, buffer
        self._region = image["width"], image["height"], image["depth"]
        self._shares_buffer = image["kind"] == "image1d_buffer"
        description: Any = cl.ImageDescriptor()
        description.image_type = getattr(cl.mem_object_type, image["kind"].upper())
        description.shape, description.pitches = self._region, (0, 0)
        description.array_size = image["height" if image["kind"] == "image1d_array" else "depth"]
        description.num_mip_levels = description.num_samples = 0
        description.buffer = buffer if self._shares_buffer else None
        channels: Any = _ORDERS[image["channels"]], image["channel_data_type"]
        flags = cl.mem_flags.READ_WRITE
        self.image = cl.Image(queue.context, flags, cl.ImageFormat(*channels), desc=description)

    def copy(self, inward: bool) -> None:
        if self._shares_buffer:
            return
        # `enqueue_copy` knows no one-dimensional images.
        calls: Any = cl._cl
        box = (0, 0, 0), self._region
        if inward:
            calls._enqueue_copy_buffer_to_image(self._queue, self._buffer, self.image, 0, *box)
        else:
            calls._enqueue_copy_image_to_buffer(self._queue, self.image, self._buffer, *box, 0)
