"""Which outputs each line of a workload's kernels may affect, by its values or by its decisions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fpviz.analysis.planning.dataflow import Bindings, buffer_graph
from fpviz.compiler.ir.core import Function, Value
from fpviz.compiler.ir.flow import controlled_blocks


def line_name(file: str, line: int, memory: str = "") -> str:
    """With a memory's label, it stands for the line's accesses to that alone."""
    return f"{file}:{line}:{memory}"


def reach_of_lines(
    functions: Mapping[str, Function], bindings: Bindings, outputs: Sequence[str]
) -> dict[str, list[str]]:
    """The output buffers, by `line_name`."""
    flow = buffer_graph(functions, bindings)
    flow.add(nodes=outputs)
    for kernel, function in functions.items():
        flow.add(((kernel, a), (kernel, b)) for a, b in _edges(function))
    before, reached = flow.reversed(), defaultdict(list)
    for buffer in outputs:
        sources = (node[1] for node in before.descendants(buffer) if isinstance(node, tuple))
        for line in {source for source in sources if isinstance(source, str)}:
            reached[line].append(buffer)
    return dict(sorted(reached.items()))


def _edges(function: Function) -> Iterable[tuple[Any, Any]]:
    """Between lines, values, memory, whether a block runs, and which way it goes on."""
    controlled = controlled_blocks(function)
    for label, block in function.blocks.items():
        yield from ((("way", label), ("runs", other)) for other in controlled[label])
        for instruction in block:
            sources: list[Any] = [o for o in instruction.operands if isinstance(o, Value)]
            at = instruction.location
            sources += [("runs", label), line_name(at.file, at.line)]
            if instruction.is_access:
                sources.append(line_name(at.file, at.line, instruction.memory.label))
            targets: list[Any] = [instruction.result] if instruction.result else []
            if instruction.op == "phi":
                sources += [("way", before) for before in instruction.labels]
            elif instruction.labels:
                targets.append(("way", label))
            if instruction.op in ("load", "atomic"):
                sources.append(instruction.memory)
            if instruction.op in ("store", "atomic"):
                targets.append(instruction.memory)
            yield from ((source, target) for source in sources for target in targets)
