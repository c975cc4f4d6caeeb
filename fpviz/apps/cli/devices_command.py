"""`fpviz devices`: lists them, or tests one."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from fpviz.apps.cli import flags
from fpviz.apps.cli.streams import DONE, FAILED, Progress, emit, tell
from fpviz.errors import Error
from fpviz.text import inert_lines


def add_commands(command: Callable[[flags.Run, str], ArgumentParser]) -> None:
    parser = command(devices, "list the devices and what each supports, or test one")
    flags.add_json(parser)
    flags.add_scheduler(parser)
    flags.switch(
        parser, "--check", "test a device's arithmetic and answers, and time the overheads"
    )
    flags.add_device(parser)
    meaning = "write that test as a job, for a machine with only NumPy and a back end's bindings"
    flags.option(parser, "--write-job CHECK.pyz", meaning, type=Path)


def devices(arguments: Namespace, progress: Progress) -> int:
    if not arguments.check:
        if "device" in arguments or arguments.write_job:
            raise Error("--device and --write-job go with --check.")
        return _list(arguments, progress)
    if arguments.scheduler:
        raise Error("--check tests this machine's devices. For a node's, use --write-job.")
    return _write(arguments, progress) if arguments.write_job else _check(arguments, progress)


def _list(arguments: Namespace, progress: Progress) -> int:
    from fpviz.apps.cli.listings import device_list
    from fpviz.results.json_text import to_json
    from fpviz.runtime.devices import list_devices
    from fpviz.runtime.local import unreached_gpu

    found = list_devices(progress, scheduler=arguments.scheduler)
    unreached = "" if arguments.scheduler else unreached_gpu(progress, None)
    progress.clear()
    if unreached:
        tell(unreached)
    if not found:
        raise Error("No device was found. `fpviz setup` shows which drivers are in use.")
    emit(to_json({"devices": found}) if arguments.json else device_list(found))
    return DONE


def _check(arguments: Namespace, progress: Progress) -> int:
    from fpviz.analysis.checkup import check_device
    from fpviz.results.json_text import to_json

    checkup = check_device(getattr(arguments, "device", None), monitor=progress)
    progress.clear()
    emit(to_json(checkup.data()) if arguments.json else inert_lines(f"{checkup}\n"))
    return DONE if checkup.passed else FAILED


def _write(arguments: Namespace, progress: Progress) -> int:
    from fpviz.analysis.checkup import write_check
    from fpviz.apps.cli import destination

    if "device" in arguments or arguments.json:
        raise Error("A job chooses its device, and writes its results, where it is run.")
    destination.check_file(job := arguments.write_job, ".pyz")
    write_check(job, progress)
    progress.clear()
    tell(f"Wrote {job}. On the node, run `{shlex.join(['python', job.name])}`.")
    return DONE
