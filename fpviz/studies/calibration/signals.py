"""Families of signals: those that the model is trained on, and those kept back to test it.

Each draws its character once, and its rows differ in phases and noise.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fpviz.fft.candidates import Array

Shape = tuple[int, int]
Family = Callable[[Generator, Shape], Array]


def _decades(random: Generator, low: float, high: float) -> float:
    return float(10 ** random.uniform(low, high))


def _time(shape: Shape) -> Array:
    return np.arange(shape[1]) / shape[1]


def _wave(random: Generator, shape: Shape, turns: Array) -> Array:
    phases = np.exp(2j * np.pi * random.random((shape[0], 1)))
    wave: Array = phases * np.exp(2j * np.pi * turns)
    return wave


def _frequency(random: Generator, shape: Shape) -> float:
    """Between bins, on a bin, or with so short a period that the same roundings recur."""
    any_one = random.uniform(1, shape[1] / 2)
    return float(random.choice([any_one, round(any_one), shape[1] / random.integers(2, 17)]))


def noise(random: Generator, shape: Shape) -> Array:
    return random.standard_normal((shape[0], 2 * shape[1])).view(complex)


def tones(random: Generator, shape: Shape) -> Array:
    total = noise(random, shape) * _decades(random, -12, -1)
    for at in range(random.integers(1, 5)):
        turns = _frequency(random, shape) * _time(shape)
        total += _wave(random, shape, turns) * _decades(random, -at, 0)
    return total


def chirps(random: Generator, shape: Shape) -> Array:
    sweep, time = shape[1] * _decades(random, -2, 0), _time(shape)
    return _wave(random, shape, _frequency(random, shape) * time + sweep / 2 * time**2)


def sparse(random: Generator, shape: Shape) -> Array:
    kept = random.random(shape) < _decades(random, -4, -0.5)
    kept[:, random.integers(shape[1])] = True
    return noise(random, shape) * kept


def offset(random: Generator, shape: Shape) -> Array:
    """Half of them drift."""
    drift = _time(shape) * random.choice([0, _decades(random, -1, 2)])
    level: Array = _wave(random, shape, np.zeros(1)) * (1 + drift) / (1 + drift[-1])
    return level + noise(random, shape) * _decades(random, random.choice([-18, -4, -1]), 0.5)


def wide(random: Generator, shape: Shape) -> Array:
    sizes: Array = 10 ** random.uniform(-random.uniform(2, 20), 0, shape)
    return noise(random, shape) * sizes


def tiny(random: Generator, shape: Shape) -> Array:
    return noise(random, shape) * _decades(random, -44, -3)


def huge(random: Generator, shape: Shape) -> Array:
    return noise(random, shape) * _decades(random, 2, 44)


def blends(random: Generator, shape: Shape) -> Array:
    """Each row shares its power in its own way between noise, an offset and one spike."""
    noisy, level, spike = np.sqrt(random.dirichlet(np.ones(3), shape[0])).T
    signals: Array = noise(random, shape) * (noisy[:, None] / 2**0.5)
    signals += _wave(random, shape, np.zeros(1)) * level[:, None]
    signals[:, random.integers(shape[1])] += spike * shape[1] ** 0.5
    return signals


def peaks(random: Generator, shape: Shape) -> Array:
    """Each row is a constant or one pure tone. Its few roundings do not average out."""
    rows, length = shape
    bins = random.integers(length, size=(rows, 1)) * random.integers(2, size=(rows, 1))
    roots = np.exp(2j * np.pi * _time(shape))
    sizes = _wave(random, shape, np.zeros(1)) * random.uniform(1, 2, (rows, 1))
    signals: Array = sizes * roots[bins * np.arange(length) % length]
    return signals


def square(random: Generator, shape: Shape) -> Array:
    turns = _frequency(random, shape) / 8 * _time(shape)
    return np.where(_wave(random, shape, turns).real > random.uniform(-0.8, 0.8), 1.0, -1.0)


def pulse(random: Generator, shape: Shape) -> Array:
    apart = (_time(shape) - random.uniform(0.2, 0.8)) * shape[1] ** random.uniform(0.3, 1)
    envelope: Array = np.exp(-(apart**2))
    return _wave(random, shape, _frequency(random, shape) * _time(shape)) * envelope


def ringing(random: Generator, shape: Shape) -> Array:
    fading = np.exp(-_time(shape) * _decades(random, 0, 1.7))
    return _wave(random, shape, _frequency(random, shape) * _time(shape)) * fading


def modulated(random: Generator, shape: Shape) -> Array:
    slow = np.sin(2 * np.pi * random.integers(1, 9) * _time(shape))
    turns = _frequency(random, shape) * _time(shape) + random.uniform(0, 3) * slow
    return _wave(random, shape, turns) * (1 + random.random() * slow)


def walk(random: Generator, shape: Shape) -> Array:
    steps: Array = noise(random, shape).cumsum(axis=1) / shape[1] ** 0.5
    return steps


def filtered(random: Generator, shape: Shape) -> Array:
    passed = np.abs(np.fft.fftfreq(shape[1])) < random.uniform(0.02, 0.5)
    return np.fft.ifft(
        noise(random, shape) * np.where(passed, 1, _decades(random, -7, -1)), norm="ortho"
    )


def digitised(random: Generator, shape: Shape) -> Array:
    levels = 2 ** random.integers(3, 16)
    wave = _wave(random, shape, _frequency(random, shape) * _time(shape)).real
    counts: Array = np.round((wave + 1) * levels + random.standard_normal(shape)) / levels
    return counts


def outlier(random: Generator, shape: Shape) -> Array:
    signals = noise(random, shape)
    signals[random.integers(shape[0]), random.integers(shape[1])] *= _decades(random, 1, 44)
    return signals


TRAINED = (noise, tones, chirps, sparse, offset, wide, tiny, huge)
HELD_OUT = (square, pulse, ringing, modulated, walk, filtered, digitised, outlier)


def draw(family: Family, random: Generator, shape: Shape, real: bool) -> Array:
    signals: Array = family(random, shape) * _decades(random, -1.5, 1)
    return np.ascontiguousarray(signals.real if real else signals, float if real else complex)
