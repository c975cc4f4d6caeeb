"""The metric that a result opens on, until the person chooses one."""

import numpy as np

from fpviz.results.result import Result

_USUAL = "error_bits_max"
_FAINT_BITS = 2  # A few roundings, whose colour can hardly be told from that of none.
# Faults that need no large error, and the metric that counts each.
_COUNTED = {
    "flip": "flips",
    "absorption": "absorbed",
    "nan": "nonfinite_born",
    "overflow": "nonfinite_born",
}


def opening_metric(result: Result) -> str:
    """The error, unless it is faint everywhere and another metric shows a finding."""

    def most(metric: str) -> float:
        values = result.sites[metric].values if metric in result.sites else np.zeros(0)
        return float(np.nan_to_num(values).max(initial=0))

    if most(_USUAL) >= _FAINT_BITS:
        return _USUAL
    counted = (_COUNTED[each.kind] for each in result.findings if each.kind in _COUNTED)
    return next(filter(most, counted), _USUAL)
