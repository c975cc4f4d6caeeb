"""Job files give, where there are only NumPy and pyopencl, what an analysis here gives."""

import dataclasses
import gzip
from zipfile import ZipFile

import numpy as np
import pytest

import fpviz
from fpviz import workload
from fpviz.analysis import Settings, collect_job, write_job
from tests.support.job_files import run_job
from tests.support.released_files import VERSION_1

SOURCE = """
#include "scale.h"
__kernel void f(__global const float *x, __global float *y, int shift, float stride) {
  int i = get_global_id(0);
  float v = (x[i + shift] + 4096.0f) - 4096.0f;
  for (float t = 0; t < 1; t += stride) y[i] += SCALE * floor(v * 999.0f) + v;
}
"""


@pytest.fixture
def case(write_case, tmp_path, rng):
    (tmp_path / "scale.h").write_text("#define SCALE 0.1f\n")
    x = rng.uniform(1, 2, 64).astype("f4")
    return write_case(SOURCE, 64, x=x, y=np.zeros(64, "f4"), shift=0, stride=0.5)


@pytest.mark.one_device
def test_a_job_gives_the_local_result_bit_for_bit(case, tmp_path, device, written_out):
    options, job = {"samples": 3, "seed": 5, "precisions": True}, tmp_path / "job.pyz"
    here = fpviz.analyze(case, device, **options)
    write_job(workload.load(case, seed=5), Settings(**options), job)
    for needless in ("scale.h", "kernel.cl", "x.npy"):
        (tmp_path / needless).unlink()
    run = run_job(job, "--device", device)
    assert run.returncode == 0, run.stderr
    there = collect_job(job.with_suffix(".npz"))
    assert here.faithful and here.sites.flips.any()
    assert there.sites.identical(here.sites) and there.tiles.identical(here.tiles)
    assert there.outputs["y"].identical(here.outputs["y"])
    assert there.blame.identical(here.blame)
    # Fetching a finding's case takes a run that depends on the others' results.
    assert there.findings == tuple(dataclasses.replace(f, case=None) for f in here.findings)
    for name in ("faithful", "caveats", "provenance"):
        assert getattr(there, name) == getattr(here, name)
    assert there.seconds.keys() == here.seconds.keys()
    for ours, theirs in zip(here.variants, there.variants, strict=True):
        assert (ours.name, ours.error) == (theirs.name, theirs.error)
        assert ours.sites.identical(theirs.sites)


@pytest.mark.parametrize(
    ("params", "words"), [({"shift": 1}, r"kernel\.cl:4:.*x\[64\]"), ({"stride": 0}, ":5:.*never")]
)
def test_a_fault_elsewhere_is_explained_here(case, tmp_path, params, words):
    job = tmp_path / "job.pyz"
    write_job(workload.load(case, params=params), Settings(samples=0, timeout=1), job)
    run = run_job(job)
    assert run.returncode == 2 and "Traceback" not in run.stderr
    with pytest.raises(fpviz.Error, match=words):
        collect_job(job.with_suffix(".npz"))


def test_an_outcome_of_a_released_version_is_collected(tmp_path):
    (tmp_path / "job.npz").write_bytes(gzip.decompress((VERSION_1 / "outcome.npz.gz").read_bytes()))
    result = collect_job(tmp_path / "job.npz")
    assert result.faithful and result.verdict == "over"
    assert [(finding.kind, finding.line) for finding in result.findings] == [("cancellation", 3)]
    assert result.outputs["y"].sample_count == 2
    assert result.seconds.keys() == {"native", "shadow", "stochastic"}


def test_wrong_and_damaged_files_are_refused(case, tmp_path, rng):
    job, outcome, damaged = (tmp_path / name for name in ("job.pyz", "job.npz", "damaged.npz"))
    with pytest.raises(fpviz.Error, match="Cannot write"):
        write_job(workload.load(case), Settings(), tmp_path / "absent" / "job.pyz")
    write_job(workload.load(case), Settings(samples=0), job)
    run = run_job(job, "--device", "abacus")
    assert run.returncode == 2 and "abacus" in run.stderr and "Traceback" not in run.stderr
    for path in (job, outcome, tmp_path, tmp_path / "x.npy"):
        with pytest.raises(fpviz.Error, match=path.name):
            collect_job(path)
    assert run_job(job).returncode == 0
    whole, expected = outcome.read_bytes(), collect_job(outcome)

    with ZipFile(outcome) as archive:
        directory = archive.start_dir
    places = [*rng.integers(0, directory, 40), *rng.integers(directory, len(whole), 120)]
    contents = [whole[:n] + bytes([whole[n] ^ 1 << n % 8]) + whole[n + 1 :] for n in places]
    for content in (b"", whole[: len(whole) // 2], whole[:-1], *contents):
        damaged.write_bytes(content)
        try:
            result = collect_job(damaged)
        except fpviz.Error:
            continue
        assert result.sites.identical(expected.sites) and result.caveats == expected.caveats
        assert result.outputs["y"].identical(expected.outputs["y"])
