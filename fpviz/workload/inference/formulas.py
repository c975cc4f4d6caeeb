"""A buffer's length as an expression of the launch's side, from its lengths at two sides."""

import math


def formula(side: int, length: int, other_side: int, other_length: int) -> int | str:
    """Exact at `side`. It is a polynomial with small coefficients, if one fits both."""
    if length == other_length:
        return length
    for divisor in (2**power for power in range(11)):
        digits = _digits(length * divisor, side)
        at_other = sum(digit * other_side**power for power, digit in enumerate(digits))
        if at_other == other_length * divisor:
            text = _polynomial(digits)
            grouped = f"({text})" if sum(map(bool, digits)) > 1 else text
            return text if divisor == 1 else f"{grouped} // {divisor}"
    growth = math.log(other_length / length) / math.log(other_side / side)
    power = min(max(1, math.ceil(growth - 0.1)), 3)
    if length % side**power == 0:
        return _polynomial([0] * power + [length // side**power])
    ratio = f"max(1, {{side}} / {side})"
    return f"ceil({length} * {_raised(ratio, power)})"


def _raised(base: str, power: int) -> str:
    return f"{base} ** {power}" if power > 1 else base


def _digits(number: int, base: int) -> list[int]:
    """Lowest first, and each as near to zero as can be."""
    digits = []
    while number:
        number, digit = divmod(number + (base - 1) // 2, base)
        digits.append(digit - (base - 1) // 2)
    return digits


def _polynomial(digits: list[int]) -> str:
    terms = []
    for power, digit in reversed(list(enumerate(digits))):
        factors = [str(abs(digit))] if abs(digit) != 1 or power == 0 else []
        if power:
            factors.append(_raised("{side}", power))
        if digit:
            terms += ["+" if digit > 0 else "-", " * ".join(factors)]
    return " ".join(terms[1:])
