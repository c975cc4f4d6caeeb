"""Samplers, global offsets and conditions in a launch."""

import numpy as np
import pytest

import fpviz
from fpviz.workload import load
from fpviz.workload.samplers import sampler_bytes


def test_a_sampler_has_the_bits_that_the_compiler_gives_its_flags(write_case):
    flags = "CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR"
    source = f"__kernel void f(__global uint *y) {{ y[0] = {flags}; }}"
    y = fpviz.analyze(write_case(source, 1, y=np.zeros(1, "u4")), samples=0).outputs["y"]
    assert sampler_bytes(flags.lower(), "") == y.value.values.tobytes()
    plain = "CLK_NORMALIZED_COORDS_FALSE|CLK_ADDRESS_NONE|CLK_FILTER_NEAREST"
    assert sampler_bytes("CLK_ADDRESS_NONE", "") == sampler_bytes(plain, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "is a sampler. Give its flags"),
        ("s = 18", "is a sampler. Give its flags"),
        ("s = 'CLK_FILTER_LINEA'", r"case.toml:\d+: launch\[1\].args.s.*'CLK_FILTER_LINEAR'"),
        ("s = 'CLK_FILTER_LINEAR | CLK_FILTER_NEAREST'", "cannot have both"),
        ("s = 'CLK_ADDRESS_REPEAT'", "needs CLK_NORMALIZED_COORDS_TRUE"),
    ],
)
def test_invalid_samplers_are_refused(write_case, arguments, message):
    source = "__kernel void f(sampler_t s, __global float *y) { y[0] = 1; }"
    case = write_case(source, 1, workload=f"args = {{ {arguments} }}", y=np.zeros(1, "f4"))
    with pytest.raises(fpviz.Error, match=message):
        load(case)


@pytest.mark.one_device
def test_an_offset_moves_the_ids_in_every_batch(write_case, device):
    source = """
    __kernel void f(__global float4 *y) {
      y[get_global_linear_id()] = 0.5f * (float4)(get_global_id(0), get_global_id(1),
                                                  get_global_offset(1), get_group_id(1));
    }"""
    y, header = np.zeros((512, 256, 4), "f4"), 'options = "-cl-std=CL3.0"'
    case = write_case(source, (256, 512), (16, 2), header=header, workload="offset = [3, 5]", y=y)
    result = fpviz.analyze(case, device, samples=0)
    rows, columns = np.indices((512, 256))
    expected = np.stack([columns + 3, rows + 5, 0 * rows + 5, rows // 2], axis=-1) / 2
    np.testing.assert_array_equal(result.outputs["y"].value, expected)
    assert result.faithful


@pytest.mark.parametrize(
    ("offset", "message"), [("[1, 1]", "as many"), ("-1", "too small"), ("'2 ** 31'", "at most")]
)
def test_invalid_offsets_are_refused(write_case, offset, message):
    source = "__kernel void f(__global float *y) { y[0] = 1; }"
    with pytest.raises(fpviz.Error, match=message):
        load(write_case(source, 1, workload=f"offset = {offset}", y=np.zeros(1, "f4")))


def test_a_launch_runs_only_when_it_is_asked_to(write_case):
    source = "__kernel void f(__global float *y, int k) { y[k] = k; }"

    def loaded(when):
        launch = f"when = '{when}'\nargs = {{ k = 'step' }}"
        return load(write_case(source, 1, header="steps = 5", workload=launch, y=np.zeros(5, "f4")))

    assert [launch.step for launch in loaded("step % 2").launches] == [1, 3]
    with pytest.raises(fpviz.Error, match="No launch writes"):
        loaded("step > 4")
