"""A table: full numbers for CSV, and rounded ones for a reader."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from fpviz.results.wording import power_of_ten

Writer = Callable[[Any], str]
TIMED = "Times are the device's, without transfers."

BITS, COUNT, SHARE = "{:z.1f}".format, "{:,.0f}".format, "{:z.0%}".format


def scientific(number: float) -> str:
    return f"{number:.2e}" if number else "0"


def significant(number: float) -> str:
    return f"{number:#.3g}" if number < 99.95 else f"{number:,.0f}"


def times(median: Any, fastest: Any, slowest: Any) -> dict[str, Any]:
    """From seconds, for one row or for all."""
    return {"Median (ms)": median * 1e3, "Fastest": fastest * 1e3, "Slowest": slowest * 1e3}


# Columns of these names need no writer of their own.
_USUAL: dict[str, Writer] = {
    "Relative error": scientific,
    **dict.fromkeys(times(0, 0, 0), significant),
    **dict.fromkeys(["Rounds", "Changed"], COUNT),
}


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # Of its files in an export, after "table-".
    title: str
    note: str
    records: pd.DataFrame
    numbers: Mapping[str, Writer] = field(default_factory=dict)  # How each such column is written.
    minor: bool = False  # Only an export has it.

    def __post_init__(self) -> None:
        """A column that holds nothing is left out."""
        object.__setattr__(self, "records", self.records.dropna(axis="columns", how="all"))
        object.__setattr__(self, "numbers", {**_USUAL, **self.numbers})

    @property
    def headers(self) -> list[str]:
        return list(self.records.columns)

    @property
    def numeric(self) -> list[bool]:
        return [name in self.numbers for name in self.headers]

    def only(self, headers: Collection[str]) -> "Table":
        return replace(self, records=self.records.loc[:, self.records.columns.isin(headers)])

    def cells(self, typeset: bool = False) -> list[list[str]]:
        """`typeset` is for print: 1.20×10⁻², and not 1.20e-02."""

        def text(header: str, cell: object) -> str:
            if pd.isna(cell):
                return "–" if typeset else "-"
            if isinstance(cell, str) or header not in self.numbers:
                return str(cell)
            return _typeset(self.numbers[header](cell)) if typeset else self.numbers[header](cell)

        rows = self.records.itertuples(index=False)
        return [list(map(text, self.headers, row)) for row in rows]


def _typeset(number: str) -> str:
    def power(found: re.Match[str]) -> str:
        return {0: "", 1: "×10¹"}.get(exponent := int(found[1]), f"×{power_of_ten(exponent)}")

    return re.sub(r"e([+-]\d+)$", power, number).replace("inf", "∞")
