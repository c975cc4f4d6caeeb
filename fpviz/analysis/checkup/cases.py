"""The kernels that test a device, with answers from NumPy and mpmath."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import mpmath
import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.planning.settings import Settings
from fpviz.compiler.ir.gpus import GPUS
from fpviz.runtime.checkup import ANSWER, EXACT_VALUE

_KERNELS = Path(__file__).with_name("kernels")
_ROWS = 64  # Of an output, for which the answer is worked out.

Arrays = Mapping[str, NDArray[Any]]
Params = Mapping[str, Any]


class Answer(NamedTuple):
    high: NDArray[Any]  # For the output's first numbers.
    executions: int | None  # Of the busiest site, where every GPU has the same.
    low: NDArray[Any] | None = None
    value: NDArray[Any] | None = None  # Where IEEE 754 fixes its bits.

    def arrays(self) -> dict[str, NDArray[Any]]:
        low = np.zeros(self.high.size) if self.low is None else self.low
        exact = {} if self.value is None else {EXACT_VALUE: self.value}
        return {ANSWER: np.stack([self.high.ravel(), low])} | exact


@dataclass(frozen=True)
class Case:
    name: str
    target: str | Path
    sizes: Callable[[int], dict[str, int]]  # Its parameters, from a scale.
    output: str
    answer: Callable[[Arrays, Params], Answer]
    value_error: float  # The most that is allowed, in norm.
    reference_error: float = 1e-13
    type: str = "f4"
    # Settings with which fpviz computes as NVIDIA's hardware does, to set beside that hardware.
    models: Mapping[str, Settings] = field(default_factory=dict)


def _wide(array: NDArray[Any]) -> NDArray[np.float64]:
    return array.astype("f8")


def _kahan(arrays: Arrays, params: Params) -> Answer:
    start, terms = arrays["start"][:_ROWS], arrays["terms"]
    total, excess = start, np.zeros_like(start)
    for term in terms:
        following = total + (corrected := term - excess)
        excess, total = (following - total) - corrected, following
    return Answer(_wide(start) + _wide(terms).sum(), params["sums"] * params["n"], value=total)


def _gemm(arrays: Arrays, params: Params) -> Answer:
    return Answer(_wide(arrays["a"][:_ROWS]) @ _wide(arrays["b"]), params["n"] ** 3)


def _heat(arrays: Arrays, params: Params) -> Answer:
    u, rate = _wide(arrays["u"]), float(np.float32(params["rate"]))
    for _ in range(params["steps"]):
        around = np.pad(u, 1, "edge")
        sides = around[1:-1, :-2] + around[1:-1, 2:] + around[:-2, 1:-1] + around[2:, 1:-1]
        u = u + rate * (sides - 4 * u)
    return Answer(u[:_ROWS], u.size * params["steps"])


def _nbody(arrays: Arrays, params: Params) -> Answer:
    bodies, softening = _wide(arrays["bodies"]), float(np.float32(params["softening"]))
    apart = bodies[None, :, :3] - bodies[:_ROWS, None, :3]
    pull = bodies[:, 3] * ((apart**2).sum(axis=-1) + softening**2) ** -1.5
    return Answer((pull * apart[..., 0]).sum(axis=1), len(bodies) ** 2)


def _softmax(arrays: Arrays, params: Params) -> Answer:
    x = _wide(arrays["x"][:_ROWS])
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return Answer(powers / powers.sum(axis=1, keepdims=True), arrays["x"].size)


def _layer_norm(arrays: Arrays, params: Params) -> Answer:
    x = _wide(arrays["x"][:_ROWS])
    x -= x.mean(axis=1, keepdims=True)
    return Answer(x / x.std(axis=1, keepdims=True), arrays["x"].size)


def _functions(arrays: Arrays, params: Params) -> Answer:
    with mpmath.workprec(160):
        numbers = map(mpmath.mpf, arrays["x"][:_ROWS].tolist())
        exact = [mpmath.exp(mpmath.sin(x)) / mpmath.sqrt(x) + mpmath.log(x) for x in numbers]
        high = np.array([float(each) for each in exact])
        low = np.array([float(each - part) for each, part in zip(exact, high, strict=True)])
    return Answer(high, params["n"], low)


def _bins(arrays: Arrays, params: Params) -> Answer:
    x = _wide(arrays["x"])
    # How often an atomic sum is tried varies, so it counts once, as does each product.
    return Answer((x * x).reshape(-1, params["bins"]).sum(axis=0), x.size)


def _intrinsics(arrays: Arrays, params: Params) -> Answer:
    return Answer(np.exp(_wide(arrays["x"][:_ROWS])), params["n"])


def _tiles(arrays: Arrays, params: Params) -> Answer:
    return Answer(_wide(arrays["a"][:4]) @ _wide(arrays["b"][:4]).transpose(0, 2, 1), None)


CASES = (
    Case(
        "summation", "summation", lambda s: {"sums": 256 * s * s, "n": 128}, "kahan", _kahan, 1e-6
    ),
    Case("gemm", "gemm", lambda s: {"n": 64 * s}, "c", _gemm, 1e-6),
    Case("heat", "heat", lambda s: {"n": 64 * s, "steps": 4}, "u", _heat, 1e-6),
    Case("nbody", "nbody", lambda s: {"n": 64 * s * s}, "ax", _nbody, 1e-4),
    Case(
        "warp_softmax", "warp_softmax", lambda s: {"rows": 16 * s * s}, "y", _softmax, 1e-3, 1e-10
    ),
    Case(
        "warp_layer_norm_half",
        "warp_layer_norm_half",
        lambda s: {"rows": 16 * s * s, "spread": 4},
        "y",
        _layer_norm,
        1e-2,
        type="f2",
    ),
    Case(
        "double functions",
        _KERNELS / "functions.toml",
        lambda s: {"n": 1024 * s * s},
        "y",
        _functions,
        1e-14,
        1e-28,
        "f8",
    ),
    Case("large blocks", _KERNELS / "bins.toml", lambda s: {"blocks": s * s}, "y", _bins, 1e-5),
    Case(
        "intrinsics",
        _KERNELS / "intrinsics.toml",
        lambda s: {"n": 256 * s * s},
        "exp",
        _intrinsics,
        1e-5,
        models={"NVIDIA's intrinsics": Settings()},
    ),
    Case(
        "tensor cores",
        _KERNELS / "tiles.toml",
        lambda s: {"tiles": 4 * s * s},
        "c",
        _tiles,
        1e-5,
        models={f"the {name}'s tensor cores": Settings(gpu=name) for name in GPUS},
    ),
)
