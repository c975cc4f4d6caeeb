"""What users stored with a released fpviz opens whole, and their redraw scripts still draw."""

import json
import re
import runpy

import numpy as np
import pytest
import xarray as xr

import fpviz
from fpviz.fft import store
from tests.support.released_files import KINDS, VERSION_1, gunzipped, unpacked


def manifest_of(path):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return json.loads(tree["manifest"].item())


def lost(old, new, place=""):
    """Where `new` lacks or changes something of `old`. It may have more."""
    if isinstance(old, dict):
        return [at for key in old for at in lost(old[key], new.get(key), f"{place}/{key}")]
    if isinstance(old, list) and len(old) == len(new):
        return [at for n in range(len(old)) for at in lost(old[n], new[n], f"{place}/{n}")]
    return [] if json.dumps(old) == json.dumps(new) else [place]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_file_opens_whole(kind, tmp_path):
    path = unpacked(kind, tmp_path)
    fpviz.load(path).save(tmp_path / "again.nc")
    # A manifest has the checksum of every array, so this compares their bits too.
    old, new = manifest_of(path), manifest_of(tmp_path / "again.nc")
    assert all(caveat in new["caveats"] for caveat in old.pop("caveats", ()))
    assert not [at for at in lost(old, new) if not at.endswith("/folder")]  # It is made relative.


@pytest.mark.parametrize("kind", KINDS)
def test_a_redraw_script_of_each_kind_of_chart_draws(kind, tmp_path):
    unpacked(kind, tmp_path)
    scripts = {re.search(r"chart = (\w+)", p.read_text())[1]: p for p in tmp_path.glob("*.py")}
    assert scripts
    for script in scripts.values():
        runpy.run_path(str(script))
        assert "</svg>" in script.with_suffix(".svg").read_text()


def test_a_result_says_that_it_is_judged_by_the_norm(tmp_path):
    result = fpviz.load(unpacked("result", tmp_path))
    assert result.verdict == "over" and "norm alone" in result.reason
    result.save(tmp_path / "again.nc")
    assert fpviz.load(tmp_path / "again.nc").caveats == result.caveats


def test_a_sweep_gets_verdicts_from_its_norms(tmp_path):
    sweep = fpviz.load(unpacked("sweep", tmp_path))
    assert sweep.points.verdict.values.tolist() == [["within", "within"], ["over", "over"]]
    assert sweep.caveats[0].kind == "norm alone"


def test_an_fft_model_opens_whole(monkeypatch, tmp_path):
    stored = json.loads((VERSION_1 / "fft_model.json").read_text())
    monkeypatch.setattr(store, "library_versions", lambda: stored["versions"])
    store.save(store.load(VERSION_1 / "fft_model.json"), tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == stored


def test_a_capture_replays_both_its_launches():
    result = fpviz.analyze(VERSION_1 / "capture", samples=0)
    launches = VERSION_1 / "capture" / "process_1"
    x = np.fromfile(launches / "launch_0000_versine" / "before_0.bin", "f4").astype("f8")
    y = result.outputs["y"]
    assert set(result.sites["kernel"].values) == {"versine", "twice"} and result.verdict == "over"
    assert np.allclose(y["value"] - y["error"], 4 * np.sin(x / 2) ** 2, rtol=1e-6, atol=0)


def test_a_result_from_before_inspections_opens(tmp_path):
    result, x = fpviz.load(gunzipped("early_result", tmp_path)), np.float32(0.1)
    value = (x + np.float32(4096)) - np.float32(4096)
    assert "(x[i] + 4096.0f) - 4096.0f" in result.provenance.sources["k.cl"]
    assert result.sites["op"].values.tolist() == ["add", "sub"] and result.faithful
    assert result.outputs["y"]["samples"].shape == (2, 4)
    np.testing.assert_array_equal(result.outputs["y"]["value"], value)
    assert result.error == pytest.approx(abs(float(value) / float(x) - 1))
    assert [(v.name, len(v.seconds)) for v in result.variants] == [("double", 15), ("float", 15)]


def test_a_result_with_absolute_paths_in_it_runs_again(tmp_path):
    """It was saved before names were made relative."""
    again = fpviz.rerun(gunzipped("result_with_absolute_paths", tmp_path))
    changed = [change.what for change in (*again.conditions, *again.numbers)]
    assert not [
        what for what in changed if what in ("options", "workload", "sites") or "source" in what
    ]
    again.result.save(tmp_path / "new.nc")
    assert b"srv/someone" not in (tmp_path / "new.nc").read_bytes()
