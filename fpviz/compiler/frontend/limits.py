"""How large a program may be. A few lines can expand to more than any machine has memory for."""

import re
import resource
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fpviz.errors import Error
from fpviz.scratch import scratch_folder

MEBIBYTE = 2**20
# After preprocessing: in all, and without the tables of numbers.
TEXT_BYTES, CODE_BYTES = 32 * MEBIBYTE, 8 * MEBIBYTE
PREPROCESSING_SECONDS = 5
BRIEF_SECONDS = 1  # What clang gets through in this time needs no measuring.
# LLVM's, unoptimised and with helpers inlined. An operation takes from 3 to 20.
FILE_INSTRUCTIONS, FUNCTION_INSTRUCTIONS = 2_000_000, 400_000
# A driver takes about 200 kB to build the shadow of each.
KERNEL_OPERATIONS = 16_000
# A driver compiles constants into each build, at over 100 bytes of memory for each.
CONSTANT_BYTES, INITIAL_BYTES = 8 * MEBIBYTE, 256 * MEBIBYTE
TOOL_BYTES, WORKER_BYTES = 1536 * MEBIBYTE, 3072 * MEBIBYTE
OUTPUT_BYTES = 512 * MEBIBYTE  # Of a list of tokens or a syntax tree, which Python then reads.
COMPILING_SECONDS = 120

ADVICE = "Look for a macro, a helper or a template that repeats another, or for a huge array."
_NUMBER = r"[-+]?\.?\d(?:[eEpP][-+]|[\w.])*+\s*+"
_ITEM = rf"(?:{_NUMBER}|\{{\s*+(?:{_NUMBER},?\s*+)++\}}\s*+)"
_LIST = re.compile(rf"(?<=[{{,])\s*+(?:{_ITEM},\s*+)++", re.ASCII)
_OUT_OF_MEMORY = re.compile(
    rb"(?m)^(LLVM ERROR: out of memory|terminate .*bad_alloc|.*error: .* out of source locations)"
)


class TooLarge(Error):
    pass


def too_large(name: str, why: str) -> Error:
    return TooLarge(f"{name} is too large to analyse: {why}. {ADVICE}")


def out_of_memory(name: str, limit: int) -> Error:
    return too_large(name, f"compiling it takes over {limit // MEBIBYTE:,} MiB of memory")


def without_tables(text: str, keep_positions: bool = False, shortest: int = 2**12) -> str:
    """Lists of plain numbers, of so many characters or more, are cut down to their last item."""

    def cut(found: re.Match[str]) -> str:
        if len(found[0]) < shortest:
            return found[0]
        lines = found[0].split("\n") if keep_positions else []
        return "\n".join(" " * len(line) for line in lines)

    return _LIST.sub(cut, text)


def lower_limit(process: int, kind: int, limit: int) -> None:
    """One that is lower already stays."""
    with suppress(OSError):  # It may have ended.
        soft, hard = resource.prlimit(process, kind)
        if soft == resource.RLIM_INFINITY or limit < soft:
            resource.prlimit(process, kind, (limit, hard))


def run_limited(
    command: Sequence[str],
    given: bytes,
    name: str,
    folder: Path | None = None,
    seconds: int = COMPILING_SECONDS,
    output_bytes: int = OUTPUT_BYTES,
) -> subprocess.CompletedProcess[bytes]:
    """Runs a tool of LLVM's on its standard input. `name` is what a refusal calls that."""
    with scratch_folder() as scratch:
        output, messages = Path(scratch, "output"), Path(scratch, "messages")
        with (
            output.open("wb") as stdout,
            messages.open("wb") as stderr,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=folder
            ) as tool,
        ):
            # In time, since it has yet to read its input. `preexec_fn` is unsafe with threads.
            lower_limit(tool.pid, resource.RLIMIT_CORE, 0)
            lower_limit(tool.pid, resource.RLIMIT_DATA, TOOL_BYTES)
            lower_limit(tool.pid, resource.RLIMIT_FSIZE, output_bytes)
            lower_limit(tool.pid, resource.RLIMIT_CPU, seconds)
            tool.communicate(given)
        if max(output.stat().st_size, messages.stat().st_size) >= output_bytes:
            raise too_large(name, f"it expands to over {output_bytes // MEBIBYTE} MiB of text")
        said = messages.read_bytes()
        if tool.returncode == -signal.SIGXCPU:
            raise too_large(name, f"reading it takes over {seconds} s")
        if tool.returncode and _OUT_OF_MEMORY.search(said):
            raise out_of_memory(name, TOOL_BYTES)
        return subprocess.CompletedProcess(command, tool.returncode, output.read_bytes(), said)
