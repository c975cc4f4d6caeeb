import gc
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import settings

import fpviz
from fpviz.analysis.planning import forms
from fpviz.runtime.local import LocalSession
from tests.support.engine import slow_but

pytest_plugins = ["tests.support.faults", "tests.support.tabs"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Every full collection would visit all modules and tests again, for a sixth of the time.
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_sessionfinish():
    gc.unfreeze()  # Or Triton's bindings would report leaks.


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        # Such tests ask for the driver's own build of OpenCL C. CUDA's back end has its own.
        first, *others = (each.key for each in fpviz.devices() if each.interface == "OpenCL")
        marks = [pytest.mark.slow] if metafunc.definition.get_closest_marker("one_device") else []
        metafunc.parametrize("device", [first, *(pytest.param(key, marks=marks) for key in others)])


FORMS = {
    "written out": {"OFTEN": 0},
    "vectorised calls": {"SELDOM": 0, "FEW": 0},
    "scalar calls": {"RARELY": 0},
    "unoptimised calls": {"RARELY": 2**17},
}


def pytest_addoption(parser):
    parser.addoption("--form", choices=FORMS, help="of the builds, where a test chooses none")


@pytest.fixture(autouse=True)
def use_form(monkeypatch, request):
    """Gives the small jobs of tests the builds that longer ones get."""

    def use(name):
        for limit, usual in limits.items():
            monkeypatch.setattr(forms, limit, FORMS[name].get(limit, usual))

    limits = {limit: getattr(forms, limit) for each in FORMS.values() for limit in each}
    if name := request.config.getoption("form"):
        use(name)
    return use


@pytest.fixture(params=slow_but(FORMS, "written out", "unoptimised calls"))
def form(request, use_form):
    use_form(request.param)


@pytest.fixture
def written_out(use_form):
    use_form("written out")


@pytest.fixture(autouse=True)
def builds_in_turn(monkeypatch):
    """Other tests have the other cores. Commands that a test runs still build ahead."""
    monkeypatch.setattr(LocalSession, "_wake_spare", lambda self: None)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def write_case(tmp_path):
    """Writes a kernel named `f`, and a workload that launches it once over `items` work-items.

    Each array becomes a buffer, and each number a parameter. `workload` replaces the launch.
    """

    def write(source, items=None, local=None, *, header="", workload="", **inputs):
        (tmp_path / "kernel.cl").write_text(dedent(source).lstrip("\n"))
        arrays = {name: data for name, data in inputs.items() if isinstance(data, np.ndarray)}
        lines = ['source = "kernel.cl"', dedent(header), "[params]"]
        lines += [f"{name} = {data}" for name, data in inputs.items() if name not in arrays]
        lines.append("[buffers]")
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
            lines.append(f'{name} = {{ file = "{name}.npy" }}')
        if items:
            lines += ["[[launch]]", 'kernel = "f"', f"global = {np.atleast_1d(items).tolist()}"]
            lines += [f"local = {np.atleast_1d(local).tolist()}"] if local else []
        (tmp_path / "case.toml").write_text("\n".join([*lines, dedent(workload)]))
        return tmp_path / "case.toml"

    return write
