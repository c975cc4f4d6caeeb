"""One HTML file that needs no server and no network, with the heatmap and the source linked."""

import base64
import hashlib
import io
import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.colors import to_rgba_array
from matplotlib.image import imsave

from fpviz.plots.captions import Saved, caveats, conditions
from fpviz.plots.gallery import charts, telling_metrics
from fpviz.plots.heatmap import Heatmap
from fpviz.plots.listing import Listing
from fpviz.plots.rendering import export
from fpviz.plots.scale import NOT_MEASURED
from fpviz.plots.source_text import OPERATOR, lines_of
from fpviz.plots.sweep_maps import SweepHeatmap
from fpviz.reports.of_result import tables
from fpviz.results import wording
from fpviz.results.result import Result
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.sweeps import Sweep
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.tuning import sentences
from fpviz.studies.tuning.model import Tuning
from fpviz.text import inert

_HERE = Path(__file__).parent
_MANY_SITES = 40  # Past this, the scrolling heatmap gives no overview.


def html_report(found: Saved, drawn: Mapping[str, bytes] | None = None) -> str:
    """`drawn` has those of its figures that are at hand as SVG."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: inert(value) if _is_plain(value) else value,
    )
    grids, script = _grids(found), (_HERE / "page.js").read_text("utf-8")
    sites = next(iter(grids.values())).sites if grids else None
    figures = [
        (chart, _address("svg+xml", (drawn or {}).get(name) or export(chart, "svg")))
        for name, chart in charts(found).items()
        if not _repeats_the_heatmap(name, chart, 0 if sites is None else sites.sizes["site"])
    ]
    return templates.get_template("page.html").render(
        origin=found.provenance,
        verdict=_verdict(found),
        remarks=_remarks(found),
        # A sweep's remarks have the rest, with the points that they are about.
        caveats=found.caveats if isinstance(found, Sweep) else caveats(found),
        patch=found.best.patch.splitlines() if isinstance(found, Tuning) else [],
        conditions=conditions(found),
        linked={
            "metrics": [_metric(grid) for grid in grids.values()],
            "labels": [] if sites is None else list(map(inert, wording.site_labels(sites))),
            "places": [] if sites is None else list(map(inert, wording.site_places(sites))),
        },
        files=_files(found, sites),
        tables=tables(found).values(),
        figures=figures,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _is_plain(value: object) -> bool:
    return isinstance(value, str) and not isinstance(value, Markup)


def _repeats_the_heatmap(name: str, chart: object, sites: int) -> bool:
    overview = name == "heatmap-error_bits_max" and sites > _MANY_SITES
    return isinstance(chart, Listing) or (name.startswith("heatmap-") and not overview)


def _address(kind: str, picture: bytes) -> Markup:
    """As an image, an SVG can neither run nor load anything."""
    return Markup(f"data:image/{kind};base64,{base64.b64encode(picture).decode()}")


def _grids(found: Saved) -> dict[str, Heatmap | SweepHeatmap]:
    if isinstance(found, Sweep):
        return {metric: SweepHeatmap(found, metric) for metric in telling_metrics(found.sites)}
    if isinstance(found, Result):
        maps = (Heatmap(found, metric) for metric in telling_metrics(found.sites))
        return {heatmap.metric: heatmap for heatmap in maps if not heatmap.absence}
    return {}


def _metric(grid: Heatmap | SweepHeatmap) -> dict[str, Any]:
    """A picture with one pixel for each cell, and each site's own number."""
    (values, idle), scale, columns = grid.numbers(), grid.scale, grid.columns
    shades = np.nan_to_num(scale.position(values) / scale.top) * len(scale.palette)
    shades = np.where(np.isnan(values), -2, np.minimum(shades, len(scale.palette) - 1)).astype(int)
    colours = np.round(255 * to_rgba_array([*scale.palette, NOT_MEASURED, "none"])).astype("u1")
    imsave(picture := io.BytesIO(), colours[np.where(idle, -1, shades)], format="png")
    own = grid.sites[grid.metric].values.astype(float)
    meaning = wording.SHOWN[grid.metric].meaning
    if isinstance(grid, SweepHeatmap):
        meaning = wording.joined(meaning, grid.units, "A site's number is its worst point's.")
        own = values[np.arange(len(own)), np.nan_to_num(np.abs(values), nan=-1).argmax(axis=1)]
    ran = (~idle).sum(axis=1) > 0
    return {
        "title": wording.SHOWN[grid.metric].title,
        "meaning": meaning,
        "picture": _address("png", picture.getvalue()),
        "across": inert(columns.title),
        "columns": list(map(inert, columns.names)),
        "ticks": [(at / len(columns.names), inert(label)) for at, label in columns.axis.ticks],
        "unit": scale.label,
        "palette": scale.palette[:: len(scale.palette) // 16] + scale.palette[-1:],
        "scale": [(at / scale.top, label) for at, label in scale.ticks],
        "sites": [
            {
                "size": abs(value) if did and math.isfinite(value) else -1,
                "dark": bool(did and scale.position(value) > 0.45 * scale.top),
                "colour": scale.colour(value) if did else "",
                "text": wording.metric_value(grid.metric, value) if did else "did not run",
            }
            for value, did in zip(own.tolist(), ran.tolist(), strict=True)
        ],
    }


def _files(found: Saved, sites: Any) -> dict[str, list[dict[str, Any]]]:
    """Each line has its sites, and its runs of text: their kind, their own sites, and the text."""
    at: dict[str, dict[tuple[int, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    on_line: dict[tuple[str, int], list[int]] = defaultdict(list)
    places = () if sites is None else (sites[n].values.tolist() for n in ("file", "line", "column"))
    for site, (file, line, column) in enumerate(zip(*places, strict=True)):
        at[file][line, column].append(site)
        on_line[file, line].append(site)
    files: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for file, text in found.provenance.sources.items():
        for line, pieces in enumerate(lines_of(text, at[file]), 1):
            runs = groupby(
                pieces, lambda piece: (piece.kind, piece.column * (piece.kind == OPERATOR))
            )
            spans = [
                (kind, at[file].get((line, column)), "".join(piece.text for piece in run))
                for (kind, column), run in runs
            ]
            files[file].append({"sites": on_line.get((file, line)), "spans": spans})
    return files


def _verdict(found: Saved) -> str:
    if isinstance(found, Tuning):
        return sentences.verdict(found)
    if isinstance(found, TrsmStudy):
        return found.verdict
    if isinstance(found, Sweep):
        return found.verdict or f"A sweep over {' and '.join(axis.title for axis in found.axes)}."
    if isinstance(found, Comparison):
        return f"Compilers' options and devices, each set against {found.baseline.name}."
    if not isinstance(found, Result):
        return ""
    return wording.joined(
        found.headline,
        "Blame was not measured, so its causes were not looked for." * (not found.blame),
    )


def _remarks(found: Saved) -> list[tuple[str, str, int | None]]:
    """Each has a heading, a sentence, and perhaps a site."""
    if isinstance(found, Result):
        return [
            (f.kind, wording.joined(f.message, str(f.case or "")), f.site) for f in found.findings
        ]
    if isinstance(found, Sweep):
        return [(where, text, None) for text, where in found.remarks().items()]
    if isinstance(found, Comparison):
        return [(each.name, each.verdict, None) for each in found.configurations[1:]]
    return []
