"""The choices that an analysis is run with."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from fpviz.errors import Error

MOST_SAMPLES = 10_000


@dataclass(frozen=True)
class Settings:
    device: str | None = None
    samples: int = 29
    seed: int = 0
    timeout: float = 60.0  # Seconds, for each run on the device.
    threads: int | None = None
    precisions: bool = False  # Also measure the all-double, all-float and all-half variants.
    keep_samples: bool = False  # Even when they are large.
    float_float: bool = False  # Use no doubles. It is implied on a device that has none.

    def __post_init__(self) -> None:
        ranges = {"samples": (0, MOST_SAMPLES), "seed": (0, 2**63 - 1)}
        ranges |= {} if self.threads is None else {"threads": (1, 4096)}
        for name, (low, high) in ranges.items():
            number = getattr(self, name)
            if not isinstance(number, Integral) or not low <= int(number) <= high:
                raise Error(f"{name} must be a whole number from {low} to {high}, not {number!r}.")
            object.__setattr__(self, name, int(number))
        if not isinstance(self.timeout, Real) or not 0 < float(self.timeout) < math.inf:
            raise Error(f"timeout must be a positive number of seconds, not {self.timeout!r}.")
        if not isinstance(self.device, str | None):
            raise Error(f"device must be a name that `fpviz devices` lists, not {self.device!r}.")
