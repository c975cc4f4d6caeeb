"""What is saved names no absolute path, says whose text it holds, and can still be run again."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.apps.cli import main
from fpviz.apps.dashboard.state.draft import Draft
from fpviz.compiler.ir.names import ALIAS
from tests.support.tuning import applied, pretend_clock

KERNEL = """\
#include "kernels/own.h"
#include <far.h>
#include "{near}/direct.h"
#include CHOSEN
__kernel void f(__global const float *x, __global float *y) {{
  y[get_global_id(0)] = own(far(direct(chosen(x[get_global_id(0)]))));
}}
"""
WORKLOAD = """\
source = "{home}/k.cl"
options = '''-I {project} -I{far}/include -DCHOSEN='"{near}/chosen.h"' '''
[buffers]
x = {{ file = "{far}/data/x.npy" }}
y = {{ shape = [8] }}
[[launch]]
global = [8]
"""
QUICK = {"samples": 0, "blame": False}


def helper(name):
    return f"double {name}(double v) {{ return v * 1.25; }}\n"


@pytest.fixture
def places(tmp_path):
    """`far` has only the root in common with the kernel's folder."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        project = tmp_path / "project"
        found = {"project": project, "home": project / "kernels", "near": tmp_path / "near"}
        found["far"] = Path(far)
        for name, text in {
            "{home}/k.cl": KERNEL.format(**found),
            "{home}/k.toml": WORKLOAD.format(**found),
            "{home}/own.h": helper("own"),
            "{near}/direct.h": helper("direct"),
            "{near}/chosen.h": helper("chosen"),
            "{far}/include/far.h": '#include "../common.h"\n',
            "{far}/common.h": helper("far"),
            "{far}/data/x.npy": "",
        }.items():
            (path := Path(name.format(**found))).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        np.save(f"{far}/data/x.npy", np.linspace(0.1, 0.9, 8))
        yield found


def assert_private(contents, places):
    for folder in (places["project"].parent, places["far"]):
        assert str(folder).lstrip("/").encode() not in contents


def test_a_result_has_relative_names_and_runs_again(places, tmp_path, capsys):
    case, saved, job = places["home"] / "k.toml", tmp_path / "r.nc", tmp_path / "job.pyz"
    assert main(["analyze", str(case), "--samples", "0", "--json", "-o", str(saved)]) == 0
    said = capsys.readouterr()
    assert "It holds the text of" in said.err and "outside the kernel's folder" in said.err
    assert main(["analyze", str(case), "--samples", "0", "--write-job", str(job)]) == 0
    for contents in (
        said.out.encode(),
        saved.read_bytes(),
        zipfile.ZipFile(job).read("manifest.json"),
    ):
        assert_private(contents, places)
    result = fpviz.load(saved)
    assert result.faithful and set(result.sites.file.values) <= set(result.provenance.sources)
    [caveat] = (each.message for each in result.caveats if each.kind == "outside headers")
    assert all(name in caveat for name in ("../../near/direct.h", "chosen.h", "far.h", "common.h"))
    assert "own.h" not in caveat

    shutil.copy(places["far"] / "data/x.npy", tmp_path)
    for name in ("project", "near"):
        shutil.rmtree(places[name])
    shutil.rmtree(places["far"] / "include")
    again = fpviz.rerun(saved)
    assert (again.conditions, again.numbers) == ((), ())


def test_files_that_are_joined_from_far_apart_have_relative_names(places, tmp_path):
    (tmp_path / "k.cl").write_text("__kernel void f(__global double *y) { *y = far(*y); }")
    files = [places["far"] / "common.h", tmp_path / "k.cl"]
    fpviz.analyze(files, **QUICK).save(tmp_path / "r.nc")
    assert_private((tmp_path / "r.nc").read_bytes(), places)
    assert str(files[0]) in workload.starter(files), "a starter is for this machine"


def test_a_place_can_still_be_given_by_its_absolute_path(places):
    formats = {f"{places['near']}/direct.h:1": "bf16"}
    result = fpviz.analyze(places["home"] / "k.toml", format=formats, **QUICK)
    assert result.provenance.format == ("../../near/direct.h:1=bf16",)


def test_the_editor_finds_a_file_by_its_alias(places):
    case = places["home"] / "k.toml"
    draft = Draft("k", case).reread().with_program(workload.load(case).program).reread()
    assert [name for name in draft.files if name.endswith(".cl")] == draft.source_names
    [name] = (name for name in draft.files if name.endswith("far.h"))
    assert ALIAS.match(name) and draft.path(name) == places["far"] / "include/far.h"


def test_a_tuning_is_saved_without_its_folders(places, tmp_path, monkeypatch):
    pretend_clock(monkeypatch)
    tuned = fpviz.tune(places["home"] / "k.toml", 1e-3, seconds=1e-3)
    tuned.save(tmp_path / "t.nc")
    assert_private((tmp_path / "t.nc").read_bytes(), places)
    applied(tuned.ideal.patch, tuned.ideal.folder)
    assert "float far(float v)" in (places["far"] / "common.h").read_text()
    assert fpviz.load(tmp_path / "t.nc").original.folder == str(places["home"])
