"""An analysis on one of this machine's devices."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from fpviz.analysis.builds import Builds
from fpviz.analysis.memory import check_memory
from fpviz.analysis.plan import make_plan, read_inputs
from fpviz.analysis.result import Result
from fpviz.analysis.settings import Settings
from fpviz.analysis.study import Study
from fpviz.monitor import Monitor
from fpviz.runtime.devices import pick_device
from fpviz.runtime.session import Session
from fpviz.workload.model import Workload


def stages(
    workload: Workload, settings: Settings, monitor: Monitor | None = None
) -> Iterator[Result]:
    """Ever more complete results: the shadow run, the driver's build, samples, and timings."""
    monitor = monitor or Monitor()
    monitor.progress("Preparing", 0.0)
    device = pick_device(settings.device, monitor, settings.threads)
    settings = replace(settings, float_float=settings.float_float or not device.fp64)
    builds = Builds(workload, settings.float_float)
    plan = make_plan(workload, settings, builds)
    check_memory(plan, device, builds["shadow"])
    inputs = read_inputs(workload)
    session = Session(
        device,
        plan.job,
        inputs,
        timeout=settings.timeout,
        threads=settings.threads,
        monitor=monitor,
    )
    with closing(session):
        yield from Study(plan.with_inputs(inputs), builds, session, monitor).stages()
