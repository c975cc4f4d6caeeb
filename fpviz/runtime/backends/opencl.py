"""Finds devices and builds programs, where the drivers are loaded. It travels in job files."""

import ctypes
import hashlib
import json
import os
import re
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyopencl as cl

from fpviz.errors import Error, without_folders
from fpviz.runtime.backends import pocl_cache
from fpviz.runtime.job import Build, Device, preference

_MAKERS = {"Portable": "pocl", "NVIDIA": "nvidia", "AMD": "amd", "Intel": "intel"}
_SWITCHES = ("CL_CONFIG_", "POCL_")  # Variables that can change what a driver builds.
_FEATURES = {"cl_khr_fp64": "double precision", "cl_khr_fp16": "half-precision arithmetic"}


def _prepare_for_pocl() -> None:
    # PoCL 7.1 repeats a load after a barrier to save keeping its value, though memory has changed.
    os.environ["POCL_PREGION_VALUE_REMAT"] = "0"
    # It keeps a whole work-group's private arrays, and their shadows, on one thread's stack.
    libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    if hasattr(libc, "pthread_setattr_default_np"):
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**27))
        libc.pthread_setattr_default_np(attributes)


@cache
def _handles() -> dict[Device, Any]:
    _prepare_for_pocl()
    found = {}
    seen: Counter[str] = Counter()
    try:
        platforms = cl.get_platforms()
    except cl.LogicError:  # How a loader says that there is no driver.
        platforms = []
    for platform in platforms:
        fallback = re.sub(r"\W+", "-", platform.name.lower()).strip("-")
        maker = next((key for word, key in _MAKERS.items() if word in platform.name), fallback)
        for handle in platform.get_devices():
            kinds = {"gpu": cl.device_type.GPU, "cpu": cl.device_type.CPU}
            kind = next((name for name, bit in kinds.items() if handle.type & bit), "other")
            stem = maker if kind != "cpu" or maker == "pocl" else f"{maker}-cpu"
            key = stem if kind == "cpu" and not seen[stem] else f"{stem}-{seen[stem]}"
            seen[stem] += 1
            device = Device(
                key=key,
                name=handle.name.strip(),
                platform=platform.name,
                driver=handle.driver_version,
                kind=kind,
                fp64="cl_khr_fp64" in handle.extensions,
                fp16="cl_khr_fp16" in handle.extensions,
                memory=handle.global_mem_size,
                max_allocation=handle.max_mem_alloc_size,
                local_memory=handle.local_mem_size,
                max_work_group=handle.max_work_group_size,
                compute_units=handle.max_compute_units,
            )
            found[device] = handle
    return found


def devices() -> tuple[Device, ...]:
    return tuple(sorted(_handles(), key=preference))


@cache
def _context_for(key: str) -> Any:
    """Kept for good: Intel's runtime frees a context that only its queue refers to."""
    return cl.Context([handle for device, handle in _handles().items() if device.key == key])


@cache
def queue_for(key: str) -> Any:
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    return cl.CommandQueue(_context_for(key), properties=profiling)


@lru_cache(maxsize=48)
def _kernels(key: str, source: str, options: tuple[str, ...], includes: str) -> dict[str, Any]:
    stored = _stored_at(key, source, options, includes)
    if stored and key.startswith("pocl"):
        with pocl_cache.sealed(stored) as salt:
            program = _built(key, source, (*options, salt), includes)
    elif stored and key.startswith("intel-cpu"):  # The one driver that keeps no builds of its own.
        if (program := _restored(key, stored, options)) is None:
            program = _built(key, source, options, includes)
            _store(program.binaries[0], stored)
    else:
        program = _built(key, source, options, includes)
    return {kernel.function_name: kernel for kernel in program.all_kernels()}


def _stored_at(key: str, *build: object) -> Path | None:
    """Where fpviz keeps a build, or the checksums of one that the driver keeps."""
    folder, device = os.environ.get("FPVIZ_BUILD_CACHE"), queue_for(key).device
    if not folder:
        return None
    switches = sorted(item for item in os.environ.items() if item[0].startswith(_SWITCHES))
    identity = repr((device.name, device.driver_version, device.extensions, switches, build))
    name = hashlib.sha256(identity.encode()).hexdigest()
    return Path(folder, name[:2], name)


def _restored(key: str, path: Path, options: tuple[str, ...]) -> Any:
    queue, unreadable = queue_for(key), suppress(OSError, BadZipFile, KeyError, cl.Error)
    with unreadable, ZipFile(path) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        binaries = [archive.read("binary")]
        program = cl.Program(queue.context, [queue.device], binaries).build(list(options))
        path.touch()
        return program
    return None


def _store(binary: bytes, path: Path) -> None:
    """In a zip file for the sake of its checksum, since a damaged binary would be run."""
    partial = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with ZipFile(partial, "w") as archive:
            archive.writestr("binary", binary)
        partial.replace(path)


def _built(key: str, source: str, options: tuple[str, ...], includes: str) -> Any:
    headers, folders = json.loads(includes)
    with tempfile.TemporaryDirectory(prefix="fpviz-") as root, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for folder in folders:
            Path(root, folder).mkdir(parents=True, exist_ok=True)
        for name, text in headers.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text, "utf-8")
        # Drivers disagree about quoting, so each folder gets a name that needs none.
        for index, folder in enumerate(folders):
            Path(root, f"include{index}").symlink_to(Path(root, folder))
        searched = [f"-I{root}/include{index}" for index in range(len(folders))]
        program = cl.Program(queue_for(key).context, source)
        try:
            program.build([*options, *searched])
        except cl.Error as error:
            lines = [line for line in str(error).splitlines() if "error" in line.lower()]
            said = without_folders(" ".join(lines[:3]) or str(error))
            raise Error(f"{key} could not build the kernel: {said}") from None
    return program


def kernels_of(device: Device, build: Build) -> dict[str, Any]:
    for extension in build["extensions"]:
        if extension not in queue_for(device.key).device.extensions:
            feature = _FEATURES.get(extension, "an extension")
            raise Error(f"This needs {feature} ({extension}), which {device.key} does not have.")
    includes = json.dumps([build["headers"], build["include_folders"]])
    return _kernels(device.key, build["source"], tuple(build["options"]), includes)


def reducer_of(device: Device, build: Build) -> tuple[Any, int]:
    """The kernel that folds statistics, and its work-group's size."""
    width = 1 if device.kind == "cpu" else min(128, device.max_work_group)
    kernels = _kernels(device.key, build["reducer"], (f"-DWIDTH={width}",), "[{}, []]")
    return kernels["fpviz_reduce"], width


@cache
def sub_group_size(key: str, local_size: tuple[int, ...]) -> int:
    """What the driver picks for a small kernel, or a warp's 32 where it has no sub-groups."""
    source = "__kernel void probe(__global uint *size) { *size = get_max_sub_group_size(); }"
    try:
        kernel = _kernels(key, source, ("-cl-std=CL3.0",), "[{}, []]")["probe"]
    except Error:
        return 32
    queue, size = queue_for(key), np.zeros(1, "u4")
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, size.nbytes)
    kernel.set_args(buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, local_size, local_size)
    cl.enqueue_copy(queue, size, buffer)
    return int(size[0])
