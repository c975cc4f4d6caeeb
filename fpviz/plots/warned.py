"""A chart's data for a file that travels with no caption."""

from typing import Any

import pandas as pd

from fpviz.plots.captions import caveats, subjects
from fpviz.results.saved import OUTDATED, STOPPED


def warned_table(chart: Any) -> pd.DataFrame:
    """That of an unfinished or a stale study says so in one more column."""
    table: pd.DataFrame = chart.table()
    every = [caveat for found in subjects(chart).values() for caveat in caveats(found)]
    warning = " ".join(each.message for each in every if each.kind in (STOPPED, OUTDATED))
    return table.assign(warning=warning) if warning else table
