"""Does fpviz fuse what NVIDIA's compilers fuse? No GPU is needed.

    pip install cuda-bindings nvidia-cuda-{nvrtc,nvdisasm,nvcc,runtime,cccl}
    python analyses/fusion.py FOLDER --options analyses/coverage_cuda.toml
    python analyses/fusion.py --random 400

For a folder, NVRTC compiles each .cu file's device code and ptxas assembles it. The two sides agree
on a statement's additions as far as they fuse the same share of them, which allows for unrolling.
That cannot tell which of two products is fused, so `--random` also works out the instructions of
random kernels, and compares their bits with fpviz's.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from benchmarks.tables import table
from coverage import cuda_files, options_for, program_of, read_rules
from cuda.bindings import nvrtc

import fpviz
from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.local import run_once
from fpviz.compiler import toolchain
from fpviz.compiler.frontend.clang import clang_for
from fpviz.compiler.frontend.cuda.device_code import PRELUDES, DeviceCode
from fpviz.compiler.frontend.cuda.simplified import Simplified
from fpviz.compiler.ir.program import Kernel, Program
from fpviz.compiler.ir.walks import reachable

ARCHITECTURE = "-arch=sm_90"
# NVRTC has its own meanings for these.
ITS_OWN = """__global__ __device__ __host__ __shared__ __constant__ __managed__ __forceinline__
    __noinline__ __launch_bounds__ __align__ __grid_constant__""".split()
HEADERS = {
    "half": "cuda_fp16.h",
    "bfloat16": "cuda_bf16.h",
    "cooperative_groups": "cooperative_groups.h",
    "Complex": "cuComplex.h",
    "::reduce": "cooperative_groups/reduce.h",
}
PREFACE = """
typedef unsigned int uint, uint32_t; typedef unsigned short ushort, uint16_t; typedef int int32_t;
typedef unsigned long ulong; typedef unsigned long long uint64_t, CUtexObject;
typedef float2 cufftComplex;
typedef long long int64_t; typedef unsigned char uint8_t;
// Texture references, which newer toolkits lack.
template <class T, int = 1, int = 0> struct texture { cudaTextureObject_t object; };
#define REFERENCE(read) template <class T, int N, int M, class... At> \\
  T read(const texture<T, N, M> &from, At... at) { return read<T>(from.object, at...); }
REFERENCE(tex1Dfetch) REFERENCE(tex1D) REFERENCE(tex2D)
#define register
#define __null 0
#define __builtin_inff() __int_as_float(0x7F800000)
"""
ADDITION = re.compile(r"\b(?:(?:add|sub)(?:\.ftz|\.sat)*|fma\.rn(?:\.ftz)?)\.b?f(?:16|32|64)")
LIBRARY = re.compile(
    r"(?<![\w.])(?:std::|::)?((?:__)?(?:a?(?:sin|cos|tan)h?|atan2|sincos|exp(?:2|10|m1)?|erfc?|cbrt"
    r"|log(?:2|10|1p)?|pow|fmod|hypot|[lt]gamma|round|rsqrt|fma)f?)\s*\("
)
WRAPPERS = "wrappers.h"
INPUTS, OUTPUTS, THREADS, AT_ONCE = 8, 3, 64, 50

Statement = tuple[str, int]
Chain = tuple[Statement, ...]  # A statement, and those that call it.
Counts = dict[Chain, Counter[bool]]  # Additions, by whether they are fused.


class Toolkit:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch

    def ptx(self, source: str, *options: str) -> str:
        include = self.folder / "include"
        given = [ARCHITECTURE, "-lineinfo", "-default-device", f"-I{include}", f"-I{include}/cccl"]
        words = [word.encode() for word in (*given, *options)]
        _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"all.cu", 0, [], [])
        [failed] = nvrtc.nvrtcCompileProgram(program, len(words), words)
        kind = "ProgramLog" if failed else "PTX"
        text = b" " * getattr(nvrtc, f"nvrtcGet{kind}Size")(program)[1]
        getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
        nvrtc.nvrtcDestroyProgram(program)
        if failed:
            raise fpviz.Error(next(n for n in text.decode().split("\n") if "error" in n))
        return text.decode().rstrip("\0")

    def instructions(self, ptx: str) -> str:
        source, binary = self.scratch / "all.ptx", self.scratch / "all.cubin"
        source.write_text(ptx)
        self._run("ptxas", ARCHITECTURE, "-lineinfo", str(source), "-o", str(binary))
        return self._run("nvdisasm", "-c", "-g", str(binary))

    def _run(self, tool: str, *arguments: str) -> str:
        path = f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        run = subprocess.run([tool, *arguments], capture_output=True, text=True, env={"PATH": path})
        if run.returncode:
            raise fpviz.Error(f"{tool}: {run.stderr.strip()}")
        return run.stdout


def device_text(program: Program, scratch: Path) -> str:
    """Math functions are called from a file of their own, or their additions would count too."""
    undone = scratch / "undone.h"
    lines = [f"#undef {name}" for name in (*ITS_OWN, "assert")]
    undone.write_text("\n".join([*lines, "#define assert(...) ((void)0)", ""]))
    with clang_for(toolchain.ensure().clang, program.compilation, PRELUDES) as clang:
        text = DeviceCode(clang).preprocessed("-include", str(undone)).decode(errors="replace")
    text = re.sub(r'(?m)^# (\d+) (".*").*', lambda m: f"#line {max(int(m[1]), 1)} {m[2]}", text)
    text = re.sub(r"(?m)^\s*(static\s+)?texture\s*<", lambda m: f"__device__ {m[0]}", text)
    text = re.sub(r"(?m)^.* dim3 __fpviz_block.*", "", text)
    called = set(LIBRARY.findall(text))
    text = LIBRARY.sub(r"library_\1(", text)
    wrapper = "template <class... T> __device__ auto library_{0}(T... x) {{ return {0}(x...); }}\n"
    wrappers = "".join([f'#line 1 "{WRAPPERS}"\n', *map(wrapper.format, called)])
    includes = "".join(f"#include <{name}>\n" for word, name in HEADERS.items() if word in text)
    return includes + PREFACE + wrappers + text


def statements(program: Program) -> dict[tuple[str, int], Statement]:
    """For each line, the first of its statement. NVRTC's positions are no finer than that."""
    found = {}
    for file in program.files:
        name, first = Path(file.name).name, 1
        for number, line in enumerate(file.text.split("\n"), 1):
            found[name, number] = name, first
            if re.search(r"[;{}]\s*$|^\s*#", re.sub(r"//.*|/\*.*", "", line)):
                first = number + 1
    return found


def relabelled(ptx: str, known: dict[Statement, Statement]) -> tuple[list[str], dict[int, Chain]]:
    """Gives each instruction a line of its own, by which ptxas then names it. Also their places.

    Those of the math functions have an empty place.
    """
    files = {int(n): Path(name).name for n, name in re.findall(r'\.file\s+(\d+) "(.*?)"', ptx)}
    lines, places, callers, place = [], {}, {}, ()
    for line in ptx.split("\n"):
        if found := re.match(r"\s*\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?", line):
            file, number, _ = map(int, found[1].split())
            # What a header of the toolkit does belongs to its caller.
            own = known.get((files[file], number))
            callers[found[1]] = chain_of([*filter(None, [own]), *callers.get(found[2], ())])
            place = () if files[file] == WRAPPERS else callers[found[1]]
            continue
        if re.match(r"\s*(\{|@|[a-z])", line) and ";" in line and "(" not in line:
            lines.append(f".loc 1 {len(lines) + 1} 0")
            places[len(lines)] = place
        lines.append(line)
    return lines, places


def chain_of(statements: Iterable[Statement]) -> Chain:
    """The levels of a recursive template cannot be told apart in the PTX."""
    return tuple(dict.fromkeys(statements))


def their_additions(toolkit: Toolkit, source: str, known: dict[Statement, Statement]) -> Counts:
    lines, places = relabelled(toolkit.ptx(source), known)
    kept, fates, number = set(), {}, 0
    for line in toolkit.instructions("\n".join(lines)).split("\n"):
        if found := re.search(r"//## File .*?, line (\d+)", line):
            kept.add(number := int(found[1]))
        elif (found := re.search(r"\b[FDH](FMA|ADD)", line)) and "-RZ, RZ" not in line:
            # Zero times zero only loads a constant, and a product with one only adds halves.
            fates[number] = found[1] == "FMA" and ", 1, 1," not in line
    counts: Counts = defaultdict(Counter)
    made: dict[str, int] = {}
    for number, place in places.items():
        result, *operands = re.findall(r"%\w+", lines[number]) or [""]
        # A function's own last product is no site, so an addition that takes it counts as plain.
        inner = [made[each] for each in operands[:2] if each in made and not places[made[each]]]
        if "fma" in lines[number]:
            is_inner = len(inner) == 2 and "ex2" in lines[inner[0]]
        else:
            is_inner = any("mul" in lines[each] and each not in kept for each in inner)
        if place and number in fates and ADDITION.search(lines[number]):
            counts[place][fates[number] and not is_inner] += 1
        made[result] = number
    return counts


def our_additions(
    program: Program, known: dict[Statement, Statement]
) -> tuple[Counts, dict[Chain, int]]:
    """Those that no optimiser removes. Also how many each statement has, in any one instance."""
    counts: Counts = defaultdict(Counter)
    places = defaultdict(set)
    for kernel in (each for each in program.kernels.values() if isinstance(each, Kernel)):
        simplified = Simplified(kernel.function, set())
        for each in kernel.function.instructions():
            value = each.result
            if value is None or simplified.is_constant(value) or simplified.name(value) != value:
                continue
            calls = list(reachable([each.location], lambda at: filter(None, [at.caller])))
            statement = chain_of(known.get((Path(at.file).name, at.line)) for at in calls)
            # What a texture's filter or a call of fma adds is no addition of the source.
            op = "" if each.site is None else kernel.function.sites[each.site].op
            if all(statement) and (op in ("add", "sub") or "contracted" in each.flags):
                counts[statement][each.op == "fma"] += 1
                places[statement].add(each.location)
    return counts, {statement: len(found) for statement, found in places.items()}


def share(counts: Counter[bool]) -> float:
    return counts[True] / counts.total()


def compare_folder(toolkit: Toolkit, folder: Path, rules: list[dict], only: str) -> str:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    seen = set()
    for path in sorted(cuda_files(folder)):
        file = path.relative_to(folder).as_posix()
        if not re.search(only, file):
            continue
        total, options = totals[file.partition("/")[0]], options_for(folder, file, rules)
        try:
            program = program_of(options, options.instances)
        except fpviz.Error:
            continue
        known = statements(program)
        ours, sizes = our_additions(program, known)
        if not ours:
            continue
        try:
            theirs = their_additions(toolkit, device_text(program, toolkit.scratch), known)
        except fpviz.Error as error:
            total["Files that NVRTC refused"] += 1
            print(f"{file}: {error}", file=sys.stderr)
            continue
        total["Files"] += 1
        texts = {Path(each.name).name: each.text for each in program.files}
        for statement in ours.keys() & theirs.keys():
            if (identity := tuple((texts[name], line) for name, line in statement)) in seen:
                continue
            seen.add(identity)
            size, gap = sizes[statement], abs(share(ours[statement]) - share(theirs[statement]))
            total["Additions"] += size
            total["Fused by NVIDIA"] += size * share(theirs[statement])
            total["Fused by either"] += size * max(share(ours[statement]), share(theirs[statement]))
            total["Disagree"] += size * gap
            if gap:
                place = " from ".join(f"{name}:{line}" for name, line in statement)
                sides = (f"{c[statement][True]} of {c[statement].total()}" for c in (ours, theirs))
                print(f"{file}: {place}: fpviz fuses {', NVIDIA '.join(sides)}", file=sys.stderr)
    totals["All"] = sum(totals.values(), Counter())
    return table(
        {"Folder": name}
        | {column: round(count) for column, count in total.items()}
        | {"Agreement": f"{1 - total['Disagree'] / total['Fused by either']:.1%}"}
        for name, total in totals.items()
        if total["Fused by either"]
    )


def random_body(chance: random.Random) -> str:
    names = [f"x[{n}]" for n in range(INPUTS)]

    def expression(depth: int) -> str:
        if not depth or chance.random() < 0.15:
            leaf = chance.choice(names if chance.random() < 0.5 else names[-3:])
            return f"(-{leaf})" if chance.random() < 0.05 else leaf
        if chance.random() < 0.1:
            return f"({chance.choice(['0.5f', '2.0f', '3.1f', '-1.7f'])} * {expression(depth - 1)})"
        op = chance.choice("***++-" if depth == 1 else "*++--")
        return f"({expression(depth - 1)} {op} {expression(depth - 1)})"

    lines = []
    for number in range(chance.randint(OUTPUTS, OUTPUTS + 3)):
        lines.append(f"float t{number} = {expression(chance.randint(1, 3))};")
        names.append(f"t{number}")
    return " ".join([*lines, *(f"y[{n}] = {names[-1 - n]};" for n in range(OUTPUTS))])


def worked_out(instructions: str, x: np.ndarray) -> np.ndarray:
    """Every load is from `x` and every store to `y`, at a constant from the thread's own row."""
    y, registers = np.zeros((THREADS, OUTPUTS), "f4"), {"RZ": np.float32(0)}

    def read(word: str) -> np.ndarray:
        if word.lstrip("-").startswith("R"):
            value = registers.get(word.lstrip("-"), np.nan)
            return -np.float64(value) if word[0] == "-" else np.float64(value)
        return np.float64(np.uint32(int(word, 16)).view("f4") if "0x" in word else float(word))

    for op, rest in re.findall(r"\*/\s+([A-Z0-9.]+) (.*?) ?;", instructions.replace(".reuse", "")):
        words = rest.split(", ")
        column = int(found[1], 16) // 4 if (found := re.search(r"\.64\+(\w+)", rest)) else 0
        if op.startswith("LDG"):
            registers[words[0]] = x[:, column]
        elif op.startswith("STG"):
            y[:, column] = read(words[1])
        elif op == "HFMA2.MMA":  # It loads a constant, as two halves.
            registers[words[0]] = np.array(words[:2:-1], "f8").astype("f2").view("f4")[0]
        elif op in ("MOV", "IMAD.MOV.U32") and not words[-1].startswith(("U", "c")):
            registers[words[0]] = read(words[-1])
        elif op.startswith(("FADD", "FMUL", "FFMA")):
            a, b, *c = map(read, words[1:])
            scale = {"M": 1, "D": -1}.get(op[5:6], 0)  # FMUL.M2 doubles, and FMUL.D2 halves.
            product = a * b * float(op[6:] or 1) ** scale
            registers[words[0]] = np.float32(a + b if op == "FADD" else product + sum(c))
    return y


def random_outputs(toolkit: Toolkit, bodies: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Each kernel, and for each of its outputs whether every thread's bits agree."""
    rows = f"x += threadIdx.x * {INPUTS}; y += threadIdx.x * {OUTPUTS};"
    source = "\n".join(
        f'extern "C" __global__ void k{n}(const float *x, float *y) {{ {rows} {body} }}'
        for n, body in enumerate(bodies)
    )
    x = np.random.default_rng(0).normal(size=(THREADS, INPUTS)).astype("f4")
    np.save(toolkit.scratch / "x.npy", x)
    (toolkit.scratch / "random.cu").write_text(source)
    lines = ['source = "random.cu"', "[buffers]", 'x = { file = "x.npy" }']
    lines += [f"y{n} = {{ shape = [{THREADS}, {OUTPUTS}] }}" for n in range(len(bodies))]
    for n in range(len(bodies)):
        lines += ["[[launch]]", f'kernel = "k{n}"', "grid = [1]", f"block = [{THREADS}]"]
        lines.append(f'args = {{ y = "y{n}" }}')
    (toolkit.scratch / "random.toml").write_text("\n".join(lines))
    ours = run_once(workload.load(toolkit.scratch / "random.toml"), Settings())
    listing = toolkit.instructions(toolkit.ptx(source))
    for n, body in enumerate(bodies):
        theirs = worked_out(listing.split(f"\n.text.k{n}:")[1].split("//-----")[0], x)
        yield body, (ours[f"y{n}"].view("f4").reshape(theirs.shape) == theirs).all(axis=0)


def compare_random(toolkit: Toolkit, count: int) -> str:
    chance, agreeing = random.Random(0), []
    bodies = [random_body(chance) for _ in range(count)]
    for start in range(0, count, AT_ONCE):
        for body, agrees in random_outputs(toolkit, bodies[start : start + AT_ONCE]):
            agreeing += agrees.tolist()
            if not agrees.all():
                print(f"y{np.flatnonzero(~agrees).tolist()} of {body}", file=sys.stderr)
    return f"{sum(agreeing)} of {len(agreeing)} outputs of random kernels have the same bits."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--options", type=Path, help="a TOML file of each file's options")
    parser.add_argument("--only", default="", metavar="REGEX", help="the files to take")
    parser.add_argument("--random", type=int, default=0, metavar="KERNELS")
    installed = Path(np.__file__).parents[1] / "nvidia" / "cu13"
    parser.add_argument("--toolkit", type=Path, default=installed, help="it has bin and include")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        toolkit = Toolkit(arguments.toolkit, Path(scratch))
        if arguments.folder:
            rules = read_rules(arguments.options)
            print(compare_folder(toolkit, arguments.folder.resolve(), rules, arguments.only))
        if arguments.random:
            print(compare_random(toolkit, arguments.random))


if __name__ == "__main__":
    try:
        main()
    except (fpviz.Error, OSError) as problem:
        sys.exit(str(problem))
