"""The choice of an FFT, and the study of triangular solves."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import table

import fpviz
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.scope import Scope

FFT_SEED = 1
# Who chose, which of the scores, and its target.
FFT_ROWS = (
    ("model", "Accuracy", "99%"),
    ("model", "Within 10%", ""),
    ("model", "Missed", "under 0.5%"),
    ("model", "Speed-up", "1.5×"),
    ("model", "Over device double", ""),
    ("held out", "Accuracy", ""),
    ("size only", "Accuracy", ""),
    ("size only", "Missed", ""),
    ("size only", "Speed-up", ""),
    ("hindsight", "Speed-up", ""),
)


def written_tables(found) -> dict[str, list[dict[str, str]]]:
    """Each of a study's tables, as rows from headings to the cells that a reader sees."""
    return {
        name: [dict(zip(each.records, row, strict=True)) for row in each.cells()]
        for name, each in fpviz.report(found).tables.items()
    }


def _versions_and_caveats(found, *libraries: str) -> str:
    versions = found.provenance.versions
    used = ", ".join(f"{name} {versions[name]}" for name in libraries if name in versions)
    return " ".join([f"With {used}.", *(caveat.message for caveat in found.caveats)])


def fft_section(options: argparse.Namespace) -> Iterator[str]:
    with TemporaryDirectory() as folder:  # The model that `fpviz.fft` uses stays as it is.
        found = fpviz.fft.calibrate(options.device, seed=FFT_SEED, output=Path(folder, "fft.json"))
    written = written_tables(found)
    scores = [*written["scores"], *written["by-families"]]
    yield table(
        {"Chosen by": who, "Score": score, "Target": target}
        | {
            f"{row['Candidates']}, {row['Measure']}": row[score]
            for row in scores
            if who in (row.get("Chosen by"), row.get("Families"))
        }
        for who, score, target in FFT_ROWS
    )
    yield _versions_and_caveats(found, "scipy", "pyvkfft")


def trsm_section(options: argparse.Namespace) -> Iterator[str]:
    *_, found = stages(options.device, Scope(precisions=(32,)), fpviz.Monitor())
    written = written_tables(found)
    # Conditions rise, so the last row of each system is its worst.
    hardest = {
        (measure, row["System"]): {"Measure": measure} | row
        for measure in ("forward", "residual")
        for row in written[measure]
    }
    yield table(_without(row, "Type") for row in hardest.values())
    if "clblast" in written:
        yield table(_without(row, "Type", "Difference", "CLBlast's") for row in written["clblast"])
    yield _versions_and_caveats(found, "scipy", "CLBlast")


def _without(row: dict[str, str], *headings: str) -> dict[str, str]:
    return {heading: cell for heading, cell in row.items() if heading not in headings}
