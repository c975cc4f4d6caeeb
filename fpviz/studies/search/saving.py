"""A workload with other inputs, as files that stand on their own."""

import io
import os
import re
import shutil
import tomllib
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from fpviz.errors import Error, trying_to
from fpviz.results import destinations
from fpviz.results.saved import Provenance
from fpviz.workload import compiler_options
from fpviz.workload.files import read_text
from fpviz.workload.model import Buffer, Workload
from fpviz.workload.spelling import toml_entry
from fpviz.workload.views.view import INFERRED

_WITH_DATA = ("buffers", "constants")
_HEADING = "# The worst inputs that a search found."


@dataclass(frozen=True)
class Bundle:
    text: str  # The workload. Empty if its launches came from Python.
    data: Mapping[str, bytes]
    sources: Mapping[str, str]
    folder: str  # Where the sources are, if that is known.


def restated(
    workload: Workload, origin: Provenance, changed: Collection[str], kernel: str | None
) -> tuple[str, dict[str, bytes]]:
    """Its text and data files. The text takes in the command line's parameters and options."""
    document, data = tomllib.loads(origin.workload), {}
    if "launch" not in document:
        return "", {}
    for group in _WITH_DATA:
        for name, table in document.get(group, {}).items():
            is_seeded = group == "buffers" and origin.seed and "fill" in table
            if name in changed or is_seeded or (isinstance(table, dict) and "file" in table):
                document[group][name], contents = _as_file(name, workload.buffers[name], table)
                data[document[group][name]["file"]] = contents
    compilation = workload.program.compilation
    if compilation.module:
        data[compilation.module_name] = compilation.module
    if not workload.program.is_merged:
        document["options"] = compiler_options.to_text(origin.options)
        document |= {"sub_group_size": size} if (size := compilation.sub_group_size) else {}
    document["params"] = origin.params
    document["launch"] = _listed(document["launch"])
    for launch in document["launch"]:
        launch |= {"kernel": kernel} if kernel else {}
        if not workload.program.is_merged:
            launch.pop("options", None)
    return _text(document), data


def _as_file(name: str, buffer: Buffer, old: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
    table = {key: old[key] for key in ("shape", "type", "view") if key in old}
    contents, element = buffer.contents(), buffer.element
    if "view" in old or element.name == INFERRED or not buffer.shape:
        return table | {"file": f"{name}.bin", "format": "raw", "skip": 0}, contents.tobytes()
    np.save(stream := io.BytesIO(), contents)
    return {"shape": list(buffer.shape)} | table | {"file": f"{name}.npy"}, stream.getvalue()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(document: Mapping[str, Any]) -> str:
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    plain = {key: value for key, value in document.items() if key not in (*tables, "launch")}
    parts = [(_HEADING, plain), *((f"[{key}]", table) for key, table in tables.items())]
    parts += [("[[launch]]", launch) for launch in document["launch"]]
    return "\n".join(
        "\n".join([title, *(toml_entry(k, v) for k, v in table.items() if v != ""), ""])
        for title, table in parts
        if table
    )


def _moved(bundle: Bundle, sources: str, data: str) -> str:
    """The text, for when its sources' paths start at one folder and its data is in another."""
    if not bundle.text:
        raise Error("These launches came from Python, so there is no workload file to write.")
    document = tomllib.loads(bundle.text)

    def from_sources(name: str) -> str:
        return os.path.normpath(PurePosixPath(sources, name))

    for table in (document, *document["launch"]):
        if "source" in table:
            table["source"] = [*map(from_sources, _listed(table["source"]))]
        if "options" in table:
            table["options"] = re.sub(
                r"(?<![^\s'\"])-I\s*([^\s'\"]+)",
                lambda found: f"-I{from_sources(found[1])}",
                " ".join(_listed(table["options"])),
            )
    for table in (each for group in _WITH_DATA for each in document.get(group, {}).values()):
        if isinstance(table, dict) and "file" in table:
            table["file"] = f"{data}/{table['file']}"
    return _text(document)


def _files(bundle: Bundle, name: str, home: str | None) -> Iterator[tuple[str, bytes]]:
    """Without a `home` for the sources, they are copied, deep enough for any `..` in a name."""
    folder = f"{PurePosixPath(name).stem}_files"
    buffers = {n: b for n, b in bundle.data.items() if n.endswith((".npy", ".bin"))}
    files = {f"{folder}/{each}": contents for each, contents in buffers.items()}
    if home is None:
        copied = {n: text.encode() for n, text in bundle.sources.items()}
        copied |= {n: contents for n, contents in bundle.data.items() if n not in buffers}
        depth = max((PurePosixPath(each).parts.count("..") for each in copied), default=0)
        home = "/".join([folder, *["kernel"] * depth])
        files |= {f"{home}/{each}": contents for each, contents in copied.items()}
    for each, contents in files.items():
        if not (place := PurePosixPath(os.path.normpath(each))).is_relative_to(folder):
            raise Error(f"{each!r} would lie outside the workload's folder.")
        yield str(place), contents
    yield name, _moved(bundle, home, folder).encode()


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".toml":
        raise Error(f"A workload's name must end in .toml, and {path} does not.")
    for taken in filter(os.path.lexists, (path, path.with_name(f"{path.stem}_files"))):
        raise Error(f"Will not overwrite {taken}. Choose another name, or remove it first.")
    destinations.check_destination(path)


def _is_at_home(bundle: Bundle) -> bool:
    try:
        texts = bundle.sources.items()
        return bool(bundle.folder) and all(read_text(Path(bundle.folder, n)) == t for n, t in texts)
    except Error:
        return False


def write(bundle: Bundle, path: Path) -> None:
    """It names the sources where they are, so that it tests later edits too."""
    check_destination(path)
    home = os.path.relpath(bundle.folder, path.parent.resolve()) if _is_at_home(bundle) else None
    files = dict(_files(bundle, path.name, home))
    with trying_to(f"write {path}"):
        try:
            for name, contents in files.items():
                (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
                (path.parent / name).write_bytes(contents)
        except OSError:
            shutil.rmtree(path.with_name(f"{path.stem}_files"), ignore_errors=True)
            raise


def zipped(bundle: Bundle) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, contents in _files(bundle, "worst.toml", None):
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return stream.getvalue()
