"""SPIR-V and LLVM bitcode, made with the toolchain's own clang."""

import subprocess

from fpviz.compiler import toolchain
from fpviz.compiler.ir.program import Compilation
from fpviz.runtime.compiling import compile_program


def tool(*command, folder):
    environment = toolchain.ensure().environment()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def bitcode(folder, name, text, *options):
    (folder / name).write_text(text)
    command = ["--no-default-config", "--target=spir64", "-c", "-emit-llvm", "-o", "k.bc"]
    tool(toolchain.ensure().clang, *command, *options, name, folder=folder)
    return (folder / "k.bc").read_bytes()


def spirv(folder, name, text, *options):
    bitcode(folder, name, text, *options)
    tool(toolchain.ensure().llvm_spirv, "--spirv-ext=+all", "k.bc", "-o", "k.spv", folder=folder)
    return (folder / "k.spv").read_bytes()


def read(module, folder, **options):
    return compile_program(Compilation((), (), folder, module=module, **options))
