"""Builds a source with NVRTC, which needs no driver and no GPU."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from cuda.bindings import nvrtc

from fpviz.errors import Error, without_folders
from fpviz.runtime.backends.cuda.dialect import as_cuda
from fpviz.runtime.backends.storage import including, restore, store, stored_at
from fpviz.runtime.job import Source
from fpviz.scratch import lasting_folder


@dataclass(frozen=True)
class Binary:
    image: bytes  # Machine code, or PTX for a GPU that is newer than this NVRTC.
    symbols: dict[str, str]  # Of its kernels and variables, by the names that the source has.


def _checked(answer: tuple[Any, ...]) -> Any:
    status, *results = answer
    if status:
        raise Error(f"NVRTC failed with {status.name}.")
    return results[0] if len(results) == 1 else results


@cache
def version() -> tuple[int, int]:
    try:
        major, minor = _checked(nvrtc.nvrtcVersion())
    except (RuntimeError, OSError):  # The bindings look for the library only now.
        raise Error("NVRTC, NVIDIA's compiler library, was not found.") from None
    return major, minor


def target_for(capability: int) -> str:
    """Machine code runs on any driver of NVRTC's major version, and PTX on none that is older."""
    known = _checked(nvrtc.nvrtcGetSupportedArchs())
    if capability < min(known):
        raise Error(
            f"NVRTC {version()[0]} no longer builds for compute capability {capability / 10}. "
            "Install those of CUDA 12: pip install 'cuda-bindings<13' nvidia-cuda-nvrtc-cu12 "
            "nvidia-cuda-runtime-cu12"
        )
    nearest = max(each for each in known if each <= capability)
    return f"{'sm' if nearest == capability else 'compute'}_{nearest}"


@cache
def _toolkit_headers() -> list[str]:
    """Options that find cuda_fp16.h and its kin. A recent NVRTC has them within."""
    if version() >= (13, 5):
        return [f"--use-bundled-headers={lasting_folder()}"]
    try:
        from cuda.pathfinder import find_nvidia_header_directory
    except ImportError:
        return []
    folders = (find_nvidia_header_directory(part) for part in ("cudart", "cccl", "nvcc"))
    return [f"-I{folder}" for folder in dict.fromkeys(folders) if folder]


def _expressions(source: Source) -> list[str]:
    """NVRTC makes a template's instance, and tells a mangled name, only if it is asked first."""
    calls = source.get("calls", {}).values()
    variables = (each["address"] for call in calls for each in call["arguments"] if each["address"])
    return list(dict.fromkeys([*(call["address"] for call in calls), *variables]))


def _text(program: Any, size: Any, read: Any) -> bytes:
    _checked(read(program, text := bytearray(_checked(size(program)))))
    return bytes(text)


def compiled(source: Source, target: str) -> Binary:
    """Raises an `Error` that has the compiler's own words."""
    source = as_cuda(source)
    path = stored_at("NVRTC", version(), target, source["source"], *_inputs(source))
    if parts := restore(path, "image", "symbols"):
        return Binary(parts[0], json.loads(parts[1]))
    program = _checked(nvrtc.nvrtcCreateProgram(source["source"].encode(), b"kernel", 0, [], []))
    try:
        binary = _made(program, source, target)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    store(path, image=binary.image, symbols=json.dumps(binary.symbols).encode())
    return binary


def _inputs(source: Source) -> tuple[object, ...]:
    return source["options"], source["headers"], source["include_folders"], _expressions(source)


def _made(program: Any, source: Source, target: str) -> Binary:
    expressions = _expressions(source)
    for expression in expressions:
        _checked(nvrtc.nvrtcAddNameExpression(program, expression.encode()))
    options = [f"--gpu-architecture={target}", "--disable-warnings", *source["options"]]
    options += [] if any(each.startswith("--std=") for each in options) else ["--std=c++17"]
    options += _toolkit_headers() if "calls" in source else []
    with including(source["headers"], source["include_folders"]) as searched:
        encoded = [option.encode() for option in (*options, *searched)]
        [status] = nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)
    if status:
        log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        lines = log.decode(errors="replace").splitlines()
        said = [line for line in lines if re.search(r"\b(error|fatal)\b.*:", line)][:3]
        raise Error(without_folders(" ".join(said)) or status.name)
    image = ptx = _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    if target.startswith("sm_"):
        image = _text(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    symbols = {
        each: _checked(nvrtc.nvrtcGetLoweredName(program, each.encode())).decode()
        for each in expressions
    }
    names = re.findall(r"(?m)^[.\w ]*\.entry (\w+)", ptx.decode(errors="replace"))
    return Binary(image, symbols or {name: name for name in names})
