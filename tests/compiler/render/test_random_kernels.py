"""A few of the kernels that `analyses/random_kernels.py` writes."""

import runpy

import pytest

from tests.support import ROOT
from tests.support.engine import slow_but

Kernel = runpy.run_path(str(ROOT / "analyses" / "random_kernels.py"))["Kernel"]


@pytest.mark.parametrize("seed", slow_but([1, 2], 1))
@pytest.mark.one_device
@pytest.mark.slow
def test_random_kernels_agree_with_the_driver(device, seed):
    assert Kernel.generate(seed, length=5).verdict(device) == ("agrees", "")


def test_a_seed_names_one_kernel():
    assert Kernel.generate(3) == Kernel.generate(3)
    assert Kernel.generate(3).statements != Kernel.generate(4).statements
