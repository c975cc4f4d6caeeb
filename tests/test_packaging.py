"""The wheel works on its own, and the three lists of what fpviz needs agree."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import fpviz
from fpviz.compiler.toolchain.packages import COMPILER, INTEL, POCL, SPIRV
from fpviz.runtime.bundle import bundle
from tests.support import ROOT
from tests.support.job_files import run_job

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [Requirement(line) for line in PROJECT["dependencies"]]
ANALYSIS = ("analyze", "variance", "--samples", "2", "--set", "rows=64")
CONDA_NAMES = {"matplotlib": "matplotlib-base"}  # Plain matplotlib would bring Qt.


def test_the_conda_environment_is_the_same_stack():
    *listed, by_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    libraries = [f"{CONDA_NAMES.get(it.name, it.name)} {it.specifier}" for it in REQUIREMENTS]
    [egglog] = [library for library in libraries if library.startswith("egglog")]
    libraries.remove(egglog)
    tools = [spec for part in (COMPILER, SPIRV, POCL, INTEL) for spec in part.specs]
    python = f"python {PROJECT['requires-python']}"
    assert sorted(listed) == sorted([python, *tools, *libraries, "pip"])
    assert by_pip == {"pip": [egglog, "--editable ."]}


def test_the_dependencies_are_what_the_code_imports():
    modules = set()
    for path in (ROOT / "fpviz").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {"fpviz", *sys.stdlib_module_names}
    modules -= {"torch", "cupy", "warp"}  # Each is hooked once the person's program imports it.
    renamed = {"rattler": "py-rattler", "markdown_it": "markdown-it-py", "cuda": "cuda-bindings"}
    imported = {renamed.get(name, canonicalize_name(name)) for name in modules}
    extras = PROJECT["optional-dependencies"]
    declared = [
        *REQUIREMENTS,
        *map(Requirement, [*extras["cluster"], *extras["triton"], *extras["vkfft"]]),
    ]
    declared.append(Requirement(extras["cuda"][0]))  # The other is the library that it loads.
    assert imported == {canonicalize_name(requirement.name) for requirement in declared}


def test_the_documented_names_need_only_import_fpviz():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    names = {name for page in pages for name in re.findall(r"`(fpviz\.[\w.]+)", page.read_text())}
    assert "fpviz.workload.starter" in names
    # An earlier name's imports could supply a later one, so the public list is checked too.
    assert {name.split(".")[1] for name in names} <= set(dir(fpviz))
    run(sys.executable, "-c", "; ".join(["import fpviz", *sorted(names)]), cwd=ROOT)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that the build leaves nothing in the checkout and finds nothing stale."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("fpviz", "sample_kernels"):
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_dependencies(requirements, site_packages):
    """What pip would download, linked from this environment: the declared closure, and no more."""
    for requirement in requirements:
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        distribution = metadata.distribution(requirement.name)
        tops = {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}
        if new := [top for top in tops if not (site_packages / top).is_symlink()]:
            for top in new:
                (site_packages / top).symlink_to(distribution.locate_file(top))
            link_dependencies(map(Requirement, distribution.requires or ()), site_packages)


def test_the_wheel_holds_every_file(source, wheel):
    expected = {
        f"{place}/{path.relative_to(source / folder)}"
        for folder, place in (("fpviz", "fpviz"), ("sample_kernels", "fpviz/sample_kernels"))
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment's programs. They cannot see the checkout."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    run(*pip, "install", "--no-deps", "--no-index", wheel, cwd=folder)
    link_dependencies(REQUIREMENTS, next(folder.glob("lib/*/site-packages")))
    return folder / "bin"


def assert_finds_the_cancellation(printed):
    report = json.loads(printed)
    assert report["faithful"] and max(site["local_bits_max"] or 0 for site in report["sites"]) > 15


def test_the_wheel_analyses_a_sample_from_an_empty_environment(installed, tmp_path):
    assert_finds_the_cancellation(
        run(installed / "fpviz", *ANALYSIS, "--json", "-o", "result.nc", cwd=tmp_path)
    )
    script = "import fpviz.apps.dashboard; fpviz.load('result.nc'); print(fpviz.__file__)"
    assert run(installed / "python", "-c", script, cwd=tmp_path).startswith(str(installed.parent))


@pytest.mark.slow
def test_a_job_that_the_wheel_writes_runs_without_fpviz(installed, tmp_path):
    run(installed / "fpviz", *ANALYSIS, "--no-blame", "--write-job", "job.pyz", cwd=tmp_path)
    done = run_job(tmp_path / "job.pyz")
    assert done.returncode == 0, done.stderr
    assert_finds_the_cancellation(
        run(installed / "fpviz", "collect", "job.npz", "--json", cwd=tmp_path)
    )


def test_the_wheel_sends_a_cluster_the_host_that_the_checkout_does(installed, tmp_path):
    """The cluster's tests run that one, on a worker without fpviz."""
    host = "fpviz.runtime.cluster.host"
    script = f"from fpviz.runtime.bundle import bundle; open('host', 'wb').write(bundle({host!r}))"
    run(installed / "python", "-c", script, cwd=tmp_path)
    assert (tmp_path / "host").read_bytes() == bundle(host)
