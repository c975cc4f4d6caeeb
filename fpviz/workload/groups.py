"""Work-group sizes: checking a given one, and choosing one that is the same on every device."""

import math

from fpviz.compiler.ir.signature import LARGEST_COLLECTIVE_GROUP, Signature
from fpviz.errors import Error

MAX_WORK_ITEMS = 2**31 - 1  # Kernels keep their index in an int.
_MOST_IN_GROUP = 256  # What GPUs of every vendor allow.
# Intel's CPU runtime may reorder a work-item's sums in groups narrower than this.
_LEAST_WIDTH = 16


def local_size(
    global_size: tuple[int, ...], given: tuple[int, ...] | None, signature: Signature
) -> tuple[int, ...]:
    if math.prod(global_size) > MAX_WORK_ITEMS:
        raise Error(f"A launch may have at most {MAX_WORK_ITEMS:,} work-items.")
    rank = len(global_size)
    if given is not None and len(given) != rank:
        raise Error(f"`global` has {rank} dimension(s), so `local` needs as many.")
    if required := signature.required_local:
        given = given or required[:rank]
        if (*given, 1, 1)[:3] != required:
            raise Error(
                f"The kernel's reqd_work_group_size is {list(required)}, but this launch's "
                f"work-groups are {list(given)}."
            )
    if signature.warp_size and math.prod(given or ()) > LARGEST_COLLECTIVE_GROUP:
        raise Error(f"A block may have at most {LARGEST_COLLECTIVE_GROUP:,} threads.")
    if given is None:
        return _choose(global_size)
    for whole, part in zip(global_size, given, strict=True):
        if whole % part:
            raise Error(
                f"The work-group size {list(given)} does not divide `global`, {list(global_size)}. "
                f'If the kernel checks its index, write "round_up({whole}, {part})" there.'
            )
    return given


def _choose(global_size: tuple[int, ...]) -> tuple[int, ...]:
    first, *others = global_size
    width = _largest_divisor(first, _LEAST_WIDTH if math.prod(others) > 1 else 64)
    if width < _LEAST_WIDTH:
        wider = range(_LEAST_WIDTH, _MOST_IN_GROUP + 1)
        width = next((size for size in wider if first % size == 0), width)
    chosen = [width]
    for whole in others:
        chosen.append(_largest_divisor(whole, min(16, _MOST_IN_GROUP // math.prod(chosen))))
    return tuple(chosen)


def _largest_divisor(number: int, most: int) -> int:
    return next(size for size in range(most, 0, -1) if number % size == 0)
