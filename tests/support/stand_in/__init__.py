"""A GPU for the CUDA back end's tests: NVIDIA's bindings and NVRTC, over `driver.cpp`.

It says nothing of a real GPU's speed, of ptxas, or of the hardware's approximate functions.
"""

import hashlib
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from fpviz.compiler.toolchain import caches
from fpviz.runtime import local, pool
from fpviz.scratch import draft_of

GPU = "cuda-0"
_HERE = Path(__file__).parent
_OPTIONS = """-std=c++17 -O1 -frounding-math -ffp-contract=off -shared -fPIC -Wl,-Bsymbolic
    -Wl,-soname,libcuda.so.1""".split()


def require_nvrtc():
    if not (find_spec("cuda") and find_spec("cuda.bindings")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cuda-bindings is not installed.")


@cache
def _folder():
    require_nvrtc()
    if not shutil.which("g++"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("g++ is not installed.")
    texts = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.*")))
    library = caches.root() / "stand-in" / hashlib.sha256(texts).hexdigest()[:16] / "libcuda.so.1"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(library) as draft:
            subprocess.run(["g++", *_OPTIONS, _HERE / "driver.cpp", "-o", draft], check=True)
    return library.parent


def variables(**claims):
    """With which a process finds it. `driver.cpp` says what it can claim."""
    folders = filter(None, [str(_folder()), os.environ.get("LD_LIBRARY_PATH")])
    claimed = {f"STAND_IN_{name.upper()}": str(number) for name, number in claims.items()}
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} | claimed


@contextmanager
def new_workers(**environment):
    """Within this, the drivers are loaded anew with these variables."""

    def forget():
        pool.shut_down()
        local._known.clear()

    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        forget()
        try:
            yield
        finally:
            forget()
