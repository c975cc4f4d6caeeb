"""One function for each command. Each returns its exit status."""

import dataclasses
import shlex
from argparse import Namespace
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fpviz.cli.terminal import DONE, FAILED, OVER_BUDGET, Progress, emit, inert_lines, tell
from fpviz.errors import Error

if TYPE_CHECKING:
    from fpviz.analysis import Settings
    from fpviz.analysis.result import Result


def serve(arguments: Namespace, progress: Progress) -> int:
    settings = _settings(arguments)

    from fpviz import dashboard

    try:
        dashboard.serve(
            arguments.target,
            port=arguments.port,
            open_browser=not arguments.no_browser,
            settings=settings,
            load_options=_load_options(arguments),
        )
    except KeyboardInterrupt:  # The usual way to stop it.
        tell("Stopped.")
    return DONE


def analyze(arguments: Namespace, progress: Progress) -> int:
    from fpviz import analysis, workload
    from fpviz.cli import destination
    from fpviz.runtime.pool import start_runner

    settings = _settings(arguments)
    job = arguments.write_job
    if job:
        _refuse_what_a_job_ignores(arguments)
    if written := job or arguments.output:
        destination.check(written, ".pyz" if job else ".nc")
    if not job:
        start_runner(settings.threads, progress)  # The drivers load while the kernel compiles.
    loaded = workload.load(
        arguments.target,
        **_load_options(arguments),
        seed=settings.seed,
        device=settings.device,
        threads=settings.threads,
        monitor=progress,
    )
    if written:
        destination.refuse_inputs(
            written, [*map(Path, arguments.target), *destination.inputs(loaded)]
        )
    if job:
        analysis.write_job(loaded, settings, job)
        command = shlex.join(["python", job.name, "-o", "outcome.npz"])
        tell(f"Wrote {job}. On the node, run `{command}`; then here, `fpviz collect outcome.npz`.")
        return DONE
    (result,) = deque(analysis.stages(loaded, settings, progress), maxlen=1)
    progress.clear()
    return _deliver(result, arguments)


def collect(arguments: Namespace, progress: Progress) -> int:
    from fpviz import analysis
    from fpviz.cli import destination

    if arguments.output:
        destination.refuse_inputs(arguments.output, [arguments.outcome])
        destination.check(arguments.output, ".nc")
    return _deliver(analysis.collect_job(arguments.outcome), arguments)


def starter(arguments: Namespace, progress: Progress) -> int:
    from fpviz import workload
    from fpviz.cli import destination

    if output := arguments.output:
        destination.check_new_workload(output)
    text = workload.starter(
        arguments.source,
        kernel=arguments.kernel,
        defines=arguments.defines,
        includes=arguments.includes,
        folder=output.parent if output else None,
        monitor=progress,
    )
    progress.clear()
    if output:
        destination.create(output, text)
        tell(
            f"Wrote {output}. Edit it, then run `{shlex.join(['fpviz', 'analyze', str(output)])}`."
        )
    else:
        emit(inert_lines(text))
    return DONE


def samples(arguments: Namespace, progress: Progress) -> int:
    from fpviz import workload
    from fpviz.cli.layout import render, table

    rows = [(name, f"{item.title}. {item.summary}") for name, item in workload.samples().items()]
    emit(render([table(("Sample", "What it shows"), rows, left=2)]))
    return DONE


def devices(arguments: Namespace, progress: Progress) -> int:
    from fpviz.cli.device_list import device_list
    from fpviz.cli.record import to_json
    from fpviz.runtime.devices import list_devices

    found = list_devices(progress)
    progress.clear()
    if not found:
        raise Error("No OpenCL device was found. `fpviz setup` shows which drivers are in use.")
    if arguments.json:
        emit(to_json({"devices": [dataclasses.asdict(device) for device in found]}))
    else:
        emit(device_list(found))
    return DONE


def setup(arguments: Namespace, progress: Progress) -> int:
    from fpviz import toolchain

    prepared = toolchain.prepare(intel=not arguments.no_intel, standalone=arguments.standalone)
    ours = set(map(str, prepared.found.values()))
    lines = [f"Home: {toolchain.home()}"]
    lines += [f"{part.title}: {path}" for part, path in prepared.found.items()]
    lines += [
        f"{part.title}: not in use ({toolchain.reason_to_skip(part)})"
        for part in prepared.lacking()
    ]
    lines += [f"Your own driver: {library}" for library in prepared.drivers if library not in ours]
    emit(inert_lines("\n".join(lines)) + "\n")
    return DONE


def version(arguments: Namespace, progress: Progress) -> int:
    from importlib import metadata

    emit(f"fpviz {metadata.version('fpviz')}\n")
    return DONE


def _settings(arguments: Namespace) -> "Settings":
    from fpviz.analysis import Settings

    names = {field.name for field in dataclasses.fields(Settings)}
    return Settings(**{name: value for name, value in vars(arguments).items() if name in names})


def _load_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "kernel": arguments.kernel,
        "defines": arguments.defines,
        "includes": arguments.includes,
        "params": dict(arguments.params),
    }


def _refuse_what_a_job_ignores(arguments: Namespace) -> None:
    if arguments.json or arguments.output or arguments.max_error is not None:
        raise Error("--write-job runs nothing. Give --json, -o and --max-error to `fpviz collect`.")
    if "device" in arguments or "threads" in arguments:
        raise Error(
            "--device and --threads do not travel with a job. "
            "Choose the device on the node: python JOB.pyz -o OUTCOME.npz --device DEVICE"
        )


def _deliver(result: "Result", arguments: Namespace) -> int:
    """Save first: whatever becomes of stdout, the result is kept."""
    from fpviz.cli import destination
    from fpviz.cli.record import record, to_json
    from fpviz.cli.report import report
    from fpviz.cli.summary import over_budget

    budget = arguments.max_error
    failure = destination.save_or_rescue(result, arguments.output) if arguments.output else None
    try:
        emit(to_json(record(result, budget)) if arguments.json else report(result, budget))
    finally:
        if arguments.output:
            tell(f"fpviz: {failure}" if failure else f"Saved {arguments.output}.")
    if failure:
        return FAILED
    return OVER_BUDGET if over_budget(result, budget) else DONE
