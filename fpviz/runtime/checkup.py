"""Tests a device on kernels whose answers are known, here or from a job file of its own.

`analysis/checkup` makes the cases. Each is a job's manifest, with what is `known` of its outcome.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.runtime import pool
from fpviz.runtime.job import CUDA, MOST_FUEL, Build, Device, Outcome, Task
from fpviz.runtime.local import LocalSession
from fpviz.runtime.manifest import Manifest, outcome_of, read_inputs, suited_to
from fpviz.runtime.standalone import BUILD_TIMEOUT, device_for
from fpviz.runtime.timing import Method, take_turns

RUNS = ("check", "shadow", "sample 0", "native")
ANSWER, EXACT_VALUE = " answer", " exact value"  # Among a case's inputs.
MODEL = "model of "  # Before the name of a build that computes as some GPU is taken to.
_TIMING = Method(5, fewest=1, seconds=0.5, by_wall_clock=True, order="rotating")

Inputs = Mapping[str, NDArray[Any]]


class Known(TypedDict):
    """The `ANSWER` has the output's first numbers, as a row of high parts and one of low."""

    output: str
    type: str
    reference_error: float  # The most that is allowed, in norm.
    value_error: float
    executions: int | None  # Of the busiest site.


@dataclass(frozen=True)
class Trial:
    name: str
    problems: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    seconds: dict[str, float] | None = None  # Of the native, the shadow and the stochastic run.
    mark: str = "ok"  # If it has no problems. Or "skip", or "part" if there was no native run.

    def __str__(self) -> str:
        mark = "FAIL" if self.problems else self.mark
        first = f"{mark:4}  {self.name}"
        if self.seconds:
            native, shadow, stochastic = (max(each, 1e-9) for each in self.seconds.values())
            first = (
                f"{first:29} native {1e3 * native:8.3f} ms, shadow {shadow / native:6.1f}x, "
                f"stochastic {stochastic / native:5.1f}x"
            )
        return "\n      ".join([first, *self.problems, *self.remarks])


@dataclass(frozen=True)
class Checkup:
    device: Device
    arithmetic: tuple[Trial, ...]
    samples: tuple[Trial, ...]

    @property
    def passed(self) -> bool:
        return not any(trial.problems for trial in (*self.arithmetic, *self.samples))

    def data(self) -> dict[str, Any]:
        return asdict(self) | {"passed": self.passed}

    def __str__(self) -> str:
        device = self.device
        lines = [
            f"{device.key}: {device.name}; {device.platform} {device.driver}",
            "",
            "Arithmetic",
        ]
        lines += map(str, self.arithmetic)
        lines += (
            ["", "Known answers, and overheads", *map(str, self.samples)] if self.samples else []
        )
        ending = "passed." if self.passed else "failed. Do not rely on what fpviz measures there."
        return "\n".join([*lines, "", f"{device.key} {ending}"])


def check(
    device: Device, cases: Iterable[tuple[Manifest, Inputs]], monitor: Monitor, turns: bool = True
) -> Checkup:
    monitor.progress("Testing the arithmetic")
    arithmetic, samples = tuple(_arithmetic(device, monitor)), []
    for manifest, inputs in () if any(trial.problems for trial in arithmetic) else cases:
        monitor.progress(f"Running {manifest['name']}")
        try:
            manifest = suited_to(device, manifest)
        except Error as refusal:
            samples.append(Trial(manifest["name"], remarks=(str(refusal),), mark="skip"))
            continue
        buffers = {name: inputs[name] for name in manifest["job"]["sizes"]}
        patience = manifest["timeout"]
        session = LocalSession(
            device, manifest["job"], buffers, patience, None, monitor, BUILD_TIMEOUT, turns
        )
        with closing(session):
            samples.append(_Case(session, manifest, inputs).trial())
    return Checkup(device, arithmetic, tuple(samples))


def _arithmetic(device: Device, monitor: Monitor) -> Iterator[Trial]:
    try:
        with pool.borrowed("runner", monitor) as worker:
            held = worker.call("trials", device, timeout=BUILD_TIMEOUT, monitor=monitor)
    except Cancelled:
        raise
    except Error as error:
        yield Trial("The test builds and runs", (str(error),))
    else:
        for claim, holds in held.items():
            yield Trial(claim, () if holds else ("It gave other bits.",))


def _distance(errors: NDArray[Any], answer: NDArray[Any]) -> float:
    return float(np.linalg.norm(errors) / np.linalg.norm(answer))


class _Case:
    def __init__(self, session: LocalSession, manifest: Manifest, inputs: Inputs) -> None:
        self._session, self._manifest, self._inputs = session, manifest, inputs
        self._known: Known = manifest["known"]
        self._tasks: dict[str, Task] = {task["name"]: task for task in manifest["tasks"]}
        self._fuel = MOST_FUEL

    def trial(self) -> Trial:
        name, ended = self._manifest["name"], {}
        if obstacle := self._obstacle():
            return Trial(name, remarks=(obstacle,), mark="skip")
        for run in RUNS:
            ended[run] = outcome = self._run(self._tasks[run] | {"fetch": True})
            self._fuel = outcome.fuel if run == "check" else self._fuel
            if not outcome.ended_well and run != "native":
                why = outcome.failure or "A check stopped it, though the kernel has no fault."
                return Trial(name, (f"The {run.split()[0]} run failed. {why}",))
        native = ended["native"]
        problems = tuple(self._problems(ended["check"], ended["shadow"], ended["sample 0"]))
        if not native.ended_well:
            remark = f"The driver's own build failed. {native.failure}"
            return Trial(name, problems, (remark,), mark="part")
        return Trial(name, problems, tuple(self._remarks(ended["shadow"], native)), self._seconds())

    def _obstacle(self) -> str:
        device, launches = self._session.device, self._manifest["job"]["launches"]
        items = max(int(np.prod(launch["local_size"])) for launch in launches)
        if items > device.max_work_group:
            return f"It has work-groups of {items} items, which is more than the device takes."
        if not device.fp64 and "cl_khr_fp64" in self._build("shadow")["extensions"]:
            return "It needs double precision."
        return ""

    def _build(self, name: str) -> Build:
        build: Build = self._manifest["builds"][name]
        return build

    def _run(self, task: Task) -> Outcome:
        return outcome_of(self._session.run, self._manifest, task, self._fuel)

    def _values(self, outcome: Outcome, name: str = "") -> NDArray[Any]:
        return outcome.arrays[f"value/{name or self._known['output']}"].view(self._known["type"])

    def _reference(self, shadow: Outcome) -> tuple[NDArray[Any], NDArray[Any]]:
        """Its high and low parts, from the words that `passes/shadows/words.py` describes."""
        values, build = self._values(shadow).astype("f8"), self._build("shadow")
        words = shadow.arrays[f"shadow/{self._known['output']}"].reshape(len(values), -1)

        def numbers(bits: NDArray[Any]) -> NDArray[Any]:
            parts = np.ascontiguousarray(bits).view("f4" if build["float_float"] else "f8")
            total: NDArray[Any] = parts.reshape(len(values), -1).sum(axis=1, dtype="f8")
            return total

        if build["differences"]:
            return values, numbers(words[:, 0])
        low = numbers(~words[:, -1]) if self._known["type"] == "f8" else np.zeros_like(values)
        return numbers(~words[:, 0]), low

    def _problems(self, checked: Outcome, shadow: Outcome, sample: Outcome) -> Iterator[str]:
        known, (high, low) = self._known, self._inputs[ANSWER]
        values, count = self._values(shadow), len(high)
        ours = [part[:count] for part in self._reference(shadow)]
        # A pair of floats has about a hundred times a double's error.
        allowed = known["reference_error"] * (1000 if self._build("shadow")["float_float"] else 1)
        if not (error := _distance((ours[0] - high) + (ours[1] - low), high)) <= allowed:
            yield f"The reference is off by {error:.2g}, where {allowed:.2g} is allowed."
        for what, outcome in (("value", shadow), ("stochastic sample", sample)):
            error = _distance(self._values(outcome)[:count] - high, high)
            if not error <= known["value_error"]:
                yield f"The {what} is off by {error:.2g}, where {known['value_error']} is allowed."
        exact = self._inputs.get(EXACT_VALUE)
        if exact is not None and not np.array_equal(values[: len(exact)], exact):
            yield "The value has other bits than IEEE 754's arithmetic gives."
        if not self._manifest["has_atomics"] and not np.array_equal(values, self._values(checked)):
            yield "The value changes when it is measured."
        if np.array_equal(values, self._values(sample)):
            yield "Stochastic rounding changes nothing."
        if known["executions"] not in (None, counted := _most_executions(shadow)):
            yield f"A site that ran {known['executions']:,} times is counted {counted:,} times."

    def _remarks(self, shadow: Outcome, native: Outcome) -> Iterator[str]:
        if not self._manifest["has_atomics"] and (gaps := self._gaps(shadow, native)):
            yield f"The native build differs from the measured one: {gaps}."
        has_hardware = self._session.device.interface == CUDA and not self._manifest["translated"]
        for name in self._manifest["builds"] if has_hardware else ():
            if name.startswith(MODEL):
                modelled = self._run(self._tasks["native"] | {"build": name})
                found = modelled.failure or self._gaps(modelled, native) or "the same bits"
                yield f"The {name}, against the hardware: {found}."

    def _gaps(self, one: Outcome, other: Outcome) -> str:
        found = []
        for name in self._manifest["job"]["outputs"]:
            ours, theirs = self._values(one, name), self._values(other, name)
            if (share := np.mean(ours != theirs)) > 0:
                gap = np.abs(ours.astype("f8") - theirs)
                ulps = np.max(gap / np.spacing(np.abs(theirs)))
                found.append(
                    f"{share:.1%} of `{name}`, by up to {ulps:.3g} ulp and {gap.max():.2g}"
                )
        return "; ".join(found)

    def _seconds(self) -> dict[str, float] | None:
        runs = {"native": "native", "shadow": "shadow", "stochastic": "sample 0"}

        def seconds(name: str, number: int) -> float | None:
            outcome = self._run(self._tasks[runs[name]] | {"fetch": False})
            return outcome.seconds if outcome.ended_well else None

        with self._session.alone():
            times = take_turns(list(runs), seconds, _TIMING)
        return {name: min(times[name]) for name in runs} if len(times) == len(runs) else None


def _most_executions(shadow: Outcome) -> int:
    counts: Counter[tuple[str, int]] = Counter()
    for kernel, tallies in shadow.tallies.items():
        for tally, plane in zip(tallies, shadow.arrays[f"totals/{kernel}"], strict=True):
            for site in tally["sites"] if tally["field"] == "executions" else ():
                counts[kernel, site] += int(plane.sum()) * tally["weight"]
    return max(counts.values(), default=0)


def _stored_cases(archive: ZipFile) -> Iterator[tuple[Manifest, Inputs]]:
    for number, manifest in enumerate(json.loads(archive.read("cases.json"))):
        yield manifest, read_inputs(archive, manifest, f"inputs/{number}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Test whether fpviz can trust a device.")
    parser.add_argument("--device", help="a key, or part of a name; default: the best GPU")
    parser.add_argument("-o", "--output", type=Path, help="also write the results, as JSON")
    options = parser.parse_args()
    try:
        if options.output and options.output.resolve() == Path(sys.argv[0]).resolve():
            raise Error("The output would replace the job itself.")
        with ZipFile(sys.argv[0]) as archive:
            device = device_for(options.device, CUDA)
            checkup = check(device, _stored_cases(archive), Monitor(), turns=False)
        print(checkup)
        if options.output:
            options.output.write_text(json.dumps(checkup.data(), indent=1))
    except (Error, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    parser.exit(0 if checkup.passed else 2)
