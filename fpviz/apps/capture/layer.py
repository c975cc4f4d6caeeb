"""Compiles the recorder, which is the C beside this file, and finds a loader that takes it."""

import hashlib
import os
import platform
import subprocess
from pathlib import Path

from fpviz.compiler.toolchain import Toolchain, caches
from fpviz.compiler.toolchain.drivers import library_folders
from fpviz.errors import Error

LOADER = "libOpenCL.so.1"
_DEBIAN = "ocl-icd-opencl-dev, libc6-dev and binutils"


def _prefixes(tools: Toolchain) -> list[Path]:
    """conda-forge's PoCL brings the loader and its headers, and binutils the C library's."""
    return list(dict.fromkeys(path.resolve().parents[1] for path in tools.found.values()))


def library(tools: Toolchain, name: str) -> Path | None:
    """One of the toolchain's own."""
    return next((p / "lib" / name for p in _prefixes(tools) if (p / "lib" / name).exists()), None)


def loader(tools: Toolchain) -> Path:
    """The one inside pyopencl's wheel, and those of some vendors, take no layers."""
    system = (folder / LOADER for folder in library_folders())
    found = library(tools, LOADER) or next(filter(Path.exists, system), None)
    if not found:
        raise Error(f"Recording needs an OpenCL loader. Run `fpviz setup`, or install {_DEBIAN}.")
    return found


def built_layer(tools: Toolchain) -> Path:
    folder = Path(__file__).parent
    sources = sorted(folder.glob("*.[ch]"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    layer = caches.root() / f"recorder-{platform.machine()}-{digest}.so"
    if layer.exists():
        return layer
    # Linked against nothing, so that it takes the program's own C library, however old.
    command = [str(tools.clang), "--no-default-config", "-O2", "-shared", "-fPIC", "-nostdlib"]
    command += ["-fvisibility=hidden", "-fno-stack-protector", "-fno-strict-aliasing"]
    for prefix in _prefixes(tools):
        command += [f"--sysroot={root}" for root in prefix.glob("*-conda-linux-gnu/sysroot")]
        command += ["-idirafter", str(prefix / "include")]
    draft = layer.with_suffix(f".{os.urandom(8).hex()}")  # The ranks of a job may all build it.
    command += [*(str(path) for path in sources if path.suffix == ".c"), "-o", str(draft)]
    run = subprocess.run(command, env=tools.environment(), capture_output=True, check=False)
    if run.returncode:
        said = run.stderr.decode(errors="replace").strip()
        raise Error(
            f"The recorder could not be compiled. Run `fpviz setup --standalone`, or install "
            f"{_DEBIAN}.\n{said}"
        )
    return draft.replace(layer)
