"""Says how one configuration of a comparison differs from the baseline."""

from fpviz.analysis.measures.phrases import line_in, noun
from fpviz.analysis.planning.plan import Plan
from fpviz.results.result import launch_name, work_item_name
from fpviz.studies.comparison.model import Configuration, Parting


def _deed(parting: Parting, launches: int) -> str:
    digits = 17 if parting.type == "double" or parting.op == "convert" else 9
    operands = ", ".join(f"{operand:.{digits}g}" for operand in parting.operands)
    named = launches > 1 or parting.launch_number is not None
    launch = f" of {launch_name(parting.launch, parting.launch_number)}" if named else ""
    where = f"in {work_item_name(parting.work_item)}{launch}"
    results = f"{parting.value:.{digits}g} in place of {parting.baseline:.{digits}g}"
    what = f"the {noun(parting.op)}".removeprefix("the call of ")
    if parting.inherited:
        return f"{where}, {what} gives {results}, from operands that differ already"
    return f"{where}, {what} of {operands} gives {results}"


def verdict(plan: Plan, row: Configuration, baseline: str, repeats: bool) -> str:
    """`repeats` says that each of the two builds gave the same bits in two runs."""
    varies = "" if repeats else " Results vary from run to run too."
    if row.name == baseline:
        return "The baseline." if repeats else "The baseline. Its results vary from run to run."
    if not row.differing:
        return "The same bits as the baseline."
    lead = f"Other bits in {row.differing:,} of {row.elements:,} elements."
    if row.parting is None:
        cause = (
            "the order of atomics"
            if plan.has_atomics
            else "a rewrite that only the driver's own build gets"
        )
        return f"{lead} No line was found: the cause may be {cause}.{varies}"
    line = line_in(plan, row.parting.file, row.parting.line)
    line += f" (in {row.parting.calls})" if row.parting.calls else ""
    if not row.parting.work_item:
        return (
            f"{lead} Tracing hides the difference, so the line is inferred: line {line} is the "
            "first that a driver rewrites when it is not traced."
        )
    text = f"{lead} First on line {line}: {_deed(row.parting, len(plan.job['launches']))}."
    if row.parting.inferred:
        text += " The line is inferred: a traced run gave other outputs."
    return text + varies
