"""`calibrate`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fpviz.fft import store
from fpviz.studies.calibration.course import calibrate
from fpviz.studies.calibration.model import Assessment
from fpviz.studies.calibration.report import describe
from fpviz.studies.calibration.training import LONGEST
from fpviz.studies.definition import Offer, Study
from fpviz.studies.request import Request


def _stages(
    request: Request,
    longest: int = LONGEST,
    candidates: str | Iterable[str] = "all",
    seed: int = 0,
    model: str | Path | None = None,
) -> Iterator[Assessment]:
    device, monitor = request.settings.device, request.monitor
    yield calibrate(
        device, longest=longest, candidates=candidates, seed=seed, output=model, monitor=monitor
    )


def _hints(found: Assessment, request: Request, options: Mapping[str, Any]) -> list[str]:
    return [f"Saved the model as {options.get('model') or store.newest(store.folder(), None)}."]


CALIBRATE = Study(
    Assessment,
    _stages,
    describe,
    Offer(
        "FFT",
        "Calibrate",
        "This device has no calibration. Calibrate measures the error and the time of each FFT "
        "library and precision, so that fpviz.fft can choose among them. It takes a few minutes.",
        sample="fft",
    ),
    options={
        "--longest N": {
            "type": int,
            "help": f"the longest transform to train on; less is quicker (default: {LONGEST})",
        },
        "--candidates NAME,...": {
            "type": lambda text: text.replace(",", " ").split(),
            "help": "only these, such as stockham,scipy-float (default: all that are installed)",
        },
        "--seed": {"metavar": "N", "type": int, "help": "seeds the signals (default: 0)"},
        "-o --output MODEL.json": {
            "dest": "model",
            "type": Path,
            "help": "write the model there, and its test as MODEL.nc "
            "(default: where fpviz.fft looks)",
        },
    },
    target="",
    hints=_hints,
)
