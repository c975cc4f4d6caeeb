"""A lesson, and the analyses that it consists of."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fpviz.apps.lessons.lesson_file import Document
from fpviz.apps.lessons.readings import QUOTABLE, spelt
from fpviz.workload import Sample
from fpviz.workload.expressions import Number

PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")


class Stop(NamedTuple):
    """One analysis: the slider's value, and which of the two kernels."""

    value: Number
    repaired: bool = False


@dataclass(frozen=True)
class Lesson:
    name: str
    about: Document
    # Their bounds are the slider's, and hold the lesson's fixed parameters where they are.
    kernel: Sample
    repair: Sample

    @property
    def start(self) -> Stop:
        return Stop(self.about.slider.values[0])

    @property
    def fault(self) -> Stop:
        """What the prediction is about."""
        return Stop(self.about.prediction.at)

    @property
    def cure(self) -> Stop:
        return Stop(self.about.prediction.at, repaired=True)

    @property
    def stops(self) -> list[Stop]:
        values = self.about.slider.values
        return [Stop(value, repaired) for repaired in (False, True) for value in values]

    def sample(self, stop: Stop) -> Sample:
        return self.repair if stop.repaired else self.kernel

    def params(self, stop: Stop) -> dict[str, Number]:
        """A repair need not have every parameter: doing without one may be the repair."""
        given = {**self.about.params, self.about.slider.parameter: stop.value}
        return {name: value for name, value in given.items() if name in self.sample(stop).bounds}

    def answer(self, numbers: Mapping[str, Number]) -> str | None:
        """The choice that fits what was measured at `fault`."""
        number, choices = numbers[self.about.measure], self.about.prediction.choices
        return next((text for text, (low, high) in choices.items() if low <= number <= high), None)

    def quoting(self, text: str, stop: Stop, numbers: Mapping[str, Number]) -> str:
        """Fills in the placeholders. Those that are not measured yet show as dots."""
        params = {**self.about.params, self.about.slider.parameter: stop.value}
        known = {name: value for name, value in params.items() if name not in QUOTABLE}
        known |= numbers
        return PLACEHOLDER.sub(lambda m: spelt(known[m[1]]) if m[1] in known else "…", text)
