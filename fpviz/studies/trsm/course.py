"""The whole study on one device."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from ctypes.util import find_library
from dataclasses import replace
from importlib.metadata import version

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.results.saved import Provenance
from fpviz.runtime.cluster.devices import ClusterDevice
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import OPENCL
from fpviz.studies.trsm import accuracy, speed
from fpviz.studies.trsm.bench import Bench
from fpviz.studies.trsm.model import CLBLAST, CLBLAST_TUNED, TYPES, Precision, TrsmStudy
from fpviz.studies.trsm.scope import Scope


def stages(
    device: str | None, scope: Scope, monitor: Monitor, clblast: str | None = None
) -> Iterator[TrsmStudy]:
    """Ever more complete studies. `clblast` is the library's file, by default the system's."""
    chosen, library = pick_device(device, monitor, None, OPENCL), clblast or find_library("clblast")
    if isinstance(chosen, ClusterDevice):
        raise Error("The TRSM study runs on this machine's devices, and not on a cluster's.")
    if chosen.interface != OPENCL:
        library = None
    with ExitStack() as stack:

        def new_bench() -> Bench:
            return stack.enter_context(closing(Bench(chosen, monitor)))

        bench = new_bench()
        versions = {name: version(name) for name in ("scipy", "mpmath")}
        rivals = {CLBLAST: bench} if library else {}
        if library and scope.tune_clblast:
            rivals[CLBLAST_TUNED] = new_bench()
        for rival in rivals.values():
            versions[CLBLAST] = rival.call("open_clblast", library)
        if chosen.interface != OPENCL:
            bench.note(
                "no CLBlast", f"CLBlast needs OpenCL, and {chosen.key} is reached otherwise."
            )
        elif not library:
            bench.note("no CLBlast", "CLBlast was not found. Debian has it as libclblast1.")
        study = TrsmStudy(_provenance(bench, scope, versions))
        for reached in _measured(study, bench, rivals, scope):
            caveats = [caveat for each in (bench, *rivals.values()) for caveat in each.caveats]
            yield replace(reached, caveats=tuple(dict.fromkeys(caveats)))


def _measured(
    study: TrsmStudy, bench: Bench, rivals: dict[str, Bench], scope: Scope
) -> Iterator[TrsmStudy]:
    precisions, progress = list(_supported(bench, scope)), bench.monitor.progress
    for precision in precisions:
        progress(f"Measuring errors in {TYPES[precision]}")
        solved = accuracy.errors(bench, scope, precision, bool(rivals))
        yield (study := replace(study, solved=(*study.solved, *solved)))
    yield (study := replace(study, shares=tuple(accuracy.blame(bench, scope))))
    for precision in precisions:
        progress(f"Tuning in {TYPES[precision]}")
        trials = speed.trials(bench, scope, precision)
        yield (study := replace(study, trials=(*study.trials, *trials)))
        if not rivals or precision == 16:  # CLBlast has no solve in half.
            continue
        progress(f"Timing CLBlast in {TYPES[precision]}")
        if tuned := rivals.get(CLBLAST_TUNED):
            settings = speed.tune_clblast(tuned, scope, precision)
            bench.note("CLBlast's tuning", f"In {TYPES[precision]}, XgemmDirect has {settings}.")
        else:
            bench.note("CLBlast's tuning", "It has the parameters that it ships with.")
        races = speed.races(bench, rivals, scope, trials)
        yield (study := replace(study, races=(*study.races, *races)))


def _supported(bench: Bench, scope: Scope) -> Iterator[Precision]:
    for precision in scope.precisions:
        if TYPES[precision] in bench.device.types:
            yield precision
        else:
            bench.note("left out", f"The device has no {TYPES[precision]}.")


def _provenance(bench: Bench, scope: Scope, versions: dict[str, str]) -> Provenance:
    """That of the sample, which has its sources and the condition number of the blame."""
    origin = accuracy.analysed(bench, {}, blame=False).provenance
    params = {
        "order": scope.order,
        "blamed_condition": origin.params["condition"],
        "timed_size": scope.size,
        "timed_condition": speed.CONDITION,
    }
    versions = origin.versions | versions
    return replace(
        origin, name="TRSM", options=(), params=params, input_hashes={}, versions=versions
    )
