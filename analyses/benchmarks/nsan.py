"""Builds a workload's C port with LLVM's numerical sanitizer, and times it."""

import os
import subprocess
from pathlib import Path

import numpy as np

from fpviz import Error
from fpviz.workload import Workload

HERE = Path(__file__).parent
# With less than these, NSan is several times slower.
FLAGS = "-O2 -march=native -ffp-contract=off -fno-math-errno -fsanitize=numerical".split()
OPTIONS = "halt_on_error=0:disable_warnings=1"


def version(clang: str) -> str:
    try:
        return (
            subprocess.check_output([clang, "--version"], text=True)
            .splitlines()[0]
            .partition(" (")[0]
        )
    except (OSError, subprocess.CalledProcessError) as problem:
        raise Error(f"Cannot run {clang}: {problem}") from None


class Port:
    def __init__(self, clang: str, loaded: Workload, folder: Path) -> None:
        self._loaded, self._program = loaded, folder / loaded.name
        self._files = {name: folder / f"{name}.bin" for name in loaded.buffers}
        self._inputs = {name: buffer.contents() for name, buffer in loaded.buffers.items()}
        [self._type] = {array.dtype for array in self._inputs.values()}
        real = "double" if self._type == np.float64 else "float"
        sources = HERE / f"{loaded.name}.c", HERE / "harness.c"
        command = [clang, *FLAGS, f"-DREAL={real}", *sources, "-lm", "-o", self._program]
        built = subprocess.run(command, capture_output=True, text=True)
        if built.returncode:
            raise Error(f"{clang} cannot build with NSan. Is compiler-rt there?\n{built.stderr}")

    def seconds(self) -> float:
        for name, array in self._inputs.items():
            array.tofile(self._files[name])
        command = [self._program, str(self._loaded.params["n"]), *self._files.values()]
        return float(subprocess.check_output(command, env=os.environ | {"NSAN_OPTIONS": OPTIONS}))

    def check(self, outputs: dict[str, np.ndarray]) -> None:
        """The last run must have given the kernel's results, but for the fusing of operations."""
        for name, raw in outputs.items():
            ours, theirs = raw.view(self._type), np.fromfile(self._files[name], self._type)
            distance = np.linalg.norm(ours - theirs) / np.linalg.norm(ours)
            if not distance < 100 * np.finfo(self._type).eps:
                raise Error(f"{self._loaded.name}.c differs from the kernel by {distance:.1e}.")
