"""Writing a guess out as a commented workload file, for a person to edit."""

import json
import re
from typing import Any

from fpviz.ir.program import Compilation
from fpviz.workload import options
from fpviz.workload.guessing import Entry, Guess

# Results say that their inputs are invented for as long as a workload has this line.
INVENTED = "# These inputs are invented. Delete this line once they are your own."


def render(guess: Guess, compilation: Compilation) -> str:
    [source] = compilation.sources
    lines = [
        INVENTED,
        "# Rounding error depends on the data: put in your own sizes and values.",
        f"source = {_value(source.name)}",
    ]
    if compilation.options:
        lines.append(f"options = {_value(options.to_text(compilation.options))}")
    lines += ["", "[params]", *_entries(guess.params)]
    lines += [
        "",
        '# A fill is a number or an expression, such as "normal(1000, 1)" or',
        '# "sin(i / 10)". For your own data, write { file = "data.npy" }.',
        "[buffers]",
        *_entries(guess.buffers),
        "",
        "[[launch]]",
        f"kernel = {_value(guess.kernel)}",
        f"global = {_value(guess.global_size)}",
    ]
    if guess.local_size:
        lines.append(f"local = {_value(guess.local_size)}")
    if guess.args:
        lines.append(f"args = {_value(guess.args)}")
    return "\n".join(lines) + "\n"


def _entries(entries: dict[str, Entry]) -> list[str]:
    return [
        f"{_key(name)} = {_value(entry.value)}  # {' '.join(entry.comment.split())}"
        for name, entry in entries.items()
    ]


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _value(name)


def _value(value: Any) -> str:
    """TOML writers drop comments and spread tables over lines, and JSON's scalars are TOML's."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
