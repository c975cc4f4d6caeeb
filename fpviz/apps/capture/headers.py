"""Copies the headers that recorded sources include into the capture, so that it can travel."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.runtime.compiling import compile_program
from fpviz.scratch import draft_of, scratch_folder
from fpviz.workload.captures import recorder
from fpviz.workload.captures.launch import Code, LaunchFiles
from fpviz.workload.captures.programs import includes_headers, split_options
from fpviz.workload.files import Folder

# Texts by their place in a launch's folder, and the folders there to include from.
_Copies = tuple[dict[Path, str], list[str]]
_HEADERS = Path("headers")


def keep_headers(launches: Iterable[Path], monitor: Monitor) -> bool:
    """False if some could not be found. Opening such a launch says why."""
    known: dict[object, _Copies] = {}
    whole = True
    for folder in map(Path.resolve, launches):
        try:
            files = LaunchFiles(folder, Folder(folder, confined=False))
            description = recorder.described(files)
            if not any(piece.file.endswith(".cl") for piece in description.files):
                continue
            if not includes_headers(code := recorder.code(files, description)):
                continue
            given = {f.included_as: files.text(f.file) for f in description.files if f.included_as}
            if (key := (code, code.working_folder, *given.items())) not in known:
                known[key] = {}, []  # If it fails, it is not tried again.
                known[key] = _found(code, given, monitor)
            _write(files, *known[key])
        except Cancelled:
            raise
        except (Error, OSError):
            whole = False
    return whole


def _found(code: Code, given: dict[str, str], monitor: Monitor) -> _Copies:
    """`given` are the headers that the host passed to clCompileProgram as text."""
    working = code.working_folder or Path.cwd()
    named, flags, _ = split_options("", code.options)
    with scratch_folder() as name:
        scratch = Path(name)
        for header, text in given.items():
            with suppress(Error):
                place = Folder(scratch, confined=True).resolve(header)
                place.parent.mkdir(parents=True, exist_ok=True)
                place.write_text(text, "utf-8")
        folders = [scratch, *(Path(os.path.normpath(working / each)) for each in [*named, "."])]
        sources = tuple(SourceFile("kernel.cl", text) for text in code.sources)
        options = (*(f"-I{folder}" for folder in folders), *flags)
        program = compile_program(Compilation(sources, options, scratch), monitor)
    path_of = program.compilation.path_of
    texts = {Path(os.path.normpath(path_of(file.name))): file.text for file in program.headers}
    on_disk = [path for path in texts if not path.is_relative_to(scratch)]
    # The copies keep their places relative to each other, for #include "../common.h".
    parents = {path.parent for path in on_disk}
    used = [
        f for f in folders[1:] if any(p.is_relative_to(f) or f.is_relative_to(p) for p in parents)
    ]
    top = Path(os.path.commonpath([*parents, *used] or [Path("/")]))

    def copy_of(path: Path) -> Path:
        if path.is_relative_to(scratch):
            return _HEADERS / "given" / path.relative_to(scratch)
        return _HEADERS / path.relative_to(top)

    searched = [str(copy_of(folder)) for folder in ([scratch, *used] if given else used)]
    return {copy_of(path): text for path, text in texts.items()}, searched


def _write(files: LaunchFiles, texts: dict[Path, str], folders: list[str]) -> None:
    if not texts:
        return
    for folder in (*map(Path, folders), *(name.parent for name in texts)):
        (files.path / folder).mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (files.path / name).write_text(text, "utf-8")
    path = files.path / recorder.DESCRIPTION
    fields = json.loads(files.text(path.name)) | {"include_folders": folders}
    with draft_of(path) as draft:
        draft.write_text(json.dumps(fields, indent=1) + "\n", "utf-8")
