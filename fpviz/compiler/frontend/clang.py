"""Runs clang on a compilation, and controls which headers it sees."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fpviz.compiler.frontend import limits
from fpviz.compiler.frontend.limits import run_limited, without_tables
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.errors import Error
from fpviz.scratch import scratch_folder

# Bitcode on which no pass has run. -O0 would drop the bodies of `inline` functions.
TO_BITCODE = """-O1 -Xclang -disable-llvm-passes -Xclang -disable-lifetime-markers
    -g -fdebug-compilation-dir=/ -fno-discard-value-names -emit-llvm -c -o -""".split()
TO_SYNTAX = "-O1 -fsyntax-only -Xclang -ast-dump=json".split()
# LLVM drops an access at a constant index past a private array, so no run could find it.
_ALWAYS = """--no-default-config -ffp-contract=on -Wno-everything -Werror=array-bounds
    -fno-crash-diagnostics -fintegrated-cc1""".split()

_StandIns = Mapping[str, str] | None  # Texts to read in place of the files of these names.
_FIRST_ERROR = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error: ", re.MULTILINE)


def joined_source(compilation: Compilation) -> str:
    """The sources in one text that still knows their names and lines."""
    return "".join(
        f"#line 1 {json.dumps(source.name, ensure_ascii=False)}\n{source.text}\n\n"
        for source in compilation.sources
    )


def include_folders(compilation: Compilation) -> list[str]:
    """Where headers are looked for, in order; relative ones start at the compilation's folder."""
    beside = [str(Path(compilation.names.path_of(s.name)).parent) for s in compilation.sources]
    given = [option[2:] for option in compilation.options if option.startswith("-I")]
    return list(dict.fromkeys([*beside, *given, "."]))


def macro_lines(options: Sequence[str]) -> str:
    """The directives that the -D and -U among these stand for."""
    lines = []
    for option in options:
        name, equals, meaning = option[2:].partition("=")
        if option.startswith(("-D", "-U")):
            lines.append(f"#undef {name.partition('(')[0]}\n")
        if option.startswith("-D"):
            lines.append(f"#define {name} {meaning if equals else 1}\n")
    return "".join(lines)


def explain(messages: str) -> Error:
    messages = re.sub(r"(?m)^(\d+ errors? generated.*|In file included from .*)\n", "", messages)
    messages = re.sub(r"(?m)^\./", "", messages).strip()
    if missing := re.search(r"error: '(.+?)' file not found", messages):
        messages += (
            f"\nIf {missing[1]} is in another folder, name that folder with -I, on the command line"
            " or in the workload's `options`."
        )
    elif macro := re.search(r"(?:undeclared \w+|unknown type name) '(\w+)'", messages):
        messages += (
            f"\nIf the host program defines {macro[1]}, pass -D{macro[1]}=VALUE on the command line"
            " or in the workload's `options`. If another file does, name that file first, on the"
            " command line or in `source`."
        )
    place = _FIRST_ERROR.search(messages)
    return Error(messages, place[1], int(place[2])) if place else Error(messages)


class Clang:
    """A confined compilation sees only the files really in its folder, and in the `library`."""

    def __init__(
        self, path: Path, compilation: Compilation, library: Path | None, scratch: Path
    ) -> None:
        self.compilation, self.scratch = compilation, scratch
        self._path, self._folder, self._library = path, compilation.folder.resolve(), library
        self._given = {self.place(file.name): file.text for file in compilation.given_headers}
        self._visible = {
            str(file): file
            for folder in ([self._folder, library, scratch] if compilation.confined else [])
            for file in (folder.rglob("*") if folder else ())
            if folder and file.is_file() and file.resolve().is_relative_to(folder)
        }

    def place(self, name: str) -> str:
        return os.path.normpath(self._folder / self.compilation.names.path_of(name))

    def file(self, name: str) -> Path | None:
        """The one on disk that clang reads by this name, if it can."""
        if self.compilation.confined:
            return self._visible.get(self.place(name))
        return self._folder / name if (self._folder / name).is_file() else None

    def expand(
        self,
        options: Sequence[str],
        text: str,
        stand_ins: _StandIns = None,
        most: int = limits.TEXT_BYTES,
    ) -> subprocess.CompletedProcess[bytes]:
        """Preprocesses, and so refuses at once what would expand too far."""
        bounds = {"seconds": limits.PREPROCESSING_SECONDS, "output_bytes": most}
        run = self.run([*options, "-E", "-P"], text, stand_ins, **bounds)
        is_long = len(run.stdout) > limits.CODE_BYTES
        if is_long and len(without_tables(run.stdout.decode("latin-1"))) > limits.CODE_BYTES:
            why = f"it expands to over {limits.CODE_BYTES // limits.MEBIBYTE} MiB of code"
            raise limits.too_large(self.compilation.name, why)
        return run

    def run(
        self, options: Sequence[str], text: str, stand_ins: _StandIns = None, **bounds: int
    ) -> subprocess.CompletedProcess[bytes]:
        texts = self._given | {self.place(name): each for name, each in (stand_ins or {}).items()}
        stored = dict(self._visible)
        for number, (name, each) in enumerate(texts.items()):
            stored[name] = self.scratch / f"given{number}"
            stored[name].write_text(each, "utf-8")
        command = [str(self._path), *_ALWAYS, *options]
        command += ["-MMD", "-MT", "module", "-MF", str(self.scratch / "headers")]
        if stored or self.compilation.confined:
            stored |= {str(file): file for file in self.scratch.glob("*.pch")}
            files = [
                {"type": "file", "name": name, "external-contents": str(file)}
                for name, file in stored.items()
            ]
            overlay = {"version": 0, "use-external-names": False, "roots": files}
            overlay["fallthrough"] = not self.compilation.confined
            (self.scratch / "overlay").write_text(json.dumps(overlay, ensure_ascii=False), "utf-8")
            command += ["-ivfsoverlay", str(self.scratch / "overlay")]
        name = self.compilation.name
        return run_limited([*command, "-"], text.encode(), name, self._folder, **bounds)

    def output(
        self, options: Sequence[str], text: str, stand_ins: _StandIns = None, **bounds: int
    ) -> bytes:
        run = self.run(options, text, stand_ins, **bounds)
        if run.returncode:
            raise explain(run.stderr.decode(errors="replace"))
        return run.stdout

    def headers(self) -> tuple[tuple[SourceFile, ...], list[str]]:
        """The person's headers that the last run read, and those that it was let do without."""
        rule = (self.scratch / "headers").read_text("utf-8", "replace").replace("\\\n", " ")
        paths = shlex.split(re.sub("['\"]", r"\\\g<0>", rule).replace("$$", "$"))[1:]
        found, absent = [], []
        for name in dict.fromkeys(str(Path(path)) for path in paths):
            place, file = self.place(name), self._folder / name
            if any(own and file.is_relative_to(own) for own in (self._library, self.scratch)):
                continue
            if place in self._given:
                found.append(SourceFile(name, self._given[place]))
            elif real := self.file(name):
                found.append(SourceFile(name, real.read_text("utf-8-sig", errors="replace")))
            else:
                absent.append(name)
        return tuple(found), absent


@contextmanager
def clang_for(path: Path, compilation: Compilation, library: Path | None) -> Iterator[Clang]:
    with scratch_folder() as scratch:
        yield Clang(path, compilation, library, Path(scratch).resolve())
