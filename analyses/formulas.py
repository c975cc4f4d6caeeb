"""Generates formulas from a seed, and holds fpviz's errors and verdicts against mpmath's.

python analyses/formulas.py --count 300 --seed 0
"""

import argparse
import random
import sys
from collections import Counter
from dataclasses import dataclass

import mpmath
import numpy as np
import scipy.special

import fpviz

SIZE = 128
JUDGE_BITS = 2500
FUNCTIONS = {
    name: getattr(mpmath, name)
    for name in "sqrt exp expm1 log log1p sin cos tan tanh sinh cosh atan acos asinh erf".split()
}
# Forms that lose bits for some arguments, and keep them for others. X is any formula.
FORMS = [
    *("(1 - cos(X))", "(exp(X) - 1)", "log(1 + X)", "(sqrt(X + 1) - sqrt(X))", "(X - sin(X))"),
    *("(1 / X - 1 / (X + 1))", "(1 - tanh(X))", "log(1 + exp(-X))", "((X + 1) - X)"),
    *("(cosh(X) - 1)", "log(X + sqrt(X * X + 1))", "(exp(X) - exp(-X))", "acos(cos(X))"),
    *("(1 - erf(X))", "(atan(X + 1) - atan(X))", "sqrt(X * X + 1)", "(1 / (1 + exp(-X)))"),
    *("((1 + X) * (1 + X) - 1)", "(log(X + 1) - log(X))", "sqrt(X * X)", "(tan(X) - sin(X))"),
]
# The decimal exponents of the inputs' ends.
RANGES = [(-1, 0), (0, 1), (-3, 1), (-6, 0), (-9, -7), (-20, -10), (1, 2), (2, 8), (-10, 3)]
FAR_RANGES = [(-200, -170), (-40, -20), (155, 170)]


@dataclass(frozen=True)
class Formula:
    text: str
    inputs: np.ndarray

    def source(self):
        real = "float" if self.inputs.itemsize == 4 else "double"
        return (
            "#pragma OPENCL FP_CONTRACT OFF\n"
            f"__kernel void f(__global const {real} *x, __global {real} *y) {{\n"
            f"  {real} v = x[get_global_id(0)];\n"
            f"  y[get_global_id(0)] = {self.text};\n}}\n"
        )

    def exact(self, scale=0):
        """With each input moved by this share of itself. None where it is no real number."""
        code, numbers = compile(self.text, "formula", "eval"), []
        for x in self.inputs.tolist():
            try:
                number = eval(code, _guarded() | {"v": mpmath.mpf(x) * (1 + mpmath.mpf(scale))})
            except (ArithmeticError, ValueError):
                number = None
            is_real = isinstance(number, mpmath.mpf) and mpmath.isfinite(number)
            numbers.append(number if is_real else None)
        return numbers


def _guarded():
    """mpmath would take hours over the sine of 10 to the billion."""

    def guard(function):
        def call(x):
            if not isinstance(x, mpmath.mpf) or abs(x) > 1e6 * _LARGE.get(function, 1e300):
                raise ValueError
            return function(x)

        return call

    return {name: guard(function) for name, function in FUNCTIONS.items()}


_LARGE = dict.fromkeys((mpmath.exp, mpmath.expm1, mpmath.sinh, mpmath.cosh), 1e3)


def _tree(rng, depth):
    if depth == 0:
        return rng.choice(["v", "v", "v", "(2 * v)", "(v * v)", "(v / 3)", "(v + 2)"])
    kind, inner = rng.random(), _tree(rng, depth - 1)
    if kind < 0.4:
        return rng.choice(FORMS).replace("X", inner)
    if kind < 0.65:
        return f"{rng.choice(list(FUNCTIONS))}({inner})"
    return f"({inner} {rng.choice('+-*//')} {_tree(rng, rng.randrange(depth))})"


def generate(seed):
    """One that has a real value at all its inputs. For an odd seed it is likely to lose bits."""
    rng = random.Random(seed)
    while True:
        dtype = rng.choice(["f4", "f4", "f8"])
        low, high = rng.choice(RANGES + FAR_RANGES if dtype == "f8" else RANGES)
        inputs = (10 ** np.random.default_rng(seed).uniform(low, high, SIZE)).astype(dtype)
        formula = Formula(_tree(rng, rng.choice([1, 1, 2, 2, 3])), inputs)
        with mpmath.workprec(JUDGE_BITS):
            exact = formula.exact() if len(formula.text) < 300 else [None]
            if None not in exact and (seed % 2 == 0 or _loses_bits(formula, exact)):
                return formula


def _loses_bits(formula, exact):
    """In NumPy, whose functions are not the device's."""
    functions = {name: getattr(np, name, scipy.special.erf) for name in FUNCTIONS}
    with np.errstate(all="ignore"):
        values = eval(formula.text, functions | {"v": formula.inputs})
        return not np.allclose(values, np.array(exact, "f8"), rtol=1e-4, atol=0)


def judge(formula, device=None):
    """What kind of formula it is, fpviz's result, and how that is wrong, if it is."""
    pipeline = fpviz.Pipeline(
        formula.source(), {"x": formula.inputs, "y": np.zeros_like(formula.inputs)}, device=device
    )
    pipeline.launch("f", SIZE)
    result = pipeline.analyze(samples=0)
    output, limits = result.outputs["y"], np.finfo(formula.inputs.dtype)
    rounding, smallest = float(limits.eps) / 2, float(limits.smallest_normal)
    untrue, losses, excused = 0, [], []
    with mpmath.workprec(JUDGE_BITS):
        columns = output.value.values.tolist(), output.error.values.tolist()
        rows = zip(*columns, formula.exact(), formula.exact(rounding), strict=True)
        for value, reported, exact, moved in rows:
            error = value - exact if np.isfinite(value) else mpmath.inf
            losses.append(float(abs(error) / max(abs(exact), smallest)))
            # Such an element is as good as the exact answer to a slightly different input.
            excused.append(moved is not None and abs(error) <= 400 * abs(moved - exact))
            slack = max(abs(error) / 100, rounding * abs(exact), smallest)
            untrue += bool(np.isfinite(value) and abs(reported - error) > slack)
    halved = np.array(losses) > rounding**0.5
    kind = "accurate" if max(losses) <= 32 * rounding else "middling"
    if halved.mean() >= 0.05:
        kind = "inaccurate" if (halved & ~np.array(excused)).mean() >= 0.05 else "ill-conditioned"
    tiny = all(abs(value) < smallest for value in columns[0])  # The norm may fairly object.
    faults = {
        "untrue error": untrue,
        "silence": kind == "inaccurate" and result.verdict == "within",
        "false alarm": kind == "accurate"
        and not tiny
        and (result.verdict != "within" or result.findings),
        "no line": result.verdict == "over" and not any(f.line == 4 for f in result.findings),
    }
    return kind, result, [fault for fault, found in faults.items() if found]


def survey(seeds, device):
    """A table of the verdicts with a sentence on it, and the faults. Each of those is printed."""
    verdicts, every_fault, references = Counter(), Counter(), Counter()
    for seed in seeds:
        formula = generate(seed)
        kind, result, faults = judge(formula, device)
        verdicts[kind, result.verdict] += 1
        every_fault.update(faults)
        references.update({caveat.kind for caveat in result.caveats})
        if faults or result.verdict == "unknown":
            span = (
                f"{formula.inputs.dtype}, {formula.inputs.min():.1e} to {formula.inputs.max():.1e}"
            )
            print(f"{seed}: {formula.text} ({span}): {faults}. {result.headline}", flush=True)
    lines = ["| By mpmath | Within | Over | Unknown |", "|---|---|---|---|"]
    for kind in ("accurate", "middling", "ill-conditioned", "inaccurate"):
        counts = (str(verdicts[kind, verdict]) for verdict in ("within", "over", "unknown"))
        lines.append(f"| {kind} | {' | '.join(counts)} |")
    faults = ", ".join(f"{fault} in {count}" for fault, count in every_fault.items())
    sentence = (
        f"Of {len(seeds)} formulas, {references['wider reference']} got a wider reference and "
        f"{references['arbitrary precision']} arbitrary precision. "
        f"Faults, whose target is none: {faults or 'none'}."
    )
    return "\n".join([*lines, "", sentence]), every_fault


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="that of the first formula")
    parser.add_argument("--device")
    options = parser.parse_args()
    summary, faults = survey(range(options.seed, options.seed + options.count), options.device)
    print(summary)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
