"""The functions that `import fpviz` offers."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import xarray as xr

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.pipeline import Pipeline
from fpviz.analysis.rerun import rerun
from fpviz.monitor import Monitor
from fpviz.reports.exports.whole import export
from fpviz.results.result import Result
from fpviz.runtime.devices import list_devices as devices
from fpviz.runtime.pool import start_runner
from fpviz.studies.bits import course as needs
from fpviz.studies.comparison import course
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps.model import Sweep
from fpviz.studies.sweeps.storage import load
from fpviz.studies.sweeps.study import stress, sweep
from fpviz.studies.triage.course import PER_KERNEL, triage_stages
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.study import tune

__all__ = [
    "Comparison",
    "Pipeline",
    "Result",
    "Sweep",
    "Tuning",
    "analyze",
    "bits_needed",
    "compare",
    "devices",
    "export",
    "load",
    "rerun",
    "stress",
    "sweep",
    "triage",
    "tune",
]


def _loaded(
    target: workload.Target, settings: Settings, monitor: Monitor | None, **options: Any
) -> workload.Workload:
    start_runner(settings.threads, monitor)
    return workload.load(
        target,
        seed=settings.seed,
        device=settings.device,
        threads=settings.threads,
        monitor=monitor,
        **options,
    )


def analyze(
    target: workload.Target,
    device: str | None = None,
    samples: int = 29,
    seed: int = 0,
    format: str | Mapping[str | int, str] | Sequence[str] | None = None,
    *,
    rounding: str | None = None,
    max_error: float | None = None,
    norm_only: bool = False,
    blame: bool = True,
    inspect: bool = False,
    timeout: float = 60.0,
    threads: int | None = None,
    scheduler: str | None = None,
    precisions: bool = False,
    keep_samples: bool = False,
    float_float: bool = False,
    monitor: Monitor | None = None,
    **choices: Unpack[workload.Choices],
) -> Result:
    """Analyse a sample, a workload, a capture or kernel files to join. Raises `fpviz.Error`."""
    settings = Settings(
        device=device,
        samples=samples,
        seed=seed,
        timeout=timeout,
        threads=threads,
        scheduler=scheduler,
        precisions=precisions,
        keep_samples=keep_samples,
        float_float=float_float,
        format=format,
        rounding=rounding,
        max_error=max_error,
        norm_only=norm_only,
        blame=blame,
        inspect=inspect,
    )
    loaded = _loaded(target, settings, monitor, **choices)
    return deque(stages(loaded, settings, monitor), maxlen=1)[0]


def bits_needed(
    target: workload.Target,
    max_error: float,
    device: str | None = None,
    seed: int = 0,
    *,
    norm_only: bool = False,
    timeout: float = 60.0,
    threads: int | None = None,
    scheduler: str | None = None,
    monitor: Monitor | None = None,
    **choices: Unpack[workload.Choices],
) -> xr.Dataset:
    """On "place": `file`, `line`, the fewest significand `bits` it needs, and its `precision`."""
    settings = Settings(
        device,
        seed=seed,
        timeout=timeout,
        threads=threads,
        scheduler=scheduler,
        max_error=max_error,
        norm_only=norm_only,
    )
    loaded = _loaded(target, settings, monitor, **choices)
    return needs.bits_needed(loaded, settings, monitor)


def compare(
    target: workload.Target,
    device: str | None = None,
    seed: int = 0,
    *,
    against: str = "as written",
    only: Sequence[str] = (),
    timeout: float = 60.0,
    threads: int | None = None,
    scheduler: str | None = None,
    monitor: Monitor | None = None,
    **choices: Unpack[workload.Choices],
) -> Comparison:
    """Error, time and the first line that differs, under other options and on other devices."""
    settings = Settings(device, seed=seed, timeout=timeout, threads=threads, scheduler=scheduler)
    loaded = _loaded(target, settings, monitor, **choices)
    return course.compare(loaded, settings, monitor, against=against, only=only)


def triage(
    capture: str | Path,
    device: str | None = None,
    *,
    per_kernel: int = PER_KERNEL,
    max_error: float | None = None,
    norm_only: bool = False,
    timeout: float = 60.0,
    threads: int | None = None,
    scheduler: str | None = None,
    monitor: Monitor | None = None,
    **choices: Unpack[workload.Choices],
) -> xr.Dataset:
    """On "kernel", the largest error first: a capture's kernels, ranked by error and by time."""
    settings = Settings(device, timeout=timeout, threads=threads, scheduler=scheduler)
    settings = replace(settings, max_error=max_error, norm_only=norm_only)
    tables = triage_stages(capture, choices, settings, monitor or Monitor(), per_kernel)
    return deque(tables, maxlen=1)[0]
