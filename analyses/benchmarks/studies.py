"""The choice of an FFT, and the study of triangular solves."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import unseen_ffts
from benchmarks.tables import table

import fpviz
from fpviz.fft.candidates import INPUTS
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.scope import Scope

FFT_SEED = 1
# Who chose or for which inputs, which of the scores, and its target.
FFT_ROWS = (
    ("model", "Accuracy", "99%"),
    ("model", "Within 10%", "98%"),
    ("model", "Call within 10%", ""),
    ("model", "Missed", "0%"),
    ("model", "Speed-up", "1.25×"),
    ("model", "Geometric", ""),
    ("model", "Over device double", ""),
    *((kind, "Speed-up", "") for kind in INPUTS.values()),
    ("held out", "Within 10%", ""),
    ("size only", "Within 10%", ""),
    ("size only", "Missed", ""),
    ("size only", "Speed-up", ""),
    ("hindsight", "Speed-up", ""),
)
MIXED_POOLS = ("all", "device")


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
        model = Path(folder, "fft.json")
        found = fpviz.fft.calibrate(options.device, seed=FFT_SEED, output=model)
        unseen = list(unseen_ffts.scores(options.device, model, FFT_SEED))
    written = written_tables(found)
    scores = [*written["scores"], *written["by-families"], *written["by-input"]]
    yield table(
        {"Trials": who, "Score": score, "Target": target}
        | {
            f"{row['Candidates']}, {row['Measure']}": row[score]
            for row in scores
            if row["Candidates"] in MIXED_POOLS
            and who in (row.get("Chosen by"), row.get("Families"), row.get("Input"))
        }
        for who, score, target in FFT_ROWS
    )
    alone = {
        (row["Candidates"], row["Chosen by"]): row
        for row in written["scores"]
        if row["Candidates"] not in MIXED_POOLS and row["Measure"] == "l2"
    }
    yield table(
        {"One library": library}
        | {score: row[score] for score in ("Accuracy", "Within 10%", "Missed", "Speed-up")}
        | {"Hindsight": alone[library, "hindsight"]["Speed-up"]}
        for (library, who), row in alone.items()
        if who == "model"
    )
    yield table(unseen)
    yield f"In {_share_in_doubt(found):.1%} of the trials, the budget was in doubt."
    yield _versions_and_caveats(found, "scipy", "pyvkfft")


def _share_in_doubt(found) -> float:
    """Of the trials with the L2 error: SciPy in float kept the budget, and its bound did not."""
    cases = found.cases.sel(measure="l2", candidate="scipy-float")
    between = (cases["measured"] <= cases["budget"]) & (cases["budget"] < cases["predicted"])
    return float(between.mean())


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
