"""The inspector's small figures, as HTML: a case's bits, a histogram, and the formats' ranges."""

import math
from html import escape

from fpviz.apps.dashboard.widgets.summary import explained
from fpviz.compiler.ir.encoding import encoded, holds, ulp
from fpviz.compiler.ir.formats import FORMATS, Format
from fpviz.plots.scale import Scale
from fpviz.results import wording
from fpviz.results.format_fit import FITS, OVER, UNDER, fit
from fpviz.results.result import Case, Inspection

_FIELDS = ("sign", "exponent", "fraction")
_FORMULAS = {"add": "a + b", "sub": "a − b", "mul": "a × b", "div": "a / b", "fma": "a × b + c"}
_FORMULAS["mma"] = "the products' sum a + the accumulator b"
_CASE = (
    "One execution, from the lowest work-item that has it. The bits are sign, exponent and "
    "fraction. Marked bits differ from those of the reference, rounded to this format."
)
_HISTOGRAM = "How many executions had each error, as log2(1 + error in ulps)."
_RANGES = (
    "The band is the size of the reference's results, zeros apart, on a logarithmic axis. "
    "Each bar is a format, light where it is subnormal."
)


def case(title: str, found: Case, op: str, format: Format) -> str:
    references = found.references or (None,) * len(found.operands)
    decides = op == "compare" or (found.error == 0 and found.value != found.reference)
    rows = [
        _number("" if decides else "operand", name, operand, reference, format)
        for name, operand, reference in zip("abc", found.operands, references, strict=False)
    ]
    formula = _FORMULAS.get(op) or f"{op}({', '.join('abc'[: len(found.operands)])})"
    if decides:  # Its result is a truth or an integer.
        rows.append(_row("", "value", f"{found.value:.17g}"))
        rows.append(_row("", "reference", f"{found.reference:.17g}"))
    else:
        rows.append(_number("result", "value", found.value, found.reference, format, found.error))
        bits = _bits(found.reference, None, format) or f"beyond {escape(format.name)}"
        digits = wording.reference_digits(found.reference, format.precision)
        rows.append(_row("", "reference", digits, bits))
    operands = ", ".join(wording.digits(operand, format.precision) for operand in found.operands)
    look = "table wide" if format.precision > 24 else "table"
    return (
        f"<div class=case><h3 {explained(_CASE)}>{escape(title)} <span class=faint>"
        f"{escape(formula)} in {found.where}"
        f"<span class=operands>, of {operands}</span></span></h3>"
        f"<div class='{look}'>{''.join(rows)}</div></div>"
    )


def _number(
    kind: str,
    name: str,
    value: float,
    reference: float | None,
    format: Format,
    error: float | None = None,
) -> str:
    """An operand of another format has no bits in this one."""
    own, off = holds(value, format), ""
    if reference is not None and math.isfinite(value - reference):
        ulps = abs(error or value - reference) / ulp(reference, format)
        off = "exact" if not ulps else f"{ulps:.3g} ulp" if ulps < 1000 else f"{ulps:.1e} ulp"
        about = f"Its error, in units in the last place of its reference, {reference:.17g}."
        off = f"<span {explained(about)}>{off}</span>"
    text = wording.digits(value, format.precision if own else 53)
    return _row(kind, name, text, _bits(value, reference, format) if own else "", off)


def _row(kind: str, name: str, number: str, bits: str = "", remark: str = "") -> str:
    return (
        f"<div class='number {kind}'><span class=faint>{name}</span><code>{number}</code>"
        f"<span class=bits>{bits}</span><span class=off>{remark}</span></div>"
    )


def _bits(value: float, reference: float | None, format: Format) -> str:
    if (fields := encoded(value, format)) is None:
        return ""
    others = (None if reference is None else encoded(reference, format)) or fields
    return "".join(
        f"<span class={name}>"
        + "".join(
            f"<i>{bit}</i>" if bit == other else f"<mark>{bit}</mark>"
            for bit, other in zip(bits, theirs, strict=True)
        )
        + "</span>"
        for name, bits, theirs in zip(_FIELDS, fields, others, strict=True)
    )


def histogram(found: Inspection | None, scale: Scale) -> str:
    terms = wording.histogram_terms(found) if found else ""
    sampled = " <span class=faint>sampled</span>" if found and found.counted < 1 else ""
    title = f"<h3 {explained(wording.joined(_HISTOGRAM, terms))}>Errors, in bits{sampled}</h3>"
    if found is None or not any(counts := found.histogram):
        return f"{title}<p class=faint>{terms or ('None to count' if found else 'Not counted')}</p>"
    most, total, bars = max(counts), sum(counts), []
    for bits, count in enumerate(counts):
        span = f"{bits} to {bits + 1} bits" if bits < len(counts) - 1 else "All bits wrong"
        colour = f"light-dark({scale.colour(bits + 0.5)}, {scale.colour(bits + 0.5, dark=True)})"
        bar = f"<i style='height: {count / most:.1%}; background: {colour}'></i>" if count else ""
        bars.append(f"<span {explained(f'{span}: {count:,} ({count / total:.2%})')}>{bar}</span>")
    ticks = "".join(
        f"<span style='left: {(at + 0.5) / len(counts):.1%}'>{label}</span>"
        for at, label in Scale.of_bits(len(counts) - 1).ticks
    )
    rest = f"<p class=faint>and {found.nonfinite:,} not finite</p>" if found.nonfinite else ""
    return f"{title}<div class=bars>{''.join(bars)}</div><div class=ticks>{ticks}</div>{rest}"


def ranges(smallest: float, largest: float, own: Format) -> str:
    title = f"<h3 {explained(_RANGES)}>Range"
    if not smallest > 0:
        return f"{title}</h3><p class=faint>No finite float but zero</p>"
    half = FORMATS["fp16"]
    low, high = math.log2(min(smallest, half.smallest)), math.log2(max(largest, half.largest))
    low, high = low - (high - low) / 8, high + (high - low) / 8

    def stretch(kind: str, start: float, end: float) -> str:
        left, right = (min(max((math.log2(x) - low) / (high - low), 0), 1) for x in (start, end))
        return f"<i class={kind} style='left: {left:.1%}; width: {right - left:.1%}'></i>"

    rows = []
    for format in (FORMATS | {own.name: own}).values():
        verdict = fit(smallest, largest, format)
        kind = (
            "good" if verdict == FITS else "bad" if OVER in verdict or UNDER in verdict else "warn"
        )
        about = f"{format.name} holds {format.smallest:.3g} to {format.largest:.3g}: {verdict}."
        bar = stretch("subnormal", format.smallest, format.smallest_normal)
        bar += stretch("normal", format.smallest_normal, format.largest)
        rows.append(
            f"<div{' class=own' if format == own else ''} {explained(about)}>"
            f"<span>{escape(format.name)}</span>"
            f"<span class=track>{bar}{stretch('band', smallest, largest)}</span>"
            f"<span class={kind}>{verdict.replace('subnormal, ', '')}</span></div>"
        )
    ends = dict.fromkeys(f"{end:.3g}" for end in (smallest, largest))
    extent = f"<span class=faint>{' to '.join(ends)}</span>"
    return f"{title} {extent}</h3><div class=formats>{''.join(rows)}</div>"
