"""Learns from the processor's flags whether any arithmetic left float's range.

If none did, every operation rounded as it would at any other scale, and so a bound on the relative
error holds with no look at the input.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from fpviz.fft.candidates import Array
from fpviz.fft.host import Through

_library = ctypes.PyDLL(None)  # Python itself is linked with C's mathematics.
_clear, _raised = _library.feclearexcept, _library.fetestexcept
_EVERY_FLAG = -1


def _flags_of(left: float, right: float) -> int:
    _clear(_EVERY_FLAG)
    _product = left * right
    return int(_raised(_EVERY_FLAG))


# Each kind of processor numbers them in its own way.
_INEXACT = _flags_of(0.1, 0.1)
_OVERFLOW = _flags_of(sys.float_info.max, 2) & ~_INEXACT
_UNDERFLOW = _flags_of(sys.float_info.min, 1e-30) & ~_INEXACT
_EITHER = _OVERFLOW | _UNDERFLOW


def can_see() -> bool:
    """Flags belong to one thread, and an emulator may have none."""
    return bool(_OVERFLOW and _UNDERFLOW and scipy.fft.get_workers() == 1)


class Watch:
    """An overflow raises a `FloatingPointError`, and an underflow is noted."""

    underflowed = False
    ran = False  # SciPy was called.

    def run(self, work: Callable[[Through], Array]) -> Array:
        """`work` calls NumPy as usual, and SciPy through the function that it is given."""
        # Another back end could have threads of its own.
        with (
            np.errstate(all="raise", under="call", call=self._note),
            scipy.fft.set_backend("scipy", only=True),
        ):
            return work(self._through)

    def _note(self, *_: object) -> None:
        self.underflowed = True

    def _through(self, function: Callable[..., Array], *arguments: Any) -> Array:
        self.ran = True
        _clear(_EITHER)
        values = function(*arguments)
        if flags := _raised(_EITHER):
            if flags & _OVERFLOW:
                raise FloatingPointError
            self._note()
        return values
