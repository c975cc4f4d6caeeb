"""What a result says about where it came from."""

import platform
from importlib.metadata import version

from fpviz.analysis.result import Provenance
from fpviz.analysis.settings import Settings
from fpviz.workload.model import Workload


def provenance_of(workload: Workload, settings: Settings) -> Provenance:
    """Without the inputs' hashes and the device, which are known later."""
    program = workload.program
    files = {file.name: file.text for file in (*program.compilation.sources, *program.headers)}
    return Provenance(
        name=workload.name,
        sources=files,
        options=program.compilation.options,
        workload=workload.text,
        params=workload.params,
        input_hashes={},
        seed=settings.seed,
        samples=settings.samples,
        versions={"python": platform.python_version(), "clang": program.compiler}
        | {name: version(name) for name in ("fpviz", "numpy")},
        device="",
        driver="",
        format=settings.formats,
        rounding=settings.rounding,
        max_error=settings.max_error,
        norm_only=settings.norm_only,
    )
