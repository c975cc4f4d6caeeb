"""The keys of a lesson.toml, and their types."""

import reprlib
import sys
import tomllib
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationError

from fpviz.apps.lessons.readings import Measure
from fpviz.workload.document import Table, explain, first_fault
from fpviz.workload.expressions import Number
from fpviz.workload.messages import Place


def _number(value: Any) -> Any:
    """A whole number stays whole, since a workload's parameter may be a size."""
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise ValueError(f"Expected a number without quotes, not {reprlib.repr(value)}")
    return value


_Number = Annotated[Number, PlainValidator(_number)]
_Text = Annotated[str, Field(min_length=1, max_length=10_000)]
_Range = Annotated[list[float], Field(min_length=2, max_length=2)]


class Slider(Table):
    parameter: str
    label: _Text
    values: list[_Number] = Field(min_length=2, max_length=12)


class Prediction(Table):
    question: _Text
    at: _Number
    choices: dict[str, _Range] = Field(min_length=2, max_length=6)
    explanation: _Text


class Repair(Table):
    text: _Text
    workload: str | None = None


class Document(Table):
    title: _Text
    summary: str = ""
    text: _Text
    measure: Measure = "bits"
    order: float = float("inf")
    workload: str | None = None
    params: dict[str, _Number] = Field({})
    slider: Slider
    prediction: Prediction
    repair: Repair


_TABLES: dict[str, type[Table]] = {"slider": Slider, "prediction": Prediction, "repair": Repair}


def parse(place: Place) -> Document:
    try:
        return Document.model_validate(tomllib.loads(place.text))
    except ValidationError as error:
        fault = first_fault(error)
        holder = "".join(map(str, fault["loc"][:-1]))
        raise explain(place, fault, _TABLES.get(holder, Document)) from None
    except (ValueError, RecursionError) as error:
        raise place.error(f"This is not valid TOML: {error}.") from None
