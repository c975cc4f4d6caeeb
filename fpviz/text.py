"""People's text, made safe to show."""

from collections.abc import Callable, Sequence


def inert(text: str, shows: Callable[[str], bool] = str.isprintable) -> str:
    """One line, with control and invisible characters spelt out, so that none acts or hides."""
    return "".join(
        character if shows(character) else ascii(character)[1:-1]
        for character in text.expandtabs(4)
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def first_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def inert_lines(text: str) -> str:
    return "\n".join(map(inert, text.split("\n")))
