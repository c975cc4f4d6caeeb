"""The cells of a triage, for the terminal and the page."""

import math

import numpy as np
import xarray as xr

HEADERS = ["Kernel", "Verdict", "Output", "Error", "Rank", "Time, ms", "Share", "Rank", "Analysed"]
HEADERS += ["Worst launch", "Replay differs"]
_LONGEST_NAME = 60


def cells(table: xr.Dataset) -> list[list[str]]:
    total = np.nansum(table.seconds.values) or math.nan
    rows = []
    for row in table.to_dataframe().itertuples():
        shown = [
            (row.error, f"{row.error:.2g}"),
            (row.error, str(row.error_rank)),
            (row.seconds, f"{1000 * row.seconds:,.3f}"),
            (row.seconds / total, f"{row.seconds / total:.0%}"),
            (row.seconds, str(row.time_rank)),
            (0, f"{row.analysed:,} of {row.launches:,}"),
            (row.error, str(row.worst_launch)),
            (row.replay_difference, f"{row.replay_difference:.2g}"),
        ]
        name = row.name if len(row.name) <= _LONGEST_NAME else f"…{row.name[1 - _LONGEST_NAME :]}"
        rows.append(
            [name, row.verdict, row.output, *("-" if math.isnan(n) else text for n, text in shown)]
        )
    return rows


def failures(table: xr.Dataset) -> list[str]:
    pairs = zip(table["name"].values, table.failure.values, strict=True)
    return [f"{name} was not analysed in full. {failure}" for name, failure in pairs if failure]
