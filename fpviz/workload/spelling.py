"""Values as a workload file spells them."""

import json
import re
from typing import Any


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def toml_entry(name: str, value: Any, comment: str = "") -> str:
    key = name if re.fullmatch(r"\w+", name, re.ASCII) else toml_value(name)
    entry = f"{key} = {toml_value(value)}"
    return f"{entry}  # {printable(comment)}" if comment else entry


def toml_value(value: Any) -> str:
    """TOML writers drop comments and spread tables over lines, and JSON's strings are TOML's."""
    if isinstance(value, dict):
        return f"{{ {', '.join(toml_entry(key, each) for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, float):  # JSON has no inf.
        return repr(float(value))
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
