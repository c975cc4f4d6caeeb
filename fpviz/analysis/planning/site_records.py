"""The sites of all a workload's kernels, in source order, with what is known before any run."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.dataflow import downstream, promotions, running_sums
from fpviz.analysis.planning.emulation import assign_formats
from fpviz.analysis.planning.settings import Settings
from fpviz.compiler.ir.core import Location, Type
from fpviz.compiler.ir.formats import NATIVE_FORMATS, Format, parse_format
from fpviz.compiler.ir.functions import FLUSHES, Behaviour, behaviour
from fpviz.compiler.ir.products import PRODUCT


@dataclass(frozen=True)
class SiteRecord:
    kernel: str
    index: int  # Among its kernel's sites.
    file: str
    line: int
    column: int
    ordinal: int
    calls: str
    op: str
    type: str
    format: str
    emulated: bool  # It was given a format.
    rounds: bool
    contracted: bool  # The compiler fused it.
    promoted: bool
    sums: bool  # It is a running sum.
    downstream: str  # In hexadecimal, a bit for each site and then each output buffer it feeds.
    flushes: bool = False  # It takes subnormal floats as zero.

    @property
    def arithmetic(self) -> Format:
        return parse_format(self.format)

    @property
    def is_plain(self) -> bool:
        """It computes as its type does anywhere."""
        return self.op != PRODUCT and self.arithmetic == parse_format(self.type)

    def gives_zero_for(self, size: float) -> bool:
        format = self.arithmetic
        return size < (format.smallest_normal if self.flushes else format.smallest / 2)


def site_records(
    builds: Builds, settings: Settings, files: Mapping[str, str], outputs: list[str]
) -> tuple[tuple[SiteRecord, ...], dict[str, int]]:
    """Also the precision of each buffer whose stores are given a format."""
    ranks, functions = {name: rank for rank, name in enumerate(files)}, builds.functions

    def position(location: Location | None) -> tuple[int, ...]:
        if location is None:
            return ()
        here = ranks.get(location.file, len(ranks)), location.line, location.column
        return here + position(location.caller)

    sites = {(kernel, n): site for kernel, f in functions.items() for n, site in enumerate(f.sites)}
    keys = sorted(sites, key=lambda key: (position(sites[key].location), sites[key].ordinal))
    numbered: list[Hashable] = [*keys, *outputs]
    reached = downstream(
        functions, builds.bindings, {key: 1 << n for n, key in enumerate(numbered)}
    )
    promoted = {(kernel, n) for kernel, f in functions.items() for n in promotions(f, files)}
    sums = running_sums(functions, builds.bindings)
    tagged = [((kernel, i.site), i) for kernel, f in functions.items() for i in f.instructions()]
    inexact = {key for key, i in tagged if behaviour(i) in (Behaviour.ROUNDS, Behaviour.REDUCES)}
    inexact |= {
        key for key, i in tagged if settings.emulates and i.result and i.result.type.is_float
    }
    contracted = {key for key, i in tagged if "contracted" in i.flags}
    flushing = {key for key, i in tagged if FLUSHES in i.flags and Type.FLOAT in i.types}
    passed: dict[tuple[str, int | None], set[str]] = defaultdict(set)
    for kernel, argument, buffer in builds.bindings:
        passed[kernel, argument].add(buffer)
    placed = [(sites[key], passed[key[0], sites[key].argument]) for key in keys]
    formats = assign_formats(settings.formats, placed, next(iter(files)))

    records = []
    stored: dict[str, int] = {}
    for key, (site, buffers), format in zip(keys, placed, formats, strict=True):
        own = parse_format(site.format) if site.format else NATIVE_FORMATS[site.type]
        if format and site.op == "store":
            stored |= dict.fromkeys(buffers, format.precision)
        at = site.location
        records.append(
            SiteRecord(
                kernel=key[0],
                index=key[1],
                file=at.file,
                line=at.line,
                column=at.column,
                ordinal=site.ordinal,
                calls=at.calls,
                op=site.op,
                type=site.type.label,
                format=(format or own).name,
                emulated=format is not None,
                rounds=key in inexact,
                contracted=key in contracted,
                promoted=key in promoted,
                sums=key in sums,
                downstream=f"{reached[key]:x}",
                flushes=key in flushing,
            )
        )
    return tuple(records), stored
