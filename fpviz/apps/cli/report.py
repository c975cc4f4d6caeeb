"""A result, for a person at a terminal."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr
from rich.console import RenderableType
from rich.text import Text

from fpviz.apps.cli.blame_report import blame
from fpviz.apps.cli.format_list import ranges
from fpviz.apps.cli.streams import inert, inert_lines
from fpviz.apps.cli.summary import bits_kept, significant_bits
from fpviz.reports.annotated_source import listing
from fpviz.reports.terminal import counted, heading, render, table
from fpviz.results.result import Caveat, Finding, Provenance, Result
from fpviz.results.verdict import INVENTED_INPUTS, OVER, UNKNOWN, WITHIN, verdict_of

FAITHFUL = {
    True: "Faithful: the driver's own build of the untouched kernel gave the same bits.",
    False: "Not faithful: the driver's own build of the untouched kernel gave other bits. "
    "These numbers describe the kernel as written, not that build.",
    None: "Not compared with the driver's own build of the untouched kernel.",
}
NO_FINDINGS = "None on these inputs."
STYLES = {WITHIN: "bold green", OVER: "bold red", UNKNOWN: "bold yellow"}
LINES_NAMED = 20


def report(result: Result, *, with_ranges: bool = False) -> str:
    return render(
        [
            *title(result.provenance),
            *_verdict(result),
            heading("Findings"),
            *_findings(result),
            *listing(result),
            *blame(result),
            *_outputs(result),
            *(ranges(result) if with_ranges else ()),
            *_variants(result),
            *([heading("Caveats"), *notes(result.caveats)] if result.caveats else []),
            *_never_ran(result.sites),
        ]
    )


def _findings(result: Result) -> Iterator[Text]:
    yield from notes(result.findings) if result.findings else [Text(NO_FINDINGS)]
    if not result.blame:
        yield Text("Blame was not measured, so the causes of error were not looked for.", "yellow")


def title(origin: Provenance) -> Iterator[Text]:
    settings = [f"{name} = {value}" for name, value in origin.params.items()]
    settings += [f"format {choice}" for choice in origin.format]
    settings += [f"rounding {origin.rounding}"] if origin.rounding else []
    yield Text.assemble(
        (inert(origin.name), "bold"), inert(f" ({', '.join([*settings, f'seed {origin.seed}'])})")
    )
    yield Text(inert(f"Device: {origin.device}, driver {origin.driver}"))


def _outputs(result: Result) -> Iterator[RenderableType]:
    yield heading("Outputs")
    if result.outputs:
        headers = (
            "Output",
            "Type",
            "Verdict",
            "Relative error",
            "Bits kept",
            "Significant bits (least, median)",
            "Samples",
        )
        yield table(headers, [_output_row(*item) for item in result.outputs.items()], left=3)
        yield Text(
            "Relative error is |value - reference| / |reference|, in the 2-norm, and bits kept is "
            "its -log2. Significant bits say how far randomly rounded samples agree, which they "
            "can while the value is wrong.",
            "dim",
        )
    else:
        yield Text("There is no floating-point output, so no error was measured.")
    for name, output in result.outputs.items():
        if verdict_of(output) != WITHIN and output.attrs.get("reason", "") not in result.reason:
            yield Text(inert(output.attrs["reason"]), "yellow")
        for attribute, words in (
            ("nonfinite", "NaN or infinite, and left out of the error"),
            ("unreliable", "with an unreliable reference"),
        ):
            if count := int(output.attrs.get(attribute, 0)):
                yield Text(inert(f"{name}: {counted(count, 'element')} {words}."), "yellow")
        if variation := output.attrs.get("variation"):
            yield Text(inert(f"{name}: varies by {variation:.2e} from run to run."), "yellow")
        if (theirs := output.attrs.get("driver_error")) is not None:
            words = f"{name}: the driver's own build has a relative error of {theirs:.2e}."
            yield Text(inert(words), "yellow")
    yield Text(FAITHFUL[result.faithful], "" if result.faithful else "yellow")


def _output_row(name: str, output: xr.Dataset) -> tuple[str, ...]:
    least, median = significant_bits(output)
    error = output.attrs["relative_error"]
    return (
        name,
        f"{output['value'].dtype.name}[{', '.join(map(str, output['value'].shape))}]",
        verdict_of(output),
        "not measurable" if math.isnan(error) else f"{error:.2e}",
        bits_kept(output),
        "not measured" if math.isnan(least) else f"{least:.1f}, {median:.1f}",
        str(output.attrs.get("sample_count", 0)),
    )


def _variants(result: Result) -> Iterator[RenderableType]:
    if not result.variants:
        return
    yield heading("Precision against speed")
    rows = [
        (
            variant.label,
            f"{variant.error:.2e}",
            milliseconds(variant.median_seconds),
            f"{milliseconds(min(variant.seconds))} to {milliseconds(max(variant.seconds))}",
            str(len(variant.seconds)),
        )
        for variant in result.variants
    ]
    yield table(("Arithmetic", "Relative error", "Median ms", "Spread, ms", "Rounds"), rows)
    yield Text(
        inert(
            f"Device time on {result.provenance.device}; transfers are not counted. "
            "The spread runs from the fastest round to the slowest. Buffers keep their types."
        ),
        "dim",
    )


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(seconds * 1e3, precision=3, fractional=False, trim="-")


def notes(remarks: Iterable[Finding | Caveat]) -> Iterator[Text]:
    for note in remarks:
        place = f"{note.file}:{note.line}" if note.line else ""
        place = f"{place}: " if place and place not in note.message else ""
        message = inert_lines(note.message).replace("\n", "\n  ")
        yield Text.assemble("- ", (inert(note.kind), "bold"), ": ", inert(place), message)
        if isinstance(note, Finding) and note.case:
            yield Text(f"  {note.case}", "dim")


def _never_ran(sites: xr.Dataset) -> Iterator[Text]:
    idle = sites["executions"].values == 0
    if not idle.any():
        return
    pairs = zip(sites["file"].values[idle], sites["line"].values[idle], strict=True)
    places = list(dict.fromkeys(f"{file}:{line}" for file, line in pairs))
    more = len(places) - LINES_NAMED
    named = ", ".join(places[:LINES_NAMED]) + (f" and {more} more" if more > 0 else "")
    yield heading("Not measured")
    yield Text(inert(f"{idle.sum()} of {counted(idle.size, 'site')} never ran: {named}."))


def _verdict(result: Result) -> Iterator[Text]:
    yield Text(f"\n{inert(result.headline)}", STYLES[result.verdict])
    if any(caveat.kind == INVENTED_INPUTS for caveat in result.caveats):
        yield Text("The inputs are invented, and the verdict holds for them only.", "yellow")
