"""The main program of a job file, on a machine that has only NumPy and a back end's bindings."""

import argparse
import json
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.archive import read_array, write_outcome
from fpviz.runtime.job import MOST_FUEL, THOROUGH, Outcome, choose_device
from fpviz.runtime.local import LocalSession, local_devices

_BUILD_TIMEOUT = 600


def _run(path: str, output: Path, query: str | None) -> bool:
    with ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        names = enumerate(manifest["inputs"])
        inputs = {name: read_array(archive, f"inputs/{index}") for index, name in names}
    monitor, job, tasks = Monitor(), manifest["job"], manifest["tasks"]
    device = choose_device(local_devices(monitor, None), query)
    print(f"Running on {device.key} ({device.name})", file=sys.stderr)
    timeout = manifest["timeout"]
    # It takes no turns, since a batch node may have nowhere to keep their locks.
    session = LocalSession(device, job, inputs, timeout, None, monitor, _BUILD_TIMEOUT, turns=False)
    ended: dict[str, Outcome] = {}
    partial = output.with_name(f"{output.name}.partial")
    with closing(session), ZipFile(partial, "w") as archive:
        for task in tasks:
            if task["after"] and not (task["after"] in ended and ended[task["after"]].ended_well):
                continue
            for build in (task["build"], THOROUGH + task["build"]):
                fuel = ended[tasks[0]["name"]].fuel if ended else MOST_FUEL
                outcome = session.run(task | {"build": build}, manifest["builds"][build], fuel)
                if not outcome.unusual:
                    break
            write_outcome(archive, task["name"], outcome)
            outcome.arrays.clear()
            ended[task["name"]] = outcome
        additions = {"device": asdict(device), "made": list(ended)}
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
