"""Solves systems on a device, with the sample's kernels as the driver builds them, or CLBlast."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.analysis.planning.builds import Builds
from fpviz.analysis.planning.recipes import NATIVE
from fpviz.compiler.ir.program import Compilation, Program
from fpviz.errors import Cancelled, DriverFailed, Error
from fpviz.monitor import Monitor
from fpviz.results.saved import Caveat
from fpviz.runtime import pool
from fpviz.runtime.job import Device
from fpviz.runtime.timing import Method, take_turns
from fpviz.runtime.turns import turn
from fpviz.studies.trsm.model import BLOCKS, SUBSTITUTION
from fpviz.studies.trsm.systems import Array, System
from fpviz.workload.jobs import job_of

SAMPLES = {BLOCKS: "trsm", SUBSTITUTION: "trsm_fixed"}
_PATIENCE = 600.0  # CLBlast builds its kernels within its first call.

Solver = Callable[[bool], tuple[float, Array]]  # Gives its time and, if asked to, its solution.
_SERVICE = "fpviz.studies.trsm.device:Solvers"
_Key = TypeVar("_Key")


class Bench:
    """Its worker is its own, because CLBlast cannot be given its parameters back."""

    def __init__(self, device: Device, monitor: Monitor) -> None:
        self.device, self.monitor = device, monitor
        self.caveats: dict[Caveat, None] = {}  # In order, and each once.
        self._worker = pool.Worker(_SERVICE, None, monitor)
        self._clblast_calls: list[tuple[Any, ...]] = []  # Those that a new worker must be given.
        self._programs: dict[Compilation, Program] = {}
        self._loaded: System | None = None

    def close(self) -> None:
        self._worker.kill()

    def note(self, kind: str, message: str) -> None:
        self.caveats[Caveat(kind, message)] = None

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            answer = self._worker.call(method, *arguments, timeout=_PATIENCE, monitor=self.monitor)
        except DriverFailed:
            self._replace_worker()
            raise
        if method.endswith("_clblast"):
            self._clblast_calls.append((method, *arguments))
        return answer

    def _replace_worker(self) -> None:
        self._worker = pool.Worker(_SERVICE, None, self.monitor)
        calls, system = self._clblast_calls, self._loaded
        self._loaded = None
        if system is not None:  # CLBlast's parameters are set for the device that this names.
            calls = [("load", self.device, system.a, system.b), *calls]
        for call in calls:
            self._worker.call(*call, timeout=_PATIENCE, monitor=self.monitor)

    def load(self, system: System) -> None:
        if system is not self._loaded:
            self.call("load", self.device, system.a, system.b)
            self._loaded = system

    def _solve(self, system: System, method: str, *arguments: Any) -> Any:
        self.load(system)
        return self.call(method, *arguments)

    def _workload(self, solver: str, params: Mapping[str, float]) -> workload.Workload:
        name, programs = SAMPLES[solver], self._programs
        return workload.load(name, params=params, programs=programs, monitor=self.monitor)

    def blur(self, n: int, m: int, condition: float, precision: int, **case: int) -> System:
        """The sample's own system."""
        params = {"n": n, "m": m, "condition": condition, "precision": precision, **case}
        buffers = self._workload(BLOCKS, params).buffers
        return System(buffers["a"].contents(), buffers["b"].contents(), case)

    def kernels(self, system: System, solver: str, params: Mapping[str, int]) -> Solver:
        loaded = self._workload(solver, {**system.params, **params, "residual": 0})
        build = Builds(loaded, Settings())[NATIVE]
        return partial(self._solve, system, "launch", build, job_of(loaded))

    def clblast(self, system: System) -> Solver:
        return partial(self._solve, system, "clblast", system.case)

    def solutions(self, solvers: Mapping[_Key, Solver]) -> dict[_Key, Array]:
        """One that the device refuses is left out, with a caveat."""
        found = {}
        for key, solver in solvers.items():
            try:
                found[key] = solver(True)[1]
            except (Cancelled, pool.Crashed, pool.TimedOut):
                raise
            except Error as error:
                self.note("left out", f"{key}: {error}")
        return found

    def race(
        self, solvers: Mapping[_Key, Solver], rounds: int
    ) -> dict[_Key, tuple[tuple[float, ...], Array]]:
        """Each one's times and solution. They take turns, after a run that builds them."""
        solutions = self.solutions(solvers)
        with turn(self.device, self.monitor, alone=True) as alone:
            times = take_turns([*solutions], lambda key, _: solvers[key](False)[0], Method(rounds))
        if not alone:
            self.note("crowded", "Other work shared the device while it was timed.")
        return {key: (tuple(times[key]), x) for key, x in solutions.items()}
