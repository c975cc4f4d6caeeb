"""`fpviz devices --check`. `runtime/checkup.py` runs and judges the cases that are made here."""

import json
from collections.abc import Iterator
from pathlib import Path

from fpviz import workload
from fpviz.analysis.checkup.cases import CASES, Case
from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.analysis.planning.settings import Settings
from fpviz.analysis.remote import manifest_of, with_variants, write_application
from fpviz.monitor import Monitor
from fpviz.runtime import checkup
from fpviz.runtime.checkup import Checkup, Inputs
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import CUDA, Device
from fpviz.runtime.manifest import Manifest

# The cases grow with these. A GPU's overheads mean nothing until it is full.
_SCALES = {"cpu": 3, "gpu": 16}


def check_device(device: str | None = None, *, monitor: Monitor | None = None) -> Checkup:
    """Test a device of this machine. Print the answer, or ask whether it `passed`."""
    monitor = monitor or Monitor()
    chosen = pick_device(device, monitor)
    return checkup.check(chosen, _made(chosen, monitor), monitor)


def write_check(path: str | Path, monitor: Monitor | None = None) -> None:
    """The same as a zip application, for a machine with only NumPy and a back end's bindings."""
    cases = list(_made(None, monitor or Monitor()))
    arrays = {
        f"inputs/{number}/{index}": array
        for number, (_, inputs) in enumerate(cases)
        for index, array in enumerate(inputs.values())
    }
    texts = {"cases.json": json.dumps([manifest for manifest, _ in cases])}
    write_application("fpviz.runtime.checkup", texts, arrays, Path(path))


def _made(device: Device | None, monitor: Monitor) -> Iterator[tuple[Manifest, Inputs]]:
    scale = _SCALES["cpu" if device and device.kind == "cpu" else "gpu"]
    for case in CASES:
        monitor.progress(f"Preparing {case.name}")
        yield _prepared(case, scale, device, monitor)


def _prepared(
    case: Case, scale: int, device: Device | None, monitor: Monitor
) -> tuple[Manifest, Inputs]:
    loaded = workload.load(case.target, params=case.sizes(scale), monitor=monitor)
    settings = Settings(samples=1, blame=False)
    if device and (device.fp64 or case.type != "f8"):  # Otherwise it is skipped.
        settings = settings.suited_to(device)
    manifest, inputs = manifest_of(loaded, settings, checkup.RUNS)
    if device is None:
        manifest = with_variants(manifest, loaded, settings, checkup.RUNS)
    for name, modelled in case.models.items() if device is None or device.interface == CUDA else ():
        manifest["builds"][checkup.MODEL + name] = Builds(loaded, modelled)[NATIVE]
    arrays = {name: buffer.contents() for name, buffer in loaded.buffers.items()}
    answer = case.answer(arrays, loaded.params)
    inputs = inputs | answer.arrays()
    known = checkup.Known(
        output=loaded.outputs[case.output],
        type=case.type,
        reference_error=case.reference_error,
        value_error=case.value_error,
        executions=answer.executions,
    )
    return manifest | {"name": case.name, "known": known, "inputs": list(inputs)}, inputs
