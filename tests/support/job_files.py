"""Runs a job file as on a machine without fpviz."""

import subprocess
import sys

from fpviz.compiler import toolchain

# Runs a job as `python JOB` does, but with nothing to import beyond NumPy and some bindings.
BARE_PYTHON = """
import importlib.machinery, runpy, sys
allowed = {"numpy", *sys.argv.pop(1).split()}
class Bare:
    def find_spec(name, path=None, target=None):
        top = name.partition(".")[0]
        if top in ("fpviz", "__main__"):
            spec = importlib.machinery.PathFinder.find_spec(name, path or [sys.argv[0]])
            if spec:
                return spec
        elif top in allowed or top in sys.stdlib_module_names or top.startswith("_sysconfig"):
            return None
        raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Bare)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


PYOPENCL = ("pyopencl", "pytools", "platformdirs", "typing_extensions", "siphash24")


def run_job(job, *options, bindings=PYOPENCL):
    bare = [sys.executable, "-c", BARE_PYTHON, " ".join(bindings)]
    command = [*bare, job, "-o", job.with_suffix(".npz"), *options]
    environment = toolchain.ensure().environment()
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
