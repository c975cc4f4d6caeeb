"""Why clang rejected a piece of device code, in words that name what fpviz lacks."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from fpviz.compiler.frontend.clang import explain
from fpviz.compiler.frontend.cuda.tokens import Token
from fpviz.errors import Error

# By a token, or by two in a row.
_CONSTRUCTS = {
    r"<<<": "dynamic parallelism, a launch from a kernel",
    r"(nvcuda|wmma|rocwmma|cutlass|cute) ::|__builtin_amdgcn_(mfma|wmma)\w*": "tensor cores",
    r"(cub|hipcub|rocprim) ::": "CUB in device code",
    r"thrust ::": "Thrust in device code",
    r"cuda ::|__pipeline_\w+|memcpy_async": "libcu++, pipelines and asynchronous copies",
    r"(cu|hip|roc)rand\w*": "cuRAND's random numbers in device code",
    r"cuda(Malloc|Free|Graph|Stream|Device)\w*": "CUDA's runtime in device code",
    r"asm|__asm|__asm__": "inline PTX or other assembly",
    r"tex\w*(Lod|Grad|gather|Cubemap\w*)|surf\w+Layered\w+": "this kind of texture or surface",
    r"__nv_fp[468]\w*": "8-bit floats; --format emulates them",
    r"this_cluster|this_multi_grid": "groups that are larger than a block",
    r"clock|clock64": "clocks",
    r"(malloc|free) \(": "memory that a kernel allocates",
    r"(erfc?inv|erfcx|normcdfinv|cyl_bessel_i[01]|[jy][01n])f? \(": "a function that OpenCL lacks",
}


def refusal(
    message: str, tokens: Sequence[Token], failures: Mapping[str, Error], absent: Sequence[str]
) -> Error:
    """`message` is clang's, about these tokens. `failures` are of what has been left out."""
    quoted = re.findall(r"\w+", " ".join(re.findall("'(.*?)'", message)))
    if earlier := next((failures[word] for word in quoted if word in failures), None):
        return earlier
    for token, following in pairwise(tokens):
        for pattern, construct in _CONSTRUCTS.items():
            if re.match(f"({pattern}) ", f"{token.text} {following.text} "):
                return token.location.error(f"fpviz cannot analyse {construct} ({token.text})")
    error = explain(message)
    if absent and re.search("undeclared|unknown type|no template|no member", message):
        missing = f"\nThese headers were not found, and may need -I: {', '.join(absent)}."
        return Error(f"{error}{missing}", error.file, error.line)
    return error
