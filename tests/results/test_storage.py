"""Saved results: the round trip, the atomic write, and files that are not what they seem."""

import dataclasses
import errno
import json
import os

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from fpviz import Result, load
from fpviz.errors import Error
from tests.support.awkward_results import awkward_result, output


def assert_same(actual, expected):
    if isinstance(expected, xr.Dataset):
        xr.testing.assert_identical(actual, expected)
        for name, variable in expected.variables.items():
            if variable.dtype.kind in "fiub":
                assert actual[name].dtype == variable.dtype
                assert actual[name].values.tobytes() == variable.values.tobytes()
    elif dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert_same(tuple(actual.items()), tuple(expected.items()))
    elif isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert type(actual) is type(expected) and actual == expected


@pytest.fixture
def saved(tmp_path):
    Result.save(dataclasses.replace(awkward_result(), variants=()), tmp_path / "result.nc")
    return tmp_path / "result.nc"


@pytest.mark.parametrize(
    "result",
    [
        awkward_result(),
        awkward_result(rows=()),
        awkward_result(file="latin\udce9.cl"),
        dataclasses.replace(awkward_result(), outputs={}, faithful=None, seconds={}, variants=()),
    ],
    ids=["whole", "no sites", "undecodable name", "early stage"],
)
def test_a_result_comes_back_bit_for_bit(tmp_path, result):
    result.save(tmp_path / "résultat 1.nc")
    assert_same(load(tmp_path / "résultat 1.nc"), result)
    assert [path.name for path in tmp_path.iterdir()] == ["résultat 1.nc"]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    st.dictionaries(
        st.text(),
        arrays.arrays(
            st.sampled_from(["f2", "f4", "f8", "i1", "u8", "?"]),
            arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
        ),
        max_size=4,
    )
)
def test_any_output_comes_back(tmp_path_factory, values):
    outputs = {name: output(value, 0.5) for name, value in values.items()}
    result = dataclasses.replace(awkward_result(), outputs=outputs, variants=())
    path = tmp_path_factory.mktemp("outputs") / "result.nc"
    Result.save(result, path)
    assert_same(load(path), result)


def test_other_netcdf_readers_get_the_same(saved):
    with xr.open_datatree(saved, engine="h5netcdf") as tree:
        assert tree.attrs["fpviz_format"] == 1
        assert tree["sites"]["op"].values.tolist() == ["mul", "sub", "div"]
        assert tree["outputs/y"].attrs["relative_error"] == 0.012
        assert tree["outputs/y"]["samples"].dims == ("sample", "axis_0", "axis_1")
        assert json.loads(tree["manifest"].item())["provenance"]["params"]["n"] == 64


def test_a_failed_save_harms_nothing(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before, result = saved.read_bytes(), awkward_result()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Error, match=r"result\.nc: No space left"):
        Result.save(result, saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
    assert_same(result, awkward_result())


def test_a_save_goes_through_a_link_and_keeps_the_mode(saved):
    saved.chmod(0o600)
    link = saved.with_name("link.nc")
    link.symlink_to(saved)
    Result.save(awkward_result(), link)
    assert link.is_symlink() and saved.stat().st_mode & 0o777 == 0o600 and load(saved).variants


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "a folder"), ("no/r.nc", "no folder"), ("pipe", "regular"), ("x" * 300, "too long")],
)
def test_a_bad_destination_is_named(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Error, match=cause):
        Result.save(awkward_result(), tmp_path / name)


def test_foreign_and_missing_files_are_refused(tmp_path):
    (tmp_path / "empty.nc").touch()
    (tmp_path / "text.nc").write_text("__kernel void k() {}")
    xr.Dataset({"a": ("x", [1])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("empty.nc", "text.nc", "other.nc"):
        with pytest.raises(Error, match="not an fpviz result"):
            load(tmp_path / name)
    with pytest.raises(Error, match="No such file"):
        load(tmp_path / "missing.nc")


def test_a_newer_format_asks_for_an_upgrade(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["fpviz_format"] = 2
    with pytest.raises(Error, match=r"version 2.*Upgrade"):
        load(saved)


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes()
    for size in (8, 100, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(Error, match="damaged or incomplete"):
            load(saved)


@pytest.mark.parametrize("content", [np.float64(19.25).tobytes(), b"made-up device"])
def test_a_changed_bit_is_noticed(saved, content):
    saved.write_bytes(saved.read_bytes().replace(content, bytes([content[0] ^ 1]) + content[1:]))
    with pytest.raises(Error, match="damaged"):
        load(saved)


def test_data_that_was_lost_does_not_read_as_zeros(saved):
    with h5py.File(saved, "r+") as file:
        del file["sites/local_bits_max"]
        file.create_dataset("sites/local_bits_max", (3,), "f8")
    with pytest.raises(Error, match="local_bits_max does not match its checksum"):
        load(saved)


@pytest.mark.parametrize(
    "kind", ["link", "group link", "soft link", "external", "virtual", "huge", "compressed"]
)
def test_no_data_is_taken_from_outside_the_file(saved, kind):
    other, raw = saved.with_name("other.nc"), saved.with_name("raw")
    other.write_bytes(saved.read_bytes())
    raw.write_bytes(bytes(24))
    name = "sites/line"
    with h5py.File(saved, "r+") as file:
        del file[name]
        if kind == "link":
            file[name] = h5py.ExternalLink(other, name)
        elif kind == "group link":
            del file["sites"]
            file["sites"] = h5py.ExternalLink(other, "sites")
        elif kind == "soft link":
            file["outside"] = h5py.ExternalLink(other, name)
            file[name] = h5py.SoftLink("/outside")
        elif kind == "external":
            file.create_dataset(name, (3,), "i8", external=[(raw, 0, 24)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((3,), "i8")
            layout[:] = h5py.VirtualSource(other, name, (3,))
            file.create_virtual_dataset(name, layout)
        elif kind == "huge":
            file.create_dataset(name, (2**40,), "i8", chunks=True)
        else:
            file.create_dataset(name, (3,), "i8", compression="gzip")
    with pytest.raises(Error, match=r"sites/\w+ .*(link|another file|more data|compressed)"):
        load(saved)


def test_a_result_whose_parts_disagree_is_refused(saved):
    result = awkward_result()
    for change, cause in (
        ({"sites": result.sites.drop_vars("op")}, "lack op"),
        ({"sites": result.sites.isel(site=[0])}, "a site that it does not have"),
        ({"seconds": {"native": "slow"}}, r"seconds\.native"),
    ):
        Result.save(dataclasses.replace(result, variants=(), **change), saved)
        with pytest.raises(Error, match=cause):
            load(saved)
