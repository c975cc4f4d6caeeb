"""Memory whose floats keep all their bits."""

from fpviz.analysis.interpreter.operations import Bits


class Unknown(Exception):
    """A work-item needs what one that was left out of the sample may have written."""


class Torn(Exception):
    """An access is out of bounds, or takes part of a float that has bits beyond its type's."""


class Memory:
    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        self.data = data
        self._kept: dict[int, tuple[int, Bits]] = {}  # By offset, with their sizes.
        # The offsets that hold what the whole workload would leave there; None for all of them.
        self.known: set[int] | None = None
        self.writers: dict[int, int] = {}  # By offset, the part of a launch that last wrote there.
        self.fresh: set[int] = set()  # Written in this launch.

    def load(self, offset: int, size: int) -> int:
        if self.known is not None and offset not in self.known and offset not in self.fresh:
            raise Unknown
        if (kept := self._kept.get(offset)) and kept[0] == size:
            return kept[1]
        if offset + size > len(self.data) or self._overlapping(offset, size):
            raise Torn
        return int.from_bytes(self.data[offset : offset + size], "little")

    def store(self, offset: int, size: int, bits: int, writer: int) -> None:
        if offset + size > len(self.data):
            raise Torn
        if not isinstance(self.data, bytearray):
            self.data = bytearray(self.data)
        self.data[offset : offset + size] = bits.to_bytes(size, "little")
        for start in self._overlapping(offset, size):
            del self._kept[start]
        if isinstance(bits, Bits):
            self._kept[offset] = size, bits
        self.writers[offset] = writer
        self.fresh.add(offset)

    def _overlapping(self, offset: int, size: int) -> list[int]:
        kept = self._kept
        near = range(offset - 7, offset + size) if kept else ()
        return [start for start in near if start in kept and start + kept[start][0] > offset]

    def end_launch(self, whole: bool, spoilt: set[int]) -> None:
        """Of a launch that may write here. The `spoilt` parts of it did not get to their ends."""
        sound = {offset for offset in self.fresh if self.writers[offset] not in spoilt}
        if not whole:
            self.known = sound
        elif self.known is not None:
            self.known |= sound
        self.fresh = set()
