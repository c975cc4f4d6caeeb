"""What every plot offers."""

from typing import Any, Protocol

import pandas as pd


class Chart(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def caption(self) -> str: ...

    @property
    def inches(self) -> tuple[float, float]: ...

    def plot(self) -> Any:
        """A HoloViews object, with options for both backends."""

    def table(self) -> pd.DataFrame: ...


def noted(records: pd.DataFrame, note: str) -> pd.DataFrame:
    """Data that merge or omit something say so in a last column, since CSV has no comments."""
    if not note or records.empty:
        return records
    name = "note"
    while name in records:  # An output or a parameter may be called that.
        name += "_"
    return records.assign(**{name: [note, *[""] * (len(records) - 1)]})
