"""Error messages that name the file, the line and the key, and suggest what was meant."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from fpviz.errors import Cancelled, Error, trying_to

_MOST_LISTED = 16


def suggest(word: str, choices: Iterable[str], label: str = "Choose from") -> str:
    """A sentence that offers the nearest choice or lists them all. It starts with a space."""
    names = list(choices)
    by_lower_case = {name.lower(): name for name in names}
    if close := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f" Did you mean {by_lower_case[close[0]]!r}?"
    more = ", …" if len(names) > _MOST_LISTED else ""
    return f" {label}: {', '.join(names[:_MOST_LISTED]) or 'none'}{more}."


def require_buffer(name: str, buffers: Collection[str]) -> None:
    if name not in buffers:
        raise Error(f"There is no buffer {name!r}.{suggest(name, buffers, 'Buffers')}")


@contextmanager
def prefixed(words: str) -> Iterator[None]:
    """Says what an error is about."""
    try:
        yield
    except Error as error:
        raise Error(f"{words}{error}") from None


def reading(what: str) -> AbstractContextManager[None]:
    return trying_to(f"read {what}")


@dataclass(frozen=True)
class Place:
    """A key in a TOML file."""

    file: str
    text: str
    keys: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Place":
        return Place(self.file, self.text, self.keys + keys)

    def error(self, message: str) -> Error:
        line = self._line()
        key = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        parts = (f"{self.file}:{line}" if line else self.file, key.removeprefix("."), message)
        return Error(": ".join(filter(None, parts)), self.file, line)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put errors that have no place yet down to this key."""
        try:
            yield
        except Error as error:
            if error.file is not None or isinstance(error, Cancelled):
                raise
            raise self.error(str(error)) from None

    def _line(self) -> int | None:
        """tomllib keeps no positions, so look for each key after the one that holds it."""
        text = re.sub(r"#.*", "", self.text)
        position = None
        for depth, key in enumerate(self.keys):
            if isinstance(key, str):
                name = rf"""(?<![\w-]){re.escape(key)}["']?[ \t]*"""
                as_header = rf"|^[ \t]*\[+[ \t]*(?:\w+\.)?{name}\]"
                pattern = re.compile(rf"{name}[=.]{as_header}", re.MULTILINE)
                found = pattern.search(text, position or 0)
                position = found.end() if found else position
            elif self.keys[:depth] == ("launch",):
                headers = [found.end() for found in re.finditer(r"\[\[\s*launch\s*\]\]", text)]
                position = headers[key] if key < len(headers) else position
        return None if position is None else text.count("\n", 0, position) + 1
