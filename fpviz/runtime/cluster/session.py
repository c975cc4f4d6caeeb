"""One job on a cluster. A run depends on no earlier one, so any worker can make it, or redo it."""

import asyncio
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Unreachable
from fpviz.monitor import Monitor
from fpviz.runtime.cluster import connection
from fpviz.runtime.cluster.connection import Lost, Worker
from fpviz.runtime.cluster.devices import ClusterDevice
from fpviz.runtime.job import Build, Job, Outcome, Request, Task, model_of

_TRIES = 3  # A run that takes its worker down must not take them all.
_AHEAD_BYTES = 2**30  # Of outcomes that wait for their turn.
_CLOSE_SECONDS = 2.0
_CLOCK_LOST = "The device that took the other timings has left the cluster."


class ClusterSession:
    """Only the client's loop touches the state, so it needs no lock."""

    def __init__(
        self,
        device: ClusterDevice,
        job: Job,
        inputs: Mapping[str, NDArray[np.uint8]],
        timeout: float,
        threads: int | None,
        monitor: Monitor,
    ) -> None:
        self.device, self._threads, self._monitor = device, threads, monitor
        self._cluster = connection.connect(device.scheduler)
        self._name = uuid.uuid4().hex
        self._job = {"job": job, "inputs": dict(inputs), "timeout": timeout, "threads": threads}
        fetched = 5 * sum(job["sizes"][name] for name in job["outputs"])  # With their shadows.
        self._ahead = max(1, min(2 * device.workers, _AHEAD_BYTES // max(fetched, 1)))
        self._home = ""  # Single runs stay with one worker, which has their builds.
        self._loaded: set[str] = set()
        self._sending: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._alone = False
        self._deserted = False

    def run(self, task: Task, build: Build, fuel: int) -> Outcome:
        return self._cluster.wait(self._start((task, build, fuel), False), self._monitor)

    def run_all(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        started: deque[futures.Future[Outcome]] = deque()
        try:
            for request in requests:
                started.append(self._start(request, True))
                if len(started) >= (1 if self._alone else self._ahead):
                    yield self._cluster.wait(started.popleft(), self._monitor)
            while started:
                yield self._cluster.wait(started.popleft(), self._monitor)
        finally:
            for future in started:
                future.cancel()

    def expecting(self, builds: Iterable[Build]) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """The worker clears the device for each run, so that a lost client leaves no lock held."""
        self._alone = True
        try:
            yield True
        finally:
            self._alone = False

    def close(self) -> None:
        with suppress(Unreachable):
            closing = self._cluster.start(self._close())
            futures.wait([closing], _CLOSE_SECONDS)

    def _start(self, request: Request, spread: bool) -> futures.Future[Outcome]:
        return self._cluster.start(self._run(request, spread, self._alone))

    async def _run(self, request: Request, spread: bool, timed: bool) -> Outcome:
        clock, crashed = self.device.clock, False
        for _ in range(_TRIES):
            workers = await self._workers()
            if timed and clock.place:
                workers = [worker for worker in workers if worker.place == clock.place]
                if not workers:
                    return Outcome(failure=_CLOCK_LOST)
            worker = self._choose(workers, spread)
            self._cluster.runs[worker.address] += 1
            try:
                outcome = await self._ask(worker, timed, request)
            except Lost as lost:
                last = f"{worker.address}: {lost}"
                continue
            finally:
                self._cluster.runs[worker.address] -= 1
            # A batch system that ends a worker may reach the drivers' process first.
            if "crashed" in outcome.failure and not crashed:
                crashed, last = True, f"{worker.address}: {outcome.failure}"
                continue
            if timed:
                clock.place = worker.place
            return outcome
        raise Unreachable(f"One run was lost {_TRIES} times on the cluster. {last}")

    async def _workers(self) -> list[Worker]:
        deadline = time.monotonic() + connection.PATIENCE
        while True:
            workers = await self._cluster.workers(self._threads)
            if able := [w for w in workers if self.device.model in map(model_of, w.devices)]:
                return able
            if self._deserted or time.monotonic() > deadline:
                self._deserted = True
                raise Unreachable(
                    f"Every worker that had {self.device.key} ({self.device.name}) has left "
                    f"{self.device.scheduler}."
                )
            await asyncio.sleep(0.1)

    def _choose(self, workers: list[Worker], spread: bool) -> Worker:
        runs, sessions = self._cluster.runs, self._cluster.sessions

        def cost(worker: Worker) -> tuple[int, bool, int]:
            address = worker.address
            return runs[address] if spread else 0, address != self._home, sessions[address]

        chosen = min(workers, key=cost)
        if not spread:
            self._move_to(chosen.address)
        return chosen

    def _move_to(self, address: str) -> None:
        self._cluster.sessions.subtract([self._home])
        self._cluster.sessions.update([address])
        self._home = address

    async def _ask(self, worker: Worker, timed: bool, request: Request) -> Outcome:
        async with self._sending[worker.address]:  # The others wait, and need not send it too.
            if worker.address not in self._loaded:
                return await self._load_and_run(worker, timed, request)
        outcome = await self._cluster.call(worker.address, "run", self._name, None, timed, request)
        return outcome or await self._load_and_run(worker, timed, request)

    async def _load_and_run(self, worker: Worker, timed: bool, request: Request) -> Outcome:
        [device] = (each for each in worker.devices if model_of(each) == self.device.model)
        arguments = self._name, self._job | {"device": device}, timed, request
        outcome: Outcome = await self._cluster.call(worker.address, "run", *arguments)
        self._loaded.add(worker.address)
        return outcome

    async def _close(self) -> None:
        self._move_to("")
        present = self._loaded & {w.address for w in await self._cluster.workers(self._threads)}
        calls = (self._cluster.call(address, "close", self._name) for address in present)
        await asyncio.gather(*calls, return_exceptions=True)
