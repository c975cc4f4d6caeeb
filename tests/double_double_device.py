"""Evaluates the double-double library on every device, in one child process and one build each."""

import graphlib
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "fpviz" / "codegen" / "device"
PRAGMAS = "#pragma OPENCL FP_CONTRACT OFF\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
DEFINITION = re.compile(r"^static (\w+) (dd_\w+)\(([^)]*)\)", re.MULTILINE)


def library():
    """Every file's text, each after those that it uses. A cycle raises."""
    texts = [path.read_text() for path in sorted(FOLDER.glob("double_double*.cl"))]
    homes = {name: text for text in texts for _, name, _ in DEFINITION.findall(text)}
    uses = {
        text: [homes[name] for name in re.findall(r"dd_\w+", text) if homes.get(name, text) != text]
        for text in texts
    }
    return PRAGMAS + "\n".join(graphlib.TopologicalSorter(uses).static_order())


def program(names):
    """A kernel that applies the function chosen by an argument to rows of three double-doubles."""
    source = library()
    signatures = {name: (result, inputs) for result, name, inputs in DEFINITION.findall(source)}
    operand = {
        "dd": "x[{}]",
        "int": "(int)x[{}].hi",
        # A 64-bit integer travels as its two halves.
        "long": "as_long(upsample((uint)x[{0}].hi, (uint)x[{0}].lo))",
        "ulong": "upsample((uint)x[{0}].hi, (uint)x[{0}].lo)",
    }
    cases = []
    for number, name in enumerate(names):
        result, inputs = signatures[f"dd_{name}"]
        operands = (operand[text.split()[0]].format(i) for i, text in enumerate(inputs.split(",")))
        call = f"dd_{name}({', '.join(operands)})"
        value = call if result == "dd" else f"dd_from_double({call})"
        cases.append(f"case {number}: *y = {value}; break;")
    return source + (
        "__kernel void evaluate(int function, __global const dd *x, __global dd *y) {\n"
        "x += 3 * get_global_id(0);\ny += get_global_id(0);\n"
        "switch (function) {\n" + "\n".join(cases) + "\n}\n}\n"
    )


def evaluate(arguments):
    """Maps {(function, label): array (rows, operands, 2)} to {device: {same key: (rows, 2)}}."""
    from fpviz import toolchain

    child = subprocess.run(
        [sys.executable, __file__],
        input=pickle.dumps(arguments),
        stdout=subprocess.PIPE,
        env=toolchain.ensure().environment(),
        check=True,
        timeout=600,
    )
    results = pickle.loads(child.stdout)
    assert results, "no device has double precision"
    return results


def evaluate_on(device, arguments):
    import pyopencl as cl
    from pyopencl import array

    names = sorted({name for name, _ in arguments})
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    # Intel's compiler reports every success as a warning.
    warnings.simplefilter("ignore", cl.CompilerWarning)
    kernel = cl.Program(context, program(names)).build("-cl-std=CL1.2").evaluate
    results = {}
    for key, rows in arguments.items():
        # One work-group size, because PoCL compiles again for each.
        padded = np.ones((-(-len(rows) // 32) * 32, 3, 2))
        padded[: len(rows), : rows.shape[1]] = rows
        x, y = array.to_device(queue, padded), array.empty(queue, (len(padded), 2), np.float64)
        kernel(queue, (len(padded),), (32,), np.int32(names.index(key[0])), x.data, y.data)
        results[key] = y.get()[: len(rows)]
    return results


def main():
    import pyopencl as cl

    arguments = pickle.load(sys.stdin.buffer)
    results = {
        f"{platform.name}: {device.name}": evaluate_on(device, arguments)
        for platform in cl.get_platforms()
        for device in platform.get_devices()
        if device.double_fp_config
    }
    pickle.dump(results, sys.stdout.buffer)


if __name__ == "__main__":
    main()
