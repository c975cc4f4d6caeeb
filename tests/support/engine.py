"""What the engine's tests share: short cuts through an analysis, and exact arithmetic."""

import math
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.runtime.devices import pick_device

DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
CORRECTLY_ROUNDED = 'options = "-cl-fp32-correctly-rounded-divide-sqrt"'


def slow_but(cases, *usual):
    """The cases as parameters, of which only the `usual` ones run every time."""
    return [pytest.param(c, marks=[] if c in usual else [pytest.mark.slow]) for c in cases]


def shadowed(case, device, **settings):
    """The first stage alone, which has all the errors and costs the fewest builds."""
    with closing(stages(workload.load(case), Settings(device, samples=0, **settings))) as results:
        return next(results)


def refusal(case, device=None, **options):
    with pytest.raises(fpviz.Error) as caught:
        fpviz.analyze(case, device, **{"samples": 0} | options)
    return caught.value


def typed(source, type, device):
    """Spells `real` as that type, or skips the test where the device lacks it."""
    if type == "half":
        if not pick_device(device).fp16:
            pytest.skip(f"{device} has no half arithmetic")
        source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + source
    return source.replace("real", type)


def line_of(case, marker):
    lines = case.with_name("kernel.cl").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if marker in line]
    return number


def sites_at(result, case, marker):
    return result.sites.isel(site=(result.sites.line == line_of(case, marker)).values)


def told(result, case, marker):
    """The kinds of finding on the marked line."""
    return {finding.kind for finding in result.findings if finding.line == line_of(case, marker)}


def caveats(result, kind):
    return [caveat for caveat in result.caveats if caveat.kind == kind]


def assert_reference(output, expected):
    """The error is the value less `expected`, to the bit."""
    value = output.value.values
    np.testing.assert_array_equal(
        output.error, value.astype("f8") - np.reshape(expected, value.shape)
    )


def exponent(number):
    """⌊log2 |number|⌋ of a non-zero fraction."""
    number = abs(Fraction(number))
    guess = number.numerator.bit_length() - number.denominator.bit_length()
    return guess - (number < Fraction(2) ** guess)


def precision(dtype):
    return np.finfo(dtype).nmant + 1


def ulp(number, dtype):
    lowest = np.finfo(dtype).minexp
    return Fraction(2) ** (
        max(exponent(number) if number else lowest, lowest) - precision(dtype) + 1
    )


def finite(number):
    return isinstance(number, Fraction) or math.isfinite(number)


def rounded(number, dtype):
    """To nearest, ties to even, as a Python float."""
    if not finite(number) or not number:
        return float(number)
    nearest = round(Fraction(number) / ulp(number, dtype)) * ulp(number, dtype)
    size = math.inf if abs(nearest) > float(np.finfo(dtype).max) else float(abs(nearest))
    return size if number > 0 else -size


def square_root(number):
    """Exact where the root is a fraction, and far beyond any reference's precision elsewhere."""
    return Fraction(math.isqrt(int(number * 4**1400)), 2**1400)
