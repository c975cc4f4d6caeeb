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
