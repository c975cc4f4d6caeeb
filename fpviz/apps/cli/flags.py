"""The options that several commands share."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fpviz.apps.cli.streams import Progress

TARGET = "a sample's name, a kernel file, a workload file or a capture"
JOINED = "several kernel files are joined in order"

Run = Callable[[argparse.Namespace, Progress], int]
# Adds the command that is named after the function, with a summary.
Command = Callable[[Run, str], argparse.ArgumentParser]


def is_saved(target: str) -> bool:
    return Path(target).suffix.lower() == ".nc"


def add_target(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("target", nargs="+", metavar="TARGET", help=meaning)
    add_workload_options(parser)
    add_run_options(parser)


def add_json(group: argparse._ActionsContainer) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object")


def add_budget(group: argparse._ActionsContainer, meaning: str) -> None:
    group.add_argument("--max-error", metavar="E", type=budget, help=meaning)
    group.add_argument(
        "--norm-only",
        action="store_true",
        default=None,
        help="judge by the norm and by NaNs and infinities alone, and not by single elements",
    )


def add_gate(group: argparse._ActionsContainer) -> None:
    meaning = "exit with the verdict: 0 for within, 1 for over and 3 for unknown"
    group.add_argument("--check", action="store_true", help=meaning)
    add_budget(
        group, "the relative error that outputs may have, in place of the default. Implies --check"
    )


def add_ranges(group: argparse._ActionsContainer) -> None:
    meaning = "also show each site's range against each format's"
    group.add_argument("--ranges", action="store_true", help=meaning)


def add_report_options(
    parser: argparse.ArgumentParser, saves: bool = True, gated: bool = True
) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("report")
    add_json(group)
    if saves:
        group.add_argument(
            "-o", "--output", metavar="FILE.nc", type=Path, help="save what is found"
        )
    group.add_argument(
        "--figures", metavar="FOLDER", type=Path, help="also do there what `fpviz export` does"
    )
    if gated:
        add_gate(group)
    return group


def add_compiler_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--kernel", metavar="NAME", help="the kernel, where a file has several")
    for flag, name, metavar, meaning in (
        ("-D", "defines", "NAME[=VALUE]", "define a macro"),
        ("-I", "includes", "FOLDER", "look for headers there"),
    ):
        group.add_argument(
            flag, dest=name, metavar=metavar, action="append", default=[], help=meaning
        )
    add = partial(group.add_argument, default=argparse.SUPPRESS)
    meaning = "of a capture, only these, such as 7 or 10-19,40-. Several run as one pipeline"
    add("--launch", dest="launches", metavar="NUMBERS", help=meaning)
    meaning = "look there for the sources of SPIR-V or bitcode, and for a capture's headers"
    add("--source-dir", dest="source_dirs", metavar="FOLDER", action="append", help=meaning)
    meaning = "unless the kernel demands one (default: as captured, or else the device's)"
    add("--sub-group-size", metavar="N", type=int, help=meaning)


def add_workload_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("workload")
    add_compiler_options(group)
    group.add_argument(
        "--set",
        dest="params",
        metavar="NAME=VALUE",
        type=assignment,
        action="append",
        default=[],
        help="override a parameter of the workload",
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    # What is not given stays out of the namespace, and so takes the default of `Settings`.
    group = parser.add_argument_group("run", argument_default=argparse.SUPPRESS)
    add_device(group)
    for flag, metavar, kind, meaning in (
        ("--seed", "N", int, "seeds the inputs and the rounding (default: 0)"),
        ("--timeout", "SECONDS", float, "the limit on each device run (default: 60)"),
        ("--threads", "N", int, "the most cores that a CPU device may use"),
    ):
        group.add_argument(flag, metavar=metavar, type=kind, help=meaning)
    add_scheduler(group)


def add_device(group: argparse._ActionsContainer) -> None:
    meaning = "a key from `fpviz devices`, or part of a name"
    group.add_argument("--device", default=argparse.SUPPRESS, help=meaning)


def add_scheduler(group: argparse._ActionsContainer) -> None:
    meaning = "use the devices of this Dask scheduler's workers"
    group.add_argument("--scheduler", metavar="ADDRESS", help=meaning)


def add_arithmetic_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("arithmetic", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--format",
        metavar="[WHERE=]FORMAT",
        action="append",
        help="emulate a format from `fpviz formats`: everywhere, or at a LINE, FIRST-LAST, "
        "LINE:COLUMN or buffer. May be repeated; the later wins",
    )
    group.add_argument("--rounding", metavar="MODE", help="emulate one from `fpviz formats`")
    group.add_argument(
        "--float-float", action="store_true", help="use no doubles, as on a device that lacks them"
    )


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("analysis", argument_default=argparse.SUPPRESS)
    meaning = "stochastic-rounding samples; 0 skips them (default: 29)"
    group.add_argument("--samples", metavar="N", type=int, help=meaning)
    group.add_argument(
        "--no-blame", dest="blame", action="store_false", help="skip blame and the causes it finds"
    )
    group.add_argument(
        "--precisions", action="store_true", help="time all-double, all-float and all-half builds"
    )
    group.add_argument(
        "--keep-samples", action="store_true", help="keep raw samples, however large they are"
    )
    meaning = "trace each element to its inputs, for plots against them. Saved files then hold them"
    group.add_argument("--keep-inputs", action="store_true", help=meaning)
    meaning = "narrow heat and blame to these elements, by an input, their size or their error"
    group.add_argument("--select", metavar="OUTPUT:QUANTITY=LOW:HIGH", help=meaning)


def assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def budget(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number of 0 or more, such as 1e-6")


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
