"""Where each output's error is born, line by line."""

from collections.abc import Iterator

import pandas as pd
from rich.console import RenderableType
from rich.text import Text

from fpviz.apps.cli.streams import inert
from fpviz.reports.terminal import code_at, heading, table
from fpviz.results.result import Result

LEAST_SHARE = 0.005
MOST_LINES, MOST_OUTPUTS = 12, 6


def blame(result: Result) -> Iterator[RenderableType]:
    errors = {name: output.attrs["relative_error"] for name, output in result.outputs.items()}
    wrong = sorted((name for name in errors if errors[name] > 0), key=lambda name: -errors[name])
    if not result.blame or not wrong:
        return
    names = wrong[:MOST_OUTPUTS]
    measured = result.blame.sel(output=names)
    places = [result.sites["file"].values, result.sites["line"].values]
    by_line = (
        pd.DataFrame(measured["share"].transpose("site", "output").values).groupby(places).sum()
    )
    largest = by_line.abs().max(axis=1).nlargest(MOST_LINES)
    shown = by_line.index.isin(largest[largest >= LEAST_SHARE].index)
    sources = result.provenance.sources
    rows = [
        (f"{file}:{line}", code_at(sources, file, line), *map(_share, shares))
        for (file, line), shares in by_line[shown].iterrows()
    ]
    if not shown.all():
        rows.append(("other lines", "", *map(_share, by_line[~shown].sum())))
    rows.append(("left over", "", *map(_share, measured["left_over"].values)))
    if measured["flips"].any():
        rows.append(("  of which flips", "", *map(_share, measured["flips"].values)))
    yield heading("Blame")
    yield table(("Line", "Source", *names), rows, left=2)
    others = f" These are the {len(names)} worst outputs." * (len(wrong) > len(names))
    if focused := [f"`{name}`" for name in names if "wrong" in result.outputs[name]]:
        others += f" For {', '.join(focused)} it is the error of the wrong elements alone."
    yield Text(
        inert(
            "Each line's share of the output's error, however small that error is. A negative "
            "share "
            f"offsets the others.{others}"
        ),
        "dim",
    )


def _share(share: float) -> str:
    return f"{share:z.0%}"
