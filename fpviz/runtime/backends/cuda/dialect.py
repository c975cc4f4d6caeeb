"""OpenCL C as CUDA C++, so that generated code and the files of `device/` have one source.

`opencl.cuh` has the types and the built-ins. This table has the spellings that no macro can change.
It is meant for fpviz's own text, and a person's OpenCL C gets here only by way of the IR.
"""

import re
from collections.abc import Callable, Iterator
from importlib.resources import files

from fpviz.runtime.job import Source

PRELUDE, GEOMETRY = "opencl.cuh", "fpviz_geometry"

_SCALARS = "u?char|u?short|u?int|u?long|half|float|double"
_LANES = "2|3|4|8|16"
_MODE = "(?:_(rt[ezpn]))?"
_LOCAL_POINTER = re.compile(r"__local\s+([\w\s]+?)\s*\*\s*(?:restrict\s+)?(\w+)")


def _with_local_arguments(kernel: re.Match[str]) -> str:
    """A block has one piece of dynamic shared memory, so each is passed as its place in that."""
    pointers = "".join(
        f" {type} *{name} = ({type} *)(fpviz_shared + {name}_start);"
        for type, name in _LOCAL_POINTER.findall(kernel[0])
    )
    return _LOCAL_POINTER.sub(r"uint \2_start", kernel[0]) + pointers


_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+OPENCL\b.*": "",
    r"\b__kernel\b[^{;]*\{": _with_local_arguments,
    r"\b__local\b(?=[\w\s]+[\[;,])": "__shared__",  # It declares memory, and no pointer.
    # NVRTC passes over an alignment that is less than the type's, and a GPU then faults.
    r"(\w+) __attribute__\(\(may_alias, aligned\((\d+)\)\)\)": r"aligned_to<\1, \2>",
    r"__attribute__\(\(vec_type_hint\(\w+\)\)\)": "",
    rf"\bas_((?:{_SCALARS})(?:{_LANES})?)\b": r"reinterpreted<\1>",
    rf"\bconvert_((?:{_SCALARS})(?:{_LANES})?)(_sat)?{_MODE}\b": lambda found: (
        f"converted<{found[1]}, {int(bool(found[2]))}, {found[3] or 'usual'}>"
    ),
    rf"\bvload_half({_LANES})?\b": lambda found: f"load_halves<{found[1] or 1}>",
    rf"\bvstore_half(?:{_LANES})?{_MODE}\b": lambda found: f"store_halves<{found[1] or 'rte'}>",
    rf"\bvload({_LANES})\b": r"load_vector<\1>",
    rf"\bvstore(?:{_LANES})\b": "store_vector",
    rf"\(((?:{_SCALARS}|real)(?:{_LANES}))\)\(": r"\1(",  # C++ would read a cast and a comma.
    r"\.s([\da-f])\b": r"[0x\1]",
    r"(?<!signed )\bchar\b": "signed char",  # Beside an Arm processor, it has no sign.
    r"\batom_(?=\w+\()": "atomic_",
    r"\b(?:half|fast)_(?=[a-z]+\d*\()": "",  # The accurate function is good enough for these.
}

_LOOSE = ["--fmad=true", "--prec-div=false", "--prec-sqrt=false"]
# NVRTC rounds division and square roots correctly, and has no counterpart of the other options.
_OPTIONS = {
    "-cl-fast-relaxed-math": [*_LOOSE, "--use_fast_math"],
    "-cl-unsafe-math-optimizations": _LOOSE,
    "-cl-mad-enable": ["--fmad=true"],
    "-cl-denorms-are-zero": ["--ftz=true"],
}


def prelude() -> str:
    return (files(__package__) / PRELUDE).read_text("utf-8")


def _respelt(text: str) -> str:
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return text


def _options(source: Source) -> Iterator[str]:
    yield "--device-as-default-execution-space"
    given = source["options"]
    yield from (option for option in given if option.startswith(("-D", "-U")))
    own = dict.fromkeys(each for option in given for each in _OPTIONS.get(option, ()))
    yield from own
    if "--fmad=true" not in own and re.search(r"#pragma OPENCL FP_CONTRACT OFF", source["source"]):
        yield "--fmad=false"


def as_cuda(source: Source) -> Source:
    if "calls" in source:  # It is CUDA already.
        return source | {"options": [each for each in source["options"] if each[:4] != "-cl-"]}
    # In the namespace, OpenCL's names hide CUDA's. The kernels keep theirs.
    opening = f'{prelude()}\nnamespace opencl {{ extern "C" {{\n#line 1\n'
    return Source(
        source=f"{opening}{_respelt(source['source'])}\n}} }}\n",
        options=list(_options(source)),
        extensions=[],
        headers={name: _respelt(text) for name, text in source["headers"].items()},
        include_folders=source["include_folders"],
    )
