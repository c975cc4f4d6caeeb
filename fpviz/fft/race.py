"""Times the candidates at one shape, for a plan that need not rely on interpolated times."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from fpviz.errors import Error
from fpviz.fft.candidates import CANDIDATES, Array, Candidate
from fpviz.fft.signal_batch import Batch
from fpviz.runtime.timing import Method, seconds_of, take_turns

_HOPELESS = 3  # Times the fastest double. It spares most builds on a slow device.
_METHOD = Method(20, fewest=3, seconds=0.05, warm_up=True, order="rotating")


def as_chosen(rows: Array, candidate: Candidate, device: str = "") -> Callable[[], object]:
    """The candidate's work up to NumPy's type. In a short transform, even the watch counts."""
    if candidate.narrow and not candidate.on_device:
        return lambda: Batch(rows).watched(candidate)
    dtype = np.promote_types(rows.dtype, np.complex64)
    return partial(Batch(rows, device=device).transform, candidate, dtype)


def raced(
    shape: tuple[int, int],
    dtype: np.dtype,
    device: str,
    predicted: Mapping[str, float],
    names: Iterable[str],
) -> dict[str, float]:
    """The predicted seconds, with those of the close contenders measured on noise."""
    known = [name for name in names if name in predicted]
    double = min((predicted[name] for name in known if not CANDIDATES[name].narrow), default=np.inf)
    parts = np.random.default_rng(0).uniform(-1, 1, (shape[0], 2 * shape[1]))
    rows = (parts.view(complex) if dtype.kind == "c" else parts[:, ::2]).astype(dtype)

    def run(name: str, _round: int) -> float | None:
        try:
            return seconds_of(as_chosen(rows, CANDIDATES[name], device))
        except Error:  # A choice will say how it failed.
            return None

    close = [name for name in known if predicted[name] <= _HOPELESS * double]
    measured = {name: min(each) for name, each in take_turns(close, run, _METHOD).items()}
    # The looks and the others keep their ratio to the contenders.
    scale = np.median([measured[name] / predicted[name] for name in measured] or 1)
    times = {name: float(scale) * each for name, each in predicted.items()} | measured
    return dict(sorted(times.items(), key=lambda item: item[1]))
