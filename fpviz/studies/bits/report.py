"""The report of the bits that each line needs."""

import pandas as pd

from fpviz.reports.report import Report
from fpviz.reports.sections import of_caveats
from fpviz.reports.table import COUNT, Table
from fpviz.results.json_text import records
from fpviz.results.verdict import INVENTED_INPUTS
from fpviz.results.wording import code_at
from fpviz.studies.bits.model import Needs


def describe(needs: Needs) -> Report:
    lines, budget = records(needs.places), needs.places.attrs["max_error"]
    rows = pd.DataFrame(
        {
            "Line": f"{line['file']}:{line['line']}",
            "Bits needed": line["bits"],
            "Of": line["precision"],
            "Source": code_at(needs.provenance.sources, line["file"], line["line"]),
        }
        for line in lines
    )
    note = (
        "The hidden bit is included. Each line is emulated alone, with its own exponent range: "
        "narrowing several at once can go over."
    )
    table = Table("lines", "Lines", note, rows, {"Bits needed": COUNT, "Of": COUNT})
    invented = needs.has_caveat(INVENTED_INPUTS)
    record = {"max_error": budget, "invented_inputs": invented, "lines": lines}
    return Report(
        needs,
        f"The fewest significand bits that keep the error within {budget:g} on these inputs.",
        [table, of_caveats(needs.caveats)],
        record=lambda: record | {"caveats": needs.caveats, "provenance": needs.provenance},
    )
