"""Buffer contents made from expressions of the index and of seeded random draws."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpviz.compiler.ir.signature import Element, Leaf
from fpviz.errors import Error
from fpviz.workload.conversion import by_leaf, convert
from fpviz.workload.expressions import Functions, Number, Quantity, evaluate, names_in

_CHUNK = 2**16  # Scalars evaluated at a time, which bounds an expression's temporaries.


class _Draws:
    """The functions that only a fill has, for one field of one buffer."""

    def __init__(self, seed: int, stream: str, count: int, trial: bool) -> None:
        key = int.from_bytes(hashlib.sha256(stream.encode()).digest()[:16], "little")
        self._entropy = [key, seed]
        self._count = count
        self._trial = trial
        self._generators: list[np.random.Generator] = []
        self._order: NDArray[np.int64] | None = None

    def functions(self, index: NDArray[np.int64], lanes: int) -> Functions:
        """The functions for the next run of elements."""
        size = (len(index), lanes)
        calls = iter(range(2**31))

        def generator() -> np.random.Generator:
            # One for each call in the expression, so that the values don't depend on _CHUNK.
            if (call := next(calls)) == len(self._generators):
                self._generators.append(self._generator(call + 1))
            return self._generators[call]

        def uniform(low: Any, high: Any) -> Any:
            _require(low <= high, "uniform(low, high) needs low <= high.")
            return generator().uniform(low, high, size)

        def normal(mean: Any, deviation: Any) -> Any:
            _require(deviation >= 0, "normal(mean, deviation) needs deviation >= 0.")
            return generator().normal(mean, deviation, size)

        def loguniform(low: Any, high: Any) -> Any:
            _require((low > 0) & (low <= high), "loguniform(low, high) needs 0 < low <= high.")
            logarithms = (np.log(np.asarray(end, np.float64)) for end in (low, high))
            return np.clip(np.exp(uniform(*logarithms)), low, high)

        def integers(low: Any, high: Any) -> Any:
            _require(low < high, "integers(low, high) needs low < high; it leaves high out.")
            return generator().integers(convert(low, "int64"), convert(high, "int64"), size)

        def ramp(first: Any, last: Any) -> Any:
            rising = first + (last - first) * index.astype(np.float64) / max(self._count - 1, 1)
            return np.where((index == self._count - 1) & (index > 0), last, rising)

        def permutation() -> Any:
            if self._trial:
                return index
            if self._order is None:
                self._order = self._generator(0).permutation(self._count)
            return self._order[index]

        offered: list[Callable[..., Any]]
        offered = [uniform, normal, loguniform, integers, ramp, permutation]
        return {function.__name__: function for function in offered}

    def _generator(self, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._entropy, spawn_key=(number,)))


def _require(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise Error(message)


@dataclass(frozen=True)
class Fill:
    name: str
    value: Any  # As the workload gives it: a number, an expression, a list or a table.
    element: Element
    shape: tuple[int, ...]
    params: Mapping[str, Number]
    seed: int

    def check(self) -> None:
        """Try the first and the last element, which finds most mistakes and takes no memory."""
        count = math.prod(self.shape)
        for leaf, part in by_leaf(self.element, self.value, complete=False):
            draws = _Draws(self.seed, self.name, count, trial=True)
            self._values(leaf, part, np.array([0, count - 1]), draws)

    def contents(self) -> NDArray[Any]:
        count = math.prod(self.shape)
        memory = np.zeros(self.shape, self.element.dtype)
        for leaf, part in by_leaf(self.element, self.value, complete=False):
            draws = _Draws(self.seed, f"{self.name}.{leaf.path}", count, trial=False)
            field = leaf.view(memory, self.element.size)
            run = max(1, _CHUNK // math.prod(leaf.shape))
            for start in range(0, count, run):
                index = np.arange(start, min(start + run, count))
                values = self._values(leaf, part, index, draws)
                field[start : start + run] = values.reshape(len(index), *leaf.shape)
        return memory

    def _values(
        self, leaf: Leaf, part: Any, index: NDArray[np.int64], draws: _Draws
    ) -> NDArray[Any]:
        """The leaf's values for some elements: a row for each, and a column for each lane."""
        column = index[:, None]
        each_lane = isinstance(part, list)
        width = 1 if each_lane else math.prod(leaf.shape)
        functions = draws.functions(column, width)
        blocks = []
        for lane, quantity in enumerate(part if each_lane else [part]):
            indices = {"i": column, "lane": lane + np.arange(width)[None, :]}
            for axis, length in enumerate(self.shape):
                indices[f"i{axis}"] = column // math.prod(self.shape[axis + 1 :]) % length
            values = self._evaluate(quantity, indices, functions)
            try:
                blocks.append(np.broadcast_to(convert(values, leaf.scalar), (len(index), width)))
            except Error as error:
                field = f"In the field {leaf.path!r}, " if leaf.path else ""
                whole = not leaf.is_float and isinstance(quantity, str)
                hint = " Random whole numbers come from integers(low, high)." if whole else ""
                raise Error(f"{field}{error}{hint}") from None
        return np.concatenate(blocks, axis=1)

    def _evaluate(self, quantity: Quantity, indices: dict[str, Any], functions: Functions) -> Any:
        if not isinstance(quantity, str):
            return quantity
        used = names_in(quantity)
        for name in used & indices.keys() & self.params.keys():
            raise Error(f"{name!r} is an index in a fill, and also a parameter. Rename that one.")
        values = evaluate(quantity, {**self.params, **indices}, functions)
        asked = used & {"inf", "nan"} or any(
            not math.isfinite(self.params[name]) for name in used & self.params.keys()
        )
        if isinstance(values, np.ndarray) and not asked and not np.isfinite(values).all():
            raise Error(f"{quantity!r} is infinite or NaN for some elements.")
        return values
