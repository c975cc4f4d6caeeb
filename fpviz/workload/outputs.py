"""Which of the written buffers are judged, and what must be said of the floats in raw ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fpviz.compiler.ir.signature import Element
from fpviz.workload.dependence import dependent_fields
from fpviz.workload.model import Buffer, Workload
from fpviz.workload.views.from_accesses import Viewing


def with_outputs(
    workload: Workload,
    declared: Mapping[str, Element],
    wanted: Sequence[str] | None,
    viewing: Viewing,
) -> Workload:
    """`workload` comes with all that its launches write as its outputs."""
    program, launches = workload.program, workload.launches
    buffers, results = workload.buffers, workload.outputs
    elements = [buffers[holder].element for holder in results.values()]
    mixed = {leaf.is_float for element in elements for leaf in element.leaves} == {True, False}
    needed = mixed or viewing.unplaced or viewing.edited
    dependent = dependent_fields(program, launches, buffers) if needed else frozenset()
    steered = {holder for holder, _ in dependent}
    if wanted is None and any(element.holds_floats for element in elements):
        wanted = [
            name
            for name, held in results.items()
            if held in steered or buffers[held].element.holds_floats
        ]
    holders, notes = {name: results[name] for name in wanted or results}, list(workload.notes)
    for name, holder in holders.items():
        # Structured data brings a view of its own.
        has_own = holder not in viewing.views and buffers[holder].element != declared[holder]
        if holder in viewing.unplaced and holder in steered and not has_own:
            at = viewing.unplaced[holder]
            if holder in viewing.views or not buffers[holder].element.holds_floats:
                raise at.error(_unplaced(name, buffers[holder], viewing, holder))
            notes.append(
                f"{at} may store floats in {name!r} that its type does not have there. Their error "
                "is not measured, unless the buffer has a `view`."
            )
        if holder in viewing.edited and holder in steered:
            notes.append(
                f"{viewing.edited[holder]} may store floats' bits in {name!r} after integer "
                "arithmetic on them. They are judged as integers, unless the buffer has a `view`."
            )
    return replace(
        workload, outputs=holders, notes=tuple(dict.fromkeys(notes)), dependent=dependent
    )


def _unplaced(name: str, buffer: Buffer, viewing: Viewing, holder: str) -> str:
    if holder in viewing.views:
        return f"this stores floats of another type in {name!r} than its `view` has there."
    return (
        f"this stores floats in {name!r}, a buffer of {buffer.element.name}, and fpviz cannot "
        'infer where they lie. Give the buffer a view in the workload: view = "float" for an '
        'array, view = { id = "int", values = "float[n]" } for records or regions, or view = '
        '"ushort" or the like to judge its bits as integers. `fpviz starter` writes out the '
        "workload of a capture or a bare kernel, and a Pipeline takes `views`."
    )
