"""What the tests of the verdict share."""

import mpmath
import numpy as np


def log_uniform(rng, low, high, count=256, dtype="f4"):
    return np.exp(rng.uniform(np.log(low), np.log(high), count)).astype(dtype)


def exactly(function, x):
    with mpmath.workprec(3000):
        return np.array([float(function(mpmath.mpf(each))) for each in x.tolist()])


def formula(write_case, expression, x, head="", **more):
    """A case that stores the expression of each element `v`, on the line marked "formula"."""
    real = "float" if x.itemsize == 4 else "double"
    source = f"""#pragma OPENCL FP_CONTRACT OFF
        {head}
        __kernel void f(__global const {real} *x, __global {real} *y) {{
          int i = get_global_id(0);
          {real} v = x[i];
          y[i] = {expression};  // formula
        }}"""
    return write_case(source, len(x), x=x, y=np.zeros_like(x), **more)
