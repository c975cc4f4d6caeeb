"""The one task that Dask runs for fpviz. It is sent by value, and needs no fpviz where it runs."""

import hashlib
import os
import subprocess
import sys
import threading
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import distributed


def _environment() -> dict[str, str]:
    """Where fpviz is installed, its drivers are used, and its work takes turns with ours."""
    try:
        from fpviz.compiler.toolchain import caches, discovery
    except ImportError:
        environment, locks = dict(os.environ), Path.home() / ".cache" / "fpviz"
        locks.mkdir(parents=True, exist_ok=True)
    else:
        environment, locks = discovery.discover().environment(), caches.root()
    return environment | {"FPVIZ_LOCKS": str(locks)}


class _Host:
    def __init__(self, bundle: bytes, path: Path) -> None:
        path.write_bytes(bundle)
        self.log = path.with_suffix(".log")
        self.connection, theirs = Pipe()
        with theirs, self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, path, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def last_words(self) -> str:
        self.connection.close()  # At which the host exits, and the drivers' process with it.
        status = self.process.wait()
        words = self.log.read_text(errors="replace").strip().splitlines()
        return words[-1] if words else f"exit status {status}"


def relay(bundle: bytes, request: bytes) -> bytes | str:
    """The answer of this worker's host for the bundle, or else the host's last words."""
    worker: Any = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    lock = vars(worker).setdefault("fpviz_lock", threading.Lock())
    hosts: dict[str, _Host] = vars(worker).setdefault("fpviz_hosts", {})
    name = f"fpviz-{hashlib.sha256(bundle).hexdigest()[:16]}.pyz"
    with lock:
        # Dask cannot stop a thread. It only marks the task, also when its client has vanished.
        if task.state == "cancelled":
            return "cancelled"
        if name not in hosts or hosts[name].process.poll() is not None:
            hosts[name] = _Host(bundle, Path(worker.local_directory, name))
        connection = hosts[name].connection
        try:
            connection.send_bytes(request)
            while task.state != "cancelled":
                if connection.poll(0.05):
                    return connection.recv_bytes()
        except (EOFError, OSError):
            pass
        return hosts.pop(name).last_words()
