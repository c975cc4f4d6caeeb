"""Trains a model on this machine, tests it, and stores both the model and the test."""

import numbers
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from fpviz.errors import Error, trying_to
from fpviz.fft import store
from fpviz.fft.candidates import CANDIDATES, DOUBLE, HOST_DOUBLE, Candidate, named
from fpviz.fft.prediction import Bounds, Model
from fpviz.monitor import Monitor
from fpviz.results.destinations import check_destination
from fpviz.results.saved import Caveat, Provenance
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import OPENCL, Device
from fpviz.studies.calibration import testing, training
from fpviz.studies.calibration.bench import Bench
from fpviz.studies.calibration.model import Assessment

LEAST_LONGEST = 1024
_BATCH_ELEMENTS, _TRAINING_SHARE = 2**18, 0.55


def calibrate(
    device: str | None = None,
    *,
    longest: int = training.LONGEST,
    candidates: str | Iterable[str] = "all",
    seed: int = 0,
    output: str | Path | None = None,
    monitor: Monitor | None = None,
) -> Assessment:
    """Measure the candidates on a device, for lengths up to `longest`. Raises `fpviz.Error`.

    The model goes where `fft` finds it, or else to the file `output`. Its test, which is returned,
    goes beside it with the suffix .nc.
    """
    for name, value, least in (("longest", longest, LEAST_LONGEST), ("seed", seed, 0)):
        if not isinstance(value, numbers.Integral) or value < least:
            raise Error(f"{name} is {value!r}, and must be a whole number of {least} or more.")
    names, monitor = named(candidates), monitor or Monitor()
    chosen = pick_device(device, monitor, interface=OPENCL)
    path = _destination(output, chosen)
    present, caveats = _present(names, chosen)
    elements = min(_BATCH_ELEMENTS, 8 * longest)
    bench = Bench(chosen, present, elements, np.random.default_rng(seed), monitor)
    model, blind = train(bench, longest)
    cases = test(bench, model, blind)
    assessment = Assessment(
        cases, _provenance(chosen, model, longest, seed), (*caveats, *_mishaps(bench))
    )
    assessment.save(path.with_suffix(".nc"))
    store.save(model, path)
    return assessment


def train(bench: Bench, longest: int) -> tuple[Model, Bounds]:
    """Also the bounds of the baseline, which ignores the input."""
    lengths = sorted(each for each in (*training.TIMED, *training.OTHERS) if each <= longest)
    learning = training.Training(bench)
    for at, length in enumerate(lengths):
        share = _TRAINING_SHARE * (at / len(lengths)) ** 1.5
        bench.monitor.progress(f"Training on length {length:,}", share)
        learning.add(length)
    bench.monitor.progress("Fitting the model", _TRAINING_SHARE)
    return learning.model(), learning.bounds(blind=True)


def test(bench: Bench, model: Model, blind: Bounds) -> xr.Dataset:
    lengths = [each for each in testing.LENGTHS if model.seconds(each, 1, False)]
    found = []
    with (
        TemporaryDirectory() as folder
    ):  # Each call that is timed finds the model as a user's does.
        store.save(model, path := Path(folder, "model.json"))
        for at, length in enumerate(lengths):
            share = _TRAINING_SHARE + (1 - _TRAINING_SHARE) * at / len(lengths)
            bench.monitor.progress(f"Testing on length {length:,}", share)
            found.append(testing.ShapeTest(bench, path, blind, length).run())
    return xr.concat(found, "case")


def _destination(output: str | Path | None, device: Device) -> Path:
    """Refuses, before the work, what cannot be written or is somebody's other file."""
    path = store.folder() / f"{device.key}.json" if output is None else Path(output)
    if path.suffix != ".json":
        raise Error(f"A model's name must end in .json, and {path} does not.")
    with trying_to(f"make the folder {path.parent}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    for each, read in ((path, store.fields_of), (path.with_suffix(".nc"), Assessment.load)):
        check_destination(each)
        try:
            if output is not None and each.exists():
                read(each)
        except Error:
            raise Error(f"Will not overwrite {each}: it is not from a calibration.") from None
    return path


def _present(names: tuple[str, ...], device: Device) -> tuple[list[Candidate], list[Caveat]]:
    present, absent = [], {}
    for candidate in (
        each for name, each in CANDIDATES.items() if name in names or each is HOST_DOUBLE
    ):
        if candidate.library == "vkfft" and "pyvkfft" not in store.library_versions():
            absent["VkFFT"] = "pyvkfft is not installed"
        elif candidate.library == "vkfft" and device.interface != OPENCL:
            absent["VkFFT"] = f"it runs through OpenCL, and {device.key} does not"
        elif candidate.on_device and candidate.precision is DOUBLE and not device.fp64:
            absent["Double on the device"] = f"{device.key} has none"
        else:
            present.append(candidate)
    return present, [
        Caveat("left out", f"{what} is left out: {why}.") for what, why in absent.items()
    ]


def _mishaps(bench: Bench) -> list[Caveat]:
    failures = [
        Caveat("failed", f"{name} failed {how.removesuffix('.')}.")
        for name, how in bench.failures.items()
    ]
    crowded = Caveat("crowded", "Other work shared the device while it was timed.")
    return [*failures, crowded] if bench.crowded else failures


def _provenance(device: Device, model: Model, longest: int, seed: int) -> Provenance:
    versions = {"numpy": np.__version__, **model.versions}
    return Provenance(
        name="FFT",
        params={"longest": longest},
        seed=seed,
        versions=versions,
        device=f"{device.key}: {device.name}",
        driver=f"{device.platform} {device.driver}",
    )
