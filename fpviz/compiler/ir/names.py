"""Relative names for files that were named by absolute paths. Results get published."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Self

ALIAS = re.compile(r"outside-[0-9a-f]{6}/")
_PATH_IN_DIRECTIVE = re.compile(r'(?m)^([ \t]*#.*?)(["<]/.*)')


def are_related(one: str | PurePath, other: str | PurePath) -> bool:
    """Otherwise the way from one to the other spells out a whole absolute path."""
    return os.path.commonpath([os.path.normpath(one), os.path.normpath(other)]) != "/"


def renamed(text: str, names: Mapping[str, str]) -> str:
    """`names` are those of absolute folders, for wherever a path starts with one."""
    if "/" in names:  # Only a file right in it. Any other slash may be a division.
        text = re.sub(r"""(?<=["'<])/(?=[\w.-]+["'>])""", f"{names['/']}/", text)
    folders = "|".join(map(re.escape, sorted(names.keys() - {"/"}, key=len, reverse=True)))
    if not folders:
        return text

    def relative(found: re.Match[str]) -> str:
        name, slash = names[found[1]], found[2] or ""
        return "" if name == "." and slash else name + slash

    pattern = rf"(?:(?<=-I)|(?<![\w./]))({folders})(?:(/+)(?=[\w.])|(?![\w.+-]))"
    return re.sub(pattern, relative, text)


@dataclass(frozen=True)
class Names:
    """What lies in a root is named after that, so that includes find each other in a rerun."""

    roots: tuple[tuple[str, str], ...] = ()  # An absolute folder as it was spelt, and its name.

    def including(self, folders: Iterable[str | PurePath], home: Path, confined: bool) -> Self:
        """Names start at `home`. If `confined`, nothing outside it is really there."""
        roots, home = dict(self.roots), home.resolve()
        for folder in sorted({PurePath(each) for each in folders if PurePath(each).is_absolute()}):
            if any(map(folder.is_relative_to, roots.keys() - {"/"})):
                continue
            is_inside = PurePath(os.path.normpath(folder)).is_relative_to(home)
            is_near = str(folder) == "/" or are_related(folder, home)
            if is_inside or (is_near and not confined):
                roots[str(folder)] = os.path.relpath(folder, home)
            else:
                roots[str(folder)] = _alias(folder)
        return replace(self, roots=tuple(roots.items()))

    def of(self, path: str) -> str:
        for root, name in sorted(self.roots, reverse=True):
            if PurePath(path).is_relative_to(root):
                return str(name / PurePath(path).relative_to(root))
        return path

    def path_of(self, name: str) -> str:
        """Where the file is: an absolute path for an alias, and otherwise the name itself."""
        for root, alias in self.roots:
            if ALIAS.match(alias) and PurePath(name).is_relative_to(alias):
                return str(root / PurePath(name).relative_to(alias))
        return name

    def in_text(self, text: str) -> str:
        return renamed(text, dict(self.roots))

    def in_source(self, text: str) -> str:
        """Only the paths in directives change, so every site stays where it is."""
        return _PATH_IN_DIRECTIVE.sub(lambda found: found[1] + self.in_text(found[2]), text)


def _alias(folder: PurePath) -> str:
    """It keeps the folder's last name, unless that is the person's own."""
    last = PurePath(os.path.normpath(folder)).name
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:6]
    is_private = not last or last == PurePath(os.path.expanduser("~")).name  # noqa: PTH111
    return f"outside-{digest}/{'folder' if is_private else last}"
