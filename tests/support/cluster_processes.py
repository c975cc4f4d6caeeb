"""A real Dask scheduler and its workers, each a process of its own, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import distributed
import psutil

WITHOUT_FPVIZ = "import sys; sys.modules['fpviz'] = None"
_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, {}
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port", "0", "--scheduler-file", file, prelude=WITHOUT_FPVIZ
        )
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = self.enter_context(distributed.Client(self.address, set_as_default=False))

    def _start(self, role, *arguments, prelude="", **environment):
        program = f"{prelude}\nfrom distributed.cli.dask_{role} import main\nmain()"
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", program, *map(str, arguments), *_OPTIONS],
                stderr=log,
                cwd=self.folder,
                env=os.environ | environment,
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_worker(self, **options):
        """Gives its address. `prelude` runs first, and the other options are its environment."""
        arguments = "--nthreads", 1, "--no-nanny", "--local-directory", self.folder
        process = self._start("worker", self.address, *arguments, **options)
        [address] = until(lambda: set(self.client.nthreads()) - set(self.workers))
        self.workers[address] = process
        return address

    def kill(self, address):
        self.workers[address].kill()
        until(lambda: address not in self.client.nthreads())
        del self.workers[address]

    def children(self, address):
        """Its host, and the process that holds the drivers."""
        return psutil.Process(self.workers[address].pid).children(recursive=True)

    def executed(self):
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)
