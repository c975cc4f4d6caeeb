"""Evaluates the pair libraries on every device, in one child process and one build each."""

import pickle
import re
import subprocess
import sys
import warnings
from dataclasses import dataclass

import numpy as np

from fpviz.compiler import toolchain
from fpviz.compiler.render.library import helpers_for
from tests.support import ROOT


@dataclass(frozen=True)
class Precision:
    name: str
    pair: str
    part: type
    # As loose as OpenCL allows: subnormals are flushed, and division and sqrt are a few ulps off.
    lax: bool = False

    def either(self, for_doubles, for_floats):
        return for_doubles if self.part is np.float64 else for_floats

    def nearest(self, values):
        """The nearest parts, held in doubles."""
        with np.errstate(all="ignore"):
            return np.asarray(values, float).astype(self.part).astype(float)

    def kept(self, rows):
        """Which rows have nothing that the device may flush."""
        flushed = self.lax & (rows != 0) & (abs(rows) < np.finfo(self.part).smallest_normal)
        return ~flushed.reshape(len(rows), -1).any(axis=1)


DOUBLE_DOUBLE = Precision("double-double", "dd", np.float64)
FLOAT_FLOAT = Precision("float-float", "ff", np.float32)
LAX_FLOAT_FLOAT = Precision("lax float-float", "ff", np.float32, lax=True)
PRECISIONS = [DOUBLE_DOUBLE, FLOAT_FLOAT, LAX_FLOAT_FLOAT]

# Moves a normal result by up to 3 ulps, as its own bits decide.
ROUGH = """
static float loosely(float x) {
  float moved = as_float(as_int(x) + (int)((as_uint(x) * 0x9E3779B9u >> 16) % 7) - 3);
  return isnormal(x) && isnormal(moved) ? moved : x;
}
"""
ROUGH_OPERATIONS = (
    r"\bsqrt\(x\)|\ba / b\b|fma\(ff_minus\(rough\), \w+, \w\) / (?:b|\(rough \+ rough\))"
)
# An `int` is its pair's value. The other integers travel in their pair's bits.
OPERANDS = {
    "int": "(int)((long)x[{0}].hi + (long)x[{0}].lo)",
    "uint": "(uint)words[{0} * STRIDE]",
    "long": "(long)words[{0} * STRIDE]",
    "ulong": "words[{0} * STRIDE]",
}


def call(name, precision):
    """The statement that applies a function, given without its prefix or suffix, to a row."""
    pair = precision.pair
    name = f"{name}_{pair}" if name.startswith("fpviz_") else f"{pair}_{name}"
    result, inputs = re.search(rf"static (\w+) {name}\(([^)]*)\)", helpers_for(name)).groups()
    kinds = [text.split()[0] for text in inputs.split(",")]
    operands = (OPERANDS.get(kind, "x[{0}]").format(i) for i, kind in enumerate(kinds))
    value = f"{name}({', '.join(operands)})"
    if result in ("uint", "long", "ulong"):
        return f"*(__global ulong *)y = {value};"
    whole = f"{pair}_make({value}, 0)"
    return f"*y = {value if result == pair else whole};"


def program(names, precision):
    """A kernel that applies the function chosen by an argument to rows of four pairs."""
    pair = precision.pair
    cases = [f"case {n}: {call(name, precision)} break;" for n, name in enumerate(names)]
    kernel = (
        f"#define STRIDE (sizeof({pair}) / 8)\n"
        f"__kernel void evaluate(int function, __global const {pair} *x, __global {pair} *y) {{\n"
        "x += 4 * get_global_id(0);\ny += get_global_id(0);\n"
        "__global const ulong *words = (__global const ulong *)x;\n"
        "switch (function) {\n" + "\n".join(cases) + "\n}\n}\n"
    )
    library = helpers_for(kernel)
    if precision.lax:
        library, count = re.subn(ROUGH_OPERATIONS, r"loosely(\g<0>)", library)
        assert count == 4
        library = ROUGH + library
    extension = precision.either("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n", "")
    return f"#pragma OPENCL FP_CONTRACT OFF\n{extension}{library}{kernel}"


def compile_for(target, source, precision):
    """Clang's assembly. Any warning fails, and so does any use of doubles by float-float."""
    tools = toolchain.ensure()
    command = [tools.clang, "--no-default-config", f"--target={target}", "-nogpulib", "-S", "-O1"]
    command += ["-cl-std=CL1.2", "-Wall", "-Werror", "-Wno-bitwise-instead-of-logical"]
    command += precision.either([], ["-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"])
    command += ["-Wno-unused-function", "-x", "cl", "-", "-o", "-"]
    run = subprocess.run(
        command, input=source, env=tools.environment(), capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def as_pairs(words, precision):
    """64-bit words in the bits of pairs, which is how `evaluate` takes them."""
    wide = np.zeros((len(words), precision.either(2, 1)), np.uint64)
    wide[:, 0] = words
    return wide.view(precision.part)


def evaluate(arguments, precision):
    """Maps {(function, label): array (rows, operands, 2)} to {device: {same key: (rows, 2)}}."""
    names = sorted({name for name, _ in arguments})
    jobs = {
        key: (names.index(key[0]), rows.astype(precision.part)) for key, rows in arguments.items()
    }
    options = "-cl-std=CL1.2" + " -cl-denorms-are-zero" * precision.lax
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        cwd=ROOT,
        input=pickle.dumps(
            (precision.either(True, False), program(names, precision), options, jobs)
        ),
        stdout=subprocess.PIPE,
        env=toolchain.ensure().environment(),
        check=True,
        timeout=600,
    )
    results = pickle.loads(child.stdout)
    assert results, "no device has this precision"
    return results


def evaluate_on(device, source, options, jobs):
    import pyopencl as cl
    from pyopencl import array

    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    # Intel's compiler reports every success as a warning.
    warnings.simplefilter("ignore", cl.CompilerWarning)
    kernel = cl.Program(context, source).build(options).evaluate
    results = {}
    for key, (function, rows) in jobs.items():
        # One work-group size, because PoCL compiles again for each.
        padded = np.ones((-(-len(rows) // 32) * 32, 4, 2), rows.dtype)
        padded[: len(rows), : rows.shape[1]] = rows
        x, y = array.to_device(queue, padded), array.empty(queue, (len(padded), 2), rows.dtype)
        kernel(queue, (len(padded),), (32,), np.int32(function), x.data, y.data)
        results[key] = y.get()[: len(rows)]
    return results


def main():
    import pyopencl as cl

    needs_doubles, *work = pickle.load(sys.stdin.buffer)
    results = {
        f"{platform.name}: {device.name}": evaluate_on(device, *work)
        for platform in cl.get_platforms()
        for device in platform.get_devices()
        if device.double_fp_config or not needs_doubles
    }
    pickle.dump(results, sys.stdout.buffer)


if __name__ == "__main__":
    main()
