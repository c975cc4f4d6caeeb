"""FFTs in the fastest library and precision that keep an error budget. See `docs/how-to/fft.md`.

The method is that of Lehner, Arima and Schulz (2025): a small model predicts each candidate's error
from features of the input.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fpviz.fft.transforms import explain, fft, ifft, plan
    from fpviz.studies.calibration.course import calibrate

__all__ = ["calibrate", "explain", "fft", "ifft", "plan"]


def __getattr__(name: str) -> Any:
    # Workers and plots import this package too, and a transform needs less than a calibration.
    if name not in __all__:
        raise AttributeError(f"module 'fpviz.fft' has no attribute {name!r}")
    module = import_module(
        "fpviz.studies.calibration.course" if name == "calibrate" else "fpviz.fft.transforms"
    )
    return globals().setdefault(name, getattr(module, name))
