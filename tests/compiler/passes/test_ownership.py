"""Accesses go without stamps only where no two work-items can meet."""

import itertools
import random

import numpy as np

from fpviz import workload
from fpviz.compiler.passes.checks.ownership import Grid, are_owned

SOURCE = """__kernel void f(__global float *y, int a, int b, int c, int d, int e) {
    int at = a * get_global_id(0) + b * get_global_id(1) - c * get_local_id(0) + 1000;
    y[at + d] = 2.0f * y[at + e]; }"""


def test_a_proof_of_ownership_agrees_with_counting(write_case):
    launch = "args = { a = 1, b = 0, c = 0, d = 0, e = 0 }"
    case = write_case(SOURCE, 4, workload=launch, y=np.zeros(2000, "f4"))
    function = workload.load(case).program.kernel("f").function
    accesses = [each for each in function.instructions() if each.is_access]
    draw, proofs = random.Random(0), 0
    for _ in range(400):
        local = draw.choice([1, 2, 4]), draw.choice([1, 3])
        whole = local[0] * draw.choice([1, 2]), local[1] * draw.choice([1, 2])
        a, b, c, d, e = numbers = [draw.choice([0, 0, 1, 2, -2, 4, 8, 16]) for _ in range(5)]
        arguments = ("y", *(np.int32(number).tobytes() for number in numbers))
        if are_owned(function, accesses, [Grid(whole, local, (0, 0), arguments)]):
            items = itertools.product(*map(range, whole))
            cells = [a * i + b * j - c * (i % local[0]) + k for i, j in items for k in {d, e}]
            assert len(cells) == len(set(cells)), (whole, local, numbers)
            proofs += 1
    assert proofs > 40
