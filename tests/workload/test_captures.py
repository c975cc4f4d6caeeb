"""Captures in the Intercept Layer's format, whose outputs NumPy computed."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fpviz
from fpviz import workload
from fpviz.apps.cli import main
from fpviz.compiler import toolchain
from fpviz.workload.captures import finding
from fpviz.workload.captures.captured_images import Image
from fpviz.workload.captures.specialisation import specialised
from tests.support.captures import Memory, analysed, intercepted, said, tool

SOURCE = """typedef struct { uchar on; float one; } Setup;
__kernel void lose(__global const float *in, __global float *out, __local float *held,
                   Setup setup, float gain, __global const float *extra) {
  size_t i = get_global_id(0), l = get_local_id(0);
  held[l] = in[i] + setup.one;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = held[l] - setup.one;
  out[i] = in[i + SHIFT] * (setup.on && !extra ? gain : 0);
}
"""
SETUP = np.array((1, 1), np.dtype([("on", "u1"), ("one", "f4")], align=True))
X = np.linspace(1e-6, 1e-5, 40, dtype="f4")
STEP = "__kernel void step_(__global float *x, float by) { x[get_global_id(0)] += by; }"


def lose(folder, **options):
    """`out` is four floats into `in`'s allocation, so the last line reads what was just written."""
    after = X.copy()
    after[6:38] = ((X[2:34] + np.float32(1)) - np.float32(1)) * np.float32(2)
    first, second = Memory(0, X, after), Memory(0, X, after, start=16)
    arguments = first, second, 128, SETUP, np.float32(2), np.uint64(0)
    sizes = [32], [32], [2]
    options = {"options": "-DSHIFT=4 -g -cl-intel-no-prera-scheduling"} | options
    return intercepted(folder, SOURCE, "lose", sizes, *arguments, **options), after


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return lose(tmp_path_factory.mktemp("dump") / "Replay")[0]


@pytest.fixture
def copy(capture, tmp_path):
    return shutil.copytree(capture, tmp_path / capture.name)


def essence(loaded):
    inputs = [buffer.contents().tobytes() for buffer in loaded.buffers.values()]
    return loaded.launches, inputs, loaded.program.compilation.sources


@pytest.mark.one_device
def test_aliases_offsets_structs_local_memory_and_null_replay_exactly(tmp_path, device):
    folder, after = lose(tmp_path)
    result = analysed(folder, device)
    out = result.outputs["out"]
    np.testing.assert_array_equal(out.value, after)
    np.testing.assert_allclose(out.error[6:38], after[6:38] - 2.0 * X[2:34], rtol=0, atol=1e-15)
    assert "very bits" in said(result, "replay") and out.replay_differing == 0
    assert "prera" in said(result, "inputs") and set(result.sites.file.values) == {"kernel.cl"}


def test_a_replay_that_is_far_off_is_a_finding(copy):
    for path in copy.glob("Post/*"):
        (np.fromfile(path, "f4") * np.float32(4)).tofile(path)
    result = analysed(copy)
    assert result.outputs["out"].replay_difference == pytest.approx(0.75)
    assert result.findings[0].kind == "replay" and "40 of 40" in said(result, "replay")


def test_a_zip_a_replay_folder_and_windows_text_are_the_same_capture(capture, copy, tmp_path):
    for path in [*copy.glob("*.txt"), copy / "kernel.cl"]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "run.py").write_text("raise SystemExit")
    with zipfile.ZipFile(tmp_path / "...ZIP", "w") as archive:
        for path in filter(lambda path: path.is_file(), copy.rglob("*")):
            archive.write(path, "Replay\\" + str(path.relative_to(tmp_path)).replace("/", "\\"))
        archive.writestr("../escaped.txt", "")
    expected = essence(workload.load(capture))
    for target in (capture.parent, copy, tmp_path / "...ZIP"):
        assert essence(workload.load(target, confined=True)) == expected
    root = finding.open_capture(tmp_path / "...ZIP").root.path
    assert root.name == "...ZIP" and not [*root.rglob("run.py"), *root.parent.glob("escaped.txt")]


def test_a_zip_that_is_too_large_or_not_whole_is_refused(capture, tmp_path, monkeypatch):
    archive = tmp_path / "a.zip"
    shutil.make_archive(tmp_path / "a", "zip", capture)
    monkeypatch.setattr(finding, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(fpviz.Error, match="over the limit"):
        workload.load(archive)
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(fpviz.Error, match="not a whole zip"):
        workload.load(archive)


def test_a_capture_becomes_a_workload_that_outlives_it(copy, tmp_path):
    expected = essence(workload.load(copy))[:2]
    assert main(["starter", str(copy), "-o", str(tmp_path / "mine.toml")]) == 0
    assert main(["starter", str(copy), "-o", str(tmp_path / "mine.toml")]) == 2
    shutil.rmtree(copy)
    assert essence(workload.load(tmp_path / "mine.toml"))[:2] == expected
    changed = workload.load(tmp_path / "mine.toml", params={"gain": 3})
    assert changed.launches[0].arguments[4] == np.float32(3).tobytes()


def test_an_edited_capture_is_not_compared_with_the_recording(capture):
    source = SOURCE.replace("gain : 0", "gain : 1")
    for change in ({"params": {"gain": 3}}, {"edits": {capture.parent / "kernel.cl": source}}):
        loaded = workload.load(capture, **change)
        assert not loaded.recorded and any("edited" in note for note in loaded.notes)
    assert workload.load(capture, params={"gain": 2}).recorded


@given(st.binary(min_size=16, max_size=16))
@settings(max_examples=10)
def test_any_bytes_of_a_value_survive_being_spelt(tmp_path_factory, data):
    source = """typedef struct { half2 h; float f; union { long l; double d; } u; } Both;
        __kernel void f(__global float *x, float4 v, Both both, double d, long l) { *x = 1; }"""
    values = [np.frombuffer(each, "u1") for each in (data, data, data[:8], data[8:])]
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + source
    folder = tmp_path_factory.mktemp("values")
    folder = intercepted(folder, source, "f", ([1], [0], [0]), Memory(0, X), *values)
    assert workload.load(folder).launches[0].arguments[1:] == tuple(map(bytes, values))


def test_an_upload_reads_nothing_outside_itself(copy, tmp_path):
    (tmp_path / "secret.h").write_text("#define SHIFT 4\n")
    (copy / "kernel.cl").write_text('#include "secret.h"\n' + SOURCE)
    (copy / "buildOptions.txt").write_text(f"-I {tmp_path}\n")
    assert workload.load(copy).program.headers
    with pytest.raises(fpviz.Error, match="not found"):
        workload.load(copy, confined=True)
    (copy / "kernel.cl").unlink()
    (copy / "kernel.cl").symlink_to(tmp_path / "secret.h")
    with pytest.raises(fpviz.Error, match="outside"):
        workload.load(copy, confined=True)


@pytest.mark.parametrize(
    ("pattern", "contents", "reason"),
    [
        ("kernel.cl", None, "never loads a driver's binary"),
        ("Pre/*Arg_1*", None, r"argument 1 \(out\) is a pointer.*fpviz capture"),
        ("Pre/*Arg_1*", bytes(160), "one buffer, but differ"),
        ("Post/*Arg_0*", bytes(8), "160 bytes in Pre and 8 in Post"),
        ("Argument3.bin", bytes(4), "has 4 bytes, and its type, Setup, takes 8"),
        ("Argument5.bin", None, "has 5 arguments, and lose takes 6"),
        ("Local2.txt", None, "neither Argument2.bin nor Local2.txt"),
        ("SVM_Arg_Offset_1.txt", b"999", "points past"),
        ("enqueueNumber.txt", b"7", "another launch"),
        ("kernelName.txt", b"other", "no kernel 'other'"),
        ("worksizes.txt", b"32\n5\n0\n", "uneven work-groups"),
        ("buildOptions.txt", b"-Xclang -load -Xclang x.so", "'-Xclang' is not allowed"),
    ],
)
def test_a_broken_capture_is_refused_with_the_reason(copy, pattern, contents, reason):
    [path] = copy.glob(pattern)
    path.unlink() if contents is None else path.write_bytes(contents)
    with pytest.raises(fpviz.Error, match=reason):
        workload.load(copy)


@pytest.fixture(scope="module")
def scratch(capture, tmp_path_factory):
    return shutil.copytree(capture, tmp_path_factory.mktemp("damaged") / capture.name), {}


@given(st.data())
@settings(max_examples=100)
def test_truncated_and_mismatched_files_give_clear_errors(scratch, data):
    folder, programs = scratch
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    path, other = (data.draw(st.sampled_from(files)) for _ in range(2))
    whole = path.read_bytes()
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    damaged = data.draw(st.sampled_from([cut, other.read_bytes(), whole + whole, None]))
    path.unlink() if damaged is None else path.write_bytes(damaged)
    try:
        loaded = workload.load(folder, programs=programs)
    except fpviz.Error as error:
        assert len(str(error)) > 20
    else:  # Text may still make sense. Data of another length never does.
        assert path.suffix != ".bin" or damaged is None or len(damaged) == len(whole)
        assert all(each.contents().nbytes == each.size for each in loaded.buffers.values())
    finally:
        path.write_bytes(whole)


def test_images_and_samplers(tmp_path, rng):
    source = """__kernel void f(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, 2 * read_imagef(in, how, at + (int2)(1, 0))); }"""
    picture = rng.integers(0, 256, (3, 4, 4), "u1")
    doubled = np.minimum(2 * picture[:, [1, 2, 3, 3]][..., [2, 1, 0, 3]].astype(int), 255)
    sampler = (
        "CL_SAMPLER_NORMALIZED_COORDS = CL_FALSE, CL_SAMPLER_ADDRESSING_MODE = "
        "CL_ADDRESS_CLAMP_TO_EDGE, CL_SAMPLER_FILTER_MODE = CL_FILTER_NEAREST"
    )
    bgra = Memory(0, picture, image=(4, 3, 0x10D2, 0x10B6))
    rgba = Memory(1, 0 * picture, doubled.astype("u1"), image=(4, 3, 0x10D2, 0x10B5))
    sizes = [4, 3], [0, 0], [0, 0]
    result = analysed(intercepted(tmp_path, source, "f", sizes, bgra, sampler, rgba))
    assert result.outputs["out"].value.shape == (3, 4, 4)
    assert "very bits" in said(result, "replay")


@pytest.mark.parametrize(
    ("order", "type", "stored", "read"),
    [
        (0x10B0, 0x10D0, np.int8([-128, 127]), [-1, 1]),
        (0x10B1, 0x10DD, np.float16([0.5]), [0, 0, 0, 0.5]),
        (0x10B7, 0x10DB, np.uint16([1, 2, 3, 4]), [2, 3, 4, 1]),
        (0x10B9, 0x10D3, np.uint16([65535]), [1, 1, 1, 1]),
    ],
)
def test_texels_are_widened_as_opencl_reads_them(order, type, stored, read):
    image = Image((1, 1, 1), order, type)
    texels = image.widened(stored.view("u1")).view(image.dtype)
    assert texels.tolist() == read == image.as_stored(texels).tolist()


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Three additions, of which the host undoes the second, and then a broken launch."""
    folder, x = tmp_path_factory.mktemp("steps") / "Replay", np.ones(16, "f4")
    other = STEP.replace("+=", "-=")
    for number, (source, by, before) in enumerate(
        [(STEP, 1e-7, x), (other, 1, x + np.float32(1e-7)), (STEP, 0.5, 3 * x), (STEP, 1, x)]
    ):
        after = before + np.float32(by if source is STEP else -by)
        arguments = Memory(0, before, after), np.float32(by)
        last = intercepted(folder, source, "step_", ([16], [0], [0]), *arguments, number=number)
    (last / "Argument1.bin").unlink()
    return folder


def test_shadows_are_carried_between_programs_until_the_host_steps_in(steps):
    result = analysed(steps, launches="0-2")
    carried, fresh = result.outputs["x"], result.outputs["x_2"]
    np.testing.assert_allclose(carried.error, 2.0**-23 - float(np.float32(1e-7)), rtol=1e-7)
    assert (fresh.value == 3.5).all() and "afresh in `x_2`" in said(result, "inputs")
    assert set(result.sites.file.values) == {"step_.cl", "step__2.cl"}
    assert not analysed(steps, launches=1).outputs["x"].error.any()
    with pytest.raises(fpviz.Error, match="Enqueue_3_step_"):
        workload.load(steps)
    with pytest.raises(fpviz.Error, match="from 0 to 3"):
        workload.load(steps, launches=[9])


def test_triage_ranks_kernels_and_tells_of_launches_that_fail(steps, capsys):
    table = fpviz.triage(steps)
    assert table.launches.values.tolist() == [3, 1] and table.analysed.values.tolist() == [2, 1]
    assert table.error[0] == pytest.approx(2.0**-23 - 1e-7, rel=1e-5) and table.error[1] == 0
    assert table.worst_launch[0] == 0 and "Launch 3" in table.failure.values[0]
    assert table.seconds[table.time_rank == 1] == table.seconds.max() > 0
    assert main(["triage", str(steps), "--launch", "0", "--json", "--max-error", "1e-9"]) == 1
    assert json.loads(capsys.readouterr().out)["kernels"][0]["name"] == "step_"
    assert main(["triage", str(steps), "--per-kernel", "1"]) == 0
    assert "1 of 3" in (printed := capsys.readouterr().out) and "--launch 0" in printed


def test_an_arena_of_floats_and_doubles_is_cut_between_them(tmp_path):
    source = "__kernel void f(__global float *a, __global double *b) { *b = *a *= 3; }"
    before, after = (np.frombuffer(struct.pack("ffd", *v), "u1") for v in ((1, 7, 0), (3, 7, 3)))
    arguments = Memory(0, before, after), Memory(0, before, after, start=8)
    loaded = workload.load(intercepted(tmp_path, source, "f", ([1], [1], [0]), *arguments))
    assert [each.contents().tolist() for each in loaded.buffers.values()] == [[1, 7], [0]]


MODULE = """struct View { __global float *x; };
__kernel void inside(View view) { *view.x += 1; }
__kernel void total(__global float *x) {
  x[get_global_id(0)] = sub_group_reduce_add(x[get_global_id(0)]);
}
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder, tools = tmp_path_factory.mktemp("module"), toolchain.ensure()
    (folder / "total.clcpp").write_text(MODULE)
    options = "--no-default-config --target=spir64 -O1 -g -c -emit-llvm total.clcpp -o total.bc"
    tool(tools.clang, *options.split(), folder=folder)
    tool(tools.llvm_spirv, "--spirv-ext=+all", "total.bc", "-o", "total.spv", folder=folder)
    return folder / "total.spv"


def test_spirv_is_linked_to_sources_at_a_chosen_sub_group_size(module, tmp_path):
    x = np.arange(16, dtype="f4")
    memory = Memory(0, x, x.reshape(-1, 4).sum(axis=1).repeat(4))
    folder = intercepted(tmp_path, module.read_bytes(), "total", ([16], [16], [0]), memory)
    result = analysed(folder, sub_group_size=4, source_dirs=[module.parent])
    assert result.provenance.sources["total.clcpp"] == MODULE
    assert "very bits" in said(result, "replay")
    assert workload.load(folder).program.headers[0].text != MODULE
    shutil.copy(module.with_suffix(".clcpp"), tmp_path)
    assert workload.load(folder).program.headers[0].text == MODULE


def test_a_pointer_that_the_layer_did_not_follow_is_refused(module, tmp_path):
    folder = intercepted(tmp_path, module.read_bytes(), "inside", ([1], [0], [0]), np.uint64(4096))
    with pytest.raises(fpviz.Error, match=r"pointer inside a struct.*fpviz capture"):
        workload.load(folder)


@pytest.mark.parametrize("suffix", [".spv", ".bc"])
def test_a_module_is_a_target_by_itself(module, suffix):
    loaded = workload.load(module.with_suffix(suffix), kernel="total", sub_group_size=8)
    assert loaded.invented and f'source = "total{suffix}"\nsub_group_size = 8' in loaded.text


def test_specialisation_constants_become_plain_ones(tmp_path):
    def assembled(decorations, constants):
        head = "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n"
        text = f"{head}{decorations}\n%1 = OpTypeFloat 32\n%2 = OpTypeBool\n{constants}\n"
        (tmp_path / "a.txt").write_text(text)
        assembler = toolchain.ensure().llvm_spirv.with_name("spirv-as")
        tool(assembler, "--preserve-numeric-ids", "a.txt", "-o", "a.spv", folder=tmp_path)
        return (tmp_path / "a.spv").read_bytes()

    if not toolchain.ensure().llvm_spirv.with_name("spirv-as").exists():
        pytest.skip("This toolchain has no SPIR-V assembler.")
    open_ = assembled(
        "OpDecorate %3 SpecId 7\nOpDecorate %4 SpecId 8",
        "%3 = OpSpecConstant %1 1.0\n%4 = OpSpecConstantFalse %2",
    )
    closed = assembled("", "%3 = OpConstant %1 2.5\n%4 = OpConstantTrue %2")
    assert specialised(open_, {7: struct.pack("f", 2.5), 8: b"\1"}) == closed


def test_untouched_memory_does_not_hide_an_error(tmp_path):
    before = np.float32([1, 1e30])
    arguments = Memory(0, before, before + np.float32([1e-7, 0])), np.float32(1e-7)
    result = analysed(intercepted(tmp_path, STEP, "step_", ([1], [0], [0]), *arguments))
    exact = 1 + float(np.float32(1e-7))
    assert result.error == pytest.approx((2.0**-23 + 1 - exact) / exact)
