"""An analysis on one of this machine's devices."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fpviz.analysis.builds import Builds
from fpviz.analysis.faults import explain
from fpviz.analysis.memory import check_memory
from fpviz.analysis.plan import Plan, make_plan, read_inputs
from fpviz.analysis.result import Result
from fpviz.analysis.settings import Settings
from fpviz.analysis.study import Study
from fpviz.monitor import Monitor
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import Task
from fpviz.runtime.session import Session
from fpviz.workload.model import Workload


@contextmanager
def _prepared(
    workload: Workload, settings: Settings, monitor: Monitor
) -> Iterator[tuple[Plan, Builds, Session]]:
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
        yield plan.with_inputs(inputs), builds, session


def stages(
    workload: Workload, settings: Settings, monitor: Monitor | None = None
) -> Iterator[Result]:
    """Ever more complete results: the shadow run, the driver's build, samples, and timings."""
    monitor = monitor or Monitor()
    with _prepared(workload, settings, monitor) as (plan, builds, session):
        yield from Study(plan, builds, session, monitor).stages()


def run_once(workload: Workload, settings: Settings) -> dict[str, NDArray[np.uint8]]:
    """The bytes of each output buffer after one checked run, with no analysis."""
    with _prepared(workload, replace(settings, samples=0), Monitor()) as (plan, builds, session):
        task = Task(name="check", build="check", key=0, fetch=True, after=None)
        outcome = session.run(task, builds["check"], 0)
        if not outcome.ended_well:
            raise explain(plan.job, builds["check"], outcome)
        return {name: outcome.arrays[f"value/{name}"] for name in plan.job["outputs"]}
