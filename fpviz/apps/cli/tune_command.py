"""`fpviz tune`."""

import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fpviz.apps.cli import flags
from fpviz.apps.cli.requests import load_options, load_target, reopened, settings_of
from fpviz.apps.cli.streams import FAILED, STATUSES, Progress, tell
from fpviz.errors import Error

if TYPE_CHECKING:
    from fpviz.studies.tuning.model import Tuning


def add_commands(command: flags.Command) -> None:
    parser = command(tune, "find the fastest variant within an error budget, as a patch")
    flags.add_target(parser, "; or a saved tuning, to show it again")
    group = parser.add_argument_group("search")
    flags.add_budget(group, "the relative error that the outputs may have (required)")
    group.add_argument("--seconds", metavar="S", type=float, help="to search for (default: 40)")
    group.add_argument("--storage", action="store_true", help="let buffers' types change too")
    group.add_argument(
        "--buffer",
        dest="buffers",
        metavar="NAME",
        action="append",
        default=[],
        help="let this buffer's type change. May be repeated",
    )
    group.add_argument(
        "--rewrite",
        dest="rewrites",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="also measure your own version of the kernel's file. May be repeated",
    )
    group = parser.add_argument_group("report")
    group.add_argument("--patch", metavar="FILE", type=Path, help="write the unified diff there")
    flags.add_json(group)
    group.add_argument("-o", "--output", metavar="FILE.nc", type=Path, help="save the tuning")


def tune(arguments: Namespace, progress: Progress) -> int:
    from fpviz.apps.cli import destination
    from fpviz.apps.cli.record import to_json
    from fpviz.studies.tuning.model import Tuning
    from fpviz.studies.tuning.report import tune_record, tune_report

    patch, budget = arguments.patch, arguments.max_error
    if patch:
        _check_patch(patch, arguments.output)
    saved = reopened(Namespace(**vars(arguments) | {"patch": None, "max_error": None}), Tuning)
    found = _search(arguments, progress) if saved is None else saved
    found = found if budget is None else found.with_budget(budget)
    progress.clear()
    failure = _write_patch(found, patch) if patch else ""

    def text() -> str:
        return to_json(tune_record(found)) if arguments.json else tune_report(found)

    delivered = destination.deliver(found, text, arguments)
    if failure:
        raise Error(failure)
    if patch and found.best.patch and not (found.best.folder and Path(found.best.folder).is_dir()):
        tell(f"Wrote {patch}. Apply it with patch -p1, in the folder where its paths start.")
    elif patch and found.best.patch:
        folder, name = (shlex.quote(str(path)) for path in (found.best.folder, patch))
        tell(f"Wrote {patch}. To apply it: patch -p1 -d {folder} < {name}")
    elif patch:
        tell(f"No patch was found, so {patch} is empty.")
    if saved is None and not found.complete:
        tell("fpviz: interrupted.")
        return FAILED
    return STATUSES[found.verdict] if delivered else FAILED


def _search(arguments: Namespace, progress: Progress) -> "Tuning":
    from fpviz.apps.cli import destination
    from fpviz.studies.tuning import study
    from fpviz.studies.tuning.tuner import SECONDS, Goal

    if arguments.max_error is None:
        raise Error("Give the error budget, as in --max-error 1e-6.")
    seconds = SECONDS if arguments.seconds is None else arguments.seconds
    storage = arguments.storage or arguments.buffers
    goal = Goal(arguments.max_error, seconds, storage, [name for name, _ in arguments.params])
    settings = settings_of(arguments)
    loaded = load_target(arguments, settings, progress)
    if arguments.patch:
        inputs = [*map(Path, arguments.target), *arguments.rewrites, *destination.inputs(loaded)]
        destination.refuse_inputs(arguments.patch, inputs)
    load = study.loader(arguments.target, load_options(arguments), settings)
    return study.follow(study.course(loaded, load, settings, goal, arguments.rewrites, progress))


def _check_patch(path: Path, output: Path | None) -> None:
    from fpviz.results import storage

    storage.check_destination(path)
    if output and output.resolve() == path.resolve():
        raise Error("--patch and -o name the same file.")
    with suppress(OSError), path.open("rb") as file:
        if file.read(4) not in (b"", b"--- "):
            raise Error(f"Will not overwrite {path}, which is not a patch. Choose another name.")


def _write_patch(found: "Tuning", path: Path) -> str:
    """Returns the words for a failure, which must not cost the report."""
    try:
        path.write_bytes(found.best.patch.encode(errors="surrogateescape"))
    except OSError as error:
        return f"Cannot write {path}: {error.strerror}."
    return ""
