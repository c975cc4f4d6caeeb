"""Compiles in a worker, since LLVM aborts its process on some input."""

from fpviz.compiler import toolchain
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool

_TIMEOUT = 120.0


def compile_program(compilation: Compilation, monitor: Monitor | None = None) -> Program:
    monitor = monitor or Monitor()
    tools = toolchain.ensure(monitor)
    monitor.progress("Compiling")
    names = compilation.name
    try:
        with pool.borrowed("compiler", monitor) as worker:
            request = compilation, tools
            program: Program = worker.call("compile", *request, timeout=_TIMEOUT, monitor=monitor)
    except pool.TimedOut:
        raise Error(f"Compiling {names} was stopped after {_TIMEOUT:g} s.") from None
    except pool.Crashed as crash:
        raise Error(f"LLVM crashed on {names} ({crash}).") from None
    return program
