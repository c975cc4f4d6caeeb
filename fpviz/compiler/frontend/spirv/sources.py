"""The text that a compiled module's sites are shown on: its sources, or else a listing of it."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from fpviz.compiler.frontend.llvm.debug_info import DebugFile
from fpviz.compiler.frontend.llvm.reader import Node, demangled
from fpviz.compiler.ir.core import Location
from fpviz.compiler.ir.program import Kernel, SourceFile

Remarks = Iterator[tuple[Location, str]]

_LIBRARY = re.compile(
    r"/include/(sycl|CL|c\+\+|hipSYCL|AdaptiveCpp|oneapi)/|/usr/include/|/lib/clang/|/libdevice/"
)
# A module may be a stranger's, and must not be able to name a private file as its source.
_SUFFIXES = frozenset(
    ".c .cc .cpp .cxx .c++ .cl .clcpp .cu .cuh .hip .sycl .h .hh .hpp .hxx .inc .inl .ipp .tpp "
    ".tcc .f .f90 .jl".split()
)
_LARGEST_SOURCE = 2**24
_LAST_LINE = 200_000


class Sources:
    """Looks for the files that debug information names, inside the given folders only."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]
        self._names: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._changed: set[str] = set()
        self.lines: dict[str, list[bytes]] = {}
        self.paths: dict[str, Path] = {}  # Of those that were found.

    def name_of(self, file: DebugFile) -> str | None:
        """None for a library's file."""
        path = os.path.normpath(PurePosixPath(file.folder, file.name))
        if _LIBRARY.search(f"/{path}"):
            return None
        if path not in self._names:
            # As much of the path as tells it apart. The rest is nobody else's business.
            parts = PurePosixPath(path.lstrip("/")).parts
            tails = ("/".join(parts[start:]) for start in reversed(range(len(parts))))
            self._names[path] = next((t for t in tails if t not in self._names.values()), path)
            self._read(self._names[path], PurePosixPath(path), file.checksum)
        return self._names[path]

    def _candidates(self, path: PurePosixPath) -> Iterator[Path]:
        """The more of the path that matches, the sooner."""
        parts = [part for part in path.parts if part not in ("/", "..")]
        for start in range(len(parts)):
            for folder in self._folders:
                found = folder.joinpath(*parts[start:]).resolve()
                allowed = found.is_relative_to(folder) and found.suffix.lower() in _SUFFIXES
                if allowed and found.is_file() and found.stat().st_size < _LARGEST_SOURCE:
                    yield found

    def _read(self, name: str, path: PurePosixPath, checksum: str) -> None:
        def differs(candidate: Path) -> bool:
            digest = hashlib.md5(candidate.read_bytes(), usedforsecurity=False).hexdigest()
            return len(checksum) == len(digest) and checksum != digest

        if found := min(self._candidates(path), key=differs, default=None):
            self.paths[name] = found
            self._texts[name] = found.read_text("utf-8-sig", errors="replace")
            self.lines[name] = self._texts[name].encode().split(b"\n")
            if differs(found):
                self._changed.add(name)

    def remarks(self, kernel: Kernel) -> Remarks:
        firsts = {site.location.file: site.location for site in kernel.function.sites[::-1]}
        for name, at in firsts.items():
            if name not in self._texts:
                yield at, f"{name} was not found. Name its folder with --source-dir."
            elif name in self._changed or at.line > len(self.lines[name]):
                yield at, f"{name} has changed since it was compiled, so lines may not match."

    def files(self, kernels: Iterable[Kernel]) -> Iterator[SourceFile]:
        """One that was not found has only the names of its operations, each on its line."""
        operations: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for kernel in kernels:
            operations[kernel.location.file][kernel.location.line] += []
            for site in kernel.function.sites:
                operations[site.location.file][site.location.line].append(site.op)
        for name in dict.fromkeys([*operations, *self._texts]):
            if name in self._texts:
                yield SourceFile(name, self._texts[name])
                continue
            numbers = range(1, min(max(operations[name]), _LAST_LINE) + 1)
            listed = (", ".join(dict.fromkeys(operations[name].get(n, ()))) for n in numbers)
            yield SourceFile(name, "".join(f"// {text}\n" if text else "\n" for text in listed))


class Listing:
    """Positions in a kernel's own LLVM text, for a module that has no debug information."""

    def __init__(self, kernel: Node, number: int) -> None:
        name = demangled(kernel.name)
        lines = kernel.printed().strip("\n").split("\n")
        stem = re.sub(r"\W+", "_", name).strip("_")[:40]
        file_name = f"{stem}.{number}.ll" if number else f"{stem}.ll"
        self.file = SourceFile(file_name, "\n".join(lines) + "\n")
        self.start = Location(self.file.name, 1, 1, name)
        rows = (n for n, line in enumerate(lines) if re.match(r"  \S", line))
        self._known = {
            node: Location(self.file.name, row + 1, lines[row].find("= ") + 3, name)
            for node, row in zip(kernel.instructions(), rows, strict=True)
        }

    def of(self, instruction: Node) -> Location | None:
        return self._known[instruction]

    def remarks(self) -> Remarks:
        advice = "Compile with -g, and without -fno-system-debug, to see them on your own lines."
        yield self.start, f"The module has no debug information, so sites are on its IR. {advice}"
