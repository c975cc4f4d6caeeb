"""Parameters: the file's defaults, and the overrides from --set, sliders and sweeps."""

import numbers
import re
from collections.abc import Mapping

from fpviz.errors import Error
from fpviz.workload.expressions import Number, Quantity, evaluate
from fpviz.workload.messages import Place, prefixed, suggest


def resolve(
    place: Place, defaults: Mapping[str, Quantity], overrides: Mapping[str, Quantity]
) -> dict[str, Number]:
    """Evaluate in order, so that a parameter follows the overrides of those above it."""
    for name in overrides:
        if name not in defaults:
            hint = suggest(name, defaults, "Its parameters are")
            raise Error(f"Cannot set {name!r}: {place.file} has no such parameter.{hint}")
    params: dict[str, Number] = {}
    for name, default in defaults.items():
        if name in overrides:
            with prefixed(f"Cannot set {name!r}: "):
                params[name] = _override(overrides[name], default, params)
            continue
        with place.at("params", name).blamed():
            words = re.findall(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()", str(default))
            for word in words if isinstance(default, str) else ():
                if word in defaults and word not in params:
                    raise Error(f"A parameter can use only those above it, and {word!r} is not.")
            params[name] = evaluate(default, params)
    return params


def _override(given: object, default: Quantity, params: Mapping[str, Number]) -> Number:
    """Keep the default's kind where nothing is lost, as `-DX={x}` spells 1 and 1.0 differently."""
    if isinstance(given, numbers.Integral):
        given = hex(int(given))
    elif isinstance(given, numbers.Real):
        given = float(given)
    elif not isinstance(given, str):
        raise Error(f"{given!r} is not a number or an expression.")
    value: Number = evaluate(given, params)
    if isinstance(default, float):
        return float(value)
    return int(value) if isinstance(default, int) and float(value).is_integer() else value
