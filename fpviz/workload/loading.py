"""From a target, which is a sample's name, a workload file or a kernel file, to a Workload."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fpviz.errors import Error
from fpviz.ir.program import Compilation, Kernel, Program, SourceFile
from fpviz.ir.signature import Space
from fpviz.monitor import Monitor
from fpviz.runtime.compiler import compile_program
from fpviz.workload import options
from fpviz.workload.binding import bind, find_kernel
from fpviz.workload.buffers import BufferMaker
from fpviz.workload.document import MAX_DOCUMENT_BYTES, Document, parse
from fpviz.workload.expressions import Number, Quantity
from fpviz.workload.files import Folder, edit_of
from fpviz.workload.gallery import all_samples
from fpviz.workload.inference import INVENTED, infer
from fpviz.workload.messages import Place, suggest
from fpviz.workload.model import Workload
from fpviz.workload.params import resolve

# Several kernel files are joined in order.
Target = str | Path | Sequence[str | Path]

_NOT_KERNELS = {
    **dict.fromkeys((".cu", ".cuh"), "CUDA"),
    **dict.fromkeys((".npy", ".npz", ".csv"), "data"),
    ".hip": "HIP",
    ".spv": "SPIR-V",
    ".nc": "a saved result",
}


def load(
    target: Target,
    *,
    kernel: str | None = None,
    defines: Sequence[str] = (),
    includes: Sequence[str | Path] = (),
    params: Mapping[str, Quantity] | None = None,
    seed: int = 0,
    confined: bool = False,
    edits: Mapping[Path, str] | None = None,
    device: str | None = None,
    threads: int | None = None,
    programs: dict[Compilation, Program] | None = None,
    monitor: Monitor | None = None,
) -> Workload:
    """Compile the target and bind its launches. A bare kernel file gets the starter workload.

    `defines` are like "N=4", and `includes` start at the working directory. `params` override the
    workload's own. If `confined`, nothing outside the target's folder can be read. `edits` gives
    text to use in place of the workload file or a source file, which then need not exist.
    `device` and `threads` are for the trial runs that a starter takes. `programs` keeps what was
    compiled, for later calls, which then miss any change in a header.
    """
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise Error(f"The seed must be a whole number from 0 up, not {seed!r}.")
    paths = _find_all(target, edits or {})
    path = paths[-1]
    folder = Folder(path.absolute().parent, confined, edits or {})
    build = _Build(folder, defines, includes, monitor or Monitor(), programs)
    bare = path.suffix.lower() != ".toml"
    notes: Sequence[str] = []
    if bare:
        program, chosen = build.bare(paths, kernel)
        inferred = infer(
            program, chosen, build.monitor, params or {}, seed, device=device, threads=threads
        )
        if inferred.failure:
            raise _not_inferred(chosen.signature.name, inferred.failure)
        place, notes = Place(f"starter workload for {path.name}", inferred.text), inferred.notes
    else:
        place = Place(path.name, folder.text(path.name, MAX_DOCUMENT_BYTES))
    document = parse(place)
    values = resolve(place, document.params, params or {})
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
    source: Target,
    *,
    kernel: str | None = None,
    defines: Sequence[str] = (),
    includes: Sequence[str | Path] = (),
    confined: bool = False,
    edits: Mapping[Path, str] | None = None,
    folder: Path | None = None,
    device: str | None = None,
    threads: int | None = None,
    monitor: Monitor | None = None,
) -> str:
    """A workload with invented inputs, as TOML to edit and save in `folder`, or beside the source.

    If no inputs were found on which the kernel works, a comment says so, and names the fault.
    """
    paths = _find_all(Path(source) if isinstance(source, str) else source, edits or {})
    if paths[-1].suffix.lower() == ".toml":
        raise Error(f"{str(paths[-1])!r} is a workload already. Name a kernel file.")
    home = Folder((folder or paths[-1].parent).absolute(), confined, edits or {})
    build = _Build(home, defines, includes, monitor or Monitor())
    program, chosen = build.bare(paths, kernel)
    return infer(program, chosen, build.monitor, {}, 0, device=device, threads=threads).text


def _not_inferred(kernel: str, fault: Error) -> Error:
    return Error(
        f"No inputs were found on which {kernel} works. With the best that were tried:\n{fault}\n"
        "To edit them, run `fpviz starter` with the same files and options, and -o WORKLOAD.toml.",
        fault.file,
        fault.line,
    )


@dataclass(frozen=True)
class _Build:
    folder: Folder
    defines: Sequence[str]
    includes: Sequence[str | Path]
    monitor: Monitor
    programs: dict[Compilation, Program] | None = None

    def bare(self, paths: list[Path], kernel: str | None) -> tuple[Program, Kernel]:
        home = self.folder.path.resolve()
        names = [os.path.relpath(path.parent.resolve() / path.name, home) for path in paths]
        program = self._compile([self._read(name) for name in names], [])
        place = Place(names[-1], "")
        signature = find_kernel(program, kernel, place, "--kernel")
        if not any(a.written and a.space is Space.GLOBAL for a in signature.arguments):
            raise place.error(f"{signature.name} writes no buffer, so it has no result to analyse.")
        return program, program.kernel(signature.name)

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
        programs = {} if self.programs is None else self.programs
        if compilation not in programs:
            programs[compilation] = compile_program(compilation, self.monitor)
        return programs[compilation]


def _find_all(target: Target, edits: Mapping[Path, str]) -> list[Path]:
    paths = [
        _find(each, edits) for each in ([target] if isinstance(target, str | Path) else target)
    ]
    if not paths:
        raise Error("Name a sample, a workload or a kernel file.")
    if len(paths) > 1 and any(path.suffix.lower() == ".toml" for path in paths):
        raise Error("Only kernel files can be joined. A workload or a sample stands alone.")
    return paths


def _find(target: str | Path, edits: Mapping[Path, str]) -> Path:
    """A sample's name wins over a file of that name, which is likely a compiled program."""
    path = Path(target)
    if isinstance(target, str) and target.isidentifier() and target in (named := all_samples()):
        return named[target].workload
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
    hint = suggest(str(target), [*all_samples(), *sorted(beside)])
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
