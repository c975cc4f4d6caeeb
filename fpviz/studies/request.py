"""What a study is asked to work on, whether from Python, the command line or the dashboard."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from fpviz import workload
from fpviz.analysis import Settings
from fpviz.errors import Error
from fpviz.monitor import Monitor
from fpviz.runtime.pool import start_runner
from fpviz.workload.model import Workload

LOADING = tuple(workload.Choices.__annotations__)
# The names of settings, by what they are about.
RUNNING = ("device", "seed", "timeout", "threads", "scheduler", "gpu")
BUDGET = ("max_error", "norm_only")
ARITHMETIC = ("format", "rounding", "float_float")


@dataclass(frozen=True)
class Request:
    target: workload.Target = ()
    choices: Mapping[str, Any] = field(default_factory=dict)  # Keywords of `workload.load`.
    settings: Settings = field(default_factory=Settings)
    monitor: Monitor = field(default_factory=Monitor)
    check: Callable[[Workload], None] = lambda loaded: None  # May refuse what was loaded.

    @classmethod
    def of(
        cls, name: str, target: workload.Target, options: Mapping[str, Any], known: Collection[str]
    ) -> "Request":
        """From a public function's keywords: `monitor`, and the `known` choices and settings."""
        given = dict(options)
        monitor = given.pop("monitor", None) or Monitor()
        for option in (option for option in given if option not in known):
            raise Error(f"{name} has no option {option!r}. It takes {', '.join(known)}.")
        choices = {option: given.pop(option) for option in LOADING if option in given}
        return cls(target, choices, Settings(**given), monitor)

    def load(self) -> Workload:
        start_runner(self.settings.threads, self.monitor)  # Drivers load while the kernel compiles.
        return self.load_with(self.settings.seed, {}, self.monitor)

    def load_with(self, seed: int, params: Mapping[str, Any], monitor: Monitor) -> Workload:
        choices = {**self.choices, "params": {**(self.choices.get("params") or {}), **params}}
        choices |= {"device": self.settings.device, "threads": self.settings.threads}
        loaded = workload.load(self.target, **choices, seed=seed, monitor=monitor)
        self.check(loaded)
        return loaded
