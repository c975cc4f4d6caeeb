"""Says what went wrong in a run, in the terms of the source."""

from collections.abc import Iterator

from fpviz.compiler.ir.core import NULL_START, OUTSIDE_IMAGE
from fpviz.compiler.ir.demands import UNMET
from fpviz.errors import Error
from fpviz.results.result import launch_name
from fpviz.results.saved import Caveat
from fpviz.results.verdict import RESTARTED
from fpviz.runtime.job import Build, Check, Fault, Job, Outcome

# By the kind of check. The other kinds are accesses.
PROBLEMS = {
    "loop": "this loop ran over 100 times as long as the kernel's own, and was stopped",
    "stall": "this loop can never end, whatever the --timeout: the floats that decide it have "
    "stalled or come round again. Count its trips with an integer",
    "barrier": "some work-items of a group wait at this barrier, and others never reach it",
    **UNMET,
}


class StrayAccess(Error):
    """A read or a write outside its memory."""


def explain(job: Job, build: Build, outcome: Outcome) -> Error:
    if outcome.fault is None:
        return Error(outcome.failure)
    fault, launch = outcome.fault, job["launches"][outcome.fault["launch"]]
    check = build["entries"][launch["kernel"]]["checks"][fault["check"]]
    problem = PROBLEMS.get(check["kind"]) or _overrun(job, build, fault, check)
    context = [f"in {check['calls']}"] if check["calls"] else []
    if check["kind"] not in ("barrier", "warp", "arrivals", "grid", "roles"):
        context.append(f"work-item {', '.join(map(str, fault['item']))}")
    if len(job["launches"]) > 1:
        name = launch_name(fault["launch"], launch.get("number"))
        context.append(f"{name}, of {launch['kernel']}")
    suffix = f" ({'; '.join(context)})" if context else ""
    kind = Error if check["kind"] in PROBLEMS else StrayAccess
    return kind(f"{check['place']}: {problem}{suffix}.", check["file"], check["line"])


def _overrun(job: Job, build: Build, fault: Fault, check: Check) -> str:
    size, owner = check["size"], "it"
    launch = job["launches"][fault["launch"]]
    if size is None:
        assert check["argument"] is not None
        kind, content = launch["arguments"][check["argument"]]
        scale = build["entries"][launch["kernel"]]["bindings"][check["argument"]]["scale"]
        size = job["sizes"][content] if kind == "buffer" else int(content * scale)
        owner = f"the buffer {content!r}" if kind == "buffer" else "its local() argument"
    return overrun(check, fault["offset"], size, owner)


def overrun(check: Check, offset: int, size: int, owner: str) -> str:
    label = check["label"] or "an array"
    if abs(offset - NULL_START) < 2**40:
        return f"this {check['kind']}s through a null pointer"
    if abs(offset - OUTSIDE_IMAGE) < 16:
        return f"this {check['kind']}s outside the image {label}"
    index, count = offset // check["element_size"], size // check["element_size"]
    if 0 <= index < count:
        index = count  # A wide access starts inside and ends outside.
    elements = "1 element" if count == 1 else f"{count} elements"  # With no comma, like the index.
    return f"this {check['kind']}s {label}[{index}], and {owner} has only {elements}"


def marked(build: Build, outcome: Outcome, kind: str) -> list[Check]:
    return marked_otherwise(build, outcome, Outcome(), kind)


def marked_otherwise(build: Build, outcome: Outcome, other: Outcome, kind: str) -> list[Check]:
    """The checks whose marks differ between two runs."""
    sums = (
        {(kernel, index, total) for kernel, marks in run.marks.items() for index, _, total in marks}
        for run in (outcome, other)
    )
    places = sorted({(kernel, index) for kernel, index, _ in next(sums) ^ next(sums)})
    checks = (build["entries"][kernel]["checks"][index] for kernel, index in places)
    return [check for check in checks if check["kind"] == kind]


def restarts(build: Build, outcome: Outcome) -> Iterator[Caveat]:
    for check in marked(build, outcome, "restart"):
        yield Caveat(
            RESTARTED,
            f"{check['file']}:{check['line']}: a float's bits are handled as integers here, or by "
            "an atomic update that depends on the order. Its reference restarts from its value, so "
            "error made earlier is not counted. Write this step in floating point to have it "
            "followed, or make that float an output to have it judged by itself.",
            check["file"],
            check["line"],
        )
