"""`fpviz export`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fpviz.apps.cli import flags
from fpviz.apps.cli.streams import DONE, Progress, tell
from fpviz.text import counted


def add_commands(command: flags.Command) -> None:
    parser = command(export, "write a saved result's figures, tables and HTML report")
    parser.add_argument("result", metavar="RESULT.nc", type=Path, help="whatever -o saved")
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", type=Path, required=True, help="made if need be"
    )
    parser.add_argument(
        "--format",
        metavar="pdf,svg,png",
        type=_words,
        action="extend",
        help="the figures' formats (default: pdf)",
    )
    parser.add_argument(
        "--preset",
        default="two-column",
        help="one-column (3.3 in wide), two-column (7 in, the default) or slide (16:9)",
    )
    parser.add_argument(
        "--captioned", action="store_true", help="print each title and caption in its picture"
    )
    parser.add_argument(
        "--only",
        metavar="NAME,...",
        type=_words,
        action="extend",
        default=[],
        help="only these, such as listing,tradeoff,table-outputs,report",
    )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def export(arguments: Namespace, progress: Progress) -> int:
    choices = {name: getattr(arguments, name) for name in ("preset", "captioned", "only")}
    formats = arguments.format or "pdf"
    write(arguments.result, arguments.output, formats=formats, monitor=progress, **choices)
    return DONE


def write(result: Any, folder: Path, **choices: Any) -> None:
    from fpviz import api

    written = api.export(result, folder, **choices)
    figures = counted(sum(path.suffix == ".py" for path in written), "figure")
    report = "".join(f" Start at {path}." for path in written if path.suffix == ".html")
    tell(f"Wrote {figures} to {folder}, in {counted(len(written), 'file')}.{report}")
