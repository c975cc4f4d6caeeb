"""How each constant in the double-double library is made. Run this to print them as OpenCL C."""

import mpmath

mp = mpmath.mp.clone()
mp.prec = 1400


def parts(value, count=2):
    """Doubles that sum to `value`, each the nearest to what the earlier ones leave."""
    doubles = []
    for _ in range(count):
        doubles.append(float(value - mp.fsum(doubles)))
    return doubles


def pairs(values):
    return [parts(value) for value in values]


def tables():
    """Each constant's name and its rows. A row is one number or one double-double."""
    digits = int(mp.ldexp(2 / mp.pi, 64 * 20))
    return {
        "dd_pi": pairs([+mp.pi]),
        "dd_ln2": pairs([mp.log(2)]),
        "dd_ln10": pairs([mp.log(10)]),
        "dd_stirling_offset": pairs([(mp.log(2 * mp.pi) - 1) / 2]),
        "dd_ln2_parts": [[part] for part in parts(mp.log(2), 3)],
        "dd_log10_of_2_parts": [[part] for part in parts(mp.log10(2), 3)],
        "dd_half_pi_parts": [[part] for part in parts(mp.pi / 2, 4)],
        "dd_two_over_pi_words": [[(digits >> 64 * k) % 2**64] for k in reversed(range(20))],
        "dd_inverse_factorials": pairs(1 / mp.factorial(n) for n in range(30)),
        "dd_inverse_odds": pairs(mp.one / (2 * n + 1) for n in range(21)),
        "dd_atan_of_eighths": pairs(mp.atan(k / 8) for k in range(9)),
        "dd_erf_coefficients": pairs(
            2 / mp.sqrt(mp.pi) * (-1) ** k / (mp.factorial(k) * (2 * k + 1)) for k in range(21)
        ),
        "dd_erfc_weights": pairs(mp.exp(-((k * 23 / 64) ** 2)) for k in range(1, 25)),
        "dd_stirling_coefficients": pairs(
            mp.bernoulli(2 * k) / (2 * k * (2 * k - 1)) for k in range(1, 17)
        ),
        "dd_lgamma_coefficients": pairs(
            [1 - mp.euler, *((-1) ** k * (mp.zeta(k) - 1) / k for k in range(2, 28))]
        ),
    }


def literal(number):
    if isinstance(number, int):
        return f"{number:#018x}UL"
    return number.hex() if number else "0x0p+0"


def spelled(rows):
    """The rows as they stand in the library, but for white space."""
    texts = [", ".join(map(literal, row)) for row in rows]
    if len(rows) == 1:
        return texts[0]
    return "\n".join(f"  {{{text}}}," if ", " in text else f"  {text}," for text in texts)


if __name__ == "__main__":
    for name, rows in tables().items():
        print(f"{name}:\n{spelled(rows)}")
