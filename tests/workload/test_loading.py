"""Workload files, from their text to launches that are bound to compiled kernels."""

import struct

import pytest

from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor
from fpviz.workload import load, samples

SOURCE = """
typedef struct { float2 scale; char tag; long count; } Setup;
__kernel void advance(__global const float *u, __global float *v, int n) {
  v[get_global_id(0)] = u[get_global_id(0)] / n;
}
__kernel void mixed(__global float *u, __global int *v, __local float4 *scratch,
                    float3 axis, Setup setup, ulong big) {
  scratch[0] = (float4)(axis, setup.scale.y);
  u[0] = scratch[0].w + setup.tag + setup.count;
  v[0] = big;
}
"""

WORKLOAD = """\
source = "k.cl"
steps = 1

[params]
n = 64

[buffers]
u = { shape = ["n"], fill = "normal(0, 1)" }
v = { shape = ["n"] }

[[launch]]
kernel = "advance"
global = ["n"]
"""

MIXED = WORKLOAD.replace("advance", "mixed") + (
    '[launch.args]\nscratch = "local(n / 2)"\naxis = [1, "n", 0.5]\nbig = "2 ** 64 - 1"\n'
    "setup = { scale = 2, tag = -1, count = 5 }\n"
)


@pytest.fixture
def write(tmp_path):
    def write(workload=WORKLOAD, source=SOURCE):
        (tmp_path / "k.cl").write_text(source)
        (tmp_path / "w.toml").write_text(workload)
        return tmp_path / "w.toml"

    return write


def test_arguments_take_the_buffer_or_parameter_of_their_name(write):
    workload = load(write(), params={"n": "2 ** 7"})
    [launch] = workload.launches
    assert (launch.global_size, launch.local_size) == ((128,), (64,))
    assert launch.arguments == ("u", "v", struct.pack("i", 128))
    assert (workload.params, workload.outputs) == ({"n": 128}, {"v": "v"})
    assert workload.buffers["u"].size == 512 and not workload.invented and not workload.notes


def test_vectors_structs_and_local_memory_are_laid_out_as_in_c(write):
    workload = load(write(MIXED))
    assert workload.launches[0].arguments[2:] == (
        32 * 16,
        struct.pack("3f4x", 1, 64, 0.5),
        struct.pack("2fb7xq", 2, 2, -1, 5),
        b"\xff" * 8,
    )
    assert workload.outputs == {"u": "u"}
    assert "fpviz chose local = [64]" in workload.notes[0]


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [(1, {"u": "v"}), (2, {"u": "u", "v": "v"}), (3, {"u": "v", "v": "u"})],
)
def test_buffers_swap_after_every_step(write, steps, outputs):
    text = WORKLOAD.replace("steps = 1", f'steps = {steps}\nswap = [["u", "v"]]')
    workload = load(write(text + 'args = { n = "step + 1" }'))
    expected = [(*names, struct.pack("i", n)) for n, names in enumerate(["uv", "vu", "uv"], 1)]
    assert [launch.arguments for launch in workload.launches] == expected[:steps]
    assert workload.outputs == outputs


def test_three_buffers_rotate(write):
    text = WORKLOAD.replace("steps = 1", 'steps = 3\nswap = [["old", "u", "v"]]')
    workload = load(write(text.replace("[buffers]", '[buffers]\nold = { shape = "n" }')))
    pairs = [launch.arguments[:2] for launch in workload.launches]
    assert pairs == [("u", "v"), ("v", "old"), ("old", "u")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stpes", r"w\.toml:2: stpes: Unknown key\. Did you mean 'steps'"),
        ("fill", "fil", r"w\.toml:8: buffers\.u\.fil: .*'fill'"),
        ("global", "Global", r"w\.toml:13: launch\[1\]\.Global: .*'global'"),
        ("[[launch]]", "[[launches]]", "Did you mean 'launch'"),
        ("steps = 1", "steps =\u00a01", r"w\.toml:2: .*NO-BREAK SPACE"),
        ("[params]", "[constants]\nk = 1\n[params]", "CUDA"),
        ("global", "grid", "'block' is missing"),
        ("global", "shared_bytes = 4\nglobal", "CUDA"),
        ('global = ["n"]', "", "'global' is missing"),
        ('global = ["n"]', "global = [n]", r"w\.toml:13: .*need quotes"),
        ('global = ["n"]', 'global = ["m"]', r"w\.toml:13: launch\[1\]\.global: .*'m'"),
        ('global = ["n"]', "global = [2147483648]", "at most"),
        ('global = ["n"]', "global = [64]\nlocal = [48]", r"round_up\(64, 48\)"),
        ('global = ["n"]', "global = [64]\nlocal = [8, 8]", "as many"),
        ('global = ["n"]', "global = [64]\nsteps = 2", "move it above"),
        ('global = ["n"]', "global = [64]\nargs = { N = 2 }", "Did you mean 'n'"),
        ('global = ["n"]', "global = [64]\nargs = { n = 2.5 }", "2.5 is not a whole number"),
        ('global = ["n"]', "global = [64]\nargs = { n = 3e9 }", "does not fit int32"),
        ('global = ["n"]', "global = [64]\nargs = { u = 1 }", "is a pointer"),
        ("steps = 1\n\n[params]", "[params]\nsteps = 5", "Nothing uses this"),
        ("[params]", "[params]\nstep = 0.1", "Rename the parameter"),
        ("steps = 1", "steps = 1000000000", "at most 100,000 launches"),
        ("steps = 1", 'swap = ["u", "v"]', "list of pairs"),
        ("steps = 1", 'swap = [["u", "w"]]', "no buffer 'w'"),
        ("steps = 1", 'outputs = ["u"]', "No launch writes"),
        ("steps = 1", 'options = "-cl-fast-math"', "options: .*'-cl-fast-relaxed-math'"),
        ("k.cl", "kk.cl", r"w\.toml:1: source: .*Did you mean 'k\.cl'"),
        ("k.cl", "k.npy", "is data"),
        ("advance", "advanse", "Did you mean 'advance'"),
        ('kernel = "advance"', "", "advance, mixed"),
        ("[buffers]", "[buffers]\nspare = { shape = 1 }", "No launch uses"),
        ("v = {", "V = {", "no buffer 'v'.*Did you mean 'V'"),
    ],
)
def test_a_mistake_names_its_place_and_the_fix(write, old, new, message):
    with pytest.raises(Error, match=message) as caught:
        load(write(WORKLOAD.replace(old, new)))
    assert caught.value.file == "w.toml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", count = 5", "", "'count' of Setup has no value"),
        ("tag = -1", "tag = 200", "'tag', 200 does not fit"),
        ("scale = 2", "scale = 1e-60", "underflows"),
        (", 0.5]", "]", "takes 3 value"),
        ('"local(n / 2)"', "32", r"local\(64\)"),
    ],
)
def test_values_are_checked_against_their_types(write, old, new, message):
    with pytest.raises(Error, match=message):
        load(write(MIXED.replace(old, new)))


def test_kernel_names_a_launch_but_never_drops_one(write):
    unnamed = write(WORKLOAD.replace('kernel = "advance"', ""))
    assert load(unnamed, kernel="advance").launches[0].kernel == "advance"
    with pytest.raises(Error, match="Leave --kernel out"):
        load(write(), kernel="mixed")


def test_sources_are_joined_and_compiled_with_the_options(write, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "real.h").write_text("typedef REAL real;")
    (tmp_path / "parts" / "first.cl").write_text('#include "real.h"')
    head = 'source = ["parts/first.cl", "k.cl"]\noptions = "-I parts -DREAL=float -DN={n}"'
    path = write(WORKLOAD.replace('source = "k.cl"', head), SOURCE.replace("float *", "real *"))
    workload = load(path, defines=["REAL=double"])
    compilation = workload.program.compilation
    assert [source.name for source in compilation.sources] == ["parts/first.cl", "k.cl"]
    assert compilation.options == ("-Iparts", "-DN=64", "-DREAL=double")
    assert workload.buffers["u"].contents().dtype == "f8"


def test_files_saved_on_windows_load_alike(write, tmp_path):
    clean = load(write())
    for path in tmp_path.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    saved = load(tmp_path / "w.toml")
    assert saved.program.compilation == clean.program.compilation
    assert (saved.text, saved.launches) == (clean.text, clean.launches)
    (tmp_path / "k.cl").write_bytes("// Ångström\n".encode("latin-1") + SOURCE.encode())
    assert load(tmp_path / "w.toml").launches == clean.launches


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("k.cl", "../k.cl"),
        ("k.cl", "link/k.cl"),
        ('fill = "normal(0, 1)"', 'file = "../u.csv"'),
        ('fill = "normal(0, 1)"', 'file = "link/u.csv"'),
        ("steps = 1", 'options = "-Ilink"'),
    ],
)
def test_a_confined_workload_stays_in_its_folder(write, tmp_path, old, new):
    write()
    (tmp_path / "u.csv").write_text("1.5\n" * 64)
    inner = tmp_path / "upload"
    inner.mkdir()
    (inner / "link").symlink_to(tmp_path)
    (inner / "k.cl").write_text(SOURCE)
    (inner / "w.toml").write_text(WORKLOAD.replace(old, new))
    assert load(inner / "w.toml").outputs == {"v": "v"}
    with pytest.raises(Error, match="outside the workload's folder"):
        load(inner / "w.toml", confined=True)


def test_edits_stand_in_for_files(write, tmp_path):
    write()
    edits = {tmp_path / "new.toml": WORKLOAD, tmp_path / "k.cl": SOURCE.replace("int n", "long n")}
    workload = load(tmp_path / "new.toml", edits=edits, confined=True)
    assert workload.launches[0].arguments[2] == struct.pack("q", 64)
    assert workload.program.compilation.confined
    assert (tmp_path / "k.cl").read_text() == SOURCE and not (tmp_path / "new.toml").exists()


def test_targets(write, tmp_path, monkeypatch):
    write()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nbody").write_bytes(b"\x7fELF\0")
    assert load("nbody").program.compilation.folder == samples()["nbody"].folder
    for target, message in (("varience", "'variance'"), ("w.tml", r"'w\.toml'"), (".", "a folder")):
        with pytest.raises(Error, match=message):
            load(target)


def test_loading_can_be_cancelled(write):
    monitor = Monitor()
    monitor.cancel()
    with pytest.raises(Cancelled):
        load(write(), monitor=monitor)
