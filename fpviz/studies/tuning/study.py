"""`tune`."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from fpviz.errors import Error
from fpviz.studies.definition import Offer, Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.report import describe
from fpviz.studies.tuning.tuner import SECONDS, Goal, Tuner
from fpviz.workload import Target
from fpviz.workload.files import read_text


def _stages(
    request: Request,
    seconds: float = SECONDS,
    storage: bool | Collection[str] = False,
    buffers: Sequence[str] = (),
    rewrites: Sequence[str | Path] = (),
) -> Iterator[Tuning]:
    settings, monitor = request.settings, request.monitor
    if settings.max_error is None:
        raise Error("Give the error budget, as in --max-error 1e-6.")
    held = tuple(request.choices.get("params") or ())
    goal = Goal(settings.max_error, seconds, storage or buffers, held)
    paths = [rewrites] if isinstance(rewrites, str | Path) else rewrites
    texts = [read_text(Path(path)) for path in paths]
    tuner = Tuner(request.load(), request.load_with, settings, goal, monitor)
    yield tuner.found()
    for text in texts:
        tuner.rewritten({tuner.record.main_file: text}, monitor)
        yield tuner.found()
    yield from tuner.search(monitor)


TUNE = Study(
    Tuning,
    _stages,
    describe,
    Offer(
        "Speed",
        "Tune",
        "Tune finds the fastest mix of types within the error, as a patch.",
    ),
    options={
        "--seconds S": {"type": float, "help": f"to search for (default: {SECONDS:g})"},
        "--storage": {"action": "store_true", "help": "let buffers' types change too"},
        "--buffer NAME": {
            "dest": "buffers",
            "action": "append",
            "help": "let this buffer's type change. May be repeated",
        },
        "--rewrite FILE": {
            "dest": "rewrites",
            "type": Path,
            "action": "append",
            "help": "also measure your own version of the kernel's file. May be repeated",
        },
    },
    budget="required",
    patches=True,
    rejudge=Tuning.with_budget,
)


def tune(
    target: Target,
    max_error: float,
    *,
    seconds: float = SECONDS,
    storage: bool | Collection[str] = False,
    rewrites: Sequence[str | Path] = (),
    **options: Any,
) -> Tuning:
    """The fastest variant within the budget is the result's `best`. No file is written.

    `storage` lets the types of all buffers change, or of those named. `rewrites` are files to
    measure in the kernel's place. `options` are as for `analyze`. After Ctrl-C, a cancel or the
    loss of a cluster, what was found is returned, with a warning.
    """
    request = Request.of("Tuning", target, options | {"max_error": max_error}, TUNE.takes)
    return finish(_stages(request, seconds, storage, rewrites=rewrites))
