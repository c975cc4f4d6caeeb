"""Some of the outputs' elements in arbitrary precision, and the sites that spoil them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.measures.phrases import named, place
from fpviz.analysis.measures.shadow_findings import earliest, finding_at, overflow_remedy
from fpviz.analysis.planning.plan import Output, Plan
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.compiler.ir.core import FLOATS, INTEGERS
from fpviz.results.result import Finding

if TYPE_CHECKING:
    from fpviz.analysis.interpreter.sample import Sample, Trouble

# A number counts once both give it. A double's whole range is 2,100 bits.
_PRECISIONS = (4096, 3072)
_ZERO_EXPONENT = -2400  # What is under this is what rounding has left of a true zero.
_MOST_PLACES = 4096


@dataclass(frozen=True)
class ExactSample:
    """By output."""

    references: dict[str, Reference]
    known: dict[str, NDArray[np.bool_]]
    parts: dict[str, NDArray[np.int64]]  # The part of a launch that wrote each element.
    troubles: Mapping[int, Mapping[tuple[str, int], "Trouble"]]  # By part, and then by site.


def exact_sample(runs: Runs, doubtful: Mapping[str, NDArray[np.bool_]]) -> ExactSample:
    """Raises `Error` for what the interpreter cannot run."""
    from fpviz.analysis.interpreter.sample import Interpreter  # Few analyses get this far.

    plan, builds = runs.plan, runs.maker
    assert builds is not None
    runs.monitor.progress("Computing in arbitrary precision")
    interpreter = Interpreter(
        builds.functions, plan.job, runs.inputs, runs.lanes, runs.monitor.raise_if_cancelled
    )
    # Most kernels write an element in the work-item that has the same place in its launch.
    places = np.concatenate(
        [(np.flatnonzero(mask) + 0.5) / mask.size for mask in doubtful.values()]
    )
    places = np.random.default_rng(0).permutation(places)[:_MOST_PLACES]
    formats: dict[str, list[Any]] = {kernel: [] for kernel in builds.functions}
    for site in sorted(plan.sites, key=lambda site: site.index):
        formats[site.kernel].append(site.arithmetic)
    first = interpreter.sample(_PRECISIONS[0], places.tolist())
    second = interpreter.again(first, _PRECISIONS[1], formats)
    found = ExactSample({}, {}, {}, second.troubles)
    for output in (output for output in plan.outputs if output.name in doubtful):
        _collect(found, output, first, second)
    return found


def _offsets(output: Output) -> NDArray[np.int64]:
    leaf = output.leaf
    axes = np.indices((math.prod(output.shape), *leaf.shape), sparse=True)
    steps = zip(axes, (output.element_size, *leaf.strides), strict=True)
    return np.ravel(leaf.offset + sum(axis * stride for axis, stride in steps))


def _collect(found: ExactSample, output: Output, first: "Sample", second: "Sample") -> None:
    from fpviz.analysis.interpreter.memory import Torn

    offsets, dtype = _offsets(output), np.dtype(output.leaf.scalar)
    type = (FLOATS if dtype.kind == "f" else INTEGERS)[dtype.itemsize]
    high, low = np.full(offsets.size, np.nan), np.zeros(offsets.size)
    known, parts = np.zeros(offsets.size, bool), np.full(offsets.size, -1)
    written = np.intersect1d(first.offsets(output.buffer), second.offsets(output.buffer))
    for index in np.flatnonzero(np.isin(offsets, written)).tolist():
        offset = int(offsets[index])
        try:
            one, other = (each.number(output.buffer, offset, type) for each in (first, second))
        except Torn:
            continue
        if dtype.kind != "f":
            settled = (float(np.array(one, type.numpy).view(dtype)), 0.0) if one == other else None
        else:
            settled = _settled(one, other)
        if settled:
            (high[index], low[index]), known[index] = settled, True
            parts[index] = second.buffers[output.buffer].writers[offset]
    shape = output.full_shape
    found.references[output.name] = Reference(high.reshape(shape), low.reshape(shape))
    found.known[output.name], found.parts[output.name] = known.reshape(shape), parts.reshape(shape)


def _settled(one: Any, other: Any) -> tuple[float, float] | None:
    """As two doubles, if both precisions agree. What is too small for one is not called zero."""
    import gmpy2

    if not (gmpy2.is_finite(one) and gmpy2.is_finite(other)):
        return (float(one), 0.0) if str(one) == str(other) else None
    if abs(one - other) > abs(one) * 2.0**-110:
        is_noise = all(not each or gmpy2.get_exp(each) < _ZERO_EXPONENT for each in (one, other))
        return (0.0, 0.0) if is_noise else None
    if not (high := float(one)) and one:
        return math.copysign(math.ulp(0), -1 if one < 0 else 1), 0.0
    high = max(min(high, np.finfo("f8").max), np.finfo("f8").min)
    return high, float(one - high) if abs(one) <= abs(high) * 2 else 0.0


def causes(
    plan: Plan, exact: ExactSample, output: Output, wrong: NDArray[np.bool_], lead: str, harm: float
) -> Iterator[Finding]:
    """The site whose trouble best tells the work-items of the wrong elements from the others."""
    name, known = output.name, exact.known[output.name]
    rows = {(site.kernel, site.index): row for row, site in enumerate(plan.sites)}
    bad, good = (set(exact.parts[name][known & mask].tolist()) for mask in (wrong, ~wrong))
    scores: dict[int, float] = defaultdict(float)
    examples = {}
    for parts, weight in ((good - bad, -0.5), (bad, 1.0)):
        for part in parts:
            for key, trouble in exact.troubles[part].items():
                if plan.steers(rows[key], output):
                    scores[rows[key]] += weight / len(parts)
                    examples[rows[key]] = trouble
    if not (best := [row for row in scores if 2 * scores[row] >= max(scores.values()) > 0]):
        return
    row = earliest(plan, sorted(best))
    site, trouble = plan.sites[row], examples[row]
    format = site.arithmetic.name
    if trouble.kind == "loss":
        subtracts = site.op in ("add", "sub", "fma", "mad", "mma", "dot", "cross", "fdim")
        kind = remedy = "cancellation" if subtracts else "amplification"
        verb = "cancels" if subtracts else "magnifies the rounding of its operand by"
        text = f"Line {place(plan, site)} {verb} {trouble.size:.0f} bits or more."
    else:
        kind = trouble.kind
        remedy = overflow_remedy(plan, row) if kind == "overflow" else kind
        text = (
            f"{named(plan, site)} {kind}s {format}: its exact result is about 1e{trouble.size:.0f}."
        )
    yield finding_at(plan, kind, row, f"{lead} {text}", name, harm, remedy)
