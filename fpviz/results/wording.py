"""How numbers and sites are written in plots and reports."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr

from fpviz.compiler.ir.formats import parse_format
from fpviz.results.metrics import METRICS, Metric
from fpviz.results.result import Inspection

_BLAME = (
    "Each site's share of the outputs' error: where error is born. Colour is the share's size, "
    "and a share may be negative."
)
SHOWN = METRICS | {"blame": Metric("Blame", _BLAME, "share")}

_CODE_WIDTH, _FILE_WIDTH = 48, 18
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def shown_in(sites: xr.Dataset) -> list[str]:
    """A file has only the metrics that there were when it was saved."""
    return [name for name in SHOWN if name in sites]


def power_of_ten(exponent: int) -> str:
    return {0: "1", 1: "10"}.get(exponent, f"10{str(exponent).translate(_SUPERSCRIPT)}")


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")  # Rounded first, or 999.9 µs would read "1e+03 µs".
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:g} {unit}"
    return f"{seconds * 1e9:g} ns"


def wait(seconds: float) -> str:
    """Roughly, as a forecast deserves."""
    if seconds < 90:
        return f"{10 * math.ceil(seconds / 10)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def relative_error(error: float) -> str:
    if not math.isfinite(error):
        return "unknown" if math.isnan(error) else "not finite"
    return f"{error:.2e}" if error else "0"


def significant_bits(output: xr.Dataset) -> tuple[float, float]:
    """The least and the median over the elements; NaN where none was measured."""
    bits = output.significant_bits.values if "significant_bits" in output else np.empty(0)
    bits = bits[~np.isnan(bits)]
    return (float(bits.min()), float(np.median(bits))) if bits.size else (math.nan, math.nan)


def metric_value(metric: str, value: float) -> str:
    if math.isnan(value):
        return "not measured"
    return {"bits": "{:.1f} bits", "count": "{:,.0f}", "share": "{:z.0%}"}[
        SHOWN[metric].unit
    ].format(value)


def brief(metric: str, value: float) -> str:
    """In six characters or so, and with no unit."""
    if math.isnan(value):
        return "–"
    if SHOWN[metric].unit == "count" and value >= 1e6:
        return f"{value:.1e}".replace("e+0", "e").replace("e+", "e")
    return metric_value(metric, value).removesuffix(" bits")


def digits(number: float, precision: int) -> str:
    """Enough of them to tell it from every other number of that precision."""
    return f"{number:.{math.ceil(precision * math.log10(2)) + 1}g}"


def reference_digits(number: float, precision: int) -> str:
    """A few more than a value has."""
    return digits(number, min(precision + 10, 53))


def line_labels(sites: xr.Dataset) -> list[str]:
    """A line for each site, and the file where there are several."""
    paths = {str(file) for file in sites.file.values}
    names = {path: _tail(PurePath(path).name) for path in paths}
    counts = Counter(names.values())
    short = {path: name if counts[name] == 1 else path for path, name in names.items()}
    places = zip(sites.file.values, sites.line.values, strict=True)
    return [f"{short[file]}:{line}" if len(paths) > 1 else f"line {line}" for file, line in places]


def _tail(name: str) -> str:
    return name if len(name) <= _FILE_WIDTH else f"…{name[1 - _FILE_WIDTH :]}"


def numbered(labels: Sequence[str]) -> list[str]:
    """Those that are alike get #1, #2 and so on."""
    counts, seen, distinct = Counter(labels), Counter[str](), []
    for label in labels:
        seen[label] += 1
        distinct.append(f"{label} #{seen[label]}" if counts[label] > 1 else label)
    return distinct


def site_labels(sites: xr.Dataset) -> list[str]:
    """A line and an operator. No two are alike: a column tells them apart, or else a number."""
    parts = list(zip(line_labels(sites), sites.op.values, sites.column.values, strict=True))
    on_line, in_column = Counter(part[:2] for part in parts), Counter(parts)
    labels = [
        f"{line}:{column}  {op}"
        if on_line[line, op] > in_column[line, op, column]
        else f"{line}  {op}"
        for line, op, column in parts
    ]
    return numbered(labels)


def label_key(labels: Iterable[str]) -> str:
    """What a reader must be told of these labels of sites."""
    text = "\n".join(labels)
    return joined(
        "A line's number may be followed by a column." if re.search(r"\d:\d+  ", text) else "",
        "# numbers the copies of an operator, as in a function that is called from several places."
        if re.search(r"(?m)  \S+ #\d+$", text)
        else "",
    )


def site_places(sites: xr.Dataset) -> list[str]:
    """What tells each site from the others."""
    columns: list[Any] = [
        sites[name].values for name in ("type", "op", "file", "line", "column", "calls")
    ]
    if "format" in sites.data_vars:  # In a sweep it may be an axis.
        columns[0] = list(map(kind, columns[0], sites["format"].values))
    return [
        f"{type} {op} at {file}:{line}:{column}" + (f", in {calls}" if calls else "")
        for type, op, file, line, column, calls in zip(*columns, strict=True)
    ]


def site_code(sites: xr.Dataset, sources: Mapping[str, str]) -> list[str]:
    """The line of text that each site is on."""
    lines = {name: dict(enumerate(text.split("\n"), 1)) for name, text in sources.items()}
    places = zip(sites.file.values.tolist(), sites.line.values.tolist(), strict=True)
    return [lines.get(file, {}).get(line, "") for file, line in places]


def histogram_terms(inspection: Inspection) -> str:
    counted, nonfinite = inspection.counted, inspection.nonfinite
    return joined(
        f"Sampled: about {counted:.2%} of the work-items." if counted < 1 else "",
        f"Not finite, and left out: {nonfinite:,}." if nonfinite else "",
    )


def kind(type: str, format: str) -> str:
    return type if parse_format(type).name == format else f"emulated {format}"


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def code_at(sources: Mapping[str, str], file: str, line: int) -> str:
    lines = sources.get(file, "").split("\n")
    code = lines[line - 1].strip() if 0 < line <= len(lines) else ""
    return code if len(code) <= _CODE_WIDTH else code[: _CODE_WIDTH - 3] + "..."
