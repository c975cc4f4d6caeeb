"""Shadows that give a run's inputs references of their own.

`compiler/passes/shadows/words.py` describes a shadow's words.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.runtime.job import REMAINDERS, Build, Field, Job, Seeds


def numbers_in(data: NDArray[np.uint8], field: Field) -> NDArray[Any]:
    return np.ndarray(field["shape"], field["scalar"], data.data, field["offset"], field["strides"])


def moves(seeds: Seeds, buffer: str, field: Field) -> NDArray[np.float32]:
    """The share of itself by which each of a field's numbers moves."""
    generator = np.random.default_rng([seeds["key"], zlib.crc32(buffer.encode()), field["offset"]])
    size = max(2.0 ** -field["precision"], seeds["move"])
    return (generator.random(field["shape"], "f4") - np.float32(0.5)) * np.float32(2 * size)


def seeded_shadow(
    job: Job, build: Build, seeds: Seeds, inputs: Mapping[str, NDArray[np.uint8]], buffer: str
) -> NDArray[np.uint64] | None:
    """None where the buffer's references are its values."""
    fields = job["fields"].get(buffer, [])
    if alone := seeds.get("alone"):
        fields = [field for index, field in enumerate(fields) if (buffer, index) == tuple(alone)]
    if not fields or not (alone or seeds["move"] or buffer in seeds["remainders"]):
        return None
    granule, done = build["granule"], 0
    shadow = np.zeros(-(-job["sizes"][buffer] // granule), "u8")
    for field in fields:
        values = numbers_in(inputs[buffer], field)
        with np.errstate(all="ignore"):
            wide = values.astype("f8")
            if alone:
                remainders = np.zeros_like(wide)
            elif seeds["move"]:
                remainders = wide * moves(seeds, buffer, field)
            else:
                flat = inputs[REMAINDERS + buffer].view("f8")[done : done + wide.size]
                remainders, done = flat.reshape(wide.shape), done + wide.size
            words = _words(build, wide, remainders, values.itemsize)
            wanted = bool(alone) or np.isfinite(remainders) & (remainders != 0)
        if not any(number % granule for number in (field["offset"], *field["strides"])):
            strides = [stride * 8 // granule for stride in field["strides"]]
            for index, word in enumerate(words):
                start = (field["offset"] // granule + index) * 8
                cells = np.ndarray(field["shape"], "u8", shadow.data, start, strides)
                np.copyto(cells, word, where=wanted)
    return shadow


def _words(build: Build, values: Any, remainders: Any, size: int) -> list[Any]:
    def bits(numbers: Any) -> Any:
        if not build["float_float"]:
            return np.ascontiguousarray(numbers).view("u8")
        high = numbers.astype("f4")
        return np.stack([high, (numbers - high).astype("f4")], axis=-1).view("u8")[..., 0]

    if build["differences"]:
        return [bits(remainders)]
    parts = [high := values + remainders]
    if size == 8 or build["all_pairs"]:
        parts.append(remainders - (high - values))
    words = [~bits(part) for part in parts]
    return [word for word in words for _ in range(size // build["granule"] // len(parts))]
