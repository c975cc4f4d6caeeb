"""One scheduler: who its workers are, and calls to them. Coroutines run on the client's loop."""

import asyncio
import logging
import pickle
import threading
import time
import warnings
from collections import Counter
from collections.abc import Awaitable, Coroutine
from concurrent import futures
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakSet

from fpviz.errors import Error, Unreachable
from fpviz.monitor import Monitor
from fpviz.runtime.bundle import bundle
from fpviz.runtime.cluster.devices import ClusterDevice, merge
from fpviz.runtime.job import Device

try:
    import cloudpickle
    import distributed

    from fpviz.runtime.cluster import relay
except ImportError:
    raise Error("A scheduler needs Dask. Install it with: pip install 'fpviz[cluster]'") from None

CONNECT_SECONDS = 10.0
PATIENCE = 30.0  # For the scheduler's answers, and for a worker to join when there is none.
_POLL_SECONDS = 0.5
_STRAGGLER_SECONDS = 10.0  # For the other workers to list their devices, once one has.
_T = TypeVar("_T")
_log = logging.getLogger(__name__)

# Dask finds a function by its name if it can, and the other end may have no such name.
cloudpickle.register_pickle_by_value(relay)
_relay = pickle.loads(cloudpickle.dumps(relay.relay))
warnings.filterwarnings("ignore", "Sending large graph")  # The inputs, once for each worker.


class Lost(Exception):
    """A worker gave no answer. Another may."""


@dataclass(frozen=True)
class Worker:
    address: str
    place: str = ""
    devices: tuple[Device, ...] = ()
    problem: str = ""  # Why it has no devices.


def _mismatch(theirs: dict[str, Any], ours: dict[str, Any]) -> str:
    def described(versions: dict[str, Any]) -> str:
        packages = versions["packages"]
        python = ".".join(packages["python"].split(".")[:2])
        return f"Python {python} and distributed {packages['distributed']}"

    if described(theirs) == described(ours):
        return ""
    return f"It has {described(theirs)}, and this machine has {described(ours)}. They must match."


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        self.runs: Counter[str] = Counter()  # This process's, under way at each worker.
        self.sessions: Counter[str] = Counter()  # The open ones that call each worker home.
        self._surveys: dict[tuple[str, int | None], asyncio.Task[Worker]] = {}
        self._awaited: WeakSet[asyncio.Task[Worker]] = WeakSet()
        self._reported: set[str] = set()
        self._members: tuple[float, set[str]] = (-_POLL_SECONDS, set())
        try:
            # Most libraries may differ. Those that may not are checked below.
            with warnings.catch_warnings(action="ignore"):
                client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                    address, timeout=CONNECT_SECONDS, set_as_default=False, name="fpviz"
                )
            versions = client.get_versions()
        except Exception as error:
            raise Unreachable(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        if mismatch := _mismatch(versions["scheduler"], versions["client"]):
            client.close()
            raise Unreachable(f"The scheduler at {address} cannot be used. {mismatch}")
        self.client = client

    def start(self, work: Coroutine[Any, Any, _T]) -> futures.Future[_T]:
        if self.client.status != "running":
            work.close()
            raise self._gone()
        return asyncio.run_coroutine_threadsafe(work, self.client.loop.asyncio_loop)

    def wait(self, future: futures.Future[_T], monitor: Monitor) -> _T:
        try:
            monitor.raise_if_cancelled()
            while not futures.wait([future], 0.05).done:
                monitor.raise_if_cancelled()
                if self.client.status != "running":
                    raise self._gone()
            return future.result()
        finally:
            future.cancel()

    def devices(self, monitor: Monitor, threads: int | None) -> tuple[ClusterDevice, ...]:
        workers = self.wait(self.start(self.all_workers(threads)), monitor)
        return merge((device for worker in workers for device in worker.devices), self.address)

    def _gone(self) -> Unreachable:
        return Unreachable(f"The scheduler at {self.address} has stopped answering.")

    async def _from_scheduler(self, answer: Awaitable[_T]) -> _T:
        try:
            return await asyncio.wait_for(answer, PATIENCE)
        except OSError:
            raise self._gone() from None

    async def _addresses(self) -> set[str]:
        if time.monotonic() > self._members[0] + _POLL_SECONDS:
            addresses = set(await self._from_scheduler(self.client.nthreads()))
            self._members = time.monotonic(), addresses
            self._forget({address for address, _ in self._surveys} - addresses)
        return self._members[1]

    def _forget(self, addresses: set[str]) -> None:
        self._surveys = {key: s for key, s in self._surveys.items() if key[0] not in addresses}

    async def call(self, address: str, method: str, *arguments: Any) -> Any:
        """A method of the worker's `Host`. Cancelling this stops the run there."""
        request = pickle.dumps((method, arguments))
        host = bundle("fpviz.runtime.cluster.host")
        future = self.client.submit(_relay, host, request, workers=[address], pure=False)
        gathering = asyncio.ensure_future(self.client.gather([future], errors="skip"))
        try:
            # Dask would keep the task until its worker came back.
            while not (await asyncio.wait([gathering], timeout=_POLL_SECONDS))[0]:
                if address not in await self._addresses():
                    raise Lost("It has left the cluster.")
            if gathering.cancelled() or gathering.exception() or future.cancelled():
                raise self._gone()
            [answer] = gathering.result() or [await future.exception()]
            if not isinstance(answer, bytes) or isinstance(answer := pickle.loads(answer), Error):
                raise Lost(str(answer))
            return answer
        except Lost:
            if method != "survey":
                self._forget({address})
            raise
        finally:
            gathering.cancel()
            future.release()

    async def _survey(self, address: str, threads: int | None, asked: Awaitable[Any]) -> Worker:
        versions = await asked
        problem = _mismatch(
            versions["workers"].get(address, versions["client"]), versions["client"]
        )
        if not problem:
            try:
                place, devices = await self.call(address, "survey", threads)
            except Lost as lost:
                problem = str(lost)
            else:
                if devices:
                    return Worker(address, place, devices)
                problem = "It has no OpenCL device. Run `fpviz setup` there, and restart it."
        return Worker(address, problem=problem)

    async def _surveying(self, threads: int | None) -> list[asyncio.Task[Worker]]:
        keys = [(address, threads) for address in sorted(await self._addresses())]
        if new := [key for key in keys if key not in self._surveys]:
            asked = asyncio.ensure_future(self._from_scheduler(self.client.get_versions()))
            self._surveys |= {key: asyncio.create_task(self._survey(*key, asked)) for key in new}
        return [self._surveys[key] for key in keys]

    async def workers(self, threads: int | None) -> list[Worker]:
        """Those that have answered so far. Newcomers are asked meanwhile."""
        return [survey.result() for survey in await self._surveying(threads) if survey.done()]

    async def all_workers(self, threads: int | None) -> list[Worker]:
        """Those that have devices, and at least one. A slow one is waited for once."""
        deadline = time.monotonic() + PATIENCE
        while not (surveys := await self._surveying(threads)):
            if time.monotonic() > deadline:
                raise Unreachable(f"The scheduler at {self.address} has no workers.")
            await asyncio.sleep(_POLL_SECONDS)
        pending, found = set(surveys), list[Worker]()
        while pending and not any(worker.devices for worker in found):
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            found += (survey.result() for survey in done)
        if stragglers := pending.difference(self._awaited):
            await asyncio.wait(stragglers, timeout=_STRAGGLER_SECONDS)
            self._awaited |= stragglers
        found = [survey.result() for survey in surveys if survey.done()]
        problems = [f"{worker.address}: {worker.problem}" for worker in found if worker.problem]
        if len(problems) == len(found):
            raise Unreachable(f"No worker of {self.address} can be used. {problems[0]}")
        for problem in sorted(set(problems) - self._reported):
            _log.warning("A worker is left out. %s", problem)
            self._reported.add(problem)
        return [worker for worker in found if worker.devices]


_lock = threading.Lock()
_clusters: dict[str, Cluster] = {}


def connect(address: str) -> Cluster:
    if not isinstance(address, str) or not address.strip():
        raise Error(f"scheduler must be an address, such as tcp://host:8786, not {address!r}.")
    with _lock:
        if address not in _clusters or _clusters[address].client.status != "running":
            _clusters[address] = Cluster(address)
        return _clusters[address]
