"""Independent answers for FFTs, and models whose times are set so that a test knows the choice."""

from dataclasses import replace

import numpy as np

from fpviz.fft.error_measures import MEASURES


def dft(x, sign=-1):
    """By the definition, in long double, along the last axis."""
    n = x.shape[-1]
    roots = np.exp(sign * 8j * np.arctan(np.longdouble(1)) * np.arange(n) / n)
    return x.astype(np.clongdouble) @ roots[np.outer(np.arange(n), np.arange(n)) % n]


def l2_error(values, exact):
    """Of the worst row."""
    return float((np.linalg.norm(values - exact, axis=-1) / np.linalg.norm(exact, axis=-1)).max())


def weak_error(values, exact):
    """Of one spectrum's weakest tenth."""
    weak = np.argsort(np.abs(exact))[: len(exact) // 10]
    level = max(
        np.linalg.norm(exact[weak]), 1e-8 * np.linalg.norm(exact) * (len(weak) / len(exact)) ** 0.5
    )
    return float(np.linalg.norm((values - exact)[weak]) / level)


def complex_noise(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def preferring(model, *names, look=1e-9):
    """The same bounds, with those candidates the fastest, in that order."""
    given = dict.fromkeys(MEASURES, look) | {name: 1e-3 * at for at, name in enumerate(names, 1)}
    timings = (
        replace(each, seconds={name: given.get(name, 1.0) for name in each.seconds})
        for each in model.timings
    )
    return replace(model, timings=tuple(timings))
