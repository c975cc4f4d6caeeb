"""How often `tolerances` and `check` pass correct variants of a kernel and catch planted bugs.

    python analyses/tolerances.py [--set design|held-out] [--keep FOLDER] [--verbose]

Each kernel is analysed once, on one seed. NumPy then computes it in float32 on other seeds: with
its sums in other orders, which is correct, or with a planted bug. The rules were set on the design
kernels alone, so a change to them that the held-out kernels prompt needs new ones.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

import fpviz

ROWS, SEEDS = 48, 2
TYPES: dict[str, Any] = {"float": np.float32, "__half": np.float16}
TYPES["__nv_bfloat16"] = ml_dtypes.bfloat16
# As `torch.testing.assert_close` has them.
PYTORCH = {"float": 1.3e-6, "__half": 1e-3, "__nv_bfloat16": 1.6e-2}
SOURCE = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#define X float(x[row * n + j])
#define W float(w[j])
#define EACH(value) for (int j = 0; j < n; j++) y[row * n + j] = T(value)
#define SUM(name, term) float name = 0; \\
  for (int lane = 0; lane < lanes; lane++) { \\
    float part = 0; \\
    for (int j = lane; j < n; j += lanes) part += (term); \\
    name += part; }
extern "C" __global__ void f(const T *x, const T *w, T *y, int n, int lanes) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  BODY
}
"""

Sum = Callable[[Any], Any]  # Along the last axis, which it keeps.


def in_order(terms: Any) -> Any:
    return np.cumsum(terms, -1, terms.dtype)[..., -1:]


def pairwise(terms: Any) -> Any:
    return np.ascontiguousarray(terms).sum(-1, keepdims=True)


def in_lanes(terms: Any) -> Any:
    padded = np.concatenate([terms, np.zeros_like(terms[..., : -terms.shape[-1] % 32])], -1)
    return pairwise(in_order(padded.reshape(*terms.shape[:-1], -1, 32).swapaxes(-1, -2))[..., 0])


ORDERS: dict[str, Sum] = {
    "in order": in_order,
    "backwards": lambda terms: in_order(terms[..., ::-1]),
    "32 lanes": in_lanes,
    "shuffled": lambda t: in_order(np.random.default_rng(0).permutation(t, axis=-1)),
    "in double": lambda terms: pairwise(terms.astype("f8")).astype(terms.dtype),
}
BAD_SUMS: dict[str, Sum] = {
    "last term lost": lambda terms: pairwise(terms[..., :-1]),
    "first term twice": lambda terms: pairwise(terms) + terms[..., :1],
    "last 8 terms lost": lambda terms: pairwise(terms[..., :-8]),
    "one lane lost": lambda terms: pairwise(terms) - pairwise(terms[..., 5::32]),
}


def _last_row_stale(y: Any) -> Any:
    return np.concatenate([y[:-1], y[-2:-1]])


BAD_RESULTS = {
    "last row stale": _last_row_stale,
    "last element unset": lambda y: np.append(y.ravel()[:-1], y.dtype.type(0)).reshape(y.shape),
}


@dataclass(frozen=True)
class Kernel:
    body: str
    formula: Callable[[Any, Any, Sum], Any]  # Of x, w and a way to sum.
    positive: bool = False  # Its x.
    scales: tuple[float, float] = (1.0, 0.01)  # Of x, in its two cases.


def _softmax(x: Any, w: Any, total: Sum) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / total(powers)


def _layer_norm(x: Any, w: Any, total: Sum) -> Any:
    centred = x - total(x) / x.shape[-1]
    return centred / np.sqrt(total(centred**2) / x.shape[-1] + 1e-5) * w


def _softmax_backward(x: Any, w: Any, total: Sum) -> Any:
    p = np.exp(x) / total(np.exp(x))
    return p * (w - total(p * w))


def _mean(terms: Any, total: Sum) -> Any:
    return total(terms) / terms.shape[-1]


def _entropy(x: Any, w: Any, total: Sum) -> Any:
    p = (x + 0.01) / total(x + 0.01)
    return -total(p * np.log(p))


def _projections(x: Any, w: Any, total: Sum) -> Any:
    return total(x[:, None] * np.stack([np.roll(w, -k) for k in range(8)]))[..., 0]


DESIGN = {
    "sum": Kernel("SUM(s, X); y[row] = T(s);", lambda x, w, total: total(x), positive=True),
    "dot": Kernel("SUM(s, X * W); y[row] = T(s);", lambda x, w, total: total(x * w)),
    "product": Kernel(
        "for (int k = 0; k < 8; k++) { SUM(s, X * float(w[(j + k) % n])); y[row * 8 + k] = T(s); }",
        _projections,
        scales=(1, 30),
    ),
    "softmax": Kernel("SUM(s, expf(X)); EACH(expf(X) / s);", _softmax, scales=(1, 3)),
    "layer norm": Kernel(
        "SUM(s, X); float m = s / n; SUM(v, (X - m) * (X - m));"
        "EACH((X - m) / sqrtf(v / n + 1e-5f) * W);",
        _layer_norm,
    ),
    "variance": Kernel(
        "SUM(s, X); SUM(q, X * X); y[row] = T(q / n - s / n * (s / n));",
        lambda x, w, total: total(x * x) / x.shape[-1] - (total(x) / x.shape[-1]) ** 2,
        positive=True,
        scales=(1, 10),
    ),
    "rms norm": Kernel(
        "SUM(q, X * X); EACH(X * rsqrtf(q / n + 1e-6f) * W);",
        lambda x, w, total: x / np.sqrt(total(x * x) / x.shape[-1] + 1e-6) * w,
    ),
    "log-sum-exp": Kernel(
        "SUM(s, expf(X)); y[row] = T(logf(s));",
        lambda x, w, total: np.log(total(np.exp(x))),
        scales=(1, 3),
    ),
    "cosine": Kernel(
        "SUM(d, X * W); SUM(a, X * X); SUM(b, W * W); y[row] = T(d / sqrtf(a * b));",
        lambda x, w, total: total(x * w) / np.sqrt(total(x * x) * total(w * w)),
    ),
    "attention": Kernel(
        "SUM(s, expf(X)); SUM(t, expf(X) * W); y[row] = T(t / s);",
        lambda x, w, total: total(_softmax(x, w, total) * w),
        scales=(1, 2),
    ),
    "softmax backward": Kernel(
        "SUM(s, expf(X)); SUM(t, expf(X) / s * W); EACH(expf(X) / s * (W - t));",
        _softmax_backward,
        scales=(1, 2),
    ),
    "potential": Kernel(
        "SUM(s, W * rsqrtf(X * X + 0.01f)); y[row] = T(s);",
        lambda x, w, total: total(w / np.sqrt(x * x + 0.01)),
        scales=(1, 20),
    ),
    "squared error": Kernel(
        "SUM(s, (X - W) * (X - W)); y[row] = T(s / n);",
        lambda x, w, total: total((x - w) ** 2) / x.shape[-1],
    ),
}
HELD_OUT = {
    "log softmax": Kernel(
        "SUM(s, expf(X)); EACH(X - logf(s));",
        lambda x, w, total: x - np.log(total(np.exp(x))),
        scales=(1, 3),
    ),
    "entropy": Kernel(
        "SUM(s, X + 0.01f); SUM(h, (X + 0.01f) / s * logf((X + 0.01f) / s)); y[row] = T(-h);",
        _entropy,
        positive=True,
        scales=(1, 10),
    ),
    "unit vector": Kernel(
        "SUM(q, X * X); EACH(X / sqrtf(q));", lambda x, w, total: x / np.sqrt(total(x * x))
    ),
    "covariance": Kernel(
        "SUM(a, X); SUM(b, W); SUM(c, (X - a / n) * (W - b / n)); y[row] = T(c / n);",
        lambda x, w, total: _mean((x - _mean(x, total)) * (w - _mean(w, total)), total),
        scales=(1, 5),
    ),
    "rejection": Kernel(
        "SUM(d, X * W); SUM(q, W * W); EACH(X - d / q * W);",
        lambda x, w, total: x - total(x * w) / total(w * w) * w,
    ),
    "neuron": Kernel(
        "SUM(s, tanhf(X) * W); y[row] = T(1 / (1 + expf(-s / 16)));",
        lambda x, w, total: 1 / (1 + np.exp(-total(np.tanh(x) * w) / 16)),
        scales=(1, 0.3),
    ),
    "Fourier term": Kernel(
        "SUM(c, X * cosf(W)); SUM(s, X * sinf(W)); y[row] = T(sqrtf(c * c + s * s));",
        lambda x, w, total: np.hypot(total(x * np.cos(w)), total(x * np.sin(w))),
    ),
}


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Kernel
    type: str
    length: int
    scale: float
    lanes: int  # The kernel's own order of summing.

    def inputs(self, seed: int) -> tuple[Any, Any]:
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        x = (rng.random if self.kernel.positive else rng.standard_normal)((ROWS, self.length))
        w = rng.standard_normal(self.length)
        return (self.scale * x).astype(TYPES[self.type]), w.astype(TYPES[self.type])

    def computed(self, seed: int, total: Sum) -> Any:
        """As PyTorch does: in float32, and rounded once at the end."""
        x, w = (each.astype("f4") for each in self.inputs(seed))
        return self.kernel.formula(x, w, total)

    def analysed(self, folder: Path | None) -> fpviz.Result:
        path = folder and folder / f"{self.name}.nc"
        if path and path.exists():
            return fpviz.Result.load(path)
        x, w = self.inputs(0)
        arrays = {"x": x, "w": w, "y": np.zeros(self.computed(0, pairwise).shape, x.dtype)}
        source = SOURCE.replace("BODY", self.kernel.body)
        pipeline = fpviz.Pipeline(source, arrays, options=f"-DT={self.type}")
        pipeline.launch("f", ROWS, 16, n=self.length, lanes=self.lanes)
        result = pipeline.analyze().expecting()
        if path:
            result.save(path)
        return result

    def correct(self, seed: int) -> Iterator[tuple[str, Any]]:
        return ((name, self.computed(seed, total)) for name, total in ORDERS.items())

    def planted(self, seed: int) -> Iterator[tuple[str, Any]]:
        yield from ((name, self.computed(seed, total)) for name, total in BAD_SUMS.items())
        yield from ((name, bug(self.computed(seed, pairwise))) for name, bug in BAD_RESULTS.items())

    def stored(self, numbers: Any) -> Any:
        return numbers.astype(TYPES[self.type]).astype("f8")

    def harm(self, wrong: Any, right: Any) -> list[str]:
        """No test can see a bug that changes no bit. Correct variants reach the next number too."""
        wrong, right = (each.astype(TYPES[self.type]) for each in (wrong, right))
        nearest = {"bugs that change a bit": right, "bugs over an ulp": np.nextafter(right, wrong)}
        return [row for row, allowed in nearest.items() if (wrong != allowed).any()]


def cases(kernels: dict[str, Kernel]) -> Iterator[Case]:
    for number, (name, kernel) in enumerate(kernels.items()):
        for type in ("float", ("__half", "__nv_bfloat16")[number % 2]):
            sizes = zip(((100, 2000), (500, 64))[number // 2 % 2], kernel.scales, strict=True)
            for (length, scale), lanes in zip(sizes, (1, 32), strict=True):
                yield Case(
                    f"{name}, {type.strip('_')}, {length}", kernel, type, length, scale, lanes
                )


def trials(case: Case, result: fpviz.Result) -> Iterator[tuple[str, str, str, bool]]:
    """The row, the column, the variant, and whether the method was right about it."""
    plain = {"y": result.outputs["y"].drop_vars("samples")}
    methods = {
        "tolerances": result.tolerances("y"),
        "with samples=0": replace(result, outputs=plain).tolerances("y"),
        "PyTorch's": {"rtol": PYTORCH[case.type], "atol": 1e-5},
    }
    for seed in range(1 + SEEDS):
        right = case.stored(case.computed(seed, pairwise))
        for is_bug, variants in ((False, case.correct(seed)), (True, case.planted(seed))):
            for name, numbers in variants:
                rows = ["bugs caught"] if is_bug else ["correct variants passed"]
                rows += case.harm(numbers, right) if is_bug else []
                outcomes = {
                    method: np.allclose(case.stored(numbers), right, **limits) != is_bug
                    for method, limits in methods.items()
                }
                if seed == 0:  # A check is of the data that was analysed.
                    # The bug is in the expected values, which saves an analysis for each.
                    for method, given in (("check", case.stored(numbers)), ("check, f32", numbers)):
                        verdict = result.check(y=given).verdict
                        wanted = ("logic",) if is_bug else ("match", "rounding")
                        outcomes[method] = verdict in wanted
                        outcomes[f"{method}: not wrong"] = verdict in (*wanted, "unknown")
                for row in rows:
                    yield from ((row, method, name, each) for method, each in outcomes.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=["design", "held-out"])
    parser.add_argument("--keep", type=Path, help="save the analyses there, and reuse them")
    parser.add_argument("--verbose", action="store_true", help="list fpviz's misses")
    options = parser.parse_args()
    for title, kernels in (("design", DESIGN), ("held-out", HELD_OUT)):
        if options.set not in (None, title):
            continue
        counts: dict[tuple[str, str, str], Counter[bool]] = defaultdict(Counter)
        for case in cases(kernels):
            result, missed = case.analysed(options.keep), Counter[tuple[str, str]]()
            for row, method, variant, is_right in trials(case, result):
                for types in ("all types", "float" if case.type == "float" else "16 bits"):
                    counts[types, row, method][is_right] += 1
                if not is_right and row != "bugs caught" and method != "PyTorch's":
                    missed[method, variant] += 1
            if options.verbose:
                print(case.name, result.tolerances("y"), dict(missed), flush=True)
        print(f"\nThe {title} set")
        for (types, row, method), count in sorted(counts.items()):
            share = count[True] / count.total()
            print(f"{types:10} {row:24} {method:22} {share:7.1%} of {count.total()}")


if __name__ == "__main__":
    main()
