"""Reads a launch that the OpenCL Intercept Layer saved with CaptureReplay."""

import filecmp
import re
from dataclasses import replace

from fpviz.text import counted
from fpviz.workload.captures.captured_images import Image
from fpviz.workload.captures.launch import (
    Code,
    Given,
    LaunchFiles,
    Memory,
    Pointer,
    RecordedLaunch,
    sampler_flags,
)
from fpviz.workload.files import MAX_MODULE_BYTES

MARKS = ("kernelName.txt", "worksizes.txt", "enqueueNumber.txt")
_MAX_ARGUMENT_BYTES = 2**16
_ARGUMENT = re.compile(r"(?:Argument(\d{1,4})\.bin|Local(\d{1,4})\.txt)")
_DUMP = re.compile(r"Enqueue_(\d+)_Kernel_.*_Arg_(\d+)_(Buffer|Image)_(\d+)(?:\.bin|_\w+\.raw)")


def identify(files: LaunchFiles) -> tuple[int, str]:
    return _numbers(files, "enqueueNumber.txt", 1)[0], files.text("kernelName.txt").strip()


def read(files: LaunchFiles) -> RecordedLaunch:
    (number, kernel), names = identify(files), set(files.names())
    rows = [line.split() for line in files.text("worksizes.txt").splitlines() if line.strip()]
    rank = len(rows[0]) if rows else 0
    if not 1 <= rank <= 3 or [len(row) for row in rows] != [rank] * 3:
        raise files.broken("worksizes.txt needs three lines, each with a number for each dimension")
    sizes = _numbers(files, "worksizes.txt", 3 * rank)
    whole, local, offset = (tuple(sizes[row * rank :][:rank]) for row in range(3))

    pointers = _pointers(files, number, names)
    indices = [int(found[1] or found[2]) for name in names if (found := _ARGUMENT.fullmatch(name))]
    count = max([*indices, *pointers], default=-1) + 1
    arguments = [_argument(files, index, names, pointers.get(index)) for index in range(count)]
    return RecordedLaunch(
        files.path,
        number,
        kernel,
        _code(files, names),
        whole,
        local if any(local) else (),
        offset,
        tuple(arguments),
    )


def _numbers(files: LaunchFiles, name: str, count: int) -> list[int]:
    words = files.text(name).split()
    if len(words) != count or not all(re.fullmatch(r"[0-9]{1,19}", word) for word in words):
        raise files.broken(f"{name} does not hold {counted(count, 'whole number')}")
    return [int(word) for word in words]


def _code(files: LaunchFiles, names: set[str]) -> Code:
    options = files.text("buildOptions.txt").strip()
    # For a program made from SPIR-V, a driver gives an empty string as the source.
    if "kernel.cl" in names and (text := files.text("kernel.cl")).strip():
        return Code((text,), None, options)
    if "kernel.spv" in names:
        return Code((), files.data("kernel.spv", MAX_MODULE_BYTES), options)
    raise files.only_binary()


def _argument(files: LaunchFiles, index: int, names: set[str], pointer: Pointer | None) -> Given:
    given = Given(pointers={0: pointer} if pointer else {})
    if (name := f"Argument{index}.bin") in names:
        given = replace(given, value=files.data(name, _MAX_ARGUMENT_BYTES))
    if (name := f"Local{index}.txt") in names:
        given = replace(given, local=_numbers(files, name, 1)[0])
    if (name := f"Sampler{index}.txt") in names:
        text = files.text(name)
        addressing = re.search(r"ADDRESS_(NONE|CLAMP_TO_EDGE|CLAMP|REPEAT|MIRRORED_REPEAT)\b", text)
        # What a list of properties leaves out has OpenCL's default.
        flags = sampler_flags(
            not re.search(r"NORMALIZED_COORDS\W+(CL_)?FALSE", text),
            addressing[1] if addressing else "CLAMP",
            "LINEAR" if re.search(r"SAMPLER_FILTER_MODE\W+CL_FILTER_LINEAR", text) else "NEAREST",
        )
        if not re.fullmatch(r"(\W*CL_SAMPLER_\w+ *= *[\w.-]+)*\W*|NULL\s*", text):
            raise files.broken(f"{name} does not describe a sampler")
        given = replace(given, sampler=flags)
    if given.value is None and given.local is None:
        raise files.broken(f"it has neither Argument{index}.bin nor Local{index}.txt")
    return given


def _pointers(files: LaunchFiles, number: int, names: set[str]) -> dict[int, Pointer]:
    pointers: dict[int, Pointer] = {}
    memories: dict[bytes, Memory] = {}
    later = set(files.names("Post"))
    for name in files.names("Pre"):
        if not (found := _DUMP.fullmatch(name)):
            continue
        index = int(found[2])
        if int(found[1]) != number or index in pointers:
            raise files.broken(f"Pre/{name} belongs to another launch")
        handle = files.data(f"Argument{index}.bin", _MAX_ARGUMENT_BYTES)
        image = _image(files, index) if found[3] == "Image" else None
        before = files.file(f"Pre/{name}")
        after = files.file(f"Post/{name}") if name in later else None
        size = before.stat().st_size
        if not size:
            raise files.broken(f"Pre/{name} is empty")
        if after and (other := after.stat().st_size) != size:
            raise files.broken(f"{name} has {size:,} bytes in Pre and {other:,} in Post")
        if image and image.size != size:
            raise files.broken(f"Pre/{name} has {size:,} bytes, and its image {image.size:,}")
        new = Memory((handle, int(found[4])), size, before, after, image)
        memory = memories.setdefault(handle, new)
        if memory is not new and not filecmp.cmp(before, memory.before, shallow=False):
            raise files.broken(f"Pre/{name} and {memory.before.name} are one buffer, but differ")
        # Versions of the layer up to 3.0.6 write no offsets.
        offsets = f"SVM_Arg_Offset_{index}.txt"
        start = _numbers(files, offsets, 1)[0] if offsets in names else 0
        if start > size:
            raise files.broken(f"{offsets} points past the {size:,} bytes of its buffer")
        pointers[index] = Pointer(memory, start, (0, size))
    return pointers


def _image(files: LaunchFiles, index: int) -> Image:
    """The kernel's signature gives the kind of image: the layer calls every flat one 2D."""
    width, height, depth, *_, type, order, _ = _numbers(files, f"Image_MetaData_{index}.txt", 9)
    return Image((width, height, depth), order, type)
