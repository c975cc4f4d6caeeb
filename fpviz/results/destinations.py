"""Whether a file can be written, found out before the work that it is to hold."""

import os
from pathlib import Path

from fpviz.errors import Error

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"  # With which every saved result starts.


def check_destination(path: str | Path) -> None:
    """Raise `Error` if a save to `path` is bound to fail."""
    try:
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            reason = "it is a folder" if target.is_dir() else "it is not a regular file"
        elif not target.parent.is_dir():
            reason = f"there is no folder {target.parent}"
        elif not os.access(target.parent, os.W_OK):
            reason = "its folder is read-only"
        elif target.exists() and not os.access(target, os.W_OK):
            reason = "it is read-only"
        else:
            return
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise Error(f"Cannot save {path}: {reason}.")
