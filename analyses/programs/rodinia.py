"""Rodinia's CUDA programs, built by their own Makefiles, against their own checks or their twins.

Several print no result. Their copies get the lines in `_PRINTING`, which change nothing else.
"""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rodinia_data
from numpy.typing import NDArray
from running import Failure, run, toolkit

_WEIGHTS = 'for (int w = 0; w <= 64 * 17; w++) printf("= %.7g\\n", {});'
_FIRST_RATES = (
    "for(i=0; i<EQUATIONS; i++){",
    "static int calls; for (i = calls++ ? 91 : 3; i < 91; i++) "
    'printf("\\n= %.7g\\n", finavalu[i]);',
)
_PRINTING = {
    # Its solver is chaotic on these inputs, so the first values of its equations are compared.
    # Its two blocks race to write three of them, which are left out.
    "cuda/myocyte/master.cu": _FIRST_RATES,
    "opencl/myocyte/kernel/master.c": _FIRST_RATES,
    "cuda/backprop/backprop_cuda.cu": (
        "cudaFree(input_cuda);",
        _WEIGHTS.format("input_weights_one_dim[w]"),
    ),
    "openmp/backprop/facetrain.c": (
        "bpnn_free(net);",
        _WEIGHTS.format("net->input_weights[w / 17][w % 17]"),
    ),
    "cuda/gaussian/gaussian.cu": (
        "free(m);",
        'for (int w = 0; w < Size; w++) printf("= %.7g\\n", finalVec[w]);',
    ),
    "openmp/kmeans/kmeans_openmp/kmeans.c": (
        "free(cluster_centres[0]);",
        'for (i = 0; i < 40; i++) printf("= %.2f\\n", cluster_centres[i / 8][i % 8]);',
    ),
}


@dataclass(frozen=True)
class Side:
    """A build, and a command that prints the numbers to compare."""

    make: str
    command: str
    folder: str = ""  # By default, the program's name.
    suite: str = "openmp"  # Of a twin.


@dataclass(frozen=True)
class Case:
    cuda: Side
    against: Side | str | Callable[[Path], NDArray[np.float64]]  # Or what its own check prints.
    tolerance: float = 0  # For each number, as a share of its size plus the median size.


def _solution(data: Path) -> NDArray[np.float64]:
    distance = abs(np.subtract.outer(range(64), range(64)))
    return np.linalg.solve(10 * np.exp(-0.01 * distance), np.ones(64))


def _wavelet(data: Path) -> NDArray[np.float64]:
    """One level of JPEG 2000's 5/3 transform, with its bands one after another."""

    def lifted(x: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        even, odd = x[::2], x[1::2]
        high = odd - np.trunc((even + np.vstack([even[1:], even[-1:]])) / 2).astype(int)
        return even + np.trunc((np.vstack([high[:1], high[:-1]]) + high + 2) / 4).astype(int), high

    image = np.fromfile(data / "dwt2d/grey", "u1").reshape(192, 192).astype(int) - 128
    (a, b), (c, d) = (lifted(half.T) for half in lifted(image))
    return np.clip(np.concatenate([band.T.ravel() for band in (a, b, c, d)]) + 128, 0, 255) * 1.0


def _pair(
    make: str, cuda: str, twin: str, result: str, tolerance: float = 0, twin_make: str = ""
) -> Case:
    sides = ((make, cuda), (twin_make or make, twin))
    return Case(
        *(Side(make, f"{command} > said 2>&1 || cat said; {result}") for make, command in sides),
        tolerance,
    )


_JUDGES = {"openmp": "The OpenMP twin", "opencl": "The OpenCL twin", "cuda": "Its own CPU mode"}
_TREE = "file $DATA/keys command $DATA/commands"
_FILTER = "-x 128 -y 128 -z 10 -np 1000"
_POINTS = "10 20 16 4096 4096 1000 none output.txt"
_CHIP = "$DATA/temp_512 $DATA/power_512 output.out"
_GENOME = "$DATA/genome.fna $DATA/reads.fna"
# Its host code lacks a header, and a `return` without which g++ -O3 makes it crash.
_MUMMER = 'mkdir -p bin; make COMMONFLAGS="-include unistd.h -I. -I$CUDA_DIR/include -DUNIX"'
_NEAREST = "grep -e '-->' said | sed 's/.*[ =]//' | sort -n"
CASES = {
    "b+tree": _pair(
        "make", f"./b+tree.out {_TREE}", f"./b+tree.out core 2 {_TREE}", "cat output.txt"
    ),
    "backprop": _pair("make", "./backprop 4096", "./backprop 4096", "grep ^= said", 1e-5),
    "bfs": _pair(
        "make", "./bfs.out $DATA/graph", "./bfs 2 $DATA/graph", "cat result.txt", 0, "make bfs"
    ),
    "cfd": _pair(
        "make",
        "./euler3d $DATA/mesh",
        "./euler3d_cpu $DATA/mesh",
        "cat density momentum density_energy",
        1e-4,
        "g++ -O2 -Dblock_length=8 -fopenmp euler3d_cpu.cpp -o euler3d_cpu",
    ),
    "dwt2d": Case(
        Side(
            "make", "./dwt2d grey -d 192x192 -c 1 -f -5 -l 1 > said && od -An -v -tu1 grey*.lin.out"
        ),
        _wavelet,
    ),
    "gaussian": Case(Side("make", "./gaussian -s 64 > said && grep ^= said"), _solution, 1e-2),
    "heartwall": _pair(
        "make OUTPUT=Y",
        "./heartwall $DATA/heart.avi 3",
        "./heartwall $DATA/heart.avi 3 2",
        "cat result.txt",
    ),
    "hotspot": _pair(
        "make",
        f"./hotspot 512 2 2 {_CHIP}",
        f"./hotspot 512 512 2 2 {_CHIP}",
        # The twin leaves out the inner cells of the tiles along the edge.
        "awk '$1 % 512 >= 20 && $1 % 512 < 492 && $1 >= 10240 && $1 < 251904 {print $2}' "
        "output.out",
        1e-5,
        # Its time step is a thousandth of the CUDA program's.
        "sed -i 's|max_slope / 1000.0|max_slope|' hotspot_openmp.cpp && make hotspot",
    ),
    "hotspot3D": _pair(
        "HOME=$DATA/.. make -B CUDA_DIR=$CUDA_DIR",
        *["./3D 64 8 20 $DATA/power_64 $DATA/temp_64 out"] * 2,
        "cut -f2 out",
        1e-5,
        "make",
    ),
    "huffman": Case(
        Side("make TESTING=-DTESTING", "./pavle $DATA/text"), "PASS! vectors are matching"
    ),
    "hybridsort": Case(Side("make VERIFY=Y", "./hybridsort r"), "PASSED"),
    "kmeans": Case(
        Side("make", "./kmeans -o -i $DATA/points > said && grep '^[0-9]:' said | cut -d: -f2"),
        Side("make", "./kmeans -n 1 -i $DATA/points | grep ^=", "kmeans/kmeans_openmp"),
        1e-3,
    ),
    "lavaMD": _pair(
        "make OUTPUT=Y",
        "./lavaMD -boxes1d 3",
        "./lavaMD -cores 2 -boxes1d 3",
        "cat result.txt",
        1e-8,
    ),
    "leukocyte": Case(
        Side(
            "make OUTPUT=Y",
            "./leukocyte $DATA/cells.avi 2 > said && cat result.txt",
            "leukocyte/CUDA",
        ),
        Side(
            "rm -f ../meschach_lib/meschach.a; make OUTPUT=Y",
            "./leukocyte 2 2 $DATA/cells.avi > said && cat result.txt",
            "leukocyte/OpenMP",
        ),
        1e-3,
    ),
    "lud": Case(Side("make", "cuda/lud_cuda -s 256 -v"), r"(?s)^(?!.*dismatch).*>>>Verify"),
    # Its OpenMP twin needs a CUDA older than 3.2, and is this same program run with -C.
    "mummergpu": Case(
        Side(_MUMMER, f"bin/mummergpu {_GENOME} 2> said"),
        Side(_MUMMER, f"bin/mummergpu -C {_GENOME} 2> /dev/null", suite="cuda"),
    ),
    "myocyte": Case(
        Side("make", "./myocyte.out 10 1 0 > said && grep ^= said"),
        Side(
            "make",
            "./myocyte.out -time 10 -r $DATA/myocyte > said && grep ^= said",
            suite="opencl",
        ),
        1e-3,
    ),
    "nn": _pair(
        "make && mkdir -p $DATA/nn data && "
        "(cd $DATA/nn; [ -e cane4_0.db ] || (ln -s . data; $OLDPWD/hurricane_gen 42760 4))",
        "./nn filelist_4 -r 5 -lat 30 -lng 90",
        "./nn filelist_4 5 30 90",
        _NEAREST,
        1e-5,
        "make",
    ),
    "nw": _pair(
        "make KERNEL_DIM=-DTRACEBACK",
        "./needle 512 10",
        "./needle 512 10 2",
        "cat result.txt",
        0,
        "make needle",
    ),
    "particlefilter": _pair(
        "make",
        f"./particlefilter_naive {_FILTER}",
        f"./particle_filter {_FILTER}",
        "grep '^[XY]E' said",
    ),
    "pathfinder": _pair(
        "NVCC_APPEND_FLAGS=-DBENCH_PRINT make",
        "./pathfinder 1000 100 20",
        "./pathfinder 1000 100",
        "grep '^[0-9 ]*$' said | tail -1",
        0,
        "make",
    ),
    "srad_v1": Case(
        Side("make", "./srad 20 0.5 502 458 > said && cat image_out.pgm", "srad/srad_v1"),
        Side("make", "./srad 20 0.5 502 458 2 > said && cat image_out.pgm", "srad/srad_v1"),
        1e-2,
    ),
    "srad_v2": Case(
        Side(
            "make KERNEL_DIM=-DOUTPUT",
            "./srad 128 128 0 31 0 31 0.5 2 > said && grep '^[0-9]' said",
            "srad/srad_v2",
        ),
        Side(
            "make CC_FLAGS='-fopenmp -O2 -DOUTPUT'",
            "./srad 128 128 0 31 0 31 2 0.5 2 | grep '^[0-9]'",
            "srad/srad_v2",
        ),
        1e-4,
    ),
    "streamcluster": _pair(
        "make", f"./sc_gpu {_POINTS} 1", f"./sc_omp {_POINTS} 1", "cat output.txt", 1e-5, "make omp"
    ),
}


def prepare(folder: Path, work: Path) -> dict[str, Callable[[], str]]:
    """The copy has the name under which one Makefile looks for it in the home folder."""
    copy = work / "rodinia_3.0"
    if not copy.exists():
        for part in ("common", "cuda", "openmp", "opencl"):
            shutil.copytree(folder / part, copy / part, symlinks=True)
        for name, (anchor, printing) in _PRINTING.items():
            text = (copy / name).read_text("latin-1")
            (copy / name).write_text(text.replace(anchor, f"{printing} {anchor}", 1), "latin-1")
        (copy / "data").mkdir()
        (copy / "rodinia_3.0").symlink_to(".")
        rodinia_data.write_all(copy / "data")
        # Some seed their inputs with the time.
        (copy / "time.c").write_text("long time(long *now) { return now ? *now = 7 : 7; }")
        run("gcc -shared -fPIC time.c -o time.so", copy, "fails to prepare")
    return {name: partial(_attempt, name, case, copy) for name, case in CASES.items()}


def variables(copy: Path) -> dict[str, str]:
    """CUDA_SAMPLES names a checkout, whose helpers and glew.h some programs include."""
    common = Path(os.environ.get("CUDA_SAMPLES", "cuda-samples"), "Common").resolve()
    return {
        "DATA": str(copy / "data"),
        "MAKEFLAGS": f"CUDA_DIR={toolkit()} CUDA_INSTALL_PATH={toolkit()}",
        "CUDA_DIR": str(toolkit()),
        "NVCC_PREPEND_FLAGS": f"-I{common}",
    }


def opencl_variables() -> dict[str, str]:
    """With which a twin builds against the toolchain's OpenCL, and runs on the same device."""
    from fpviz.compiler import toolchain

    tools = toolchain.ensure()
    prefix, environment = tools.clang.resolve().parents[1], tools.environment()
    return {
        "MAKEFLAGS": f"OPENCL_INC={prefix}/include OPENCL_LIB={prefix}/lib",
        "CPATH": f"{prefix}/include",
        "LIBRARY_PATH": f"{prefix}/lib",
        "LD_LIBRARY_PATH": environment["LD_LIBRARY_PATH"],
        "OCL_ICD_VENDORS": max(tools.drivers, key=lambda driver: "intelocl" in driver),
    }


def _output(name: str, side: Side, copy: Path, suite: str) -> str:
    folder, given = copy / suite / (side.folder or name), variables(copy)
    whose = "fails" if suite == "cuda" else "its twin fails"
    given |= opencl_variables() if suite == "opencl" else {}
    run(f"make clean > /dev/null 2>&1; {side.make}", folder, f"{whose} to build", **given)
    given["LD_PRELOAD"] = str(copy / "time.so")
    return run(side.command, folder, f"{whose} to run", **given, FPVIZ_BOUNDS="warn")


def _numbers(text: str) -> NDArray[np.float64]:
    plain = re.sub(r"(?m)^fpviz.*", "", text)
    return np.array(re.findall(r"-?\b(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)\b", plain), float)


def _attempt(name: str, case: Case, copy: Path) -> str:
    said = _output(name, case.cuda, copy, "cuda")
    kept = copy / "cuda" / (case.cuda.folder or name) / "said"
    both = said + (kept.read_text(errors="replace") if kept.exists() else "")
    if stopped := re.search(r"fpviz: (?!warning).*", both):
        raise Failure("fails to run", stopped[0])
    strays = "".join(
        f", out of bounds at {at}" for at in re.findall(r"warning: (\S+?:\d+)", both)[:1]
    )
    if isinstance(case.against, str):
        if not re.search(case.against, said):
            raise Failure("differs", "Its own check fails.")
        return f"Its own check{strays}"
    if isinstance(case.against, Side):
        expected = _numbers(_output(name, case.against, copy, case.against.suite))
        judge = _JUDGES[case.against.suite]
    else:
        expected, judge = case.against(copy / "data"), "NumPy"
    found = _numbers(said)
    if len(found) != len(expected) or len(found) < 5:
        raise Failure("differs", f"{judge} gives {len(expected)} numbers, and it {len(found)}.")
    distance = (
        abs(found - expected) / (abs(expected) + np.median(abs(expected[expected != 0])))
    ).max()
    if not distance <= case.tolerance:
        raise Failure("differs", f"{judge} differs by {distance:.1g}{strays}.")
    return f"{judge}, {f'to {distance:.0e}' if distance else 'exactly'}{strays}"
