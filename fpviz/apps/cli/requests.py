"""From parsed arguments to what the engine takes."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fpviz.monitor import Monitor

if TYPE_CHECKING:
    from fpviz.analysis import Settings
    from fpviz.studies.request import Request
    from fpviz.workload import Workload

_IF_GIVEN = ("launches", "source_dirs", "sub_group_size")


def settings_of(arguments: Namespace) -> "Settings":
    from fpviz.analysis import Settings

    return Settings.among({n: value for n, value in vars(arguments).items() if value is not None})


def load_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "kernel": arguments.kernel,
        "defines": arguments.defines,
        "includes": arguments.includes,
        "params": dict(getattr(arguments, "params", ())),
        **{name: getattr(arguments, name) for name in _IF_GIVEN if name in arguments},
    }


def request_of(arguments: Namespace, monitor: Monitor, written: Iterable[Path | None]) -> "Request":
    """It refuses a workload if one of the files that are to be `written` is an input."""
    from fpviz.apps.cli import destination
    from fpviz.studies.request import Request

    def check(loaded: "Workload") -> None:
        listed = (
            each for value in vars(arguments).values() if isinstance(value, list) for each in value
        )
        named = [each for each in listed if isinstance(each, Path)]
        files = [*map(Path, arguments.target), *named, *destination.inputs(loaded)]
        for path in filter(None, written):
            destination.refuse_inputs(path, files)

    choices = load_options(arguments) if "kernel" in arguments else {}
    return Request(arguments.target, choices, settings_of(arguments), monitor, check)
