"""The runtime as a zip application, for a machine without fpviz: in a job file, or on a cluster.

No module of the runtime is listed. It has this folder and the modules at the top of the package,
which is all that the import contracts let the runtime use, besides the compiler.
"""

import io
from functools import cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_OF_THE_COMPILER = (
    "toolchain/drivers.py",
    *(f"render/{name}.py" for name in ("__init__", "library", "pair_precisions")),
    "render/device/double_double.cl",
)
# In place of the toolchain. Whoever starts the application has set up the environment already.
_STAND_INS = {
    "fpviz/__init__.py": "",
    "fpviz/compiler/__init__.py": "",
    "fpviz/compiler/toolchain/__init__.py": (
        "import os, types\n"
        "from fpviz.compiler.toolchain.drivers import with_unlisted\n"
        "from fpviz.scratch import lasting_folder\n"
        "def environment(): return with_unlisted(dict(os.environ), lasting_folder())\n"
        "def ensure(monitor=None): return types.SimpleNamespace(environment=environment)\n"
    ),
    "fpviz/compiler/toolchain/caches.py": (
        "import os, pathlib\ndef root(): return pathlib.Path(os.environ['FPVIZ_LOCKS'])\n"
    ),
}


@cache
def bundle(program: str) -> bytes:
    """It calls `main` of the module `program`.

    The same code gives the same bytes, so that a cluster's hosts stay warm between commands.
    """
    runtime, data = Path(__file__).parent, io.BytesIO()
    own = (path for path in runtime.rglob("*") if path.suffix in (".py", ".cl", ".cuh"))
    borrowed = (runtime.parent / "compiler" / name for name in _OF_THE_COMPILER)
    paths = sorted([*runtime.parent.glob("[a-z]*.py"), *own, *borrowed])
    texts = {str(path.relative_to(runtime.parents[1])): path.read_text("utf-8") for path in paths}
    texts["__main__.py"] = f"from {program} import main\nmain()\n"
    with ZipFile(data, "w") as archive:
        for name, text in (texts | _STAND_INS).items():
            archive.writestr(ZipInfo(name), text, ZIP_DEFLATED)
    return data.getvalue()
