"""A sampler argument, written as OpenCL C writes a constant one."""

from fpviz.compiler.ir.signature import SAMPLER, SAMPLER_BITS
from fpviz.errors import Error
from fpviz.workload.messages import suggest

_EXAMPLE = '"CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR"'
_DEFAULTS = {
    "NORMALIZED": "CLK_NORMALIZED_COORDS_FALSE",
    "ADDRESS": "CLK_ADDRESS_NONE",
    "FILTER": "CLK_FILTER_NEAREST",
}


def sampler_bytes(given: object, about: str) -> bytes:
    if not isinstance(given, str):
        raise Error(f"{about} is a sampler. Give its flags in `args`, such as {_EXAMPLE}.")
    chosen: dict[str, str] = {}
    for word in (part.strip() for part in given.split("|")):
        flag = word.upper()
        if flag not in SAMPLER_BITS:
            raise Error(f"{word!r} is no flag of a sampler.{suggest(word, SAMPLER_BITS)}")
        if (other := chosen.setdefault(flag.split("_")[1], flag)) != flag:
            raise Error(f"A sampler cannot have both {other} and {flag}.")
    flags = _DEFAULTS | chosen
    if flags["ADDRESS"].endswith("REPEAT") and flags["NORMALIZED"].endswith("FALSE"):
        raise Error(f"{flags['ADDRESS']} needs CLK_NORMALIZED_COORDS_TRUE.")
    return sum(SAMPLER_BITS[flag] for flag in flags.values()).to_bytes(SAMPLER.size, "little")
