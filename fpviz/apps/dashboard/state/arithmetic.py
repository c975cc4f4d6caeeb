"""The format, rounding and budget that a kernel is run with, as they stand in their inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fpviz.analysis import Settings
from fpviz.analysis.planning.emulation import STORAGE, parse_emulation
from fpviz.compiler.ir.formats import FORMATS, Mode, Rounding
from fpviz.compiler.ir.gpus import GPUS
from fpviz.errors import Error
from fpviz.numerals import parse_number
from fpviz.results.saved import Provenance

WHOLE_FORMATS = tuple(name for name in FORMATS if name != "fp64")
STORAGE_FORMATS = tuple(name + STORAGE for name in WHOLE_FORMATS if name != "tf32")
# The menus, which are all that a visitor has. "" is the kernel as written.
FORMAT_CHOICES = ("", *WHOLE_FORMATS, *STORAGE_FORMATS)
ROUNDING_CHOICES = ("", *(Rounding(mode).name for mode in Mode))
GPU_CHOICES = ("", *GPUS)
NORM_ONLY = "the norm alone"


@dataclass(frozen=True)
class Arithmetic:
    format: str = ""
    rounding: str = ""
    places: str = ""  # Such as "12=fp16, x=bf16". They win over `format`.
    budget: str = ""
    rule: str = ""  # `NORM_ONLY`, or the whole verdict.
    gpu: str = ""

    @staticmethod
    def of(formats: Sequence[str], chosen: Settings | Provenance) -> "Arithmetic":
        whole = parse_emulation(formats[0]).name if formats and "=" not in formats[0] else ""
        places = ", ".join(formats[1:] if whole else formats)
        budget = "" if chosen.max_error is None else str(chosen.max_error)
        rule = NORM_ONLY if chosen.norm_only else ""
        return Arithmetic(whole, chosen.rounding or "", places, budget, rule, chosen.gpu or "")

    @property
    def is_from_the_menus(self) -> bool:
        listed = self.format in FORMAT_CHOICES and self.rounding in ROUNDING_CHOICES
        listed &= self.gpu in GPU_CHOICES
        return listed and not (self.places or self.budget or self.rule)

    def applied_to(self, settings: Settings) -> Settings:
        formats = [text.strip() for text in (self.format, *re.split("[,;]", self.places))]
        try:
            budget = float(parse_number(self.budget)) if self.budget.strip() else None
        except Error as error:
            raise Error(f"The error budget {error}") from None
        chosen = [text for text in formats if text]
        return replace(
            settings,
            format=chosen,
            rounding=self.rounding or None,
            gpu=self.gpu or None,
            max_error=budget,
            norm_only=self.rule == NORM_ONLY,
        )
