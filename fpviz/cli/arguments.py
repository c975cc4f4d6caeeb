"""The commands and their options."""

import argparse
import difflib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from fpviz.cli import commands, sweep_commands
from fpviz.cli.terminal import Progress, inert

TARGET = "a sample's name, a kernel file or a workload file"
JOINED = "several kernel files are joined in order"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {inert(message)}\nSee `{self.prog} --help`.\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="fpviz",
        description="Shows where a GPU kernel loses accuracy and what precision it can afford. "
        "With no command, it serves the dashboard.",
        epilog="Exit status: 0 done, 1 over budget, 2 refused or failed.",
    )
    parser.add_argument(
        "--version",
        action="store_const",
        dest="run",
        const=commands.version,
        help="print the version",
    )
    choices = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(
        run: Callable[[argparse.Namespace, Progress], int], summary: str
    ) -> argparse.ArgumentParser:
        added = choices.add_parser(
            run.__name__,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            allow_abbrev=False,
        )
        added.set_defaults(run=run)
        return added

    serve = command(commands.serve, "open the dashboard")
    serve.add_argument("target", nargs="?", metavar="TARGET", help=f"{TARGET}, or a saved result")
    serve.add_argument("--port", type=_port, help="on loopback (default: 5006, or a free one)")
    serve.add_argument("--no-browser", action="store_true", help="only print the URL")
    _add_budget(serve, "findings are about outputs whose relative error is above E")
    _add_workload_options(serve)
    _add_run_options(serve)
    _add_arithmetic_options(serve)
    _add_analysis_options(serve)

    analyze = command(commands.analyze, "print annotated source, errors and findings")
    _add_target(analyze)
    analyze.add_argument(
        "--write-job",
        metavar="JOB.pyz",
        type=Path,
        help="do not run: write a job for a machine that has only NumPy and pyopencl",
    )
    _add_ranges(_add_report_options(analyze))
    _add_arithmetic_options(analyze)
    _add_analysis_options(analyze)

    sweep = command(sweep_commands.sweep, "measure error and time against one or two parameters")
    _add_target(sweep, "; or a saved sweep, to show it again")
    sweep.add_argument(
        "--over",
        metavar="AXIS=VALUES",
        type=_assignment,
        action="append",
        default=[],
        help="AXIS is a parameter, define:MACRO, format, format:WHERE or rounding. VALUES is a "
        "list, such as 1,10,100, or a range: FIRST:LAST:STEP or FIRST:LAST:xFACTOR",
    )
    sweep.add_argument("--blame", action="store_true", help="find the cause at every point")
    stress = command(sweep_commands.stress, "scale and shift the inputs until accuracy breaks")
    _add_target(stress)
    stress.add_argument(
        "--buffer",
        dest="buffers",
        metavar="NAME",
        action="append",
        default=[],
        help="change only this input (default: all that hold floating-point data)",
    )
    for each in (sweep, stress):
        _add_report_options(each)
        _add_arithmetic_options(each)

    bits = command(commands.bits, "find the fewest significand bits that each line needs")
    _add_target(bits)
    _add_budget(bits, "the relative error that the outputs may have", required=True)
    _add_json(bits)

    compare = command(commands.compare, "compare compilers' options and devices")
    _add_target(compare, "; or a saved comparison, to show it again")
    group = compare.add_argument_group("configurations", argument_default=argparse.SUPPRESS)
    group.add_argument("--against", metavar="NAME", help="the baseline (default: as written)")
    group.add_argument(
        "--only",
        metavar="NAME",
        action="append",
        help="contraction-off, contraction-on, fast-math, flush-to-zero, native-functions, strict "
        "or a device's key. May be repeated (default: all that change something)",
    )
    _add_json(compare)
    compare.add_argument("-o", "--output", metavar="FILE.nc", type=Path, help="save the comparison")

    collect = command(commands.collect, "report on the outcome of a job that ran elsewhere")
    collect.add_argument("outcome", metavar="OUTCOME.npz", type=Path, help="what the job wrote")
    _add_ranges(_add_report_options(collect))

    starter = command(commands.starter, "infer a workload for a kernel, as a file to edit")
    starter.add_argument("source", nargs="+", metavar="KERNEL.cl", type=Path, help=JOINED)
    starter.add_argument(
        "-o", "--output", metavar="WORKLOAD.toml", type=Path, help="write a new file, not stdout"
    )
    _add_compiler_options(starter.add_argument_group("kernel"))

    command(commands.samples, "list the samples")
    command(commands.formats, "list the formats and the roundings")
    devices = command(commands.devices, "list the devices and what each supports")
    _add_json(devices)

    setup = command(commands.setup, "fetch the toolchain ahead of time, into FPVIZ_HOME")
    setup.add_argument(
        "--no-intel", action="store_true", help="do without Intel's proprietary CPU runtime"
    )
    setup.add_argument(
        "--standalone",
        action="store_true",
        help="also fetch what this machine has, for a folder that other machines will use",
    )

    first = argv[0] if argv else "serve"
    if first in ("-h", "--help", "--version"):
        return parser.parse_args([first])
    if first in choices.choices:
        return choices.choices[first].parse_intermixed_args(argv[1:])
    meant = difflib.get_close_matches(first, choices.choices, 1, cutoff=0.75)
    if meant and not Path(first).exists():
        parser.error(f"there is no command {first!r}. Did you mean {meant[0]!r}?")
    return serve.parse_args(argv)


def _add_target(parser: argparse.ArgumentParser, more: str = "") -> None:
    parser.add_argument("target", nargs="+", metavar="TARGET", help=f"{TARGET}; {JOINED}{more}")
    _add_workload_options(parser)
    _add_run_options(parser)


def _add_json(group: argparse._ActionsContainer) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object")


def _add_budget(group: argparse._ActionsContainer, meaning: str, required: bool = False) -> None:
    group.add_argument("--max-error", metavar="E", type=_budget, required=required, help=meaning)


def _add_ranges(group: argparse._ActionsContainer) -> None:
    meaning = "also show each site's range against each format's"
    group.add_argument("--ranges", action="store_true", help=meaning)


def _add_report_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("report")
    _add_json(group)
    group.add_argument("-o", "--output", metavar="RESULT.nc", type=Path, help="save the result")
    group.add_argument(
        "--figures", metavar="FOLDER", type=Path, help="write the figures and their data there"
    )
    _add_budget(
        group, "an output whose relative error is above E gets findings, and the exit status is 1"
    )
    return group


def _add_compiler_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--kernel", metavar="NAME", help="the kernel, where a file has several")
    for flag, name, metavar, meaning in (
        ("-D", "defines", "NAME[=VALUE]", "define a macro"),
        ("-I", "includes", "FOLDER", "look for headers there"),
    ):
        group.add_argument(
            flag, dest=name, metavar=metavar, action="append", default=[], help=meaning
        )


def _add_workload_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("workload")
    _add_compiler_options(group)
    group.add_argument(
        "--set",
        dest="params",
        metavar="NAME=VALUE",
        type=_assignment,
        action="append",
        default=[],
        help="override a parameter of the workload",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    # What is not given stays out of the namespace, and so takes the default of `Settings`.
    group = parser.add_argument_group("run", argument_default=argparse.SUPPRESS)
    group.add_argument("--device", help="a key from `fpviz devices`, or part of a name")
    for flag, metavar, kind, meaning in (
        ("--seed", "N", int, "seeds the inputs and the rounding (default: 0)"),
        ("--timeout", "SECONDS", float, "the limit on each device run (default: 60)"),
        ("--threads", "N", int, "the most cores that a CPU device may use"),
    ):
        group.add_argument(flag, metavar=metavar, type=kind, help=meaning)


def _add_arithmetic_options(parser: argparse.ArgumentParser) -> None:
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


def _add_analysis_options(parser: argparse.ArgumentParser) -> None:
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


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _budget(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number of 0 or more, such as 1e-6")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
