"""`trsm`."""

from collections.abc import Iterator

from fpviz.studies.definition import Offer, Study
from fpviz.studies.request import Request
from fpviz.studies.trsm.course import stages
from fpviz.studies.trsm.model import TrsmStudy
from fpviz.studies.trsm.report import describe
from fpviz.studies.trsm.scope import BRIEF, Scope


def _stages(
    request: Request, brief: bool = False, clblast: str | None = None
) -> Iterator[TrsmStudy]:
    return stages(request.settings.device, BRIEF if brief else Scope(), request.monitor, clblast)


TRSM = Study(
    TrsmStudy,
    _stages,
    describe,
    Offer(
        "TRSM",
        "Study",
        "Study solves systems of rising condition number with each block size, and checks them "
        "with mpmath. Then it tunes the sample for this device, and times it beside CLBlast. It "
        "takes about a minute, and uses the sample as shipped, without your edits.",
        options={"brief": True},
        sample="trsm",
    ),
    options={
        "--brief": {"action": "store_true", "help": "measure less, in about a minute"},
        "--clblast": {"metavar": "FILE", "help": "the library (default: the system's libclblast)"},
    },
    target="",
)
