"""The main program of a bundle: it runs an ordinary session for whoever is at the other end."""

import os
import queue
import socket
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.job import Device, Outcome, Request, model_of
from fpviz.runtime.local import LocalSession, local_devices
from fpviz.runtime.turns import visible_gpus

_IDLE_SECONDS = 300
_MOST_JOBS = 8
_WARM_UP_SECONDS = 1.0  # A longer run is its own warm-up.


class Host:
    """Keeps the inputs of a few jobs, and only the latest one's on the device."""

    def __init__(self) -> None:
        self._jobs: dict[str, dict[str, Any]] = {}
        self._session: LocalSession | None = None
        self._current = ""

    def survey(self, threads: int | None) -> tuple[str, tuple[Device, ...]]:
        """Workers that give the same place mean the same hardware by one key."""
        place = socket.gethostname(), sorted(os.sched_getaffinity(0)), visible_gpus()
        return repr(place), local_devices(Monitor(), threads)

    def run(
        self, name: str, job: dict[str, Any] | None, timed: bool, request: Request
    ) -> Outcome | None:
        """`job` has the arguments of a session. Gives None if they must be sent, or sent again."""
        if not (job := job or self._jobs.pop(name, None)):
            return None
        self._jobs = dict([*self._jobs.items(), (name, job)][-_MOST_JOBS:])
        session = self._session_for(name, job)
        if not timed:
            return session.run(*request)
        with session.alone() as granted:
            if not granted:
                return Outcome(failure="The device stayed busy.")
            # A device dozes off between messages, and may never have run this build.
            outcome = session.run(*request)
            brief = outcome.ended_well and outcome.seconds < _WARM_UP_SECONDS
            return session.run(*request) if brief else outcome

    def _session_for(self, name: str, job: dict[str, Any]) -> LocalSession:
        if self._session is None or name != self._current:
            self._end_session()
            present = local_devices(Monitor(), job["threads"])
            if model_of(job["device"]) not in map(model_of, present):
                raise Error("Its devices have changed.")
            self._session, self._current = LocalSession(**job, monitor=Monitor()), name
        return self._session

    def close(self, name: str) -> None:
        self._jobs.pop(name, None)
        if name == self._current:
            self._end_session()

    def _end_session(self) -> None:
        if self._session:
            self._session.close()
        self._session = None


def main() -> None:
    connection, host = Connection(int(sys.argv[1])), Host()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        """Also during a run, which must not outlive the Dask worker."""
        try:
            while True:
                requests.put(connection.recv())
        except Exception as error:
            print(repr(error), flush=True)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(queue.Empty):
        while True:
            method, arguments = requests.get(timeout=_IDLE_SECONDS)
            try:
                answer = getattr(host, method)(*arguments)
            except Error as error:
                answer = error
            connection.send(answer)
