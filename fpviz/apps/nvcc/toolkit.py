"""A folder laid out like CUDA's toolkit, for Makefiles and CMake that look for one.

It has `bin/nvcc`, the headers, and the runtime's client as each library that programs name.
"""

import hashlib
import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

import fpviz
from fpviz.apps.cudart import interface
from fpviz.apps.nvcc.tools import Tools
from fpviz.compiler import toolchain
from fpviz.compiler.frontend.cuda import dialect
from fpviz.compiler.toolchain import caches
from fpviz.errors import trying_to

CLIENT = "src/client.o"  # Its symbols are weak, so that every object can have a copy.
_HEADERS = Path(__file__).resolve().parent / "include"
_PACKAGE_FOLDER = str(Path(fpviz.__file__).resolve().parents[1])
_MACROS = Path(dialect.__file__).parent / "prelude" / "macros.h"
# Headers that amount to another.
_SAME = {
    "cuda_runtime.h": """builtin_types.h channel_descriptor.h cuda_profiler_api.h
        cuda_gl_interop.h cuda_texture_types.h device_atomic_functions.h device_functions.h
        device_launch_parameters.h driver_functions.h driver_types.h host_defines.h math_functions.h
        texture_fetch_functions.h texture_types.h vector_functions.h""",
    "cuda_fp16.h": "cuda_bf16.h hip/hip_fp16.h hip/hip_bf16.h",
    "device_libraries.h": """cooperative_groups.h cooperative_groups/memcpy_async.h
        cooperative_groups/reduce.h cooperative_groups/scan.h cub/cub.cuh cub/block/block_load.cuh
        cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/block/block_store.cuh
        cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh cuda/barrier cuda/pipeline cuda_pipeline.h
        cuda_pipeline_primitives.h hip/hip_cooperative_groups.h""",
    "hip/hip_runtime.h": "hip/hip_runtime_api.h",
    "device_libraries.h cuda_fp16.h": "mma.h",
} | {
    f"{name} device_libraries.h": f"cuda/std/{name}"
    for name in "array cmath cstddef cstdint functional limits type_traits utility".split()
}
_HIP_NAMES = {
    "hipDeviceProp_t": "cudaDeviceProp",
    "hipDeviceAttribute_t": "cudaDeviceAttr",
    "hipPointerAttribute_t": "cudaPointerAttributes",
    "hipHostFree": "cudaFreeHost",
    "hipHostMalloc": "cudaMallocHost",
    "hipErrorOutOfMemory": "cudaErrorMemoryAllocation",
    "hipErrorInvalidHandle": "cudaErrorInvalidResourceHandle",
    "hipDeviceAttributeMultiprocessorCount": "cudaDevAttrMultiProcessorCount",
    "hipMemcpyHtoD(...)": "cudaMemcpy(__VA_ARGS__, cudaMemcpyHostToDevice)",
    "hipMemcpyDtoH(...)": "cudaMemcpy(__VA_ARGS__, cudaMemcpyDeviceToHost)",
    "hipMemcpyDtoD(...)": "cudaMemcpy(__VA_ARGS__, cudaMemcpyDeviceToDevice)",
    "hipMemcpyWithStream": "cudaMemcpyAsync",
    "HIP_SYMBOL(symbol)": "symbol",
} | {f"hipHostMalloc{n}": f"cudaHostAlloc{n}" for n in ("Default", "Portable", "Mapped")}
_OWN_LAYOUTS = ("cudaDeviceProp", "cudaFuncAttributes", "cudaPointerAttributes", "cudaTextureDesc")
_LIBRARIES = ("cudart", "cudart_static", "amdhip64")
_EMPTY_LIBRARIES = ("cuda", "cudadevrt")
# The loader reads these before Python starts. `fpviz capture` preloads a recorder of OpenCL, which
# would be fpviz's own here.
_STARTER = """unset LD_PRELOAD OPENCL_LAYERS
LD_LIBRARY_PATH={libraries}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}} exec "$@"
"""


def toolkit(tools: Tools) -> Path:
    """Its path stays the same when fpviz is upgraded, since build folders remember it."""
    whose = hashlib.sha256(repr((sys.executable, _PACKAGE_FOLDER)).encode()).hexdigest()[:8]
    folder = caches.root() / f"cuda-{whose}"
    inputs = [*sorted(_HEADERS.iterdir()), _MACROS, Path(__file__)]
    texts = [interface.VERSION.encode(), bytes(toolchain.home()), *map(Path.read_bytes, inputs)]
    version, stamp = hashlib.sha256(b"".join(texts)).hexdigest(), folder / "made-from"

    def is_current() -> bool:
        return stamp.exists() and stamp.read_text() == version

    with trying_to(f"make {folder}"):
        if not is_current():
            with FileLock(f"{folder}.lock"):  # `make -j` starts many at once.
                if not is_current():
                    _make(folder, tools)
                    stamp.write_text(version)
    return folder


def _python(module: str) -> list[str]:
    """Runs a module of this very fpviz, whatever the environment says."""
    code = f"import sys, runpy; sys.path.insert(0, {_PACKAGE_FOLDER!r}); "
    return [sys.executable, "-P", "-c", code + f"runpy.run_module({module!r}, run_name='__main__')"]


def _make(folder: Path, tools: Tools) -> None:
    home = shlex.quote(str(toolchain.home()))
    script = f'#!/bin/sh\n[ -n "$FPVIZ_HOME" ] || export FPVIZ_HOME={home}\n'
    script += f'exec {shlex.join(_python("fpviz"))} nvcc "$@"\n'
    files = {f"include/{path.name}": path.read_text("utf-8") for path in _HEADERS.iterdir()}
    for originals, names in _SAME.items():
        includes = "".join(f"#include <{each}>\n" for each in originals.split())
        files |= {f"include/{name}": includes for name in names.split()}
    constants = re.findall(r"(?m)^#define CUDART_\w+ [^(].*\n", _MACROS.read_text("utf-8"))
    files |= {
        "include/cuda_runtime_api.h": "".join(_api_header()),
        "include/math_constants.h": "".join(["#pragma once\n#include <math.h>\n", *constants]),
        "include/hip/hip_runtime.h": "\n".join(_hip_header()),
        "src/generated.h": "\n".join(_generated()),
        "bin/nvcc": script,
        "bin/hipcc": script,
        "nvvm/libdevice/README": "CMake takes a folder for a toolkit only if it has this one.\n",
    }
    shutil.rmtree(folder / "include", ignore_errors=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
        (folder / name).chmod(0o755 if name.startswith("bin/") else 0o644)
    client, libraries = folder / CLIENT, folder / "lib64"
    options = ["-x", "c", "-O2", "-fPIC", "-c", f"-I{folder}/include", f"-I{folder}/src"]
    tools.run([tools.cxx, *options, interface.FOLDER / "client.c", "-o", client], quiet=True)
    weakened = [f"--weaken-symbol={name}*" for name in ("cuda", "__cuda", "__fpviz")]
    tools.run([tools.binutil("objcopy"), "--wildcard", *weakened, client], quiet=True)
    shutil.rmtree(libraries, ignore_errors=True)
    libraries.mkdir()
    for name in (*_LIBRARIES, *_EMPTY_LIBRARIES):
        members = [client] if name in _LIBRARIES else []
        tools.run([tools.binutil("ar"), "rcs", libraries / f"lib{name}.a", *members], quiet=True)
    if not (folder / "lib").is_symlink():
        (folder / "lib").symlink_to("lib64")


def _api_header() -> Iterator[str]:
    """Code that was compiled with NVIDIA's headers must not reach what has another layout here."""
    for name, parameters in interface.functions().items():
        if any(each.type in _OWN_LAYOUTS for each in parameters):
            yield f"#pragma redefine_extname {name} __fpviz_{name}\n"
    yield "#line 1\n" + (interface.FOLDER / "api.h").read_text("utf-8")


def _generated() -> Iterator[str]:
    libraries = shlex.quote(":".join(toolchain.ensure().folders("lib")))
    command = [
        "/bin/sh",
        "-c",
        _STARTER.format(libraries=libraries),
        "sh",
        *_python("fpviz.apps.cudart"),
        _PACKAGE_FOLDER,
        str(toolchain.home()),
        interface.VERSION,
    ]
    spelt = ("".join(f"\\{byte:03o}" for byte in word.encode()) for word in command)
    yield "#define SERVER_COMMAND " + ", ".join(f'"{word}"' for word in spelt)
    yield f"#define MOST_PARAMETERS {interface.MOST_PARAMETERS}"
    for name, parameters in interface.functions().items():
        declared = ", ".join(each.text for each in parameters) or "void"
        pieces = ", ".join(f"PIECE({each.name})" for each in parameters) or "{0}"
        call = f'ask("{name}", {len(parameters)}, (Piece[]){{{pieces}}})'
        yield f"cudaError_t {name}({declared}) {{ return {call}; }}"
    errors = interface.enumerators("cudaError")
    for function, is_name in (("cudaGetErrorName", True), ("cudaGetErrorString", False)):
        yield f"const char *{function}(cudaError_t error) {{"
        for name, (_, meaning) in errors.items():
            text = json.dumps(name if is_name else meaning or name)
            yield f"  if (error == {name}) return {text};"
        yield '  return "unrecognized error code";\n}'


def _hip_header() -> Iterator[str]:
    """HIP's names for the same things, and the macros that its device code has too."""
    yield "#pragma once\n#include <cuda_runtime.h>\n#define __HIP_PLATFORM_AMD__ 1"
    renamed = {
        name.replace("cudaDevAttr", "hipDeviceAttribute").replace("cuda", "hip"): name
        for name in [*interface.names(), "cudaOccupancyMaxPotentialBlockSize"]
    }
    yield from (f"#define {name} {meaning}" for name, meaning in (renamed | _HIP_NAMES).items())
    macros = _MACROS.read_text("utf-8").replace("\\\n", "")
    yield from re.findall(r"(?m)^#define (?:HIP_|hip).*", macros)
    yield ""
