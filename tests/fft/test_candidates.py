"""Each FFT candidate, the error measures and the sample, against independent answers."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import mpmath
import numpy as np
import pytest

import fpviz
from fpviz.fft import link
from fpviz.fft.candidates import CANDIDATES, GROUPS, HOST_EXTENDED
from fpviz.fft.error_measures import Reference
from fpviz.fft.features import Features, depth_at_a_glance
from fpviz.fft.signal_batch import NORMS, Batch
from fpviz.runtime.devices import pick_device
from fpviz.runtime.job import model_of
from fpviz.workload import load
from tests.support.engine import slow_but
from tests.support.fft import complex_noise, dft, l2_error, weak_error


def transformed(name, rows, device=None, **options):
    batch = Batch(rows, device=model_of(pick_device(device)), **options)
    return batch.transform(CANDIDATES[name])


def tolerance(name):
    return 4 * float(np.finfo(CANDIDATES[name].precision.stored).eps)


def test_the_references_agree_with_mpmath(rng):
    x = complex_noise(rng, 1, 22)
    with mpmath.workprec(120):
        sums = [
            mpmath.fsum(
                mpmath.mpc(v) * mpmath.expjpi(mpmath.mpf(-2 * j * k) / 22)
                for j, v in enumerate(x[0])
            )
            for k in range(22)
        ]
        exact = np.array(
            [np.longdouble(str(z.real)) + 1j * np.longdouble(str(z.imag)) for z in sums]
        )
    assert l2_error(dft(x), exact) < 2e-18
    assert l2_error(Batch(x).transform(HOST_EXTENDED), exact) < 2e-18


@pytest.mark.parametrize("precision", slow_but(["double", "float", "half"], "double", "half"))
def test_our_kernels_in_every_radix_and_both_directions(precision, device, rng):
    name, x = f"stockham-{precision}", complex_noise(rng, 3, 4 * 2 * 3 * 5 * 7)
    error = l2_error(transformed(name, x, device), dft(x))
    assert tolerance(name) / 100 < error < tolerance(name)
    real = np.ascontiguousarray(x.real)
    inverse = transformed(name, real, device, inverse=True, norm="ortho")
    assert l2_error(inverse, dft(real, 1) / np.sqrt(np.longdouble(840))) < tolerance(name)


@pytest.mark.parametrize("length", [512, 540, 567, 524])  # In 16, 20, 21 and 4 parts.
def test_the_host_with_real_and_complex_rows_in_every_manner(length, rng):
    x = complex_noise(rng, 3, length)
    for rows, inverse in itertools.product((x, x.real.copy()), (False, True)):
        before, exact = rows.copy(), dft(rows, 1 if inverse else -1)
        for name, (norm, power) in itertools.product(GROUPS["host"], NORMS.items()):
            scale = np.longdouble(length) ** (power - 1 if inverse else -power)
            values = Batch(rows, inverse, norm).transform(CANDIDATES[name])
            assert tolerance(name) / 100 < l2_error(values, exact * scale) < tolerance(name)
        assert np.array_equal(rows, before)


def test_a_glance_never_finds_the_weak_bins_shallower_than_they_are(rng):
    for share in (0, 0.04, 0.1, 0.5):
        spectra = complex_noise(rng, 20, 4096) * np.where(rng.random((20, 4096)) < share, 1e-5, 1)
        size = np.sqrt(np.mean(abs(spectra) ** 2, axis=1))
        for row, depth in enumerate(Reference(spectra).depth):
            assert depth <= depth_at_a_glance(spectra[row : row + 1], size[row : row + 1])


def test_half_storage_holds_a_peak_beyond_the_range_of_half():
    spectrum = transformed("stockham-half", np.full((1, 4096), 100.0))[0]
    assert spectrum[0] == 409600 and not spectrum[1:].any()


@pytest.mark.parametrize("precision", slow_but(["double", "float"], "float"))
def test_vkfft(precision, device, rng):
    if find_spec("pyvkfft") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("`make vkfft` adds it.")
    name, x = f"vkfft-{precision}", complex_noise(rng, 2, 44)
    assert tolerance(name) / 100 < l2_error(transformed(name, x, device), dft(x)) < tolerance(name)
    assert l2_error(transformed(name, x, device, inverse=True), dft(x, 1) / 44) < tolerance(name)


def test_a_large_batch_goes_in_parts(monkeypatch, rng):
    x = complex_noise(rng, 7, 64)
    whole = transformed("stockham-float", x)
    monkeypatch.setattr(link, "MOST_ELEMENTS", 3 * 64)
    np.testing.assert_array_equal(transformed("stockham-float", x), whole)


def test_threads_do_not_mix_their_rows(rng):
    batches = [complex_noise(rng, 7, 64) for _ in range(12)]
    with ThreadPoolExecutor(4) as threads:
        spectra = list(threads.map(lambda x: transformed("stockham-float", x), batches))
    assert max(map(l2_error, spectra, map(dft, batches))) < 1e-6


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("floor", [0, 1e-4])
def test_the_measures(scale, floor, rng):
    exact = complex_noise(rng, 200) * np.where(np.arange(200) < 150, 1, floor)
    values = exact + 1e-7 * complex_noise(rng, 200)
    errors = Reference(scale * exact[None]).errors(scale * values[None])
    assert errors["l2"] == pytest.approx(l2_error(values, exact), rel=1e-6)
    if floor:
        assert errors["weak"] == pytest.approx(weak_error(values, exact), rel=1e-6)
    else:  # Any of the empty bins may be taken, and they count as 10⁻⁸ of the rest.
        assert 5 < errors["weak"] < 20
    values[3] = np.nan
    assert Reference(exact[None]).errors(values[None]) == {"l2": np.inf, "weak": np.inf}


def test_the_features_tell_signals_apart(rng):
    noise, spike = complex_noise(rng, 8192), np.eye(1, 8192, 77)[0] * 1e9
    rows = np.array([noise, noise + 1e3, noise + spike, 0 * noise, 1e-200 * noise, 1e200 * noise])
    features = Features(rows)
    np.testing.assert_allclose(features.size[:4], np.sqrt(np.mean(abs(rows[:4]) ** 2, axis=1)))
    assert np.isnan(features.size[4:]).all()
    np.testing.assert_allclose(features.evenness[:4], [1, 1, 0, 0], atol=0.2)
    np.testing.assert_allclose(features.offset[:4], [0, 1, 0, 0], atol=0.05)
    faint = Features((1e-30 * rows[:1]).astype(np.complex64))
    assert faint.size == pytest.approx(1e-30 * features.size[0], rel=1e-6, abs=0)


def test_the_sample_is_an_fft_whose_weak_bins_suffer():
    params = {"stages": 4}
    x = load("fft", params=params).buffers["x"].contents().view(np.complex64)[:, 0]
    result = fpviz.analyze("fft", params=params, samples=0, blame=False)
    spectrum, exact = result.outputs["x"].value.values.view(np.complex64)[:, 0], dft(x)
    assert l2_error(spectrum, exact) < 2e-7
    weak = result.outputs["weak"].attrs["relative_error"]
    assert weak == pytest.approx(l2_error(spectrum[1:], exact[1:]), rel=0.01) and weak > 1e-4
    by_stage = result.steps["error_bits_mean"].mean("site")
    assert by_stage.size == 4 and by_stage[-1] > by_stage[0] + 3
