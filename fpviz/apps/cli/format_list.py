"""Ranges, formats and the bits that each line needs, for a person at a terminal."""

from collections.abc import Iterator

import xarray as xr
from rich.console import RenderableType
from rich.text import Text

from fpviz.compiler.ir.formats import FORMATS, Overflow
from fpviz.reports.terminal import code_at, heading, render, table
from fpviz.results.format_fit import (
    FITS,
    OVER,
    SUBNORMAL,
    UNDER,
    compared_formats,
    fit,
    ranged_sites,
)
from fpviz.results.result import Result

_SIGNS = {FITS: ".", OVER: ">", SUBNORMAL: "s", UNDER: "<"}
_OVERFLOW = {Overflow.INFINITY: "infinity", Overflow.NAN: "NaN", Overflow.SATURATE: "saturates"}
ROUNDINGS = (
    ("nearest", "ieee", "To nearest, ties to even"),
    ("up", "upward", "Toward +infinity"),
    ("down", "downward", "Toward -infinity"),
    ("zero", "toward-zero", "Toward zero"),
    ("stochastic[:BITS]", "average, sr", "Up or down by closeness, with BITS random bits (32)"),
    ("up-or-down", "random, ud", "Up or down with equal chance"),
    ("rr[:BITS]", "", "Monte Carlo arithmetic on results, at a virtual precision of BITS"),
    ("pb[:BITS]", "", "The same on operands"),
    ("mca[:BITS]", "full", "The same on both"),
)


def format_list() -> str:
    headers = ("Format", "Overflow", "Significand bits", "Least", "Least normal", "Largest")
    rows = [
        (
            f.name,
            _OVERFLOW[f.overflow],
            str(f.precision),
            *(f"{size:.5g}" for size in (f.smallest, f.smallest_normal, f.largest)),
        )
        for f in FORMATS.values()
    ]
    more = (
        "ieee-eXmY has X exponent bits and Y stored fraction bits. Add -sat to any name to "
        "saturate in place of overflowing.\n"
    )
    roundings = table(("Rounding", "Also called", "Meaning"), ROUNDINGS, left=3)
    return render([table(headers, rows, left=2), Text(more), roundings])


def ranges(result: Result) -> Iterator[RenderableType]:
    sites = ranged_sites(result)
    yield heading("Ranges")
    if not sites.sizes["site"]:
        yield Text("No site had a finite result other than zero.")
        return
    ends = list(zip(sites["magnitude_min"].values, sites["magnitude_max"].values, strict=True))
    fits = {f.name: [fit(low, high, f) for low, high in ends] for f in compared_formats(sites)}
    roomy = [name for name, column in fits.items() if set(column) == {FITS}]
    columns = {
        name: ["".join(_SIGNS[word] for word in each.split(", ")) for each in column]
        for name, column in fits.items()
        if name not in roomy
    }
    places = zip(*(sites[name].values for name in ("file", "line", "column", "op")), strict=True)
    rows = zip(
        (f"{file}:{line}:{column} {op}" for file, line, column, op in places),
        (f"{low:.1e} to {high:.1e}" for low, high in ends),
        *columns.values(),
        strict=True,
    )
    yield table(("Site", "Magnitudes", *columns), rows, left=2)
    yield Text(
        "Magnitudes are those of the reference's results, zeros apart. In a format, . fits, > "
        "overflows, s is subnormal, and < goes below the least subnormal."
        + f" Every site fits the range of {', '.join(roomy)}."
        * bool(roomy),
        "dim",
    )


def bits_report(needs: xr.Dataset, sources: dict[str, str]) -> str:
    columns = (needs[name].values.tolist() for name in ("file", "line", "bits", "precision"))
    rows = [
        (f"{file}:{line}", f"{bits} of {precision}", code_at(sources, file, line))
        for file, line, bits, precision in zip(*columns, strict=True)
    ]
    terms = (
        f"The fewest significand bits, the hidden one included, that keep the error within "
        f"{needs.attrs['max_error']:g} on these inputs. Each line is emulated alone, with its own "
        "exponent range: narrowing several at once can go over."
    )
    return render([table(("Line", "Bits needed", "Source"), rows, left=3), Text(terms, "dim")])
