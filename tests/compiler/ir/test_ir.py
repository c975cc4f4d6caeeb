"""The verifier, the dump, and the tests' reader of that."""

from dataclasses import replace

import pytest

from fpviz import workload
from fpviz.compiler.ir.core import (
    TRUE,
    Allocation,
    Constant,
    Function,
    Instruction,
    Location,
    Parameter,
    Site,
    Type,
    Undefined,
    Value,
)
from fpviz.compiler.ir.dump import dump
from fpviz.compiler.ir.program import Compilation, SourceFile
from fpviz.compiler.ir.signature import Space
from fpviz.compiler.ir.verify import Malformed, verify
from fpviz.compiler.passes.checks.guard import Guard
from fpviz.compiler.passes.idioms.carriers import find_carriers
from fpviz.compiler.passes.shadows.shadow import Shadow
from fpviz.compiler.passes.shadows.words import Layout
from fpviz.runtime.compiling import compile_program
from tests.support.engine import slow_but
from tests.support.ir_text import mismatch, read

Y, HERE = Allocation("y", Space.GLOBAL), Location("k.cl", 3, 9)
FIRST, HALVED, MERGED, NEW = (Value(number, Type.FLOAT) for number in (0, 2, 3, 4))
POSITIVE = Value(1, Type.BOOL)
START, HALF = Constant(Type.I64, 0), Constant.of(Type.FLOAT, 0.5)

LOAD = Instruction("load", FIRST, (START, TRUE), allocation=Y)
COMPARE = Instruction("fcmp", POSITIVE, (FIRST, HALF), name="ogt")
BRANCH = Instruction("branch", None, (POSITIVE,), labels=(1, 2))
MULTIPLY = Instruction("fmul", HALVED, (FIRST, HALF), site=0, location=HERE)
JUMP = Instruction("jump", labels=(2,))
PHI = Instruction("phi", MERGED, (FIRST, HALVED), labels=(0, 1))
STORE = Instruction("store", None, (Constant.of(Type.I64, -4), POSITIVE, MERGED), allocation=Y)
RETURN = Instruction("return")
BLOCKS = {0: [LOAD, COMPARE, BRANCH], 1: [MULTIPLY, JUMP], 2: [PHI, STORE, RETURN]}
FUNCTION = Function("halve", (Parameter(Y),), BLOCKS, (Site(HERE, 0, "mul", Type.FLOAT),))


def test_a_sound_function_passes_and_dumps_readably():
    assert dump(verify(FUNCTION)).splitlines() == [
        "kernel halve(global @y)",
        "block0:",
        "  float %0 = load @y[0]",
        "  bool %1 = fcmp ogt %0, 0.5",
        "  branch %1, block1, block2",
        "block1:",
        "  float %2 = fmul %0, 0.5  ; site 0, k.cl:3:9",
        "  jump block2",
        "block2:",
        "  float %3 = phi %0 from block0, %2 from block1",
        "  store @y[-4] if %1, %3",
        "  return",
    ]


def essence(instruction):
    """All of it but what only the source knows."""
    memory, at = instruction.allocation, instruction.location
    return replace(
        instruction,
        operands=[
            Undefined(o.type, 0) if isinstance(o, Undefined) else o for o in instruction.operands
        ],
        allocation=memory and (memory.name, memory.space, memory.size, memory.data),
        location=None if instruction.site is None else str(at),
    )


@pytest.mark.parametrize(
    "sample",
    slow_but(
        ["gemm", "fft", "warp_softmax_half", "hourglass", "trsm"], "gemm", "warp_softmax_half"
    ),
)
def test_a_dump_reads_back_as_the_same_function(sample):
    for kernel in workload.load(sample).program.kernels.values():
        guarded = Guard(frozenset(), first=True)(kernel.function)
        carriers = find_carriers({"f": guarded}, ())[0]["f"]
        for function in (kernel.function, Shadow(Layout.of([guarded]), carriers)(guarded)):
            again = verify(read(dump(function)))
            assert dump(again) == dump(function)
            assert list(map(essence, again.instructions())) == list(
                map(essence, function.instructions())
            )


@pytest.mark.parametrize(
    ("expected", "wrong"),
    [
        ("%one = a\n%two = b %one, %x\nc", None),
        ("...\n%two = b ..., %x\n...\nnever d", None),
        ("%one = a\n%two = b %one, %x", "(the end)"),
        ("%one = a\nc", "c"),
        ("...\nc\n...\n%one = a\n...", "%one = a"),
        ("%one = a\n%two = b %other, %x\nc", "%two = b %other, %x"),
        ("%one = a\n%one = b ...\nc", "%one = b ..."),
        ("%x = a\n...", "%x = a"),
        ("...\nnever %any = b ...", "never %any = b ..."),
    ],
)
def test_expected_lines_must_fit_in_order_and_names_must_agree(expected, wrong):
    assert mismatch(expected, "%1 = a\n%12 = b %1, %x\nc") == wrong


def middle(**changes):
    return {1: [replace(MULTIPLY, **changes), JUMP]}


FAULTS = {
    "no terminator": {1: [MULTIPLY]},
    "early terminator": {1: [JUMP, MULTIPLY, JUMP]},
    "empty block": {3: []},
    "unreachable block": {3: [RETURN]},
    "missing block": {2: [PHI, replace(JUMP, labels=(7,))]},
    "unknown operation": middle(op="frobnicate"),
    "unknown function": middle(op="math", name="frobnicate"),
    "integer operation on floats": middle(op="mul"),
    "mixed types": middle(operands=(FIRST, Constant.of(Type.DOUBLE, 0.5))),
    "too few operands": middle(operands=(FIRST,)),
    "missing site": middle(site=1),
    "undefined value": middle(operands=(NEW, HALF)),
    "own result": middle(operands=(HALVED, HALF)),
    "defined twice": {1: [MULTIPLY, MULTIPLY, JUMP]},
    "use before definition": {0: [COMPARE, LOAD, BRANCH]},
    "use on a path without it": {2: [replace(STORE, operands=(START, TRUE, HALVED)), RETURN]},
    "wrong predicate": {0: [LOAD, replace(COMPARE, name="slt"), BRANCH]},
    "branch on a float": {0: [LOAD, COMPARE, replace(BRANCH, operands=(FIRST,))]},
    "access without memory": {0: [replace(LOAD, allocation=None), COMPARE, BRANCH]},
    "phi misses a predecessor": {2: [replace(PHI, operands=(FIRST,), labels=(0,)), RETURN]},
    "phi's operands swapped": {2: [replace(PHI, labels=(1, 0)), RETURN]},
    "late phi": {2: [replace(LOAD, result=NEW), PHI, RETURN]},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_verifier_rejects_malformed_functions(fault):
    with pytest.raises(Malformed, match="halve"):
        verify(replace(FUNCTION, blocks=BLOCKS | FAULTS[fault]))


@pytest.mark.parametrize("type", [Type.I8, Type.I16, Type.I32, Type.I64])
def test_integer_constants_wrap(type):
    assert Constant.of(type, -1).bits == 2**type.bits - 1
    assert Constant.of(type, 2 ** (type.bits - 1)).signed == -(2 ** (type.bits - 1))


def test_the_front_end_gives_scalar_code_in_source_order(tmp_path):
    text = "__kernel void f(__global float2 *y, float a) {\n  y[0] = (y[0] + a) * y[1] - a;\n}\n"
    program = compile_program(Compilation((SourceFile("k.cl", text),), (), tmp_path))
    function = verify(program.kernel("f").function)
    measured = [line.split() for line in dump(function).splitlines() if "; site" in line]
    assert [(words[0], words[3], words[-1]) for words in measured] == [
        *[("float", "fadd", "k.cl:2:16")] * 2,
        *[("float", "fma", "k.cl:2:28")] * 2,
    ]
