"""From parsed arguments to what the engine takes."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fpviz.errors import Error
from fpviz.monitor import Monitor

if TYPE_CHECKING:
    from fpviz.analysis import Settings
    from fpviz.workload import Workload

_T = TypeVar("_T")
_IF_GIVEN = ("launches", "source_dirs", "sub_group_size")


def settings_of(arguments: Namespace) -> "Settings":
    from fpviz.analysis import Settings

    names = {field.name for field in dataclasses.fields(Settings)}
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return Settings(**{name: value for name, value in given.items() if name in names})


def load_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "kernel": arguments.kernel,
        "defines": arguments.defines,
        "includes": arguments.includes,
        "params": dict(getattr(arguments, "params", ())),
        **{name: getattr(arguments, name) for name in _IF_GIVEN if name in arguments},
    }


def reopened(arguments: Namespace, kind: type[_T]) -> _T | None:
    """What the target holds, if it is a saved file."""
    from fpviz.studies.sweeps.storage import load

    path, noun = arguments.target[0], kind.__name__.lower()
    if Path(path).suffix.lower() != ".nc":
        return None
    given = {name for name, value in vars(arguments).items() if value not in (None, [], False)}
    if given - {"run", "target", "json", "figures", "check"} or len(arguments.target) > 1:
        raise Error(f"A saved {noun} is only shown, so it takes no options for running one.")
    if not isinstance(saved := load(path), kind):
        raise Error(f"{path} holds a {type(saved).__name__.lower()}, and not a {noun}.")
    return saved


def load_target(arguments: Namespace, settings: "Settings", monitor: Monitor) -> "Workload":
    """Refuses first a destination that cannot be written, and then one that is an input."""
    from fpviz import workload
    from fpviz.apps.cli import destination
    from fpviz.runtime.pool import start_runner

    job = getattr(arguments, "write_job", None)
    if written := job or getattr(arguments, "output", None):
        destination.check(written, ".pyz" if job else ".nc")
    destination.check_folder(getattr(arguments, "figures", None))
    if not job:
        start_runner(settings.threads, monitor)  # The drivers load while the kernel compiles.
    loaded = workload.load(
        arguments.target,
        **load_options(arguments),
        seed=settings.seed,
        device=settings.device,
        threads=settings.threads,
        monitor=monitor,
    )
    if written:
        files = [*map(Path, arguments.target), *destination.inputs(loaded)]
        destination.refuse_inputs(written, files)
    return loaded
