"""`fpviz analyze RESULT.nc`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fpviz
from fpviz.apps.cli import main

FILES = {
    "case/k.toml": """source = "../src/k.cl"
        options = "-DBIG={big}f"
        [params]
        big = 1.5
        [buffers]
        x = { file = "../data/x.npy" }
        y = { shape = [8] }
        [[launch]]
        global = [8]""",
    "src/k.cl": """#include "../common/add.h"
        #include <take.h>
        __kernel void other(__global float *y) { y[0] = 0; }
        __kernel void f(__global const float *x, __global float *y) {
          y[get_global_id(0)] = take(add(x[get_global_id(0)], BIG), MORE);
        }""",
    "common/add.h": "float add(float a, float b) { return a + b; }",
    "far/take.h": "float take(float a, float b) { return a - b; }",
}
X = np.random.default_rng(0).uniform(0, 1, 8).astype("f4")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """All the files that it was made from are gone."""
    root = tmp_path_factory.mktemp("gone")
    for name, text in (FILES | {"data/x.npy": ""}).items():
        (root / name).parent.mkdir()
        (root / name).write_text(text)
    np.save(root / "data/x.npy", X)
    options = {"defines": ["MORE=4096.0f"], "includes": [root / "far"], "params": {"big": 4096.0}}
    made = fpviz.analyze(root / "case/k.toml", samples=2, seed=5, kernel="f", **options)
    shutil.rmtree(root)
    return made


@pytest.fixture(autouse=True)
def folder(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result.save("r.nc")
    np.save("x.npy", X)


def forged(result, **provenance):
    replace(result, provenance=replace(result.provenance, **provenance)).save("r.nc")
    return "r.nc"


def test_a_result_is_reproduced_from_what_it_holds(capsys):
    before = Path("r.nc").read_bytes()
    assert main(["analyze", "r.nc", "-o", "again.nc"]) == 0
    assert "Reproduced: every number is the same" in capsys.readouterr().out
    assert fpviz.load("again.nc").provenance == fpviz.load("r.nc").provenance
    assert main(["analyze", "r.nc", "-o", "r.nc"]) == 2
    assert Path("r.nc").read_bytes() == before


def test_what_differs_is_named(result, capsys):
    output, sites = result.outputs["y"].copy(deep=True), result.sites.copy(deep=True)
    output["value"][3] += 1
    sites["local_bits_max"][1] = 1.25
    other = replace(result, outputs={"y": output}, sites=sites, findings=())
    forged(
        other, device="Some GPU (elsewhere)", versions={**result.provenance.versions, "numpy": "0"}
    )
    assert main(["analyze", "r.nc", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)["rerun"]
    assert [change["what"] for change in said["conditions"]] == ["device", "version of numpy"]
    numbers = {change["what"]: change["message"] for change in said["numbers"]}
    assert list(numbers) == [
        "output y: value",
        "sites: local_bits_max",
        "new finding, cancellation",
    ]
    assert numbers["output y: value"].startswith("1 of 8 differ, most at [3]")
    assert (
        f":{sites.line[1].item()}:{sites.column[1].item()}: was 1.25"
        in numbers["sites: local_bits_max"]
    )
    assert not said["reproduced"]


def test_other_data_is_used_only_when_its_folder_is_named():
    np.save("x.npy", X + 1)
    with pytest.raises(fpviz.Error, match=r"differs from.*--inputs"):
        fpviz.rerun("r.nc")
    again = fpviz.rerun("r.nc", inputs=".")
    assert [change.what for change in again.conditions] == ["input x"]
    assert "output y: value" in [change.what for change in again.numbers]


def test_a_result_reads_nothing_outside_its_folder(result, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    np.save(outside / "secret.npy", X)
    (outside / "secret.h").write_text("#error the secret\n")
    Path("link.npy").symlink_to(outside / "secret.npy")
    origin = result.provenance
    for name in (outside / "secret.npy", f"../{outside.name}/secret.npy", "link.npy"):
        path = forged(result, workload=origin.workload.replace("../data/x.npy", str(name)))
        for inputs in (None, "."):
            with pytest.raises(fpviz.Error, match="does not hold its input"):
                fpviz.rerun(path, inputs=inputs)
    for name in (outside / "secret.h", "secret.h"):
        sources = origin.sources | {"../src/k.cl": f'#include "{name}"'}
        with pytest.raises(fpviz.Error, match="file not found"):
            fpviz.rerun(forged(result, sources=sources, options=(f"-I{outside}",)))
    with pytest.raises(fpviz.Error, match="does not hold its source"):
        workload = origin.workload.replace("../src/k.cl", str(outside / "secret.h"))
        fpviz.rerun(forged(result, workload=workload))
    with pytest.raises(fpviz.Error, match="not allowed"):
        fpviz.rerun(forged(result, options=("-include", str(outside / "secret.h"))))


def test_a_result_writes_no_file_that_it_names(result, tmp_path):
    far = "../" * 30 + str(tmp_path / "planted.h").lstrip("/")
    sources = {**result.provenance.sources, far: "// planted"}
    sources["../src/k.cl"] += f'\n#include "{far}"\n'
    assert fpviz.rerun(forged(result, sources=sources), samples=0, blame=False).result.error
    assert {path.name for path in tmp_path.iterdir()} == {"r.nc", "x.npy"}


def test_invented_inputs_and_a_format_come_back():
    Path("k.cl").write_text("__kernel void f(__global float *y) { y[get_global_id(0)] *= 0.1f; }")
    fpviz.analyze("k.cl", samples=0, format="bf16", rounding="up", blame=False).save("bare.nc")
    again = fpviz.rerun("bare.nc")
    assert (again.conditions, again.numbers) == ((), ())
    assert {"invented inputs", "emulated"} <= {caveat.kind for caveat in again.result.caveats}


def test_what_cannot_be_rerun_says_why(result, capsys):
    assert main(["analyze", "r.nc", "--set", "big=2"]) == 2
    assert "its own workload" in capsys.readouterr().err
    with pytest.raises(fpviz.Error, match="from Python"):
        fpviz.rerun(forged(result, workload="# 3 launches, driven from Python.\n"))
