"""`compare`."""

from collections.abc import Iterator, Sequence
from typing import Any

from fpviz.analysis.planning.plan import AS_WRITTEN
from fpviz.studies.comparison import course
from fpviz.studies.comparison.model import Comparison
from fpviz.studies.comparison.report import describe
from fpviz.studies.definition import Offer, Study
from fpviz.studies.following import finish
from fpviz.studies.request import Request
from fpviz.workload import Target


def _stages(
    request: Request, against: str = AS_WRITTEN, only: Sequence[str] = ()
) -> Iterator[Comparison]:
    loaded = request.load()
    yield course.compare(loaded, request.settings, request.monitor, against=against, only=only)


COMPARE = Study(
    Comparison,
    _stages,
    describe,
    Offer(
        "Compilers",
        "Compare",
        "Compare builds the kernel with and without contraction, fast-math, flush-to-zero and "
        "native functions, and on the other devices. It gives each one's error and time, and the "
        "first line at which it parts from the kernel as written.",
    ),
    options={
        "--against": {"metavar": "NAME", "help": "the baseline (default: as written)"},
        "--only": {
            "metavar": "NAME",
            "action": "append",
            "help": "contraction-off, contraction-on, fast-math, flush-to-zero, native-functions, "
            "approximate-division, approximate-roots, strict or a device's key. May be repeated "
            "(default: all that change something)",
        },
    },
)


def compare(
    target: Target,
    device: str | None = None,
    seed: int = 0,
    *,
    against: str = AS_WRITTEN,
    only: Sequence[str] = (),
    **options: Any,
) -> Comparison:
    """Error, time and the first line that differs, under other options and on other devices."""
    options |= {"device": device, "seed": seed}
    return finish(
        _stages(Request.of("A comparison", target, options, COMPARE.takes), against, only)
    )
