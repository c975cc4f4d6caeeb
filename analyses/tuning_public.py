"""Tunes public kernels that the search was not developed on, with and without its moves.

    python analyses/tuning_public.py FOLDER [--device KEY] [--digits 6] [KERNEL ...]

FOLDER holds the suites `shoc` and `rodinia`, as for coverage.py. Run it on an idle machine.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.tables import table
from benchmarks.tuning import fpviz_search, moves_of, share, tuner_for, types_alone

# The suites make their inputs in host code. These are of the same kind.
WORKLOADS = {
    "SHOC md": """
        source = "{folder}/shoc/src/opencl/level1/md/md.cl"
        options = "-DK_DOUBLE_PRECISION"
        params = {{ inum = 13824, neighCount = 26, cutsq = 16.0, lj1 = 1.5, lj2 = 2.0 }}
        launch = [{{ global = "inum", local = 128 }}]
        [buffers]
        force = {{ shape = "inum" }}
        position = {{ shape = [24, 24, 24], fill = [
            "normal(i2, 0.05)", "normal(i1, 0.05)", "normal(i0, 0.05)", 0] }}
        neighList = {{ shape = [26, "inum"], fill = '''(i1 + (i0 + (i0 > 12)) % 3 - 1 \
            + ((i0 + (i0 > 12)) // 3 % 3 - 1) * 24 + ((i0 + (i0 > 12)) // 9 - 1) * 576) % inum''' }}
    """,
    "SHOC spmv": """
        source = "{folder}/shoc/src/opencl/level1/spmv/spmv.cl"
        options = "-DK_DOUBLE_PRECISION -DVECTOR_SIZE=32"
        params = {{ dim = 4096 }}
        launch = [{{ kernel = "spmv_csr_scalar_kernel", global = "dim", local = 128 }}]
        [buffers]
        val = {{ shape = "40 * dim", fill = "uniform(0, 10)" }}
        vec = {{ shape = "dim", fill = "uniform(0, 10)" }}
        cols = {{ shape = "40 * dim", fill = "integers(0, dim)" }}
        rowDelimiters = {{ shape = "dim + 1", fill = "40 * i" }}
        out = {{ shape = "dim" }}
    """,
    "SHOC reduction": """
        source = "{folder}/shoc/src/opencl/level1/reduction/reduction.cl"
        options = "-DK_DOUBLE_PRECISION"
        params = {{ n = 262144 }}
        launch = [{{ kernel = "reduceNoLocal", global = 1 }}]
        [buffers]
        g_idata = {{ shape = "n", fill = "uniform(0, 3)" }}
        g_odata = {{ shape = 1 }}
    """,
    "Rodinia cfd, step": """
        source = "{folder}/rodinia/cuda/cfd/euler3d_double.cu"
        params = {{ nelr = 98304 }}
        launch = [{{ kernel = "cuda_compute_step_factor", grid = "nelr // 128", block = 128 }}]
        [buffers]
        variables = {{ shape = [5, "nelr"], fill = '''normal( \
            1.4 * (i0 == 0) + 1.68 * (i0 == 1) + 3.5 * (i0 == 4), 0.01)''' }}
        areas = {{ shape = "nelr", fill = "loguniform(1e-3, 1)" }}
        step_factors = {{ shape = "nelr" }}
    """,
    "Rodinia cfd, flux": """
        source = "{folder}/rodinia/cuda/cfd/euler3d_double.cu"
        params = {{ nelr = 16384 }}
        launch = [{{ kernel = "cuda_compute_flux", grid = "nelr // 128", block = 128 }}]
        [constants]
        ff_variable = 0
        ff_flux_contribution_momentum_x = 0
        ff_flux_contribution_momentum_y = 0
        ff_flux_contribution_momentum_z = 0
        ff_flux_contribution_density_energy = 0
        [buffers]
        elements_surrounding_elements = {{ shape = [4, "nelr"], fill = '''(i1 \
            + (1 if i0 < 2 else 128) * (1 if i0 % 2 else -1)) % nelr''' }}
        normals = {{ shape = [3, 4, "nelr"], fill = "(i0 == i1 // 2) * (1 if i1 % 2 else -1)" }}
        variables = {{ shape = [5, "nelr"], fill = '''normal( \
            1.4 * (i0 == 0) + 1.68 * (i0 == 1) + 3.5 * (i0 == 4), 0.01)''' }}
        fluxes = {{ shape = [5, "nelr"] }}
    """,
}


def row(name, folder, digits, device):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "public.toml")
        path.write_text(WORKLOADS[name].format(folder=folder.resolve()))
        fpviz_search(tuner := tuner_for(path, digits, device, storage=True))
        found = tuner.found()
        points = found.ideal, types_alone(tuner), found.best
        candidates = list(map(tuner.record.candidate_of, points))
        ideal, types, best = tuner.bench.measure(candidates, thorough=True)
        tuner.bench.release()
    cells = {
        "Kernel": name,
        "All-float error": f"{ideal.error:.1e}",
        "Ideal": f"{ideal.timing.speedup:.2f}",
    }
    for column, each in (("Types alone", types), ("With moves", best)):
        gained = f" ({share(each.timing, ideal.timing):.0%})" if ideal.timing.speedup > 1 else ""
        cells[column] = f"{each.timing.speedup:.2f}{gained}"
    return cells | {"Moves": moves_of(tuner)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help="; ".join(WORKLOADS))
    parser.add_argument("--digits", type=int, default=6)
    parser.add_argument("--device")
    arguments = parser.parse_args()
    if unknown := set(arguments.kernels) - set(WORKLOADS):
        parser.error(f"{unknown.pop()} is none of the kernels")
    choices = arguments.folder, arguments.digits, arguments.device
    print(table(row(name, *choices) for name in arguments.kernels or WORKLOADS))


if __name__ == "__main__":
    main()
