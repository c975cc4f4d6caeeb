"""What the terminal, the dashboard and the figures say about a tuning."""

from collections import defaultdict

from fpviz.studies.tuning.model import Point, Tuning, describe

METHOD = (
    "An error is the worst over the seeds that were tried, and the least budget is the smallest "
    "that a variant is within. A speed-up is the median over rounds in "
    "which the variant and the original ran in turn, by the device's clock and without transfers. "
    "One within the noise counts as 1."
)
NOT_BY_NORM = (
    "A small relative error is not enough where single elements are wrong, updates are lost, or "
    "literals and data are rounded."
)


def speed(point: Point) -> str:
    if point.timing is None:
        return "emulated, and so not timed"
    if point.speedup == 1:
        return "as fast as the original, within the noise"
    if point.speedup < 1:
        return f"{1 / point.speedup:.2f} times as slow as the original"
    return f"{point.speedup:.2f} times as fast as the original"


def objection(point: Point, found: Tuning) -> str:
    """Empty for a point that is within the budget."""
    return "unknown" if found.doubt else "over budget" * (point.least_budget > found.max_error)


def verdict(found: Tuning, searching: bool = False) -> str:
    """Only a search that came to its end says that there is nothing better."""
    if found.doubt:
        return f"Unknown: no variant can be judged. {found.doubt}"
    if found.conclusive:
        return _outcome(found)
    if searching:
        return f"So far: the search is looking for a better variant. {_outcome(found)}"
    if not found.complete:
        why = "was stopped before it finished"
    elif found.ran_out:
        why = "ran out of time"
    else:
        why = f"aimed at a budget of {found.provenance.max_error:.3g}"
    return f"The search {why}, so it may have missed a better variant. {_outcome(found)}"


def _outcome(found: Tuning) -> str:
    best, budget, original = found.best, f"{found.max_error:.3g}", found.original
    if not found.met:
        least = min(point.worst_error for point in found.points)
        errors = (
            f"The error is {original.worst_error:.3g} as written, and {least:.3g} at the least."
        )
        errors += f" {NOT_BY_NORM}" * (least <= found.max_error)
        if found.conclusive:
            return f"No variant keeps the budget of {budget}. {errors}"
        return f"It has not yet found one that keeps the budget of {budget}. {errors}"
    if best is found.original:
        if found.conclusive:
            return f"The source stays as it is: no variant within {budget} is measurably faster."
        return f"It has not yet found a faster one within {budget}."
    missed = ""
    if original.worst_error > found.max_error and original.least_budget > found.max_error:
        missed = f"As written, the error is {original.worst_error:.3g}. "
    elif original.least_budget > found.max_error:
        missed = "As written, the kernel is over budget, though its relative error is not. "
    setting = f", with {describe(best.params.items())}" * bool(best.params)
    which = "best variant" if found.conclusive else "best that it measured"
    words = f"{missed}Within {budget}, the {which} is {speed(best)}{setting}."
    if found.share_of_ideal > 0:
        words += f" That is {found.share_of_ideal:.0%} of what all-float gains."
    words += f" Its error is {best.error:.3g}"
    if best.fresh_errors:
        words += f", and up to {max(best.fresh_errors):.3g} on {len(best.fresh_errors)} fresh seeds"
    return words + "."


def advice(point: Point) -> list[str]:
    """Its changes, line by line."""
    lines: dict[tuple[str, int, str, str], list[str]] = defaultdict(list)
    for change in point.changes:
        lines[change.file, change.line, change.was, change.now].append(change.what)
    return [
        f"{file}:{line}: {was} → {now} ({', '.join(names)})"
        for (file, line, was, now), names in sorted(lines.items())
    ]
