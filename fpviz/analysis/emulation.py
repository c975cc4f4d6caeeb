"""Which format each site is given."""

import re
from collections.abc import Collection, Mapping, Sequence

from fpviz.errors import Error
from fpviz.ir.core import Site
from fpviz.ir.formats import NATIVE_FORMATS, Format, parse_format

_PLACE = re.compile(r"(?:(?P<file>.*[^\d:].*?):)?(?P<line>\d+)(?:-(?P<last>\d+)|:(?P<column>\d+))?")


def choices(given: str | Mapping[str | int, str] | Sequence[str] | None) -> tuple[str, ...]:
    """Each is "FORMAT" for the whole kernel, or "WHERE=FORMAT". Later ones win."""
    if isinstance(given, Mapping):
        given = [f"{where}={name}" for where, name in given.items()]
    if not isinstance(given, str | Sequence | None):
        raise Error(f"format must be a name, or a mapping from places to names, not {given!r}.")
    listed = tuple(map(str, [given] if isinstance(given, str) else given or ()))
    for choice in listed:
        parse_format(choice.rpartition("=")[2])
    return listed


def _covers(where: str, site: Site, buffers: Collection[str], main_file: str) -> bool:
    if where in ("", "*") or where in buffers:
        return True
    at, place = site.location, _PLACE.fullmatch(where)
    if place is None or (place["file"] or main_file) != at.file:
        return False
    on_line = int(place["line"]) <= at.line <= int(place["last"] or place["line"])
    return on_line and int(place["column"] or at.column) == at.column


def assign_formats(
    wanted: Sequence[str], sites: Sequence[tuple[Site, Collection[str]]], main_file: str
) -> list[Format | None]:
    """Each site comes with the buffers that it loads or stores. None leaves a site as it is."""
    assigned: list[Format | None] = [None] * len(sites)
    for choice in wanted:
        where, _, name = (part.strip() for part in choice.rpartition("="))
        rows = [row for row, site in enumerate(sites) if _covers(where, *site, main_file)]
        if where and not rows:
            names = sorted({buffer for _, buffers in sites for buffer in buffers})
            raise Error(
                f"{where!r} has no floating-point operation. Give LINE, FIRST-LAST or LINE:COLUMN, "
                f"with FILE: in front for another file, or a buffer: {', '.join(names)}."
            )
        for row in rows:
            assigned[row] = parse_format(name)
    for (site, _), format in zip(sites, assigned, strict=True):
        if format and not format.fits_in(NATIVE_FORMATS[site.type]):
            raise site.location.error(
                f"this is a {site.type.label}, which cannot hold every {format.name} number. Only "
                "narrower formats can be emulated; --precisions tries wider ones."
            )
    return assigned
