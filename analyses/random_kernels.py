"""Tests fpviz on random kernels: `python analyses/random_kernels.py --count 100 --seed 0`.

Each kernel is analysed twice, with its type `real` as float and as double. Both must give the same
bits as the driver's own build, and the float kernel's reference must equal the double one's value.
With `--against`, a second device must give the same metrics for every site and work-item.
It also breaks ties: a driver is "outvoted" when both builds on that device agree with fpviz's.

The kernels have no undefined behaviour and no races, and use only operations whose results OpenCL
fixes to the bit, so any difference is a fault in fpviz or in the driver.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent

import numpy as np

import fpviz

ITEMS, GROUP = 32, 16  # Intel's runtime reorders sums in smaller groups.
INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
WIDTHS = (2, 3, 4)
REALS = ("r0", "r1", "r2", "s.weight", "t.weight", "s.pair.y", "v3.z", "v4.w", "v2.x")
REAL_RESULTS = (*REALS, "v2.y", "v3.x", "v3.y", "v4.x", "v4.y", "v4.z", "s.pair.x", "t.pair.x")
REAL_RESULTS += (*(f"a[{n}]" for n in range(4)), "s.list[0]", "s.list[1]", "t.list[2]", "*p")
INTEGER_RESULTS = (*(f"i_{name}" for name in INTEGERS), "s.tag", "t.count", "w.x", "w.y", "w.z")
INTEGER_RESULTS += ("w.w", *(f"b[{n}]" for n in range(4)))

PRELUDE = """\
#define JOIN(a, b) a##b
#define NAME(a, b) JOIN(a, b)
typedef REAL real;
typedef NAME(REAL, 2) real2;
typedef NAME(REAL, 3) real3;
typedef NAME(REAL, 4) real4;
#define convert_real4 NAME(NAME(convert_, REAL), 4)
#define TAME(x) clamp(x, (real)-50.0f, (real)50.0f)
typedef struct { char tag; real weight; short count; real2 pair; real list[3]; } Record;
__constant real table[4] = {0.1f, -2.75f, 3.3f, 1e-3f};
"""

# Every function has these variables, so that any statement fits anywhere.
VARIABLES = """\
real r0 = x[at], r1 = x[at + 1], r2 = x[at + 2];
real2 v2 = vload2(0, x + at + 3);
real3 v3 = vload3(0, x + at + 5);
real4 v4 = vload4(1, x + at + 4);
real a[4] = {x[at + 12], x[at + 13], x[at + 14]}, *p = a + 1;
int4 w = convert_int4(vload4(0, n + at + 8));
ushort b[4] = {1, 2, (ushort)n[at + 12], 60000};
Record s = {-3, x[at + 15], 7, v4.zx, {r2, r0, r1}}, t = {0};
""" + "".join(f"{name} i_{name} = n[at + {k}];\n" for k, name in enumerate(INTEGERS))

WORKLOAD = f"""\
source = "kernel.cl"
options = "-cl-fp32-correctly-rounded-divide-sqrt"
outputs = ["y", "z"]
[buffers]
x = {{ file = "x.npy" }}
n = {{ file = "n.npy" }}
y = {{ shape = [{ITEMS}, {len(REAL_RESULTS)}] }}
z = {{ shape = [{ITEMS}, {len(INTEGER_RESULTS)}] }}
[[launch]]
kernel = "f"
global = [{ITEMS}]
local = [{GROUP}]
"""


class Writer:
    """Writes random expressions and statements.

    No operation has only literals as operands, since the compiler would fold it in float. Reals
    are clamped as they are stored, and so stay finite. A zero whose sign is open has 0 added.
    """

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.helpers = 0
        self.names = 0

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def one_of(self, *choices: Callable[[], str]) -> str:
        return self.random.choice(choices)()

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def literal(self) -> str:
        return f"(real){self.random.uniform(-4, 4):.3f}f"

    def index(self, size: int) -> str:
        return f"{self.integer('uint', 0)} % {size}"

    def place(self) -> str:
        return self.one_of(
            lambda: self.pick(*REALS, "*p"),
            lambda: self.pick("r0", "r1", "r2"),
            lambda: f"a[{self.index(4)}]",
            lambda: f"{self.pick('s', 't')}.list[{self.index(3)}]",
        )

    def real(self, depth: int = 2) -> str:
        if not depth:
            return self.one_of(
                *[self.place] * 4,
                lambda: f"x[{self.index(64)}]",
                lambda: f"table[{self.index(4)}]",
            )

        def r() -> str:
            return self.real(self.random.randrange(depth))

        def integer() -> str:
            return self.integer(self.pick(*INTEGERS), depth - 1)

        return self.one_of(
            *[lambda: f"({r()} {self.pick('+', '-', '*')} {r()})"] * 4,
            lambda: f"({r()} {self.pick('+', '-', '*')} {self.literal()})",
            lambda: f"({r()} * {r()} {self.pick('+', '-')} {r()})",
            lambda: f"({r()} - {r()} * {r()})",
            lambda: f"({r()} / (fabs({r()}) + 0.5f))",
            lambda: f"(-{r()})",
            lambda: f"sqrt(fabs({r()}))",
            lambda: f"fma({r()}, {r()}, {r()})",
            lambda: f"{self.pick('floor', 'ceil', 'trunc', 'rint', 'round', 'sign')}({r()})",
            lambda: f"({self.pick('fmin', 'fmax', 'maxmag', 'minmag')}({r()}, {r()}) + 0.0f)",
            lambda: f"{self.pick('fdim', 'step')}({r()}, {r()})",
            lambda: f"copysign({r()}, {r()} + 0.0f)",
            lambda: f"{self.pick('fmod', 'remainder')}({r()}, fabs({r()}) + 0.5f)",
            lambda: f"ldexp({r()}, (int)({self.index(5)}) - 2)",
            lambda: f"({self.condition(depth - 1)} ? {r()} : {r()})",
            lambda: f"TAME((real){integer()} * 0x1p-{self.pick('3', '12', '28', '58')}f)",
            lambda: f"({self.vector(4, depth - 1)}).s{self.random.randrange(4)}",
        )

    def lanes(self, width: int, among: int) -> str:
        return "".join(self.random.choices("xyzw"[:among], k=width))

    def vector(self, width: int, depth: int = 2) -> str:
        if not depth:
            source = self.random.choice(WIDTHS)
            return self.pick(f"v{width}", f"v{source}.{self.lanes(width, source)}")

        def v() -> str:
            return self.vector(width, self.random.randrange(depth))

        return self.one_of(
            *[lambda: f"({v()} {self.pick('+', '-', '*')} {v()})"] * 2,
            lambda: f"({v()} * {self.real(0)} + {v()})",
            lambda: f"(real{width})({', '.join(self.real(depth - 1) for _ in range(width))})",
            lambda: f"({v()} {self.pick('<', '>=', '!=')} {v()} ? {v()} : {v()})",
            lambda: f"select({v()}, {v()}, isless({v()}, {v()}))",
            lambda: f"{self.pick('fabs', 'floor', '-')}({v()})",
            lambda: f"(fmax({v()}, {self.real(0)}) + 0.0f)",
            lambda: f"convert_real4(w % 40).{self.lanes(width, 4)}",
            lambda: f"vload{width}({self.index(9)}, x + 1)",
        )

    def integer(self, type: str, depth: int = 2) -> str:
        if not depth:
            source = self.pick(*INTEGER_RESULTS, f"i_{type}", f"i_{type}", "get_global_id(0)")
            return f"({type}){source}"
        # Sums and products wrap in an unsigned type, since a signed one must not overflow.
        wide = "ulong" if "long" in type else "uint"

        def i() -> str:
            if self.random.random() < 0.15:
                edges = (0, 1, 127, 128, 2**15, 2**31 - 1, 2**31, 2**63, 2**64 - 1)
                return f"({type}){self.random.choice(edges)}UL"
            return self.integer(type, self.random.randrange(depth))

        def divisor() -> str:
            return f"({i()} | 1)" if type.startswith("u") else f"(({i()} & 60) - 30)"

        binary = "min max add_sat sub_sat hadd rhadd mul_hi rotate abs_diff".split()
        mode = self.pick("", "_rte", "_rtz", "_rtp", "_rtn")
        text = self.one_of(
            *[lambda: f"({wide}){i()} {self.pick('+', '-', '*', '<<')} ({wide}){i()}"] * 2,
            lambda: f"{i()} {self.pick('&', '|', '^', '>>')} {i()}",
            lambda: f"{i()} {self.pick('/', '%')} {divisor()}",
            lambda: f"{self.pick('~', '!')}{i()}",
            lambda: f"{self.pick(*binary)}({i()}, {i()})",
            lambda: f"{self.pick('clz', 'popcount')}({i()})",
            lambda: f"abs(({type})({i()} | 1))",
            lambda: f"mad_sat({i()}, {i()}, {i()})",
            lambda: f"mad24((int){i()} % 999, (int){i()} % 999, 5)",
            lambda: f"upsample((short){i()}, (ushort){i()})",
            lambda: f"convert_{type}_sat({self.integer(self.pick(*INTEGERS), depth - 1)})",
            lambda: f"convert_{type}_sat{mode}({self.real(depth - 1)} * 9.0f)",
            lambda: f"(int)TAME({self.real(depth - 1)})",
            lambda: f"{self.condition(depth - 1)} ? {i()} : {i()}",
        )
        return f"({type})({text})"

    def condition(self, depth: int = 1) -> str:
        test, type = self.pick("<", "<=", ">", ">=", "==", "!="), self.pick(*INTEGERS)
        choices = [
            lambda: f"({self.real(depth)} {test} {self.real(0)})",
            lambda: f"({self.integer(type, depth)} {test} {self.integer(type, 0)})",
            lambda: f"({self.integer(type, depth)} & 1)",
            lambda: f"{self.pick('any', 'all')}({self.vector(3, 0)} {test} {self.vector(3, 0)})",
        ]
        if depth:
            joint = self.pick("&&", "||")
            choices.append(lambda: f"({self.condition(depth - 1)} {joint} !{self.condition(0)})")
        return self.one_of(*choices)

    def assignment(self) -> str:
        type, width = self.pick(*INTEGERS), self.random.choice(WIDTHS)
        lanes = "".join(self.random.sample("xyzw", width))
        choices = [
            *[lambda: f"{self.place()} = TAME({self.real()});"] * 4,
            *[lambda: f"i_{type} = {self.integer(type)};"] * 3,
            lambda: f"{self.place()} += TAME({self.real(1)}) * 0.125f;",
            lambda: f"v{width} = TAME({self.vector(width)});",
            lambda: f"v4.{lanes} = TAME({self.vector(width)});",
            lambda: f"vstore3(TAME({self.vector(3, 1)}), 0, a + {self.index(2)});",
            lambda: f"s.pair = TAME({self.vector(2, 1)});",
            lambda: f"b[{self.index(4)}] = {self.integer('ushort')};",
            lambda: f"{self.pick('s.tag', 't.count', 'w.y')} = {self.integer('int')};",
            lambda: f"w = (w.{self.lanes(4, 4)} >> 3) ^ (w < {self.integer('int', 1)});",
            lambda: f"w = convert_int4_sat_rte({self.vector(4, 1)}) + (w >> 1);",
            lambda: self.pick("t = s;", "{ Record u = s; s = t; t = u; }"),
            lambda: f"p = {self.condition(0)} ? a + {self.index(4)} : &{self.pick(*REALS[:5])};",
        ]
        if self.helpers:
            helper = f"helper{self.random.randrange(self.helpers)}"
            choices += [lambda: f"t = {helper}(x, n, {self.index(ITEMS)}, s, p);"] * 2
        return self.one_of(*choices)

    def block(self, depth: int, in_loop: bool) -> str:
        statements = (self.statement(depth, in_loop) for _ in range(self.random.randint(1, 2)))
        return "{\n" + indent("\n".join(statements), "  ") + "\n}"

    def statement(self, depth: int = 2, in_loop: bool = False) -> str:
        if not depth or self.random.random() < 0.5:
            if in_loop and self.random.random() < 0.25:
                return f"if ({self.condition()}) {self.pick('break', 'continue')};"
            return self.assignment()
        k, label = self.name("k"), self.name("label")

        def body(looping: bool = in_loop) -> str:
            return self.block(depth - 1, looping)

        return self.one_of(
            lambda: f"if ({self.condition()}) {body()}",
            lambda: f"if ({self.condition()}) {body()} else {body()}",
            lambda: f"for (uint {k} = {self.index(4)}; {k} < 4; {k}++) {body(True)}",
            lambda: f"{{ int {k} = 0; while ({k}++ < 3 && {self.condition()}) {body(True)} }}",
            lambda: f"{{ int {k} = 0; do {body(True)} while (++{k} < 3); }}",
            lambda: (
                f"switch ({self.index(5)}) {{\ncase 0: {body()} break;\ncase 1: case 3: {body()}\n"
                f"default: {body()}\n}}"
            ),
            lambda: f"if ({self.condition()}) goto {label};\n{body()}\n{label}:;",
            lambda: f"{{ int {k} = 0; {label}: {body()} if (++{k} < 3) goto {label}; }}",
            lambda: (
                f"for (int {k} = 0; {k} < 3; {k}++) {{\n{body(True)}\n"
                f"if ({self.condition()}) goto {label};\n}}\n{self.assignment()}\n{label}:;"
            ),
        )

    def exchange(self) -> str:
        """Only at the kernel's top level, where every work-item passes."""
        text = (
            f"shared[get_local_id(0)] = TAME({self.real()});\nrecords[get_local_id(0)] = s;\n"
            "barrier(CLK_LOCAL_MEM_FENCE);\n"
            f"{self.place()} = shared[{self.index(GROUP)}];\nt = records[{self.index(GROUP)}];\n"
            "barrier(CLK_LOCAL_MEM_FENCE);"
        )
        k = self.name("k")
        looped = f"for (int {k} = 0; {k} < 2; {k}++) {{\n{text}\n{self.statement(1)}\n}}"
        return self.pick(text, looped)

    def helper(self) -> str:
        body = (
            f"{VARIABLES}t = given;\n{self.statement(1)}\nif ({self.condition()}) return s;\n"
            f"*out = TAME({self.real()});\nt.weight = TAME({self.real()});\nreturn t;"
        )
        self.helpers += 1
        return (
            f"Record helper{self.helpers - 1}(__global const real *x, __global const long *n, "
            f"int at, Record given, real *out) {{\n{indent(body, '  ')}\n}}\n"
        )


@dataclass(frozen=True)
class Kernel:
    seed: int
    helpers: str
    statements: tuple[str, ...]

    @staticmethod
    def generate(seed: int, length: int = 10) -> "Kernel":
        writer = Writer(seed)
        helpers = "".join(writer.helper() for _ in range(writer.random.randrange(3)))
        makers = writer.random.choices([writer.statement, writer.exchange], [12, 1], k=length)
        return Kernel(seed, helpers, tuple(make() for make in makers))

    def source(self, real: str) -> str:
        lines = [
            f"__local real shared[{GROUP}];\n__local Record records[{GROUP}];",
            f"int at = get_global_id(0);\n{VARIABLES}",
            *self.statements,
        ]
        for buffer, results in (("y", REAL_RESULTS), ("z", INTEGER_RESULTS)):
            lines += [f"{buffer}[at * {len(results)} + {k}] = {r};" for k, r in enumerate(results)]
        body = indent("\n".join(lines), "  ")
        return (
            f"#define REAL {real}\n{PRELUDE}{self.helpers}"
            "__kernel void f(__global const real *x, __global const long *n, __global real *y, "
            f"__global long *z) {{\n{body}\n}}\n"
        )

    def analyze(self, real: str, device: str | None, samples: int) -> fpviz.Result:
        rng = np.random.default_rng(self.seed)
        x = rng.normal(0, 3, 64).astype("f4")
        n = rng.integers(-(2**63), 2**63, 64) >> rng.choice([0, 30, 50, 60], 64)
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "x.npy"), x.astype("f4" if real == "float" else "f8"))
            np.save(Path(folder, "n.npy"), n)
            Path(folder, "kernel.cl").write_text(self.source(real))
            Path(folder, "case.toml").write_text(WORKLOAD)
            return fpviz.analyze(Path(folder, "case.toml"), device, samples, blame=False)

    def verdict(self, device: str | None, samples: int = 0, against: str = "") -> tuple[str, str]:
        """What went wrong, in a word or two and in full. The first is "agrees" if nothing did."""
        try:
            narrow = self.analyze("float", device, samples)
            wide = self.analyze("double", device, 0)
            other = self.analyze("float", against, 0) if against else narrow
        except fpviz.Error as error:
            return "refused", str(error)
        except Exception as error:
            return "crashed", repr(error)
        for real, result, second in (("float", narrow, other), ("double", wide, None)):
            if not result.faithful:
                notes = " ".join(note.message for note in (*result.findings, *result.caveats))
                second = second or (self.analyze(real, against, 0) if against else result)
                values = ((o.value, second.outputs[n].value) for n, o in result.outputs.items())
                if second.faithful and all(ours.equals(theirs) for ours, theirs in values):
                    return (
                        "driver outvoted",
                        f"In {real}, both builds on {against} agree with ours.",
                    )
                return f"unfaithful in {real}", notes
        for name, results in (("y", REAL_RESULTS), ("z", INTEGER_RESULTS)):
            value, error = narrow.outputs[name].value.values, narrow.outputs[name].error.values
            expected = (value.astype(object) - wide.outputs[name].value.values).astype("f8")
            if (wrong := error != expected).any():
                where = ", ".join(np.array(results)[wrong.any(axis=0)])
                return "wrong reference", f"{where}, by {np.abs(error - expected).max():.2g}"
        metrics = map(str, narrow.tiles.drop_vars("stochastic_bits_mean"))
        if differing := [m for m in metrics if not narrow.tiles[m].equals(other.tiles[m])]:
            return "devices differ", ", ".join(differing)
        if not other.faithful:
            return f"unfaithful on {against}", " ".join(f.message for f in other.findings)
        if lost := [
            c for c in narrow.caveats if c.kind in ("samples left out", "shadow restarted")
        ]:
            return lost[0].kind, lost[0].message
        return "agrees", ""

    def shrunk(self, judge: Callable[["Kernel"], tuple[str, str]]) -> "Kernel":
        """Without the statements that its verdict does not need."""
        kernel, (wanted, _) = self, judge(self)
        for position in reversed(range(len(self.statements))):
            fewer = kernel.statements[:position] + kernel.statements[position + 1 :]
            if judge(replace(kernel, statements=fewer))[0] == wanted:
                kernel = replace(kernel, statements=fewer)
        return kernel


def main() -> int:
    parser = argparse.ArgumentParser(description="Test fpviz on random OpenCL kernels.")
    parser.add_argument("--count", type=int, default=20, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest follow")
    parser.add_argument("--device", help="default: the best one")
    parser.add_argument("--against", default="", help="a device that must give the same metrics")
    parser.add_argument("--length", type=int, default=10, help="statements in a kernel")
    parser.add_argument("--samples", type=int, default=0, help="stochastic samples of each")
    parser.add_argument("--shrink", action="store_true", help="print each failing kernel, cut down")
    options = parser.parse_args()

    def judge(kernel: Kernel) -> tuple[str, str]:
        return kernel.verdict(options.device, options.samples, options.against)

    verdicts: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.count):
        kernel = Kernel.generate(seed, options.length)
        verdict, details = judge(kernel)
        verdicts[verdict] += 1
        print(f"seed {seed}: {verdict}. {details}".strip(), flush=True)
        if verdict != "agrees" and options.shrink:
            print(kernel.shrunk(judge).source("float"), flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common()))
    return int(verdicts["agrees"] != options.count)


if __name__ == "__main__":
    sys.exit(main())
