"""Worker processes, kept warm between jobs. A worker that hangs or fails is thrown away."""

import atexit
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from fpviz.compiler import toolchain
from fpviz.errors import DriverFailed, Error, without_folders
from fpviz.monitor import Monitor
from fpviz.runtime.channel import receive, send
from fpviz.scratch import LENT, lasting_folder

_IDLE_LIMIT = 2  # Of each kind.
_THREAD_VARIABLES = ("POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT", "DPCPP_CPU_NUM_CUS")
START_TIMEOUT = 120.0
# Or the collector could close a worker's pipes as it makes a dropped session give the worker back.
_living: set["Worker"] = set()


class TimedOut(Error):
    pass


class Crashed(Error):
    pass


class Worker:
    def __init__(self, kind: str, threads: int | None, monitor: Monitor) -> None:
        environment = toolchain.ensure(monitor).environment()
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(p).resolve()) for p in sys.path if p)
        if "FPVIZ_CAPTURE_FOLDER" in environment:  # fpviz's own builds are not to be recorded.
            environment.pop("OPENCL_LAYERS", None)
        environment["OPENBLAS_NUM_THREADS"] = "1"
        if threads:
            environment |= dict.fromkeys(_THREAD_VARIABLES, str(threads))
        self._scratch = lasting_folder()  # Also for what clang and the drivers write.
        environment |= dict.fromkeys(("TMPDIR", LENT), str(self._scratch))
        self._connection, theirs = Pipe()
        listening, self._lifeline = Pipe(duplex=False)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the process.
        handles = theirs.fileno(), listening.fileno()
        # In a session of its own, so that Ctrl-C reaches only the parent, and a kill reaches clang.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fpviz.runtime.worker", kind, *map(str, handles)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._log,
            env=environment,
            pass_fds=handles,
            start_new_session=True,
        )
        theirs.close()
        listening.close()
        self._unread = 0  # Answers that nobody waits for.
        _living.add(self)

    @property
    def alive(self) -> bool:
        """The system may clear out old temporary files, and no worker can do without its folder."""
        return self._process.poll() is None and self._scratch.is_dir()

    def call(
        self,
        method: str,
        *arguments: Any,
        timeout: float,
        monitor: Monitor,
        late: Callable[[], None] = lambda: None,
    ) -> Any:
        """`late` is called every twentieth of a second for which no answer has come."""
        deadline = time.monotonic() + timeout
        monitor.raise_if_cancelled()
        try:
            send(self._connection, (method, arguments))
            for _ in range(self._unread + 1):
                while not self._connection.poll(0.05):
                    monitor.raise_if_cancelled()
                    late()
                    if time.monotonic() > deadline:
                        raise TimedOut(f"No answer came in {timeout:g} s.")
                succeeded, answer = receive(self._connection)
            self._unread = 0
        except (EOFError, OSError):
            raise Crashed(self._last_words()) from None
        except BaseException:
            self.kill()
            raise
        if isinstance(answer, DriverFailed):
            self.kill()
        if not succeeded:
            raise answer
        return answer

    def warm_up(self) -> None:
        """Returns at once. What goes wrong will go wrong again in a later call."""
        if not self._unread:
            with suppress(OSError):
                send(self._connection, ("warm_up", ()))
                self._unread = 1

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for resource in (self._connection, self._lifeline, self._log):
            resource.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        _living.discard(self)

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
        words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        self.kill()
        code = self._process.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return ": ".join([str(cause), *map(without_folders, words)])


_lock = threading.Lock()
_idle: dict[tuple[str, int | None], list[Worker]] = defaultdict(list)
_lent: Counter[str] = Counter()


def _take(kind: str, threads: int | None, monitor: Monitor) -> Worker:
    with _lock:
        while _idle[kind, threads]:
            worker = _idle[kind, threads].pop()
            if worker.alive:
                return worker
            worker.kill()
    return Worker(kind, threads, monitor)


@contextmanager
def borrowed(kind: str, monitor: Monitor, threads: int | None = None) -> Iterator[Worker]:
    worker = _take(kind, threads, monitor)
    with _lock:
        _lent[kind] += 1
    try:
        yield worker
    finally:
        with _lock:
            _lent[kind] -= 1
            if kept := worker.alive and len(_idle[kind, threads]) < _IDLE_LIMIT:
                _idle[kind, threads].append(worker)
        if not kept:
            worker.kill()


def at_work(kind: str) -> int:
    return _lent[kind]


def start_runner(threads: int | None = None, monitor: Monitor | None = None) -> None:
    """Returns at once. The drivers then load while the kernel is being compiled."""
    with borrowed("runner", monitor or Monitor(), threads) as worker:
        worker.warm_up()


def start_early(threads: int | None) -> None:
    """For a process that has its imports yet to do. It fetches nothing, and raises nothing."""
    with suppress(Error):
        if toolchain.is_ready(toolchain.discover()):
            with borrowed("compiler", Monitor()) as worker:
                worker.warm_up()
            start_runner(threads)


@atexit.register
def shut_down() -> None:
    with _lock:
        for workers in _idle.values():
            while workers:
                workers.pop().kill()


# A forked child must not talk to its parent's workers.
os.register_at_fork(after_in_child=_idle.clear)
os.register_at_fork(after_in_child=_living.clear)
os.register_at_fork(after_in_child=_lent.clear)
