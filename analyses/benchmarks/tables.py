"""Markdown tables."""

from collections.abc import Iterable, Mapping


def table(records: Iterable[Mapping[str, object]]) -> str:
    """A row for each record and a column for each key. A cell that a record lacks is empty."""
    records = list(records)
    names = list(dict.fromkeys(name for record in records for name in record))
    cells = ([str(record.get(name, "")) for name in names] for record in records)
    header, *rows = (f"| {' | '.join(row)} |" for row in (names, *cells))
    return "\n".join([header, "|---" * len(names) + "|", *rows])
