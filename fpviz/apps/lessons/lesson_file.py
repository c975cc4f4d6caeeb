"""The keys of a lesson.toml, and their types."""

import reprlib
import sys
import tomllib
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from fpviz.apps.lessons.readings import Measure
from fpviz.workload.expressions import Number
from fpviz.workload.messages import Place, suggest


def _number(value: Any) -> Any:
    """A whole number stays whole, since a workload's parameter may be a size."""
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise ValueError(f"Expected a number without quotes, not {reprlib.repr(value)}")
    return value


_Number = Annotated[Number, PlainValidator(_number)]
_Text = Annotated[str, Field(min_length=1, max_length=10_000)]
_Range = Annotated[list[float], Field(min_length=2, max_length=2)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Slider(_Table):
    parameter: str
    label: _Text
    values: list[_Number] = Field(min_length=2, max_length=12)


class Prediction(_Table):
    question: _Text
    at: _Number
    choices: dict[str, _Range] = Field(min_length=2, max_length=6)
    explanation: _Text


class Repair(_Table):
    text: _Text
    workload: str | None = None


class Document(_Table):
    title: _Text
    summary: str = ""
    text: _Text
    measure: Measure = "bits"
    order: float = float("inf")
    workload: str | None = None
    params: dict[str, _Number] = {}
    slider: Slider
    prediction: Prediction
    repair: Repair


_TABLES: dict[tuple[str | int, ...], type[_Table]] = {
    (): Document,
    ("slider",): Slider,
    ("prediction",): Prediction,
    ("repair",): Repair,
}


def parse(place: Place) -> Document:
    try:
        return Document.model_validate(tomllib.loads(place.text))
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    except (ValueError, RecursionError) as error:
        raise place.error(f"This is not valid TOML: {error}.") from None
    holder, key = fault["loc"][:-1], fault["loc"][-1]
    if fault["type"] == "missing":
        raise place.at(*holder).error(f"The key {key!r} is missing.")
    if fault["type"] == "extra_forbidden":
        hint = suggest(str(key), _TABLES[holder].model_fields, "The keys here are")
        raise place.at(*holder, key).error(f"Unknown key.{hint}")
    message = fault["msg"].removeprefix("Value error, ").replace(" after validation", "")
    raise place.at(*holder, key).error(f"{message}.")
