"""The choices that an analysis is run with."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from fpviz.analysis.planning.emulation import choices
from fpviz.compiler.ir.formats import Mode, Rounding, parse_rounding
from fpviz.compiler.ir.gpus import own_gpu, parse_gpu
from fpviz.errors import Error
from fpviz.results.selection import Selection
from fpviz.runtime.devices import OnCluster
from fpviz.runtime.job import OPENCL, Device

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
    half_arithmetic: bool = True  # The device has it. If not, a translated kernel's is emulated.
    interface: str = OPENCL  # The device's.
    local_memory: int = 2**15  # The bytes that a kernel may declare. Every device has so many.
    format: str | Mapping[str | int, str] | Sequence[str] | None = ()  # Kept as `formats` gives it.
    rounding: str | None = None
    max_error: float | None = None  # The budget, in place of each output's default.
    blame: bool = True  # Without it there are no findings of causes either.
    scheduler: str | None = None  # A Dask scheduler's address. `device` is then one of its own.
    inspect: bool = False  # Also fetch the worst cases of the sites that matter most.
    norm_only: bool = False  # The verdict rests on the norm, and on NaNs and infinities.
    keep_inputs: bool = False  # Trace each element to its inputs, and save their numbers too.
    trace_inputs: bool = False  # The same, but they are not saved.
    select: str | None = None  # A `Selection`, to which heat and blame are narrowed.
    gpu: str | None = None  # Whose tensor cores. By default the device's own, or else the h100's.

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From those of the values that have a setting's name."""
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})

    def suited_to(self, device: Device) -> Self:
        return replace(
            self,
            float_float=self.float_float or not device.fp64,
            half_arithmetic=device.fp16,
            gpu=self.gpu or own_gpu(device.name, device.platform),
            interface=device.interface,
            local_memory=device.declared_local_memory,
        )

    @property
    def formats(self) -> tuple[str, ...]:
        return choices(self.format)

    @property
    def emulates(self) -> bool:
        return bool(self.format) or self.rounding is not None

    @property
    def value_rounding(self) -> Rounding:
        return parse_rounding(self.rounding or "nearest")

    @property
    def sample_rounding(self) -> Rounding:
        return self.value_rounding if self.value_rounding.is_random else Rounding(Mode.STOCHASTIC)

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
        object.__setattr__(self, "format", self.formats)
        if self.rounding is not None:
            object.__setattr__(self, "rounding", parse_rounding(self.rounding).name)
        if self.gpu is not None:
            object.__setattr__(self, "gpu", parse_gpu(self.gpu).name)
        if self.emulates and (self.precisions or self.float_float):
            other = "--precisions" if self.precisions else "a device without double precision"
            raise Error(f"An emulated format or rounding cannot be combined with {other}.")
        budget = self.max_error
        if budget is not None and not (isinstance(budget, Real) and 0 <= float(budget) < math.inf):
            raise Error(f"max_error must be a number from 0 up, not {budget!r}.")
        if self.select is not None:
            object.__setattr__(self, "select", str(Selection.parse(self.select)))
        if not isinstance(self.device, str | None):
            raise Error(f"device must be a name that `fpviz devices` lists, not {self.device!r}.")
        if self.scheduler is not None:
            object.__setattr__(self, "device", OnCluster.of(self.device, self.scheduler))
