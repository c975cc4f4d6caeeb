"""`fpviz.tune`."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.errors import Cancelled, Error, Unreachable
from fpviz.monitor import Monitor
from fpviz.results.result import Caveat
from fpviz.runtime.pool import start_runner
from fpviz.studies.tuning.bench import Params
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.tuner import SECONDS, Goal, Loader, Tuner
from fpviz.workload.files import read_text

_LOADING = tuple(workload.Choices.__annotations__)
_SETTINGS = ("device", "seed", "timeout", "threads", "scheduler", "norm_only")


def tune(
    target: workload.Target,
    max_error: float,
    *,
    seconds: float = SECONDS,
    storage: bool | Collection[str] = False,
    rewrites: Sequence[str | Path] = (),
    monitor: Monitor | None = None,
    **options: Any,
) -> Tuning:
    """The fastest variant within the budget is the result's `best`. No file is written.

    `storage` lets the types of all buffers change, or of those named. `rewrites` are files to
    measure in the kernel's place. `options` are as for `analyze`. After Ctrl-C, a cancel or the
    loss of a cluster, what was found is returned, with a warning.
    """
    for name in (name for name in options if name not in (*_LOADING, *_SETTINGS)):
        raise Error(f"Tuning has no option {name!r}. It takes {', '.join(_LOADING + _SETTINGS)}.")
    loading = {name: options.pop(name) for name in _LOADING if name in options}
    goal = Goal(max_error, seconds, storage, tuple(loading.get("params") or ()))
    settings, monitor = Settings(**options), monitor or Monitor()
    load = loader(target, loading, settings)
    start_runner(settings.threads, monitor)
    found = follow(
        course(load(settings.seed, {}, monitor), load, settings, goal, rewrites, monitor)
    )
    if not found.complete:
        warnings.warn("The search was stopped. Its best variant is not confirmed.", stacklevel=2)
    return found


def loader(target: workload.Target, options: Mapping[str, Any], settings: Settings) -> Loader:
    """`options` are keywords of `workload.load`."""

    def load(seed: int, params: Params, monitor: Monitor) -> workload.Workload:
        given = {**options, "params": {**(options.get("params") or {}), **params}}
        given |= {"device": settings.device, "threads": settings.threads}
        return workload.load(target, **given, seed=seed, monitor=monitor)

    return load


def course(
    loaded: workload.Workload,
    load: Loader,
    settings: Settings,
    goal: Goal,
    rewrites: Sequence[str | Path],
    monitor: Monitor,
) -> Iterator[Tuning]:
    paths = [rewrites] if isinstance(rewrites, str | Path) else rewrites
    texts = [read_text(Path(path)) for path in paths]
    tuner = Tuner(loaded, load, settings, goal, monitor)
    yield tuner.found()
    for text in texts:
        tuner.rewritten({tuner.record.main_file: text}, monitor)
        yield tuner.found()
    yield from tuner.search(monitor)


def follow(stages: Iterator[Tuning]) -> Tuning:
    """The last stage reached. With none, the interruption passes."""
    found = None
    try:
        for found in stages:  # noqa: B007
            pass
    except (Cancelled, KeyboardInterrupt):
        if found is None:
            raise
    except Unreachable as error:
        if found is None:
            raise
        found = replace(found, notes=(*found.notes, Caveat("stopped", str(error))))
    assert found is not None
    return found
