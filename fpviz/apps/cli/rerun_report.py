"""What differs from the saved result, for a person at a terminal and as JSON."""

from dataclasses import asdict
from typing import Any

from rich.text import Text

from fpviz.analysis.rerun import Rerun
from fpviz.apps.cli.streams import inert
from fpviz.reports.terminal import heading, render


def rerun_report(rerun: Rerun) -> str:
    lines = (
        Text.assemble("- ", (inert(change.what), "bold"), ". ", inert(change.message))
        for change in (*rerun.conditions, *rerun.numbers)
    )
    if rerun.numbers:
        verdict = Text("The rerun differs from the saved result.", "bold yellow")
    else:
        verdict = Text("Reproduced: every number is the same, bit for bit.", "bold")
    return render(
        [heading("Against the saved result"), *lines, verdict + Text(" Times are not compared.")]
    )


def rerun_record(rerun: Rerun) -> dict[str, Any]:
    changes = {name: list(map(asdict, getattr(rerun, name))) for name in ("conditions", "numbers")}
    return {"rerun": {"reproduced": not rerun.numbers, **changes}}
