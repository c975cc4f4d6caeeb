"""Says in a sentence why an output fails a test, and for which inputs."""

import math
from typing import Any

import numpy as np

from fpviz.analysis.judging.standard import ELEMENTS, NORM, Failure, Standard
from fpviz.analysis.measures.phrases import wrong_elements
from fpviz.analysis.running.output_errors import Reference
from fpviz.analysis.running.runs import Runs
from fpviz.results.verdict import against_budget
from fpviz.runtime.seeds import numbers_in

_FAIR_GUIDE = 0.3  # The share of the elements in a range of inputs that must be wrong.


def reason(
    runs: Runs, standard: Standard, failure: Failure, reference: Reference, values: Any
) -> str:
    name, size = standard.output.name, values.size
    if failure.test == NORM and standard.is_float:
        return against_budget(name, reference.relative_error(values), standard.budget)
    if failure.wrong is None:
        return wrong_elements(name, reference.error(values))
    wrong = failure.wrong
    count = f"{np.count_nonzero(wrong):,} of {size:,} elements"
    if reference.stands_for is not None:
        count = f"about {standard.share(reference, wrong):.0%} of its elements, by a sample"
    if failure.test != ELEMENTS:
        return f"`{name}` stays as it was in {count}, though exact arithmetic moves them."
    with np.errstate(divide="ignore"):
        typical = float(np.median(np.abs(reference.error(values)[wrong] / reference.high[wrong])))
    bits = max(math.floor(-math.log2(min(typical, 1))), 0)
    where = _by_input(runs, wrong, np.isfinite(reference.high)) or _by_size(name, reference, wrong)
    return (
        f"`{name}` is wrong in {count}, which typically keep {bits} of {standard.precision} bits: "
        f"{where}."
    )


def _by_input(runs: Runs, wrong: Any, known: Any) -> str:
    """The range of an input with as many elements, if that picks the wrong ones out."""
    best, text = _FAIR_GUIDE, ""
    for name, fields in runs.plan.job["fields"].items():
        alike = len(fields) == 1 and math.prod(fields[0]["shape"]) == wrong.size
        if not (alike and name in runs.inputs):
            continue
        numbers = numbers_in(runs.inputs[name], fields[0]).reshape(wrong.shape).astype("f8")
        for what, sizes in ((f"`{name}`", numbers), (f"the size of `{name}`", np.abs(numbers))):
            low, high = sizes[wrong].min(), sizes[wrong].max()
            inside = np.count_nonzero((low <= sizes) & (sizes <= high) & known)
            share = np.count_nonzero(wrong) / (inside or math.inf)
            if share > best and (share > 0.9 or inside < 0.9 * np.count_nonzero(known)):
                best = share
                text = f"those where {what}, at the same index, is from {low:.3g} to {high:.3g}"
    return text


def _by_size(name: str, reference: Reference, wrong: Any) -> str:
    first = ", ".join(map(str, np.unravel_index(int(np.argmax(wrong)), wrong.shape)))
    largest = np.abs(reference.high[wrong]).max()
    return f"their exact sizes go up to {largest:.2g}, and the first is `{name}[{first}]`"
