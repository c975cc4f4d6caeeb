"""`fpviz.export`. The plotting libraries are slow to import, so they wait until it is called."""

import itertools
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fpviz.monitor import Monitor
from fpviz.studies.sweeps.storage import load

if TYPE_CHECKING:
    from fpviz.plots.captions import Saved


def export(
    result: "Saved | str | Path",
    folder: str | Path,
    *,
    formats: str | Sequence[str] = "pdf",
    preset: str = "two-column",
    captioned: bool = False,
    only: str | Sequence[str] = (),
    name: str | None = None,
    monitor: Monitor | None = None,
) -> list[Path]:
    """Write every figure and table of a result, or of its file, and an HTML report.

    The files' names start with `name`, which is by default the file's or the workload's. Returns
    their paths. Raises `fpviz.Error`, and writes nothing, if a person's own file is in the way.
    """
    from fpviz.plots.gallery import slug
    from fpviz.reports.exports import files as contents
    from fpviz.reports.exports.folder import write
    from fpviz.reports.exports.style import Style

    style = Style(
        tuple(dict.fromkeys(each.lower() for each in _listed(formats))), preset, captioned
    )
    if isinstance(result, str | Path):
        found: Saved = load(result)
        name, copy = name or Path(result).stem, Path(result).read_bytes()
    else:
        found, copy = result, contents.netcdf(result)
        name = name or contents.usual_name(found)
    stem = slug(name)
    if stem != name:  # Two names must not become one.
        stem += f"-{zlib.crc32(ascii(name).encode()) & 0xFFFF:04x}"
    files = contents.all_files(found, stem, style, _listed(only), monitor)
    return write(Path(folder), stem, itertools.chain([(f"{stem}.nc", copy)], files))


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
