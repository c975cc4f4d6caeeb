"""How much of a folder of kernels fpviz can analyse: `python analyses/coverage.py FOLDER`.

Every kernel with floating-point operations, in every .cl file, is analysed with inferred inputs.
Each outcome is appended to a log, so a study that is stopped goes on where it was.
docs/coverage.md describes the options file and the table.
"""

import argparse
import json
import os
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

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, stages
from fpviz.analysis.result import Result
from fpviz.ir.program import Compilation, SourceFile
from fpviz.runtime.compiler import compile_program
from fpviz.runtime.devices import pick_device
from fpviz.workload.files import read_text

KEYS = ("match", "defines", "includes", "before")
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
    "work-items race": "one work-item wrote",
    "the driver's own interpolation or group sums": "leaves the arithmetic",
    "reads local memory that it never wrote": "had not written",
    "the driver's optimiser": "optimiser is the cause",
    "the driver's optimised build varies; unoptimised, it agrees": "Unoptimised, it agrees",
    VARYING: "work-items race",
    UNEXPLAINED: "",
}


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
    seconds: float = 0.0
    workload: str = ""


@dataclass
class Options:
    defines: list[str] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)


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
            options.includes += [folder / path for path in rule.get("includes", [])]
            options.sources += [folder / path for path in rule.get("before", []) if path != file]
    options.sources.append(folder / file)
    return options


def cause_of(message: str, causes: dict[str, str]) -> str:
    return next(cause for cause, pattern in causes.items() if re.search(pattern, message))


def kernels_in(file: str, options: Options) -> Iterator[Record]:
    """The file's own kernels. Those still to be analysed have no outcome."""
    home = options.sources[-1].parent
    sources = [SourceFile(os.path.relpath(p, home), read_text(p)) for p in options.sources]
    flags = [f"-D{text}" for text in options.defines] + [f"-I{p}" for p in options.includes]
    for name, kernel in compile_program(
        Compilation(tuple(sources), tuple(flags), home)
    ).kernels.items():
        if not isinstance(kernel, fpviz.Error):
            if kernel.location.file == sources[-1].name:
                sites = len(kernel.function.sites)
                yield Record(file, name, "" if sites else "no floats", sites=sites)
        elif re.search(rf"\b{re.escape(name)}\s*\(", sources[-1].text):
            yield Record(file, name, "refused", "language", str(kernel))


def describe(record: Record, result: Result) -> None:
    record.sites_run = int((result.sites.executions > 0).sum())
    record.outcome = "analysed" if record.sites_run else "refused"
    record.faithful = bool(result.faithful)
    record.finite = not any(output.attrs["nonfinite"] for output in result.outputs.values())
    if not record.sites_run:
        record.cause = "inputs: no site ran"
    elif not record.faithful:
        record.message = " ".join(each.message for each in (*result.findings, *result.caveats))
        record.cause = cause_of(record.message, DIFFERENCES)


def compared(loaded: workload.Workload, settings: Settings) -> Result:
    with closing(stages(loaded, settings)) as results:
        _, result = islice(results, 2)  # The later stages only blame, sample and time.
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
    folder: Path, rules: list[dict], settings: Settings, done: set[tuple[str, str]], only: str
) -> Iterator[Record]:
    """A file's own record comes last, and marks it as finished."""
    seen = set()
    for path in sorted(path for path in folder.rglob("*.cl") if path.is_file()):
        file = path.relative_to(folder).as_posix()
        options = options_for(folder, file, rules)
        identity = path.read_bytes(), tuple(options.defines)
        whole = Record(file, "", "copy" if identity in seen else "compiled")
        seen.add(identity)
        if (file, "") in done or not fnmatchcase(file, only):
            continue
        try:
            found = [] if whole.outcome == "copy" else list(kernels_in(file, options))
        except fpviz.Error as error:
            found, whole.message = [], str(error)
            whole.outcome = "compiled" if "no __kernel" in whole.message else "rejected"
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


def table(records: list[Record]) -> str:
    suites = defaultdict(list)
    for record in records:
        suites[record.file.split("/")[0] if "/" in record.file else "."].append(record)
    columns = {
        "Files rejected by clang": lambda r: r.outcome == "rejected",
        "Kernels": lambda r: r.outcome in ("analysed", "refused", "crashed"),
        "Analysed": lambda r: r.outcome == "analysed",
        "All sites ran": lambda r: r.outcome == "analysed" and r.sites_run == r.sites,
        "Finite": lambda r: r.outcome == "analysed" and r.finite,
        "Faithful": lambda r: r.outcome == "analysed" and r.faithful,
        "Refused": lambda r: r.outcome == "refused",
        "No site ran": lambda r: r.cause == "inputs: no site ran",
        "Crashed": lambda r: r.outcome == "crashed",
    }
    rows = [["Folder", *columns], ["---", *["--:"] * len(columns)]]
    for name, members in [*sorted(suites.items()), ("All", records)]:
        rows.append([name, *(sum(map(test, members)) for test in columns.values())])
    causes = Counter(
        ("unfaithful" if r.outcome == "analysed" else r.outcome, r.cause)
        for r in records
        if r.cause
    )
    rows += [[], ["Outcome", "Cause", "Kernels"], ["---", "---", "--:"]]
    rows += [[*key, count] for key, count in sorted(causes.items())]
    return "\n".join(f"| {' | '.join(map(str, row))} |" if row else "" for row in rows)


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
        for record in study(arguments.folder.resolve(), rules, settings, done, arguments.only):
            records[record.file, record.kernel] = record
            print("\n" + json.dumps(asdict(record)), end="", file=log, flush=True)
            print(
                f"{record.file!r} {record.kernel} {record.outcome} {record.cause}", file=sys.stderr
            )
    print(table(list(records.values())))


if __name__ == "__main__":
    try:
        main()
    except (fpviz.Error, OSError, tomllib.TOMLDecodeError) as problem:
        sys.exit(str(problem))
