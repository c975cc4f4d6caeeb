"""`fpviz calibrate`."""

from argparse import SUPPRESS, Namespace
from pathlib import Path

from fpviz.apps.cli import flags
from fpviz.apps.cli.streams import DONE, Progress, emit, inert, tell


def add_commands(command: flags.Command) -> None:
    parser = command(calibrate, "measure this machine's FFTs, so that fpviz.fft can choose one")
    group = parser.add_argument_group("calibration", argument_default=SUPPRESS)
    group.add_argument("--device", help="a key from `fpviz devices`, or part of a name")
    meaning = "the longest transform to train on; less is quicker (default: 1048576)"
    group.add_argument("--longest", metavar="N", type=int, help=meaning)
    group.add_argument(
        "--candidates",
        metavar="NAME,...",
        type=lambda text: text.replace(",", " ").split(),
        help="only these, such as stockham,scipy-float (default: all that are installed)",
    )
    group.add_argument("--seed", metavar="N", type=int, help="seeds the signals (default: 0)")
    meaning = "write the model there, and its test as MODEL.nc (default: where fpviz.fft looks)"
    group.add_argument("-o", "--output", metavar="MODEL.json", type=Path, help=meaning)


def calibrate(arguments: Namespace, progress: Progress) -> int:
    from fpviz.fft import store
    from fpviz.reports.of_result import tables
    from fpviz.reports.terminal import heading, render, table
    from fpviz.studies.calibration import course

    options = {name: value for name, value in vars(arguments).items() if name != "run"}
    assessment = course.calibrate(**options, monitor=progress)
    shown = tables(assessment)["scores"]
    progress.clear()
    title = heading(
        f"On lengths that were left out of the training, on {assessment.provenance.device}"
    )
    notes = [shown.note, *(caveat.message for caveat in assessment.caveats)]
    grid = table(list(shown.records), shown.cells(), left=3)
    emit(render([title, grid, "", *map(inert, notes)]))
    tell(f"Saved the model as {options.get('output') or store.newest(store.folder(), None)}.")
    return DONE
