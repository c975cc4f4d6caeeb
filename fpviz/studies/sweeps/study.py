"""`fpviz.sweep` and `fpviz.stress`."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fpviz.analysis import Settings
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.results import storage
from fpviz.studies.following import follow
from fpviz.studies.sweeps.axes import Over, make_axes
from fpviz.studies.sweeps.course import Subject, stress_stages, sweep_stages
from fpviz.studies.sweeps.model import PENDING, Sweep
from fpviz.workload import Choices, Target

_LOADING = tuple(Choices.__annotations__)
_SETTINGS = ("device", "seed", "timeout", "threads", "format", "rounding", "max_error")


def sweep(
    target: Target,
    over: Over,
    *,
    blame: bool = False,
    output: str | Path | None = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Sweep:
    """Error and time at each point of one or two axes, such as {"n": "16:4096:x2"}.

    `options` are as for `analyze`. `output` is saved to as the points finish. After Ctrl-C or a
    cancel, the finished points are returned, with a warning.
    """
    subject, settings = _split(target, options, blame)
    return _kept(sweep_stages(subject, make_axes(over), settings, monitor), output)


def stress(
    target: Target,
    buffers: Sequence[str] = (),
    *,
    output: str | Path | None = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Sweep:
    """A `sweep` that scales and shifts the inputs. Its `verdict` says where accuracy breaks."""
    subject, settings = _split(target, options, True)
    names = [buffers] if isinstance(buffers, str) else buffers
    return _kept(stress_stages(subject, names, settings, monitor), output)


def _split(target: Target, options: dict[str, Any], blame: bool) -> tuple[Subject, Settings]:
    known = (*_LOADING, *_SETTINGS, "norm_only", "float_float", "scheduler")
    for name in (name for name in options if name not in known):
        raise Error(f"A sweep has no option {name!r}. It takes {', '.join(known)}.")
    loading = {name: options.pop(name) for name in _LOADING if name in options}
    return Subject(target, loading), Settings(blame=blame, **options)


def _kept(stages: Iterator[Sweep], output: str | Path | None) -> Sweep:
    if output is not None:
        storage.check_destination(output)
    reached = follow(stages, output)
    try:
        if output is not None:
            reached.save(output)
    except Error as error:  # Raising it would lose the sweep.
        warnings.warn(str(error), stacklevel=3)
    if not reached.complete:
        message = f"The sweep was stopped, with {reached.count(PENDING)} points still to do."
        warnings.warn(message, stacklevel=3)
    return reached
