"""A browser tab's private folder, which holds what was uploaded to it."""

import os
import re
import shutil
import weakref
from pathlib import Path

from fpviz.compiler.frontend.languages import KERNEL_SUFFIXES
from fpviz.errors import Error
from fpviz.scratch import lasting_folder
from fpviz.workload.captures import LAUNCH_MARKS
from fpviz.workload.files import is_foreign

LIMIT_MEGABYTES = 256


def safe_name(name: str) -> str:
    """A path that stays inside its folder. A dropped folder keeps its layout, for `#include`."""
    parts = (part for part in re.split(r"[/\\]", name) if part.strip(". "))
    # A compiler would read a leading "-" or "@" as an option or a file of options.
    return "/".join(re.sub(r"^[-@]|[\x00-\x1f\x7f-\x9f]", "_", part) for part in parts) or "_"


class Uploads:
    def __init__(self) -> None:
        self.folder = lasting_folder()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.sizes: dict[str, int] = {}  # In order of arrival.

    def add(self, name: str, contents: bytes) -> str:
        name = safe_name(name)
        others = {other: size for other, size in self.sizes.items() if other != name}
        if sum(others.values()) + len(contents) > LIMIT_MEGABYTES * 10**6:
            raise Error(
                f"{name} was not kept: a tab holds at most {LIMIT_MEGABYTES} MB of uploads. "
                "For larger data, start the dashboard with `fpviz serve WORKLOAD`."
            )
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
        except OSError as error:
            raise Error(f"{name} was not kept: {error.strerror}.") from error
        self.sizes = others | {name: len(contents)}
        return name

    def remove(self, name: str) -> None:
        if self.sizes.pop(name := safe_name(name), None) is not None:
            (self.folder / name).unlink()

    def target(self) -> Path | None:
        """A result or a zip that came last; or else the latest workload, or the latest kernel."""
        latest = list(reversed(self.sizes))
        # A dropped capture has a kernel.cl too. Its folder is the one that holds all the files.
        marked = any(Path(name).name in LAUNCH_MARKS for name in latest)
        if marked and not latest[0].lower().endswith((".nc", ".zip", ".toml")):
            return self.folder / os.path.commonpath([Path(name).parent for name in latest])
        for names, suffixes in (
            (latest[:1], (".nc", ".zip")),
            (latest, ".toml"),
            (latest, KERNEL_SUFFIXES),
            (latest, ".cuh"),  # Alone, it holds the kernel.
        ):
            for name in names:
                if name.lower().endswith(suffixes):
                    return self.folder / name
        # A run of it then says what it is.
        return next(filter(is_foreign, (self.folder / name for name in latest)), None)
