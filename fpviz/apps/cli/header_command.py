"""`fpviz header`."""

from argparse import Namespace
from importlib import resources

from fpviz.apps.cli import flags
from fpviz.apps.cli.streams import DONE, Progress, emit


def add_commands(command: flags.Command) -> None:
    command(header, "print fpviz_launch.h, with which a CUDA program saves a launch as a workload")


def header(arguments: Namespace, progress: Progress) -> int:
    emit((resources.files("fpviz") / "workload" / "fpviz_launch.h").read_text("utf-8"))
    return DONE
