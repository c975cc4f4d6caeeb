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
from fpviz.runtime.archive import write_outcome
from fpviz.runtime.job import MOST_FUEL, Device, Outcome, choose_device
from fpviz.runtime.local import LocalSession, local_devices, unreached_gpu
from fpviz.runtime.manifest import outcome_of, read_inputs, suited_to

BUILD_TIMEOUT = 600


def device_for(query: str | None, interface: str) -> Device:
    devices = local_devices(Monitor(), None)
    if sentence := unreached_gpu(Monitor(), None):
        print(sentence, file=sys.stderr)
    device = choose_device(devices, query, interface)
    others = ", ".join(each.key for each in devices if each != device)
    also = f". --device also takes {others}." if others else ""
    print(f"Running on {device.key} ({device.name}){also}", file=sys.stderr)
    return device


def _run(path: str, output: Path, query: str | None) -> bool:
    with ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        inputs = read_inputs(archive, manifest, "inputs")
    device = device_for(query, manifest["prefers"])
    manifest = suited_to(device, manifest)
    job, tasks, timeout = manifest["job"], manifest["tasks"], manifest["timeout"]
    # It takes no turns, since a batch node may have nowhere to keep their locks.
    session = LocalSession(
        device, job, inputs, timeout, None, Monitor(), BUILD_TIMEOUT, turns=False
    )
    ended: dict[str, Outcome] = {}
    partial = output.with_name(f"{output.name}.partial")
    with closing(session), ZipFile(partial, "w") as archive:
        for task in tasks:
            if task["after"] and not (task["after"] in ended and ended[task["after"]].ended_well):
                continue
            fuel = ended[tasks[0]["name"]].fuel if ended else MOST_FUEL
            outcome = outcome_of(session.run, manifest, task, fuel)
            write_outcome(archive, task["name"], outcome)
            outcome.arrays.clear()
            ended[task["name"]] = outcome
        additions = {"device": asdict(device), "made": list(ended)}
        archive.writestr("manifest.json", json.dumps(manifest | additions))
    partial.replace(output)
    print(f"Wrote {output}. Bring it back and run: fpviz collect {output.name}", file=sys.stderr)
    return ended[tasks[0]["name"]].ended_well


def main() -> None:
    parser = argparse.ArgumentParser(description="Run this fpviz job on a device of this machine.")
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
