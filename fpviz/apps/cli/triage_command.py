"""`fpviz triage`."""

import shlex
from argparse import Namespace
from collections import deque
from typing import TYPE_CHECKING

from fpviz.apps.cli import flags
from fpviz.apps.cli.requests import load_options, settings_of
from fpviz.apps.cli.streams import DONE, FAILED, STATUSES, Progress, emit

if TYPE_CHECKING:
    import xarray as xr


def add_commands(command: flags.Command) -> None:
    parser = command(triage, "rank a capture's kernels by error and by time")
    parser.add_argument("target", metavar="CAPTURE", help="a folder or a zip")
    parser.add_argument("--by", choices=("error", "time"), default="error", help="the rows' order")
    parser.add_argument(
        "--per-kernel",
        metavar="N",
        type=int,
        default=8,
        help="analyse this many of each kernel's launches, evenly spread; 0 is all (default: 8)",
    )
    flags.add_gate(parser)
    flags.add_json(parser)
    flags.add_workload_options(parser)
    flags.add_run_options(parser)


def triage(arguments: Namespace, progress: Progress) -> int:
    from fpviz.apps.cli.record import records, to_json
    from fpviz.results.verdict import OVER, worst
    from fpviz.studies.triage.course import triage_stages

    settings, options = settings_of(arguments), load_options(arguments)
    stages = triage_stages(arguments.target, options, settings, progress, arguments.per_kernel)
    table = deque(stages, maxlen=1)[0].sortby(f"{arguments.by}_rank")
    progress.clear()
    if arguments.json:
        emit(to_json({**table.attrs, "kernels": records(table)}))
    else:
        emit(_report(table, arguments.target))
    gated = arguments.check or arguments.max_error is not None
    if gated and (table.verdict == OVER).any():
        return STATUSES[OVER]
    # A budget is not met by a kernel that could not be measured.
    if not table.analysed.any() or (gated and any(table.failure.values)):
        return FAILED
    return STATUSES[worst(table.verdict.values)] if gated else DONE


def _report(found: "xr.Dataset", target: str) -> str:
    from rich.text import Text

    from fpviz.apps.cli.streams import inert_lines
    from fpviz.reports.terminal import render, table
    from fpviz.studies.triage.course import remarks
    from fpviz.studies.triage.report import HEADERS, cells, failures

    number = found.worst_launch.values[0]
    unique = (found.worst_launch == number).sum() == 1
    launch = str(number if unique else found.worst_folder.values[0])
    whole = ["fpviz", "serve", target]
    hints = [
        f"The first row's heatmap: {shlex.join([*whole, '--launch', launch])}",
        f"All launches as one pipeline: {shlex.join(['fpviz', 'analyze', target])}",
    ]
    notes = ["", *remarks(found), *failures(found), "", *hints]
    paragraphs = (Text(inert_lines(text)) for text in notes)
    return render([table(HEADERS, cells(found), left=3), *paragraphs])
