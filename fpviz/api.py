"""The functions that `import fpviz` offers."""

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.result import Result
from fpviz.analysis.storage import load
from fpviz.monitor import Monitor
from fpviz.pipeline import Pipeline
from fpviz.runtime.devices import list_devices as devices
from fpviz.runtime.pool import start_runner

__all__ = ["Pipeline", "Result", "analyze", "devices", "load"]


def analyze(
    target: workload.Target,
    device: str | None = None,
    samples: int = 29,
    seed: int = 0,
    format: str | Mapping[str | int, str] | Sequence[str] | None = None,
    *,
    rounding: str | None = None,
    max_error: float | None = None,
    blame: bool = True,
    kernel: str | None = None,
    defines: Sequence[str] = (),
    includes: Sequence[str | Path] = (),
    params: Mapping[str, int | float | str] | None = None,
    timeout: float = 60.0,
    threads: int | None = None,
    precisions: bool = False,
    keep_samples: bool = False,
    float_float: bool = False,
    monitor: Monitor | None = None,
) -> Result:
    """Analyse a sample's name, a workload file, or kernel files to join. Raises `fpviz.Error`."""
    settings = Settings(
        device=device,
        samples=samples,
        seed=seed,
        timeout=timeout,
        threads=threads,
        precisions=precisions,
        keep_samples=keep_samples,
        float_float=float_float,
        format=format,
        rounding=rounding,
        max_error=max_error,
        blame=blame,
    )
    start_runner(settings.threads, monitor)
    loaded = workload.load(
        target,
        kernel=kernel,
        defines=defines,
        includes=includes,
        params=params,
        seed=settings.seed,
        device=settings.device,
        threads=settings.threads,
        monitor=monitor,
    )
    return deque(stages(loaded, settings, monitor), maxlen=1)[0]
