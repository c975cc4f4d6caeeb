"""From a target, which is a sample's name, a workload file or a kernel file, to a Workload."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fpviz.errors import Error
from fpviz.ir.program import Compilation, Program, SourceFile
from fpviz.monitor import Monitor
from fpviz.runtime.compiler import compile_program
from fpviz.workload import options
from fpviz.workload.binding import bind, find_kernel
from fpviz.workload.buffers import BufferMaker
from fpviz.workload.document import MAX_DOCUMENT_BYTES, Document, parse
from fpviz.workload.expressions import Number, Quantity
from fpviz.workload.files import Folder, edit_of
from fpviz.workload.gallery import samples
from fpviz.workload.guessing import guess
from fpviz.workload.messages import Place, suggest
from fpviz.workload.model import Workload
from fpviz.workload.params import resolve
from fpviz.workload.rendering import INVENTED, render

_NOT_KERNELS = {
    **dict.fromkeys((".cu", ".cuh"), "CUDA"),
    **dict.fromkeys((".npy", ".npz", ".csv"), "data"),
    ".hip": "HIP",
    ".spv": "SPIR-V",
    ".nc": "a saved result",
}


def load(
    target: str | Path,
    *,
    kernel: str | None = None,
    defines: Sequence[str] = (),
    includes: Sequence[str | Path] = (),
    params: Mapping[str, Quantity] | None = None,
    seed: int = 0,
    confined: bool = False,
    edits: Mapping[Path, str] | None = None,
    monitor: Monitor | None = None,
) -> Workload:
    """Compile the target and bind its launches. A bare kernel file gets the starter workload.

    `defines` are like "N=4", and `includes` start at the working directory. `params` override the
    workload's own. If `confined`, nothing outside the target's folder can be read. `edits` gives
    text to use in place of the workload file or a source file, which then need not exist.
    """
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise Error(f"The seed must be a whole number from 0 up, not {seed!r}.")
    path = _find(target, edits or {})
    folder = Folder(path.absolute().parent, confined, edits or {})
    build = _Build(folder, defines, includes, monitor or Monitor())
    bare = path.suffix.lower() != ".toml"
    if bare:
        program, text = build.starter(path.name, kernel)
        place = Place(f"starter workload for {path.name}", text)
    else:
        place = Place(path.name, folder.text(path.name, MAX_DOCUMENT_BYTES))
    document = parse(place)
    values = resolve(place, document.params, params or {})
    notes: list[str] = []
    if not bare:
        document = _with_kernel(document, kernel, place)
        program, notes = build.workload(document, values, place)
    bound = bind(document, program, BufferMaker(place, values, folder, seed), build.monitor)
    return Workload(
        name=path.stem,
        text=place.text,
        params=values,
        program=program,
        buffers=bound.buffers,
        launches=bound.launches,
        outputs=bound.outputs,
        invented=INVENTED in place.text,
        notes=(*notes, *bound.notes),
    )


def starter(
    source: Path,
    *,
    kernel: str | None = None,
    defines: Sequence[str] = (),
    includes: Sequence[str | Path] = (),
    confined: bool = False,
    edits: Mapping[Path, str] | None = None,
    monitor: Monitor | None = None,
) -> str:
    """A workload with invented inputs, as TOML to edit and save beside the source."""
    path = _find(Path(source), edits or {})
    folder = Folder(path.absolute().parent, confined, edits or {})
    build = _Build(folder, defines, includes, monitor or Monitor())
    return build.starter(path.name, kernel)[1]


@dataclass(frozen=True)
class _Build:
    folder: Folder
    defines: Sequence[str]
    includes: Sequence[str | Path]
    monitor: Monitor

    def starter(self, name: str, kernel: str | None) -> tuple[Program, str]:
        program = self._compile([self._read(name)], [])
        signature = find_kernel(program, kernel, Place(name, ""), "--kernel")
        return program, render(guess(signature, program), program.compilation)

    def workload(
        self, document: Document, params: Mapping[str, Number], place: Place
    ) -> tuple[Program, list[str]]:
        with place.at("source").blamed():
            sources = [self._read(name) for name in document.source]
        with place.at("options").blamed():
            kept, dropped = options.from_workload(document.options, params, self.folder)
        notes = [f"The option {flag} was left out, as not all drivers take it." for flag in dropped]
        return self._compile(sources, kept), notes

    def _read(self, name: str) -> SourceFile:
        if kind := _NOT_KERNELS.get(Path(name).suffix.lower()):
            raise Error(f"{name!r} is {kind}. fpviz analyses kernels in OpenCL C.")
        return SourceFile(name, self.folder.text(name))

    def _compile(self, sources: list[SourceFile], given: list[str]) -> Program:
        folder = self.folder
        flags = options.with_command_line(given, self.defines, self.includes, folder)
        compilation = Compilation(tuple(sources), flags, folder.path, folder.confined)
        return compile_program(compilation, self.monitor)


def _find(target: str | Path, edits: Mapping[Path, str]) -> Path:
    """A sample's name wins over a file of that name, which is likely a compiled program."""
    path = Path(target)
    if isinstance(target, str) and target.isidentifier() and target in samples():
        return samples()[target].workload
    try:
        if path.is_file() or (edits and edit_of(path, edits) is not None):
            return path
        if path.is_dir():
            inside = sorted(str(each) for end in ("toml", "cl") for each in path.glob(f"*.{end}"))
            hint = suggest("", inside, "It holds")
            raise Error(f"{str(target)!r} is a folder. Name a workload or a kernel file.{hint}")
        beside = [str(each) for end in ("toml", "cl") for each in path.parent.glob(f"*.{end}")]
    except OSError as error:
        raise Error(f"Cannot read {str(target)!r}: {error.strerror}.") from None
    hint = suggest(str(target), [*samples(), *sorted(beside)])
    raise Error(f"There is no file or sample named {str(target)!r}.{hint}")


def _with_kernel(document: Document, kernel: str | None, place: Place) -> Document:
    """Leaving launches out would change the others' inputs, so --kernel only fills a gap."""
    if kernel is None:
        return document
    for table in document.launch:
        if table.kernel not in (None, kernel):
            raise place.error(
                f"This workload launches {table.kernel!r}, and all its launches run. Leave "
                f"--kernel out, or use it on the source file to run {kernel!r} alone."
            )
    launches = [table.model_copy(update={"kernel": kernel}) for table in document.launch]
    return document.model_copy(update={"launch": launches})
