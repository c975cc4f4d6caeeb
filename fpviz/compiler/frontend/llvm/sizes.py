"""Holds modules and kernels to the limits, before the work that would run out of memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from fpviz.compiler.frontend import limits
from fpviz.compiler.frontend.limits import MEBIBYTE
from fpviz.compiler.frontend.llvm.reader import Module, Node, demangled, globals_in
from fpviz.compiler.ir.core import Function, Location
from fpviz.compiler.ir.graphs import Graph

_CUDA_CONSTANT = 4  # An address space.


def check_inlining(module: Module, name: str) -> None:
    """A recursive call counts as one instruction, since it is not inlined."""
    functions = module.functions()
    calls: dict[Node, Counter[Node]] = defaultdict(Counter)
    for function in functions:
        for call in function.calls():
            calls[call.function][function] += 1
    graph = Graph.of({each: calls[each] for each in functions})
    sizes: Counter[Node] = Counter()
    for function in graph.postorder(*graph):
        inlined = sum(count * sizes[callee] for callee, count in calls[function].items())
        sizes[function] = function.instruction_count() + inlined
    outermost = sum(sizes[function] for function in set(functions).difference(*calls.values()))
    for count, what, most in (
        (max(sizes.values(), default=0), "one function has", limits.FUNCTION_INSTRUCTIONS),
        (outermost, "it has", limits.FILE_INSTRUCTIONS),
    ):
        if count > most:
            raise limits.too_large(name, f"with helpers inlined, {what} over {most:,} instructions")


def check_operations(function: Function, start: Location) -> None:
    """Each lane of a vector counts."""
    count = sum(instruction.site is not None for instruction in function.instructions())
    if count > limits.KERNEL_OPERATIONS:
        raise start.error(
            f"this kernel is too large to analyse: it has {count:,} floating-point operations, "
            f"and the limit is {limits.KERNEL_OPERATIONS:,}. {limits.ADVICE}"
        )


def _constants(variables: Iterable[Node]) -> dict[Node, int]:
    """With their sizes in bytes."""
    return {
        variable: variable.type_from("GlobalGetValueType").size
        for variable in variables
        if variable.get("IsGlobalConstant") or variable.type.address_space == _CUDA_CONSTANT
        if not variable.get("IsDeclaration")
    }


def check_constants(kernel: Node, start: Location) -> None:
    """Of a kernel whose helpers are inlined."""
    every = _constants(Module(kernel.get("GetGlobalParent")).variables())
    if sum(every.values()) <= limits.CONSTANT_BYTES:
        return
    sizes = _constants(globals_in(kernel.instructions()))
    if sum(sizes.values()) > limits.CONSTANT_BYTES:
        largest = demangled(max(sizes, key=sizes.__getitem__).name).removeprefix("__const.")
        raise start.error(
            f"this kernel's constants are too large to analyse: they have "
            f"{sum(sizes.values()) / MEBIBYTE:,.1f} MiB, and the limit is "
            f"{limits.CONSTANT_BYTES // MEBIBYTE} MiB. Pass the largest, {largest!r}, as a buffer."
        )
