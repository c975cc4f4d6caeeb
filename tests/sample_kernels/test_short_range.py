"""The short-range force sample, against NumPy in double."""

import numpy as np
import pytest

import fpviz
from fpviz import workload


@pytest.mark.parametrize(("corner", "lines"), [(4000, {17, 20}), (0, set())])
@pytest.mark.slow
def test_large_coordinates_are_the_cause(corner, lines):
    params = {"n": 128, "corner": corner}
    particles = workload.load("short_range", params=params).buffers["particles"].contents()
    position, mass = particles[:, :3].astype("f8"), particles[:, 3]
    apart = position[None] - position[:, None]
    r2 = (apart**2).sum(axis=2)
    smooth = np.polyval(np.float32([0.1080492, -0.1953530, 0.2943319]).astype("f8"), r2 - 2.25)
    pull = np.where(r2 < 2.25, (r2 + float(np.float32(0.01))) ** -1.5 - smooth, 0)
    exact = np.einsum("ij,ijk->ik", mass * pull, apart)

    result = fpviz.analyze("short_range", samples=0, params=params)
    force = result.outputs["force"]
    np.testing.assert_allclose(force.error, force.value - exact, rtol=0, atol=1e-9)
    origins = [site for finding in result.findings for site in finding.origins]
    assert set(result.sites.line.values[origins]) == lines
