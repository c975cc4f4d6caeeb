"""Which format each site is given."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fpviz.analysis.planning.launched import given_by
from fpviz.compiler.ir.core import Function, Site
from fpviz.compiler.ir.formats import NATIVE_FORMATS, Format, parse_format
from fpviz.compiler.passes.arithmetic.transfers import Transfers
from fpviz.errors import Error
from fpviz.workload.model import Workload

_PLACE = re.compile(r"(?:(?P<file>.*[^\d:].*?):)?(?P<line>\d+)(?:-(?P<last>\d+)|:(?P<column>\d+))?")
_EVERYWHERE = ("", "*")
STORAGE = "-storage"


@dataclass(frozen=True)
class Emulation:
    """What stands after "WHERE=" in a choice."""

    format: Format
    storage_only: bool  # It rounds the loads and stores of buffers, and leaves arithmetic alone.

    @property
    def name(self) -> str:
        return self.format.name + STORAGE if self.storage_only else self.format.name

    def applies_to(self, site: Site) -> bool:
        return not self.storage_only or site.op in ("load", "store")


def parse_emulation(text: str) -> Emulation:
    name, found = re.subn(r"(?i)[-_: ]storage(?=([-_:]sat)?$)", "", str(text).strip())
    return Emulation(parse_format(name), bool(found))


def _parts(choice: str) -> tuple[str, Emulation]:
    where, _, name = choice.rpartition("=")
    return where.strip(), parse_emulation(name)


def is_storage_only(wanted: Sequence[str]) -> bool:
    return bool(wanted) and all(emulation.storage_only for _, emulation in map(_parts, wanted))


def choices(given: str | Mapping[str | int, str] | Sequence[str] | None) -> tuple[str, ...]:
    """Each is "FORMAT" for the whole kernel, or "WHERE=FORMAT". Later ones win."""
    if isinstance(given, Mapping):
        given = [f"{where}={name}" for where, name in given.items()]
    if not isinstance(given, str | Sequence | None):
        raise Error(f"format must be a name, or a mapping from places to names, not {given!r}.")
    listed = tuple(map(str, [given] if isinstance(given, str) else given or ()))
    for choice in listed:
        _parts(choice)
    return listed


def with_transfers(workload: Workload, function: Function, wanted: Sequence[str]) -> Function:
    """Refuses a format for a buffer if it would pass over some of the floats there."""
    transfers = Transfers(given_by(workload, function.name))
    chosen = list(map(_parts, wanted))
    named = {where for where, _ in chosen} & workload.buffers.keys()
    if any(emulation.storage_only and where in _EVERYWHERE for where, emulation in chosen):
        named = set(workload.buffers)
    passed = {launch.arguments for launch in workload.launches if launch.kernel == function.name}
    for position, access in transfers.missed(function) if named else ():
        for buffer in sorted(named & {arguments[position] for arguments in passed}):
            how = "this atomic changes floats in a way that is no sum, minimum, maximum or exchange"
            if access.op != "atomic":
                how = f"this {access.op} moves its floats as integers that fpviz cannot place"
            raise access.location.error(
                f"the buffer {buffer!r} cannot be given a format, since {how}. Give the format to "
                "lines instead, or access the buffer as floats."
            )
    return transfers(function)


def _covers(where: str, site: Site, buffers: Collection[str], main_file: str) -> bool:
    if where in _EVERYWHERE or where in buffers:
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
    for where, emulation in map(_parts, wanted):
        rows = [row for row, site in enumerate(sites) if _covers(where, *site, main_file)]
        if where and not rows:
            names = sorted({buffer for _, buffers in sites for buffer in buffers})
            raise Error(
                f"{where!r} has no floating-point operation. Give LINE, FIRST-LAST or LINE:COLUMN, "
                f"with FILE: in front for another file, or a buffer: {', '.join(names)}."
            )
        rows = [row for row in rows if emulation.applies_to(sites[row][0])]
        if emulation.storage_only and not rows:
            raise Error(
                f"{emulation.name} would change nothing: {repr(where) if where else 'the kernel'} "
                "loads no floats from a buffer, and stores none."
            )
        for row in rows:
            assigned[row] = emulation.format
    for (site, _), format in zip(sites, assigned, strict=True):
        if format and not format.fits_in(NATIVE_FORMATS[site.type]):
            raise site.location.error(
                f"this is a {site.type.label}, which cannot hold every {format.name} number. Only "
                "narrower formats can be emulated; --precisions tries wider ones."
            )
    return assigned
