"""Finds the parts that this machine already has, by looking at files only."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fpviz.compiler.toolchain import caches, drivers
from fpviz.compiler.toolchain.folders import declined, fetched_prefixes, home
from fpviz.compiler.toolchain.packages import (
    COMPILER,
    INTEL,
    POCL,
    SPIRV,
    Part,
    intel_refused,
    require_linux,
    wanted,
)
from fpviz.errors import Error

LIBLLVM_NAMES = ("libLLVM.so.19.1", "libLLVM-19.so")


@dataclass(frozen=True)
class Toolchain:
    found: Mapping[Part, Path]  # Each part's program or library.
    llvm_library: Path | None
    drivers: tuple[str, ...]  # Every OpenCL driver's library, the user's own included.

    @property
    def clang(self) -> Path:
        return _required(self.found.get(COMPILER), COMPILER)

    @property
    def libllvm(self) -> Path:
        return _required(self.llvm_library, COMPILER)

    @property
    def llvm_spirv(self) -> Path:
        return _required(self.found.get(SPIRV), SPIRV)

    def lacking(self) -> list[Part]:
        return [part for part in wanted() if part not in self.found]

    def folders(self, name: str) -> list[str]:
        """`bin` or `lib`, of each conda prefix that a part is in."""
        prefixes = filter(None, map(_conda_prefix, self.found.values()))
        return list(dict.fromkeys(str(prefix / name) for prefix in prefixes))

    def environment(self) -> dict[str, str]:
        """The whole environment for clang, or for a process that loads libLLVM or OpenCL."""
        try:
            cache = caches.root()
            caches.trim_if_due(cache)
            environment = dict(os.environ) | caches.variables(cache)
            vendors = drivers.vendor_folder(self.drivers, cache / "vendors")
        except OSError as error:
            raise Error(
                f"Cannot write to fpviz's cache: {error}. Free some space, or set FPVIZ_HOME."
            ) from error
        environment["FPVIZ_HOME"] = str(home())  # The default follows XDG_CACHE_HOME.
        environment["OCL_ICD_VENDORS"] = f"{vendors}/"  # Some loaders need the slash.
        environment.pop("OCL_ICD_FILENAMES", None)  # They are in the folder.
        # PoCL runs `ld`. Intel's runtime is silently absent without its libraries on the path,
        # and libLLVM needs a newer libstdc++ than NumPy would load first.
        for variable, name in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")):
            default = os.defpath if variable == "PATH" else ""
            inherited = environment.get(variable, default).split(os.pathsep)
            folders = [*self.folders(name), *filter(None, inherited)]
            environment[variable] = os.pathsep.join(dict.fromkeys(folders))
        return environment


def discover(*, only_fetched: bool = False) -> Toolchain:
    require_linux()
    fetched = fetched_prefixes()
    if only_fetched:
        folders = [prefix / "bin" for prefix in fetched]
        libraries = {
            drivers.family(library): library
            for prefix in fetched
            for library in drivers.in_prefix(prefix)
        }
    else:
        active = [Path(prefix) for prefix in (sys.prefix, os.environ.get("CONDA_PREFIX")) if prefix]
        # A fetched clang goes before the system's, which would load the fetched libLLVM.
        folders = [prefix / "bin" for prefix in (*active, *fetched)]
        folders += [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
        libraries = drivers.merged(active, fetched)
    if intel_refused() or declined(INTEL):
        libraries.pop(drivers.INTEL_FAMILY, None)

    found: dict[Part, Path] = {}
    llvm_library = None
    for clang in _programs("clang-19", folders):
        if llvm_library := _libllvm_of(clang):
            found[COMPILER] = clang
            break
    if translator := next(iter(_programs("llvm-spirv-19", folders)), None):
        found[SPIRV] = translator
    for part, family in ((POCL, drivers.POCL_FAMILY), (INTEL, drivers.INTEL_FAMILY)):
        if drivers.exists(libraries.get(family, "")):
            found[part] = Path(libraries[family])
    return Toolchain(found, llvm_library, tuple(libraries.values()))


def _programs(name: str, folders: Sequence[Path]) -> Iterable[Path]:
    return (Path(path) for folder in folders if (path := shutil.which(str(folder / name))))


def _libllvm_of(clang: Path) -> Path | None:
    prefix = clang.resolve().parent.parent
    folders = [prefix / "lib", prefix / "lib64"]
    if not _conda_prefix(clang):
        folders += drivers.library_folders()
    candidates = (folder / name for folder in folders for name in LIBLLVM_NAMES)
    return next((path for path in candidates if os.access(path, os.R_OK)), None)


def _conda_prefix(path: Path) -> Path | None:
    nearby = path.resolve().parents[1:3]
    return next((folder for folder in nearby if (folder / "conda-meta").is_dir()), None)


def _required(path: Path | None, part: Part) -> Path:
    if path is None:
        raise Error(f"This needs {part.title}, which is not installed. Run `fpviz setup`.")
    return path
