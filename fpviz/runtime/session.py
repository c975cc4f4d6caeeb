"""One job on one device, be it here or on a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fpviz.monitor import Monitor
from fpviz.runtime.cluster.devices import ClusterDevice
from fpviz.runtime.job import Build, Device, Job, Outcome, Request, Task
from fpviz.runtime.local import LocalSession


class Runner(Protocol):
    """A session, or the record of one elsewhere."""

    @property
    def device(self) -> Device: ...

    def run(self, task: Task, build: Build, fuel: int) -> Outcome: ...

    def run_all(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        """In order. A cluster makes several at once, so none may need another to end well."""

    def expecting(self, builds: Iterable[Build]) -> AbstractContextManager[None]:
        """Within this, it may make these builds ahead of their runs, taking them on any thread."""

    def alone(self) -> AbstractContextManager[bool]:
        """For timed runs. Gives whether other work has left the device."""


class Session(Runner, Protocol):
    def close(self) -> None: ...


def open_session(
    device: Device,
    job: Job,
    inputs: Mapping[str, NDArray[np.uint8]],
    timeout: float,
    threads: int | None,
    monitor: Monitor,
) -> Session:
    if not isinstance(device, ClusterDevice):
        return LocalSession(device, job, inputs, timeout, threads, monitor)
    from fpviz.runtime.cluster.session import ClusterSession  # It needs Dask.

    return ClusterSession(device, job, inputs, timeout, threads, monitor)
