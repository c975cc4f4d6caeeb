"""SPIR-V, or LLVM bitcode for SPIR, → a program in the IR."""

import re
from dataclasses import replace
from pathlib import Path

from fpviz.compiler.frontend.limits import run_limited
from fpviz.compiler.frontend.llvm.debug_info import Positions
from fpviz.compiler.frontend.llvm.instructions import lower_kernels
from fpviz.compiler.frontend.llvm.reader import Node, demangled, library_version, read_bitcode
from fpviz.compiler.frontend.spirv.argument_names import Names, gather_names
from fpviz.compiler.frontend.spirv.sources import Listing, Sources
from fpviz.compiler.ir.program import Compilation, Kernel, Program
from fpviz.compiler.toolchain import Toolchain
from fpviz.errors import Error
from fpviz.scratch import scratch_folder

_SPIRV_MAGIC = bytes.fromhex("03022307")
_BITCODE_MAGIC = (b"BC\xc0\xde", bytes.fromhex("dec0170b"))
_PROFILER_SWITCH = 0xFF747469  # DPC++ puts this specialisation constant in every module.
_TRANSLATED = (
    "The kernel was read from {}, which its compiler may already have optimised: the sites are "
    "the operations that are left. The native time is that of fpviz's translation to OpenCL C."
)


def _translator(tools: Toolchain, module: bytes, *options: str) -> bytes:
    with scratch_folder() as folder:
        Path(folder, "module.spv").write_bytes(module)
        command = [str(tools.llvm_spirv), *options, "module.spv"]
        run = run_limited(command, b"", "The SPIR-V", Path(folder))
    if run.returncode:
        said = run.stderr.decode(errors="replace").strip().partition("\n")[0][:300]
        said = "" if "bug report" in said else said  # It crashed, which tells a person nothing.
        raise Error(f"The SPIR-V cannot be read. It is damaged, or too new for llvm-spirv. {said}")
    return run.stdout


def _has_specialisation(tools: Toolchain, module: bytes) -> bool:
    numbers = re.findall(rb"id = (\d+)", _translator(tools, module, "--spec-const-info"))
    return any(int(number) != _PROFILER_SWITCH for number in numbers)


def compile_module(compilation: Compilation, tools: Toolchain) -> Program:
    bitcode, translated = compilation.module, _TRANSLATED.format("LLVM bitcode")
    if bitcode.startswith(_SPIRV_MAGIC):
        # OpenCL 1.2's names would turn a sub-group's barrier into a work-group's.
        bitcode = _translator(tools, bitcode, "-r", "--spirv-target-env=CL2.0", "-o", "-")
        translated = _TRANSLATED.format("SPIR-V")
        if _has_specialisation(tools, compilation.module):
            translated += " Its specialisation constants have their default values."
    elif not bitcode.startswith(_BITCODE_MAGIC):
        raise Error("This is neither SPIR-V nor LLVM bitcode.")
    sources = Sources(compilation.source_folders)
    names: dict[str, Names] = {}
    listings: dict[str, Listing] = {}

    def positions(kernel: Node) -> Positions | Listing:
        if kernel.get("GetSubprogram"):
            return Positions(kernel, sources.lines, sources.name_of)
        listing = listings[demangled(kernel.name)] = Listing(kernel, len(listings))
        return listing

    with read_bitcode(bitcode) as module:
        symbols = {kernel.name: demangled(kernel.name) for kernel in module.kernels()}
        if not module.triple.startswith(("spir64", "spirv64")):
            raise Error(f"This module is for {module.triple}. Compile it with --target=spir64.")
        gather_names(module, names)
        kernels = lower_kernels(module, compilation, positions, recover_types=True)
        gather_names(module, names)
    if not kernels:
        wanted, found = ", ".join(compilation.kernels), ", ".join(symbols.values()) or "none"
        raise Error(f"The module has no kernel {wanted or 'at all'}. Its kernels: {found}.")
    lowered = {name: kernel for name, kernel in kernels.items() if isinstance(kernel, Kernel)}
    for name, kernel in lowered.items():
        listing = listings.get(name)
        remarks = listing.remarks() if listing else sources.remarks(kernel)
        signature = names[name].given_to(kernel.signature)
        kernels[name] = replace(kernel, signature=signature, notes=(*remarks, *kernel.notes))
    placed = (kernel for name, kernel in lowered.items() if name not in listings)
    files = (*sources.files(placed), *(listing.file for listing in listings.values()))
    home = compilation.folder.resolve()
    outside = tuple(name for name, path in sources.paths.items() if not path.is_relative_to(home))
    return Program(compilation, files, kernels, library_version(), translated, symbols, outside)
