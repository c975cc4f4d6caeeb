"""`fpviz export`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fpviz.apps.cli import flags
from fpviz.apps.cli.streams import DONE, Progress, tell
from fpviz.text import counted


def add_commands(command: flags.Command) -> None:
    parser = command(export, "write a saved result's figures, tables and HTML report")
    flags.option(parser, "result RESULT.nc", "whatever -o saved", type=Path)
    flags.option(parser, "-o --output FOLDER", "made if need be", type=Path, required=True)
    meaning = "the figures' formats (default: pdf)"
    flags.option(parser, "--format pdf,svg,png", meaning, type=_words, action="extend")
    meaning = "one-column (3.3 in wide), two-column (7 in, the default) or slide (16:9)"
    flags.option(parser, "--preset", meaning, default="two-column")
    flags.switch(parser, "--captioned", "print each title and caption in its picture")
    meaning = "only these, such as listing,tradeoff,table-outputs,report"
    flags.option(parser, "--only NAME,...", meaning, type=_words, action="extend", default=[])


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
