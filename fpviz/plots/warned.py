"""Data for a file that travels with no caption."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from fpviz.plots.captions import caveats, subjects
from fpviz.results.saved import OUTDATED, STOPPED, Saved


def warned(table: pd.DataFrame, sources: Iterable[Saved]) -> pd.DataFrame:
    """That of an unfinished or a stale study says so in one more column."""
    every = [caveat for found in sources for caveat in caveats(found)]
    warning = " ".join(each.message for each in every if each.kind in (STOPPED, OUTDATED))
    return table.assign(warning=warning) if warning else table


def warned_table(chart: Any) -> pd.DataFrame:
    return warned(chart.table(), subjects(chart).values())
