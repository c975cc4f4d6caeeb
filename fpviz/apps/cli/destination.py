"""Where a command may write, and what becomes of a result that cannot be written there."""

import os
import shlex
import tempfile
import tomllib
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fpviz.analysis.planning.provenance import OUTSIDE_HEADERS
from fpviz.apps.cli import export_command
from fpviz.apps.cli.streams import emit, tell
from fpviz.errors import Error, trying_to
from fpviz.reports.report import Report
from fpviz.reports.sections import Patch
from fpviz.results.destinations import HDF5_SIGNATURE, check_destination
from fpviz.results.json_text import to_json
from fpviz.results.result import Result
from fpviz.results.saved import Saved
from fpviz.text import first_few
from fpviz.workload.model import Workload

_MOST_NAMED = 6


def check(output: Path | None, figures: Path | None, known: Iterable[Path] = ()) -> None:
    """No input is a NetCDF-4 file, so this holds before more inputs are `known`."""
    if output is not None:
        refuse_inputs(output, known)
        check_file(output, ".nc")
        if _starts_otherwise(output, HDF5_SIGNATURE):
            raise Error(f"Will not overwrite {output}: it may be an input, as it is not NetCDF-4.")
    if figures is not None:
        with trying_to(f"make the folder {figures}"):
            figures.mkdir(parents=True, exist_ok=True)
        check_destination(figures / "figure.pdf")


def check_file(path: Path, suffix: str) -> None:
    """Refuse, before the work, a place that cannot be written or holds another kind of file."""
    check_destination(path)
    if path.exists() and path.stat().st_size and path.resolve().suffix.lower() != suffix:
        raise Error(
            f"Will not overwrite {path}: it may be an input, as it is not a {suffix} file. "
            "Choose another name, or remove it first."
        )


def check_patch(path: Path, output: Path | None) -> None:
    check_destination(path)
    if output and output.resolve() == path.resolve():
        raise Error("--patch and -o name the same file.")
    if _starts_otherwise(path, b"--- "):
        raise Error(f"Will not overwrite {path}, which is not a patch. Choose another name.")


def _starts_otherwise(path: Path, start: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(start)) not in (b"", start)
    return False


def check_new_workload(path: Path) -> None:
    if os.path.lexists(path):
        raise Error(f"Will not overwrite {path}. Choose another name, or remove it first.")
    if path.suffix.lower() != ".toml":
        raise Error(f"A workload's name must end in .toml, and {path} does not.")
    check_destination(path)


def create(path: Path, text: str) -> None:
    with trying_to(f"write {path}"), path.open("x", encoding="utf-8") as file:
        file.write(text)


def write_patch(patch: Patch | None, path: Path) -> str:
    """Returns what to tell the person."""
    with trying_to(f"write {path}"):
        path.write_bytes(patch.diff.encode(errors="surrogateescape") if patch else b"")
    if patch is None:
        return f"No patch was found, so {path} is empty."
    if not (patch.folder and Path(patch.folder).is_dir()):
        return f"Wrote {path}. Apply it with patch -p1, in the folder where its paths start."
    folder, name = shlex.quote(patch.folder), shlex.quote(str(path))
    return f"Wrote {path}. To apply it: patch -p1 -d {folder} < {name}"


def inputs(workload: Workload) -> Iterator[Path]:
    compilation = workload.program.compilation
    for source in (*compilation.sources, *workload.program.headers):
        yield compilation.path_of(source.name)
    for buffer in tomllib.loads(workload.text).get("buffers", {}).values():
        if isinstance(buffer, dict) and "file" in buffer:
            yield compilation.folder / buffer["file"]


def refuse_inputs(path: Path, files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):  # One that is not there is not the same.
            if path.samefile(file):
                raise Error(f"Will not overwrite {path}: it is an input. Choose another name.")


def deliver(report: Report, arguments: Namespace, after: str = "") -> bool:
    """Save first: whatever becomes of stdout, the work is kept. False if the save failed."""
    found, path = report.found, arguments.output
    failure = _save_or_rescue(found, path) if path else None
    try:
        emit(to_json(report.data()) if arguments.json else f"{report}{after}")
    finally:
        if path:
            tell(f"fpviz: {failure}" if failure else f"Saved {path}. {_contents(found)}")
    if folder := arguments.figures:
        export_command.write(path if path and not failure else found, folder)
    return not failure


def _contents(found: Saved) -> str:
    """People publish these files."""
    if not found.provenance.sources:
        return "It holds no source text."
    listed = first_few(list(found.provenance.sources), _MOST_NAMED)
    data = ", and the outputs' values" if isinstance(found, Result) else ""
    words = f"It holds the text of the workload and of {listed}{data}."
    if isinstance(found, Result) and found.provenance.keep_inputs:
        words += " It also holds numbers of the inputs."
    if isinstance(found, Result) and found.expected:
        words += " It also holds the expected values."
    if found.has_caveat(OUTSIDE_HEADERS):
        words += " Some of that text is from outside the kernel's folder, as a caveat says."
    return words


def _save_or_rescue(result: Saved, path: Path) -> str | None:
    """Save the result. If that fails, try elsewhere, and return the words for what happened."""
    try:
        result.save(path)
    except Error as error:
        rescued = _rescue(result)
        outcome = f"The result is in {rescued} instead." if rescued else "No other folder took it."
        return f"{error} {outcome}"
    return None


def _rescue(result: Saved) -> Path | None:
    for folder in (Path.cwd, tempfile.gettempdir, Path.home):
        with suppress(OSError, RuntimeError):
            descriptor, name = tempfile.mkstemp(".nc", "fpviz-result-", folder())
            os.close(descriptor)
            try:
                result.save(name)
            except Error:
                Path(name).unlink()
            else:
                return Path(name)
    return None
