"""The public functions that belong to no study. A study's own function is in its folder."""

import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Unpack

from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.monitor import Monitor
from fpviz.results.result import Result
from fpviz.results.saved import Saved
from fpviz.runtime.devices import list_devices
from fpviz.studies.any_kind import load, report
from fpviz.studies.request import Request

devices = list_devices


def analyze(
    target: workload.Target,
    device: str | None = None,
    samples: int = 29,
    seed: int = 0,
    format: str | Mapping[str | int, str] | Sequence[str] | None = None,
    *,
    rounding: str | None = None,
    gpu: str | None = None,
    max_error: float | None = None,
    norm_only: bool = False,
    blame: bool = True,
    inspect: bool = False,
    timeout: float = 60.0,
    threads: int | None = None,
    scheduler: str | None = None,
    precisions: bool = False,
    keep_samples: bool = False,
    keep_inputs: bool = False,
    select: str | None = None,
    float_float: bool = False,
    monitor: Monitor | None = None,
    **choices: Unpack[workload.Choices],
) -> Result:
    """Analyse a sample, a workload, a capture or kernel files to join. Raises `fpviz.Error`."""
    settings = Settings.among(locals())  # The keywords have its names.
    loaded = Request(target, choices, settings, monitor or Monitor()).load()
    return deque(stages(loaded, settings, monitor), maxlen=1)[0]


def export(
    result: Saved | str | Path,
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
    # The plotting libraries are slow to import.
    from fpviz.plots.gallery import slug
    from fpviz.reports.exports.files import all_files, netcdf, usual_name
    from fpviz.reports.exports.folder import write
    from fpviz.reports.exports.style import Style

    style = Style(tuple(dict.fromkeys(map(str.lower, _listed(formats)))), preset, captioned)
    if isinstance(result, str | Path):
        found, name, copy = load(result), name or Path(result).stem, Path(result).read_bytes()
    else:
        found, name, copy = result, name or usual_name(result), netcdf(result)
    stem = slug(name)
    if stem != name:  # Two names must not become one.
        stem += f"-{zlib.crc32(ascii(name).encode()) & 0xFFFF:04x}"
    files = all_files(report(found), stem, style, _listed(only), monitor)
    return write(Path(folder), stem, chain([(f"{stem}.nc", copy)], files))


def _listed(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
