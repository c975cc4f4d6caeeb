"""An image's texels, turned into the 32-bit channels that a kernel reads."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Error

# By cl_channel_type: how a channel is stored, and whether it stands for a fraction.
_TYPES = {
    **dict(enumerate([("i1", True), ("i2", True), ("u1", True), ("u2", True)], 0x10D0)),
    **dict(enumerate([(t, False) for t in "i1 i2 i4 u1 u2 u4 f2 f4".split()], 0x10D7)),
}
# By cl_channel_order: which stored channel each of r, g, b and a is, or else "0" or "1".
_ORDERS: dict[int, tuple[int | str, ...]] = {
    0x10B0: (0,),
    0x10B1: ("0", "0", "0", 0),
    0x10B2: (0, 1),
    0x10B3: (0, "0", "0", 1),
    0x10B5: (0, 1, 2, 3),
    0x10B6: (2, 1, 0, 3),
    0x10B7: (1, 2, 3, 0),
    0x10B8: (0, 0, 0, 0),
    0x10B9: (0, 0, 0, "1"),
    0x10C3: (3, 2, 1, 0),
}


@dataclass(frozen=True)
class Image:
    extent: tuple[int, int, int]  # Width first. An array's layers are its last axis in use.
    order: int
    type: int

    def __post_init__(self) -> None:
        if self.order not in _ORDERS or self.type not in _TYPES:
            raise Error(
                f"An image has the channel order {self.order:#x} and type {self.type:#x}. Packed, "
                "sRGB, depth and unknown formats cannot be replayed; record with a plain one."
            )

    @property
    def size(self) -> int:
        return math.prod(self.extent) * self._stored_channels * self._stored.itemsize

    @property
    def channels(self) -> int:
        return len(_ORDERS[self.order])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("f4" if _TYPES[self.type][1] else f"{self._stored.kind}4")

    @property
    def keeps_writes(self) -> bool:
        """What a kernel writes is what a later one reads."""
        return self._stored.itemsize == 4 and self._stored_channels == self.channels

    @property
    def _stored(self) -> np.dtype[Any]:
        return np.dtype(_TYPES[self.type][0])

    @property
    def _stored_channels(self) -> int:
        return len({each for each in _ORDERS[self.order] if isinstance(each, int)})

    def widened(self, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        stored = data.view(self._stored).reshape(-1, self._stored_channels)
        values = stored.astype(self.dtype)
        if _TYPES[self.type][1]:
            values = np.maximum(values / np.iinfo(self._stored).max, -1)
        texels = np.empty((len(stored), self.channels), self.dtype)
        for channel, source in enumerate(_ORDERS[self.order]):
            texels[:, channel] = values[:, source] if isinstance(source, int) else int(source)
        return texels.reshape(-1).view(np.uint8)

    def as_stored(self, texels: NDArray[Any]) -> NDArray[Any]:
        """What these would read back as, once written."""
        order = _ORDERS[self.order]
        sources = [order.index(channel) for channel in range(self._stored_channels)]
        values = texels.reshape(-1, self.channels)[:, sources]
        if self._stored.kind != "f":
            limits = np.iinfo(self._stored)
            if _TYPES[self.type][1]:
                values = np.rint(np.clip(np.nan_to_num(values), -1, 1) * limits.max)
            values = np.clip(values, limits.min, limits.max)
        with np.errstate(over="ignore"):
            data = np.ascontiguousarray(values, self._stored).reshape(-1).view(np.uint8)
        return self.widened(data).view(self.dtype).reshape(texels.shape)
