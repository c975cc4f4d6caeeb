"""`fpviz capture` on real programs: what they computed is what their captures replay."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fpviz
from fpviz import workload
from fpviz.apps.capture import layer
from fpviz.compiler import toolchain
from fpviz.compiler.toolchain.packages import POCL
from fpviz.workload.captures import open_capture
from tests.support import ROOT
from tests.support.captures import analysed, command, record_python, said, tool

PROGRAM = """
x = np.linspace(1e-6, 1e-5, 256, dtype="f4")
pool = buffer(np.concatenate([x, 0 * x]))
first, second = pool[:1024], pool[1024:]
hidden = buffer(np.ones(1, "f4"), cl.mem_flags.HOST_NO_ACCESS)
up = kernel('''#include "shift.h"
__kernel void up(__global float *x, __global float *one, __global float *y) {
  y[get_global_id(0)] = SHIFT(x[get_global_id(0)], *one); }''', "up", "-I include")
up(queue, (256,), None, first, hidden, second)
down = kernel('''__kernel void down(__global float *y, float one) {
  y[get_global_id(0)] -= one; }''', "down")
down(queue, (256,), (64,), second, np.float32(1))
np.save("y.npy", read(second))

format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
picture = np.arange(64, dtype="u1").reshape(4, 4, 4)
image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, format, (4, 4), hostbuf=picture)
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
look = kernel('''__kernel void look(read_only image2d_t image, sampler_t how, __global float4 *z) {
  z[get_global_id(0)] = read_imagef(image, how, (int2)(get_global_id(0), 1)); }''', "look")
look(queue, (6,), None, image, sampler, z := buffer(np.zeros(24, "f4")))
np.save("z.npy", read(z))

# A launch that waits for the host, which goes on only once the launch is in the queue.
event = cl.UserEvent(context)
down(queue, (256,), None, second, np.float32(1), wait_for=[event])
event.set_status(cl.command_execution_status.COMPLETE)
queue.finish()
print(*(platform.name for platform in cl.get_platforms()), sep="\\n")
sys.exit(7)
"""
STEPS = """
program = cl.Program(context, '''__kernel void even(__global float *x) { *x += 1; }
    __kernel void odd(__global float *x) { *x *= 2; }''').build()
x, kernels = buffer(np.ones(2**14, "f4")), [cl.Kernel(program, name) for name in ("even", "odd")]
for step in range(12):
    kernels[step % 2](queue, (1,), None, x)
print(read(x)[0], context.devices[0].platform.name)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a program")
    (folder / "include").mkdir()
    (folder / "include/shift.h").write_text('#include "../deeper.h"\n')
    (folder / "deeper.h").write_text("#define SHIFT(x, by) ((x) + (by))\n")
    run = record_python(folder, PROGRAM)
    shutil.rmtree(folder / "include")
    (folder / "deeper.h").unlink()
    return folder, run


def test_the_program_keeps_its_status_and_sees_the_cpu_devices(recorded):
    _, run = recorded
    assert run.returncode == 7, run.stderr
    assert set(run.stdout.splitlines()) == {device.platform for device in fpviz.devices()}
    assert "Recorded 3 launches" in run.stderr and "event that the host sets" in run.stderr


def test_two_programs_replay_as_one_pipeline_without_their_headers(recorded):
    folder, _ = recorded
    result = analysed(folder / "taken", launches="0-1")
    y, got = result.outputs["y"], np.load(folder / "y.npy")
    np.testing.assert_array_equal(y.value, got)
    exact = np.linspace(1e-6, 1e-5, 256, dtype="f4").astype("f8")
    np.testing.assert_allclose(y.error, got - exact, rtol=0, atol=1e-15)
    assert "very bits" in said(result, "replay")


def test_an_image_and_its_sampler_are_recorded(recorded):
    folder, _ = recorded
    z = analysed(folder / "taken", kernel="look").outputs["z"]
    np.testing.assert_allclose(z.value.values.ravel(), np.load(folder / "z.npy"), rtol=2e-7)
    assert z.value[:4].all() and not z.value[4:].any()


def test_a_recording_travels_as_an_upload_and_as_a_workload(recorded, tmp_path):
    archive = shutil.make_archive(tmp_path / "sent", "zip", recorded[0] / "taken")
    uploaded = workload.load(archive, confined=True)
    workload.unpack(archive, tmp_path / "mine.toml")
    assert workload.load(tmp_path / "mine.toml", confined=True).launches == uploaded.launches


def test_triage_takes_the_recorded_times(recorded):
    taken = recorded[0] / "taken"
    table = fpviz.triage(taken, kernel="up")
    launch = open_capture(taken).entries[0].read()
    assert table.seconds == launch.seconds > 0 and table.recorded_on == launch.device


def test_an_older_capture_is_never_overwritten(recorded):
    run = command(recorded[0], "capture", "-o", "taken", "--", "true")
    assert run.returncode == 2 and "holds a capture already" in run.stderr


def _leaves(tree, path=()):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield (*path, key)
            yield from _leaves(tree[key], (*path, key))


@pytest.fixture(scope="module")
def scratch(recorded, tmp_path_factory):
    copy = shutil.copytree(recorded[0] / "taken", tmp_path_factory.mktemp("damaged") / "taken")
    return sorted(copy.glob("*/launch_*")), {}


@given(st.data())
@settings(max_examples=100)
def test_truncated_and_mismatched_files_give_clear_errors(scratch, data):
    launches, programs = scratch
    launch = data.draw(st.sampled_from(launches))
    truncating = data.draw(st.booleans())
    path = data.draw(st.sampled_from(sorted(launch.glob("*.*" if truncating else "launch.json"))))
    whole = path.read_bytes()
    if truncating:
        path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 2))])
    else:
        holder = fields = json.loads(whole)
        *keys, last = data.draw(st.sampled_from(list(_leaves(fields))))
        for key in keys:
            holder = holder[key]
        holder[last] = data.draw(st.sampled_from([None, -1, 0, 3, 2**40, "", "../x", "00", [], {}]))
        path.write_text(json.dumps(fields))
    try:
        loaded = workload.load(launch, programs=programs)
    except fpviz.Error as error:
        assert launch.name in str(error) or not truncating
    else:
        assert not truncating
        assert all(each.contents().nbytes == each.size for each in loaded.buffers.values())
    finally:
        path.write_bytes(whole)


def test_a_newer_format_is_refused(scratch, tmp_path):
    path = shutil.copytree(scratch[0][0], tmp_path / "new") / "launch.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 3}))
    with pytest.raises(fpviz.Error, match="Upgrade fpviz"):
        workload.load(path.parent)


@pytest.mark.slow
def test_filters_limits_and_ranks(tmp_path):
    def numbers(rank):
        return [entry.number for entry in open_capture(tmp_path / f"taken/rank_{rank}").entries]

    options = ["--kernel", "o*", "--launch", "1,4-", "--max-launches", "3"]
    run = record_python(tmp_path, STEPS, *options, OMPI_COMM_WORLD_RANK="0")
    assert run.stdout.startswith("190.0") and "stopped at 3 launches" in run.stderr
    # This rank has a PoCL of its own, which stays its first platform.
    pocl = toolchain.ensure().found[POCL]
    (tmp_path / "own").symlink_to(pocl.parents[1])
    own = {"OCL_ICD_VENDORS": str(tmp_path / "own" / pocl.relative_to(pocl.parents[1]))}
    run = record_python(tmp_path, STEPS, "--max-bytes", "330k", PMI_RANK="1", **own)
    assert run.stdout.startswith("190.0 Portable") and "--max-bytes" in run.stderr
    # What a launch leaves is linked to what the next one finds, and so counts once.
    assert (numbers(0), numbers(1)) == ([1, 5, 7], [0, 1, 2])
    with pytest.raises(fpviz.Error, match=r"several processes.*rank_0, rank_1"):
        workload.load(tmp_path / "taken")


def test_an_empty_capture_is_explained_and_a_signal_is_passed_on(tmp_path):
    script = "import os, sys; print(sys.argv[1:], flush=True); os.kill(os.getpid(), 15)"
    run = command(tmp_path, "capture", "-o", "x", "--", sys.executable, "-c", script, "-o", "--")
    assert (run.returncode, run.stdout) == (-signal.SIGTERM, "['-o', '--']\n")
    assert "Level Zero" in run.stderr and "ONEAPI_DEVICE_SELECTOR=opencl" in run.stderr


def test_a_c_program_with_pointers_in_a_struct(tmp_path):
    if not shutil.which("cc"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no C compiler.")
    loader, host = layer.loader(toolchain.ensure()), ROOT / "tests/support/capture_host.c"
    include = loader.parent.with_name("include")
    tool("cc", host, "-idirafter", include, loader, "-o", "host", folder=tmp_path)
    run = command(tmp_path, "capture", "-o", "taken", "--", "./host")
    assert run.returncode == 0, run.stderr
    result = analysed(tmp_path / "taken")
    [y] = result.outputs.values()
    np.testing.assert_array_equal(y.value, np.array(run.stdout.split(), "f4"))
    exact = (np.arange(8, 40, dtype="f4") * np.float32(1e-7)).astype("f8")
    np.testing.assert_allclose(y.error, y.value - exact, rtol=0, atol=1e-15)
    [site] = result.sites.where(result.sites.op == "sub", drop=True).line.values.astype(int)
    assert "- 1.0f" in result.provenance.sources["kernel.cl"].splitlines()[site - 1]


def test_a_library_that_knows_nothing_of_fpviz(tmp_path):
    script = """
        from silx.opencl.linalg import LinAlg
        image = np.random.default_rng(0).lognormal(0, 3, (16, 24)).astype("f4")
        gradient = LinAlg(image.shape, ctx=context).gradient(image, return_to_host=True)
        np.savez("got.npz", image=image, gradient=gradient)
    """
    run = record_python(tmp_path, script)
    assert run.returncode == 0, run.stderr
    result, got = analysed(tmp_path / "taken", kernel="*gradient*"), np.load(tmp_path / "got.npz")
    [gradient] = result.outputs.values()
    np.testing.assert_array_equal(gradient.value.values.T.ravel(), got["gradient"].ravel())
    exact = (gradient.value - gradient.error).values.reshape(16, 24, 2)
    np.testing.assert_allclose(exact[:-1, :, 0], np.diff(got["image"].astype("f8"), axis=0), 1e-14)
    lines = result.provenance.sources["kernel.cl"].splitlines()
    assert all("-" in lines[line - 1] for line in result.sites.line.values)


@pytest.mark.skipif("FPVIZ_DPCPP" not in os.environ, reason="FPVIZ_DPCPP names no DPC++ prefix.")
def test_the_sycl_program_of_the_manual(tmp_path):
    prefix = Path(os.environ["FPVIZ_DPCPP"]).resolve()
    source = ROOT / "docs/forces.cpp"
    build = [f"{prefix}/bin/icpx", "-fsycl", "-fp-model=precise", "-O2", "-g", "forces.cpp"]
    build += [f"--gcc-toolchain={prefix}", f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot"]
    build += ["--target=x86_64-conda-linux-gnu", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    shutil.copy(source, tmp_path)
    subprocess.run([*build, "-o", "forces"], cwd=tmp_path, check=True)
    run = command(tmp_path, "capture", "-o", "taken", "--", "./forces")
    assert run.returncode == 0, run.stderr
    assert set(fpviz.triage(tmp_path / "taken")["name"].values) == {"Place", "Pull"}
    result = fpviz.analyze(tmp_path / "taken", samples=0)
    force, finding = result.outputs["force"], result.findings[0]
    assert force.value.values.flat[0] == pytest.approx(float(run.stdout), rel=1e-5)
    lines = source.read_text().splitlines()
    assert finding.file == "forces.cpp" and " - " in lines[finding.line - 1]
    assert "corner +" in lines[result.sites.line.values[finding.origins[0]] - 1]
