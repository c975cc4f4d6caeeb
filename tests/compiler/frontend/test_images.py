"""Emulated images give what the driver's real ones give, and carry shadows."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import fpviz

MODES = {
    "CLK_ADDRESS_CLAMP_TO_EDGE": "nearest",
    "CLK_ADDRESS_CLAMP": "grid-constant",
    "CLK_ADDRESS_REPEAT": "grid-wrap",
    "CLK_ADDRESS_MIRRORED_REPEAT": "reflect",
}


@pytest.mark.one_device
def test_every_sampler_against_scipy(write_case, rng, device):
    picture = rng.uniform(0, 1, (8, 16, 4)).astype("f4")
    points = rng.uniform(-1.5, 2.5, (64, 2)).astype("f4")
    source = """
    __kernel void f(read_only image2d_t picture, sampler_t sampler, __global const float2 *points,
                    __global float4 *y, int row) {
      y[row * 64 + get_global_id(0)] = read_imagef(picture, sampler, points[get_global_id(0)]);
    }"""
    samplers = list(itertools.product(MODES, ("CLK_FILTER_NEAREST", "CLK_FILTER_LINEAR")))
    launches = "".join(
        f'[[launch]]\nkernel = "f"\nglobal = [64]\n'
        f"args = {{ row = {row}, sampler = 'CLK_NORMALIZED_COORDS_TRUE|{mode}|{filter}' }}\n"
        for row, (mode, filter) in enumerate(samplers)
    )
    y = np.zeros((len(samplers), 64, 4), "f4")
    case = write_case(source, workload=launches, picture=picture, points=points, y=y)
    result = fpviz.analyze(case, device, samples=0)
    reference = (result.outputs["y"].value - result.outputs["y"].error).values
    where = (points.astype("f8") * [16, 8] - 0.5).T[::-1]
    for row, (mode, filter) in enumerate(samplers):
        for channel in range(4):
            plane, order = picture[..., channel].astype("f8"), int("LINEAR" in filter)
            expected = ndimage.map_coordinates(plane, where, order=order, mode=MODES[mode])
            np.testing.assert_allclose(reference[row, :, channel], expected, atol=1e-14)
    assert result.sites.executions.values.tolist() == [8 * 64, 4 * 64]
    assert "emulated" in {caveat.kind for caveat in result.caveats}
    assert result.faithful is not None


@pytest.mark.one_device
def test_shadows_cross_an_image_between_launches(write_case, rng, device):
    x = rng.uniform(100, 101, (6, 16)).astype("f4")
    source = """
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    __kernel void third(read_only image2d_t x, write_only image2d_t middle) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imagef(middle, at, read_imagef(x, at) / 3.0f);
    }
    __kernel void slope(read_only image2d_t middle, __global float *y) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      float4 here = read_imagef(middle, edge, at);
      float right = read_imagef(middle, edge, convert_float2(at) + (float2)(1.5f, 0.5f)).x;
      y[at.y * get_image_width(middle) + at.x] = (right - here.x) * here.w + here.y;
    }"""
    launches = "".join(
        f'[[launch]]\nkernel = "{k}"\nglobal = [16, 6]\n' for k in ("third", "slope")
    )
    case = write_case(source, workload=launches, x=x, middle=0 * x, y=0 * x)
    result = fpviz.analyze(case, device, samples=0)
    exact = np.diff(x.astype("f8") / 3, append=x[:, -1:].astype("f8") / 3)
    y = result.outputs["y"]
    np.testing.assert_allclose(y.error, y.value - exact, atol=1e-13)
    assert result.faithful and np.abs(y.error).max() > 1e-7


def test_the_other_kinds_of_image(write_case, rng, device):
    source = """
    const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    __kernel void f(read_only image1d_t line, read_only image1d_array_t lines,
                    read_only image2d_array_t pages, read_only image3d_t volume,
                    __global float *y) {
      int i = get_global_id(0);
      y[i] = read_imagei(line, border, i - 2).x + read_imagef(lines, border, (int2)(i, 1)).x
           + read_imageui(pages, (int4)(1, 2, i % 3, 0)).z + get_image_array_size(pages)
           + read_imagef(volume, border, (float4)(0.5f, 1.5f, i, 0.0f)).w + get_image_dim(volume).z;
    }"""
    line, pages = rng.integers(-9, 9, 8, "i4"), rng.integers(0, 99, (3, 4, 5, 4), "u4")
    lines, volume = (rng.integers(0, 99, shape).astype("f4") for shape in ((2, 8), (6, 3, 2, 4)))
    images = {"line": line, "lines": lines, "pages": pages, "volume": volume}
    result = fpviz.analyze(write_case(source, 8, **images, y=np.zeros(8, "f4")), device, samples=0)
    expected = np.pad(line[:6], (2, 0)) + lines[1] + pages[np.arange(8) % 3, 2, 1, 2] + 3
    np.testing.assert_array_equal(
        result.outputs["y"].value, expected + np.pad(volume[:, 1, 0, 3], (0, 2)) + 6
    )
    assert result.faithful


def test_mistakes_with_images_are_named(write_case):
    source = """
    __kernel void f(write_only image2d_t out) {
      write_imagef(out, (int2)(get_global_id(0), 0), (float4)(1.0f));
    }"""
    with pytest.raises(fpviz.Error, match=r"kernel.cl:2:.*writes outside the image out"):
        fpviz.analyze(write_case(source, 5, out=np.zeros((4, 4), "f4")))
    with pytest.raises(fpviz.Error, match=r"\[height, width\]"):
        fpviz.analyze(write_case(source, 4, out=np.zeros(16, "f4")))
