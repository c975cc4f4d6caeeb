"""fpviz shows where a GPU kernel loses accuracy, and what precision it can afford."""

from typing import TYPE_CHECKING, Any

from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor

if TYPE_CHECKING:
    from fpviz import fft, plots, workload
    from fpviz.api import (
        Comparison,
        Pipeline,
        Report,
        Result,
        Sweep,
        Tuning,
        analyze,
        bits_needed,
        compare,
        devices,
        export,
        load,
        report,
        rerun,
        stress,
        study,
        sweep,
        triage,
        tune,
    )
    from fpviz.apps.dashboard.serving.notebook import explore

__all__ = [
    "Cancelled",
    "Comparison",
    "Error",
    "Monitor",
    "Pipeline",
    "Report",
    "Result",
    "Sweep",
    "Tuning",
    "analyze",
    "bits_needed",
    "compare",
    "devices",
    "explore",
    "export",
    "fft",
    "load",
    "plots",
    "report",
    "rerun",
    "stress",
    "study",
    "sweep",
    "triage",
    "tune",
    "workload",
]


def __getattr__(name: str) -> Any:
    # Workers and `fpviz --help` import this package too, and need none of the slow libraries.
    if name not in __all__:
        raise AttributeError(f"module 'fpviz' has no attribute {name!r}")
    from importlib import import_module

    if name in ("fft", "plots", "workload"):
        return import_module(f"fpviz.{name}")
    home = "fpviz.apps.dashboard.serving.notebook" if name == "explore" else "fpviz.api"
    return getattr(import_module(home), name)


def __dir__() -> list[str]:
    return __all__  # So that a notebook completes the names that are not loaded yet.
