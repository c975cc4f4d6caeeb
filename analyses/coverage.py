"""How much of a folder of kernels fpviz can analyse: `python analyses/coverage.py FOLDER`.

Every kernel with floating-point operations, in every .cl file, or with --cuda in every .cu file,
is analysed with inferred inputs. Each outcome is appended to a log, so a study that is stopped goes
on where it was. docs/reference/figures.md describes the options file and the table.
"""

import argparse
import json
import os
import random
import re
import sys
import time
import tomllib
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from benchmarks.tables import table

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.compiler.ir.program import Compilation, Kernel, Program
from fpviz.monitor import Monitor
from fpviz.results.result import Result
from fpviz.runtime.devices import pick_device
from fpviz.workload.building import Builder
from fpviz.workload.files import Folder, read_text

KEYS = ("match", "defines", "includes", "before", "instances")
# The first pattern that a message matches names its cause.
FAILURES = {
    "driver crashed": "crashed",
    "timed out": "was stopped after",
    "writes no buffer": "writes no buffer",
    "inputs: endless or long loop": "(?s)No inputs.*loop ran too long",
    "inputs: barrier not reached by all": "(?s)No inputs.*barrier",
    "inputs: out of bounds": "(?s)No inputs.*(this (reads|writes)|ever further)",
    "inputs: no site ran": "(?s)No inputs.*No floating-point",
    "inputs: other": "No inputs",
    "a check failed after the trials": "this (reads|writes)|wait at this barrier",
    "over a device's limit": "local memory|work-groups of",
    "other": "",
}
UNEXPLAINED, VARYING = "other bits", "the driver's own runs differ"
DIFFERENCES = {
    "the driver's build failed": "could not be compared",
    "atomics take another order": "atomics take",
    "work-items race": "one work-item wrote|nothing puts the two in order",
    "the driver's own interpolation or group sums": "leaves the arithmetic",
    "reads local memory that it never wrote": "had not written|before anything is written",
    "the driver's optimiser": "optimiser is the cause",
    "the driver's optimised build varies; unoptimised, it agrees": "Unoptimised, it agrees",
    VARYING: "work-items race",
    UNEXPLAINED: "",
}
DOUBTS = (
    *("race", "uninitialised", "races not sought", "shadow restarted", "nothing measured"),
    *("unreliable reference", "wider reference", "arbitrary precision", "literal"),
)


@dataclass
class Record:
    file: str
    kernel: str  # Empty for a whole file.
    outcome: str  # "analysed", "refused", "crashed", "no floats", "rejected" or "copy".
    cause: str = ""
    message: str = ""
    sites: int = 0
    sites_run: int = 0
    faithful: bool = False
    finite: bool = False
    verdict: str = ""
    reason: str = ""
    doubts: list[str] = field(default_factory=list)  # The caveats that bear on the verdict.
    seconds: float = 0.0
    workload: str = ""


@dataclass
class Options:
    defines: list[str] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    instances: list[str] = field(default_factory=list)
    programs: dict[Compilation, Program] = field(default_factory=dict)


def read_rules(path: Path | None) -> list[dict]:
    document = tomllib.loads(read_text(path)) if path else {}
    rules = document.pop("files", [])
    for rule in rules:
        lists = all(isinstance(value, list) for value in rule.values())
        if not lists or "match" not in rule or not set(rule) <= set(KEYS):
            raise fpviz.Error(f"{path}: [[files]] takes lists, named {', '.join(KEYS)}: {rule}")
    if document:
        raise fpviz.Error(f"{path}: {', '.join(document)} is unknown. Use [[files]] tables.")
    return rules


def options_for(folder: Path, file: str, rules: list[dict]) -> Options:
    options = Options()
    for rule in rules:
        if any(fnmatchcase(file, pattern) for pattern in rule["match"]):
            options.defines += rule.get("defines", [])
            options.instances += rule.get("instances", [])
            options.includes += [folder / path for path in rule.get("includes", [])]
            options.sources += [folder / path for path in rule.get("before", []) if path != file]
    options.sources.append(folder / file)
    return options


def cause_of(message: str, causes: dict[str, str]) -> str:
    return next(cause for cause, pattern in causes.items() if re.search(pattern, message))


def program_of(options: Options, kernels: list[str]) -> Program:
    home = options.sources[-1].parent
    builder = Builder(Folder(home, False), Monitor(), options.defines, options.includes)
    names = [os.path.relpath(path, home) for path in options.sources]
    program = builder.compile(builder.read(names, kernels), [], None)
    for wanted in ((), *((name,) for name in program.kernels)):  # So that it is compiled once.
        options.programs.setdefault(replace(program.compilation, kernels=wanted), program)
    return program


def record_of(file: str, name: str, kernel: Kernel | fpviz.Error) -> Record:
    """One that is still to be analysed has no outcome."""
    if isinstance(kernel, fpviz.Error):
        return Record(file, name, "refused", "language", str(kernel))
    sites = len(kernel.function.sites)
    return Record(file, name, "" if sites else "no floats", sites=sites)


def kernels_in(file: str, options: Options) -> Iterator[Record]:
    """The file's own kernels."""
    program = program_of(options, [])
    own = program.compilation.sources[-1]
    for name, kernel in program.kernels.items():
        if isinstance(kernel, fpviz.Error):
            if re.search(rf"\b{re.escape(name)}\s*\(", own.text):
                yield record_of(file, name, kernel)
        elif kernel.location.file == own.name:
            yield record_of(file, name, kernel)


def cuda_kernels_in(file: str, options: Options) -> Iterator[Record]:
    """With those of the files that it includes. A template counts once, as its first instance."""
    named = program_of(options, options.instances).kernels if options.instances else {}
    instances = defaultdict(list)
    for name, kernel in [*named.items(), *program_of(options, []).kernels.items()]:
        instances[name.partition("<")[0]].append(record_of(file, name, kernel))
    for records in instances.values():
        yield next((record for record in records if record.outcome != "no floats"), records[0])


def cuda_files(folder: Path) -> list[Path]:
    """Those that no other includes."""
    paths = [path for path in folder.rglob("*.cu") if path.is_file()]
    included = {
        (path.parent / name).resolve()
        for path in paths
        for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.+?\.cu)[">]', read_text(path))
    }
    return [path for path in paths if path not in included]


def describe(record: Record, result: Result) -> None:
    record.sites_run = int((result.sites.executions > 0).sum())
    record.outcome = "analysed" if record.sites_run else "refused"
    record.verdict, record.reason = result.verdict, result.reason
    remarks = (*result.findings, *result.caveats)
    record.doubts = [f"{each.kind}: {each.message}" for each in remarks if each.kind in DOUBTS]
    record.faithful = bool(result.faithful)
    record.finite = not any(output.attrs["nonfinite"] for output in result.outputs.values())
    if not record.sites_run:
        record.cause = "inputs: no site ran"
    elif not record.faithful and not record.file.endswith(".cu"):
        record.message = " ".join(each.message for each in (*result.findings, *result.caveats))
        record.cause = cause_of(record.message, DIFFERENCES)


def compared(loaded: workload.Workload, settings: Settings) -> Result:
    with closing(stages(loaded, settings)) as results:
        # The second stage has the verdict. Later ones only blame, sample and time.
        *_, result = islice(results, 2)
    return result


def second_opinion(loaded: workload.Workload, settings: Settings) -> str:
    first = pick_device(settings.device)
    for other in (device for device in fpviz.devices() if device != first):
        with suppress(fpviz.Error):
            if compared(loaded, replace(settings, device=other.key)).faithful:
                return f" on {first.key}; faithful on {other.key}"
    return "; cause not established"


def analyse(record: Record, options: Options, settings: Settings) -> None:
    start = time.monotonic()
    try:
        loaded = workload.load(
            options.sources,
            kernel=record.kernel,
            defines=options.defines,
            includes=options.includes,
            device=settings.device,
            programs=options.programs,
        )
        record.workload = loaded.text
        describe(record, compared(loaded, settings))
        if record.cause in (UNEXPLAINED, VARYING):
            record.cause += second_opinion(loaded, settings)
    except fpviz.Error as error:
        record.message, record.cause = str(error), cause_of(str(error), FAILURES)
        record.outcome = "crashed" if record.cause == "driver crashed" else "refused"
    except Exception as error:
        record.outcome, record.cause = "crashed", type(error).__name__
        record.message = traceback.format_exc()
    record.seconds = round(time.monotonic() - start, 2)


def study(
    folder: Path,
    rules: list[dict],
    settings: Settings,
    done: set[tuple[str, str]],
    only: str,
    cuda: bool,
) -> Iterator[Record]:
    """A file's own record comes last, and marks it as finished."""
    seen, listed = set(), cuda_kernels_in if cuda else kernels_in
    paths = sorted(cuda_files(folder) if cuda else filter(Path.is_file, folder.rglob("*.cl")))
    if cuda:  # So that a study that is cut short is a random sample.
        random.Random(0).shuffle(paths)
    for path in paths:
        file = path.relative_to(folder).as_posix()
        options = options_for(folder, file, rules)
        identity = path.read_bytes(), tuple(options.defines)
        whole = Record(file, "", "copy" if identity in seen else "compiled")
        seen.add(identity)
        if (file, "") in done or not fnmatchcase(file, only):
            continue
        try:
            found = [] if whole.outcome == "copy" else list(listed(file, options))
        except fpviz.Error as error:
            found, whole.message = [], str(error)
            whole.outcome = "compiled" if "There is no __" in whole.message else "rejected"
        except Exception:
            found, whole.outcome, whole.message = [], "crashed", traceback.format_exc()
        if whole.message.startswith("LLVM crashed"):
            whole.outcome = "crashed"
        for record in found:
            if (file, record.kernel) not in done:
                if not record.outcome:
                    analyse(record, options, settings)
                yield record
        yield whole


def summary(records: list[Record], under: str, cuda: bool) -> str:
    """A row for each folder in `under`."""
    suites = defaultdict(list)
    records = [record for record in records if Path(record.file).is_relative_to(under)]
    for record in records:
        suites[(*Path(record.file).relative_to(under).parts[:-1], ".")[0]].append(record)
    columns = {
        "Files rejected by clang": lambda r: r.outcome == "rejected",
        "Kernels": lambda r: r.outcome in ("analysed", "refused", "crashed"),
        "Analysed": lambda r: r.outcome == "analysed",
        "All sites ran": lambda r: r.outcome == "analysed" and r.sites_run == r.sites,
        "Finite": lambda r: r.outcome == "analysed" and r.finite,
        "Faithful": lambda r: r.outcome == "analysed" and r.faithful,
        "Within": lambda r: r.outcome == "analysed" and r.verdict == "within",
        "Over": lambda r: r.outcome == "analysed" and r.verdict == "over",
        "Unknown": lambda r: r.outcome == "analysed" and r.verdict == "unknown",
        "Refused": lambda r: r.outcome == "refused",
        "No site ran": lambda r: r.cause == "inputs: no site ran",
        "Crashed": lambda r: r.outcome == "crashed",
    }
    if cuda:  # No driver builds it, so there is nothing to be faithful to.
        del columns["Faithful"]
    counts = (
        {"Folder": name} | {column: sum(map(test, members)) for column, test in columns.items()}
        for name, members in [*sorted(suites.items()), ("All", records)]
    )
    causes = Counter(
        ("unfaithful" if r.outcome == "analysed" else r.outcome, r.cause)
        for r in records
        if r.cause
    )
    reasons = [
        {"Outcome": outcome, "Cause": cause, "Kernels": count}
        for (outcome, cause), count in sorted(causes.items())
    ]
    return "\n\n".join(table(rows) for rows in (counts, reasons) if rows)


def read_log(path: Path) -> dict[tuple[str, str], Record]:
    """A later line replaces an earlier one, and one that was cut short is passed over."""
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    records = (Record(**json.loads(line)) for line in lines if line.endswith("}"))
    return {(record.file, record.kernel): record for record in records}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--options", type=Path, help="a TOML file of each file's options")
    parser.add_argument("--log", type=Path, default=Path("coverage.jsonl"))
    parser.add_argument("--device")
    parser.add_argument("--retry", action="store_true", help="redo what failed or was unfaithful")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="the files to run now")
    parser.add_argument("--cuda", action="store_true", help="take .cu files, not .cl files")
    parser.add_argument(
        "--rows", default=".", metavar="SUBFOLDER", help="tabulate only its folders"
    )
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        raise fpviz.Error(f"{arguments.folder} is not a folder.")
    rules, records = read_rules(arguments.options), read_log(arguments.log)
    done = set(records)
    for key, record in records.items() if arguments.retry else ():
        if record.cause or record.outcome in ("rejected", "crashed"):
            done -= {key, (record.file, "")}
    settings = Settings(arguments.device, samples=0)
    with arguments.log.open("a", encoding="utf-8") as log:
        folder = arguments.folder.resolve()
        for record in study(folder, rules, settings, done, arguments.only, arguments.cuda):
            records[record.file, record.kernel] = record
            print("\n" + json.dumps(asdict(record)), end="", file=log, flush=True)
            print(
                f"{record.file!r} {record.kernel} {record.outcome} {record.cause}", file=sys.stderr
            )
    # The log may also hold a study of the other language, or of another folder.
    counted = [r for r in records.values() if r.file.endswith(".cl") != arguments.cuda]
    counted = [record for record in counted if (folder / record.file).is_file()]
    print(summary(counted, arguments.rows, arguments.cuda))


if __name__ == "__main__":
    try:
        main()
    except (fpviz.Error, OSError, tomllib.TOMLDecodeError) as problem:
        sys.exit(str(problem))
