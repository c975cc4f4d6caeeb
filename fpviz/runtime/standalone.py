"""The main program of a job file, on a machine that has only NumPy and a back end's bindings."""

import argparse
import json
import multiprocessing
import sys
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fpviz.errors import Error
from fpviz.runtime import backends
from fpviz.runtime.archive import read_array, write_outcome
from fpviz.runtime.executor import Executor
from fpviz.runtime.job import MOST_FUEL, THOROUGH, Outcome, choose_device, too_slow

_BUILD_TIMEOUT = 600


def _serve(connection: Connection, path: str, manifest: Any, query: str | None) -> None:
    """Runs in a child, which a hung kernel or a crashed driver costs."""
    try:
        device = choose_device(backends.devices(), query)
    except Error as error:
        connection.send(error)
        return
    with ZipFile(path) as archive:
        names = enumerate(manifest["inputs"])
        inputs = {name: read_array(archive, f"inputs/{index}") for index, name in names}
    executor = Executor(device, manifest["job"], inputs)
    connection.send(device)
    while True:
        task, fuel = connection.recv()
        build = manifest["builds"][task["build"]]
        try:
            executor.queue.build(build)
        except Error as error:
            connection.send(Outcome(failure=str(error)))
        else:
            connection.send(None)
            connection.send(executor.run(task, build, fuel))


class _Child:
    def __init__(self, *arguments: Any) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, *arguments), daemon=True)
        self.process.start()
        theirs.close()
        self.device = self.receive(_BUILD_TIMEOUT)
        if isinstance(self.device, Error | Outcome):
            raise Error(getattr(self.device, "failure", str(self.device)))

    def receive(self, timeout: float) -> Any:
        try:
            if self.connection.poll(timeout):
                return self.connection.recv()
            failure = too_slow(timeout)
        except EOFError:
            failure = "The driver crashed."
        self.process.kill()
        self.process.join()
        return Outcome(failure=failure)


def _run(path: str, output: Path, query: str | None) -> bool:
    with ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    child, tasks = _Child(path, manifest, query), manifest["tasks"]
    print(f"Running on {child.device.key} ({child.device.name})", file=sys.stderr)
    ended: dict[str, Outcome] = {}
    partial = output.with_name(f"{output.name}.partial")
    with ZipFile(partial, "w") as archive:
        for task in tasks:
            if task["after"] and not (task["after"] in ended and ended[task["after"]].ended_well):
                continue
            if not child.process.is_alive():
                child = _Child(path, manifest, query)
            for build in (task["build"], THOROUGH + task["build"]):
                fuel = ended[tasks[0]["name"]].fuel if ended else MOST_FUEL
                child.connection.send((task | {"build": build}, fuel))
                outcome = child.receive(_BUILD_TIMEOUT) or child.receive(manifest["timeout"])
                if not outcome.unusual:
                    break
            write_outcome(archive, task["name"], outcome)
            outcome.arrays.clear()
            ended[task["name"]] = outcome
        additions = {"device": asdict(child.device), "made": list(ended)}
        archive.writestr("manifest.json", json.dumps(manifest | additions))
    partial.replace(output)
    print(f"Wrote {output}. Bring it back and run: fpviz collect {output.name}", file=sys.stderr)
    return ended[tasks[0]["name"]].ended_well


def main() -> None:
    parser = argparse.ArgumentParser(description="Run this fpviz job on an OpenCL device.")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the file to bring back")
    parser.add_argument("--device", help="a key, or part of a name; default: the best GPU")
    options = parser.parse_args()
    try:
        if options.output.resolve() == Path(sys.argv[0]).resolve():
            raise Error("The output would replace the job itself.")
        if not _run(sys.argv[0], options.output, options.device):
            raise Error("The kernel's first run failed; `fpviz collect` says why.")
    except (Error, OSError) as error:
        parser.exit(2, f"error: {error}\n")
