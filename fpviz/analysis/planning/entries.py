"""How a device is to call a finished kernel, as plain data."""

from collections import defaultdict

from fpviz.compiler.ir.core import Check, Function
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.passes.checks.unset import UNSET
from fpviz.runtime import job


def entry_for(name: str, function: Function) -> job.Entry:
    writers = defaultdict(set)
    for store in (i for i in function.instructions() if i.op == "store" and i.location.line):
        writers[store.allocation].add((store.location.file, store.location.line))
    return {
        "name": name,
        "bindings": [
            {"role": parameter.role, "argument": parameter.argument, "scale": parameter.scale}
            for parameter in function.parameters
        ],
        "checks": [_check(check, function, writers[check.allocation]) for check in function.checks],
        "tallies": [
            {
                "field": tally.field,
                "sites": list(tally.sites),
                "measured": list(tally.measured),
                "weight": tally.weight,
                "is_maximum": tally.is_maximum,
            }
            for tally in function.tallies
        ],
    }


def _check(check: Check, function: Function, writers: set[tuple[str, int]]) -> job.Check:
    location, memory = check.location, check.allocation
    return {
        "kind": check.kind,
        "file": location.file,
        "line": location.line,
        "place": str(location),
        "calls": location.calls,
        "label": memory.label if memory else "",
        "element_size": memory.element_size if memory else 1,
        "size": memory.size if memory else None,
        "argument": next((p.argument for p in function.parameters if p.target == memory), None),
        "is_local": memory is not None and memory.space is Space.LOCAL,
        "writers": sorted(writers) if check.kind == UNSET else [],
    }
