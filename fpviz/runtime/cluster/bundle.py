"""What a worker is sent of fpviz: the runtime, as a zip application."""

import io
from functools import cache
from importlib.resources import files
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

# In place of the toolchain. The relay has set up the environment already.
_STAND_INS = {
    "__main__.py": "from fpviz.runtime.cluster.host import main\nmain()\n",
    "fpviz/__init__.py": "",
    "fpviz/compiler/__init__.py": "",
    "fpviz/compiler/toolchain/__init__.py": (
        "import os, types\n"
        "def ensure(monitor=None): return types.SimpleNamespace(environment=os.environ.copy)\n"
    ),
    "fpviz/compiler/toolchain/caches.py": (
        "import os, pathlib\ndef root(): return pathlib.Path(os.environ['FPVIZ_LOCKS'])\n"
    ),
}


@cache
def bundle() -> bytes:
    """The same bytes for the same code, so that a worker's host stays warm between commands."""
    package, data = files("fpviz"), io.BytesIO()
    names = ["errors.py", "monitor.py", "scratch.py"]
    names += ["runtime/cluster/__init__.py", "runtime/cluster/host.py"]
    names += [f"runtime/backends/{name}.py" for name in ("__init__", "opencl", "pocl_cache")]
    names += [f"runtime/{f.name}" for f in (package / "runtime").iterdir() if f.is_file()]
    texts = {f"fpviz/{name}": (package / name).read_text("utf-8") for name in sorted(names)}
    with ZipFile(data, "w") as archive:
        for name, text in (texts | _STAND_INS).items():
            archive.writestr(ZipInfo(name), text, ZIP_DEFLATED)
    return data.getvalue()
