"""`fpviz sweep` and `fpviz stress`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fpviz.apps.cli.requests import load_options, reopened, settings_of
from fpviz.apps.cli.streams import DONE, FAILED, STATUSES, Progress, tell
from fpviz.errors import Error

if TYPE_CHECKING:
    from fpviz.studies.sweeps import Sweep


def sweep(arguments: Namespace, progress: Progress) -> int:
    from fpviz.studies import sweeps

    if saved := reopened(arguments, sweeps.Sweep):
        return _deliver(saved, arguments, progress)
    if not arguments.over:
        raise Error("Say what to vary, as in --over n=16:4096:x2, or use `fpviz stress`.")
    over = dict(arguments.over)
    if len(over) < len(arguments.over):
        raise Error("Give each axis once, with commas between its values.")
    subject = sweeps.Subject(arguments.target, load_options(arguments))
    stages = sweeps.sweep_stages(subject, sweeps.make_axes(over), settings_of(arguments), progress)
    return _run(stages, arguments, progress)


def stress(arguments: Namespace, progress: Progress) -> int:
    from fpviz.studies import sweeps

    subject = sweeps.Subject(arguments.target, load_options(arguments))
    stages = sweeps.stress_stages(subject, arguments.buffers, settings_of(arguments), progress)
    return _run(stages, arguments, progress)


def _run(stages: Iterator["Sweep"], arguments: Namespace, progress: Progress) -> int:
    from fpviz.apps.cli import destination
    from fpviz.studies.following import follow

    if arguments.output:
        destination.check_replaceable(arguments.output)
    destination.check_folder(arguments.figures)
    reached = follow(stages, arguments.output)
    status = _deliver(reached, arguments, progress)
    if not reached.complete:
        tell("fpviz: interrupted.")
    return status if reached.complete else FAILED


def _deliver(reached: "Sweep", arguments: Namespace, progress: Progress) -> int:
    from fpviz.apps.cli import destination
    from fpviz.apps.cli.record import to_json
    from fpviz.results.verdict import OVER, worst
    from fpviz.studies.sweeps import model
    from fpviz.studies.sweeps.report import sweep_record, sweep_report

    progress.clear()

    def text() -> str:
        return to_json(sweep_record(reached)) if arguments.json else sweep_report(reached)

    if not destination.deliver(reached, text, arguments):
        return FAILED
    if not (arguments.check or arguments.max_error is not None):
        return DONE
    # A point that failed has not been shown to keep the budget.
    verdicts = reached.points["verdict"].values.ravel()
    return STATUSES[OVER if reached.count(model.FAILED) else worst(verdicts)]
