"""Registers and spills of the builds that fpviz emits, compiled for NVIDIA and AMD GPUs.

    python analyses/gpu_resources.py [TARGET...]

It needs no GPU, but it needs libclc (Debian's libclc-19), since a built-in that stays a call
distorts every figure. PTX has no real registers, so NVIDIA's columns need `ptxas` on PATH.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.tables import table

from fpviz import Error, workload
from fpviz.analysis import Settings
from fpviz.analysis.planning.builds import Builds
from fpviz.compiler import toolchain

AMD = {
    "VGPRs": r" VGPRs: (\d+)",
    "AGPRs": r" AGPRs: (\d+)",  # Where a chip has these, spills go there first.
    "spilled VGPRs": r"VGPRs Spill: (\d+)",
    "scratch bytes": r"ScratchSize \[bytes/lane\]: (\d+)",
}
NVIDIA = {
    "registers": r"Used (\d+) registers",
    "spilled bytes": r"(\d+) bytes spill stores",
    "stack bytes": r"(\d+) bytes stack frame",
}
# The vendors' own libraries make each of these one instruction, which libclc does not always do.
PRELUDE = """
#define fma __builtin_elementwise_fma
#define atom_cmpxchg __sync_val_compare_and_swap
"""


def report(command: list, patterns: dict[str, str]) -> list[str]:
    """Runs a compiler, and gives the largest of each figure among the kernels."""
    run = subprocess.run(
        command, capture_output=True, text=True, env=toolchain.ensure().environment()
    )
    if run.returncode:
        raise Error(f"{command[0]} failed:\n{run.stderr[:2000]}")
    return [
        max(re.findall(pattern, run.stderr), key=int, default="") for pattern in patterns.values()
    ]


def resources(source: str, options: argparse.Namespace, folder: Path) -> list[str]:
    text, assembly = folder / "kernel.cl", folder / "kernel.s"
    text.write_text(PRELUDE + source)

    def clang(triple: str, processor: str, library: str) -> list:
        target = "-target", triple, "-Xclang", "-target-cpu", "-Xclang", processor, "-nogpulib"
        linked = "-Xclang", "-mlink-builtin-bitcode", "-Xclang", options.libclc / library
        return [toolchain.ensure().clang, *target, *linked, "-O3", "-S", text, "-o", assembly]

    amd = clang("amdgcn-mesa-mesa3d", options.amd, f"{options.amd}-amdgcn-mesa-mesa3d.bc")
    figures = report([*amd, "-Rpass-analysis=kernel-resource-usage"], AMD)
    if options.ptxas:
        nvidia = clang("nvptx64-nvidia-nvcl", options.nvidia, "nvptx64--nvidiacl.bc")
        report([*nvidia, "-Xclang", "-cl-ext=+cl_khr_fp16"], {})
        output = "-o", folder / "kernel.cubin"
        figures += report([options.ptxas, "-v", "-arch", options.nvidia, assembly, *output], NVIDIA)
    return figures


def main(options: argparse.Namespace, folder: Path) -> None:
    if not options.libclc.is_dir():
        raise Error(f"There is no {options.libclc}. Install libclc-19, or give --libclc.")
    header = ["Kernel", "Build", *(f"{options.amd} {name}" for name in AMD)]
    header += [f"{options.nvidia} {name}" for name in NVIDIA if options.ptxas]
    rows = []
    for loaded in map(workload.load, options.targets):
        builds = Builds(loaded, Settings())
        for build in options.builds.split(","):
            rows.append([loaded.name, build, *resources(builds[build]["source"], options, folder)])
    print(table(dict(zip(header, row, strict=True)) for row in rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", default=workload.samples(), help="default: samples")
    for name, default in (
        ("builds", "plain as written,shadow,sample,blame"),
        ("amd", "gfx90a"),
        ("nvidia", "sm_80"),
        ("ptxas", shutil.which("ptxas")),
    ):
        parser.add_argument(f"--{name}", default=default, help="default: %(default)s")
    parser.add_argument("--libclc", type=Path, default="/usr/lib/clc", help="default: %(default)s")
    try:
        with tempfile.TemporaryDirectory() as temporary:
            main(parser.parse_args(), Path(temporary))
    except Error as error:
        sys.exit(f"error: {error}")
