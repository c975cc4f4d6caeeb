"""Finding and fetching the toolchain. The fetch is rattler's own, from a channel on loopback."""

import hashlib
import http.server
import io
import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from fpviz.compiler import toolchain
from fpviz.compiler.toolchain import caches, drivers, packages
from fpviz.errors import Cancelled, Error
from fpviz.monitor import Monitor

VENDORS = "etc/OpenCL/vendors"
PACKAGES = {
    "clang-19": ("19.1.7", {"bin/clang-19": "#!/bin/sh\n"}),
    "libllvm19": ("19.1.7", {"lib/libLLVM.so.19.1": "llvm"}),
    "llvm-spirv-19": ("19.1.13", {"bin/llvm-spirv-19": "#!/bin/sh\n"}),
    "binutils": ("2.46", {"bin/ld": "#!/bin/sh\n", "bin/target.cfg": "--sysroot=/prefix/sysroot"}),
    "pocl-cpu": ("7.1", {"lib/libpocl.so.2": "pocl", f"{VENDORS}/p.icd": "/old/lib/libpocl.so.2"}),
    "intel-opencl-rt": (
        "2025.3.2",
        {"lib/cpu/libintelocl.so": "intel", f"{VENDORS}/i.icd": "/old/lib/cpu/libintelocl.so\n"},
    ),
}
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's runtime is x86-64's")


def write_channel(folder):
    records = {}
    (folder / packages.subdir()).mkdir(parents=True)
    for name, (version, files) in PACKAGES.items():
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
        index["subdir"] = packages.subdir()
        members = files | {"info/index.json": json.dumps(index), "info/files": "\n".join(files)}
        if name == "binutils":
            members["info/has_prefix"] = "/prefix text bin/target.cfg"
        path = folder / packages.subdir() / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, text in members.items():
                entry = tarfile.TarInfo(member)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        records[path.name] = index | {"size": path.stat().st_size, "sha256": digest}
    (folder / "noarch").mkdir()
    for subdir, listed in ((packages.subdir(), records), ("noarch", {})):
        repodata = {"info": {"subdir": subdir}, "packages": listed}
        (folder / subdir / "repodata.json").write_text(json.dumps(repodata))


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".tar.bz2"):
            self.server.downloads.append(Path(self.path).name.rsplit("-", 2)[0])
            if "pocl" in self.path and not self.server.released.is_set():
                self.server.released.wait(30)
                return
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A machine that has nothing, and whose channel is a port of ours on which nobody listens."""
    for name in ("CONDA_PREFIX", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "FPVIZ_NO_INTEL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path / "usr/bin"))
    monkeypatch.setenv("OPENCL_VENDOR_PATH", str(tmp_path / "usr" / VENDORS))
    monkeypatch.setenv("FPVIZ_HOME", str(tmp_path / "fpviz-höme"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FPVIZ_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}/channel")
        yield tmp_path / "fpviz-höme"


@pytest.fixture
def channel(home, tmp_path, monkeypatch):
    write_channel(tmp_path / "served/channel")
    handler = partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.downloads, server.released = [], threading.Event()
        server.released.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FPVIZ_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        yield server
        server.released.set()
        server.shutdown()


def install(prefix, *names):
    for name in names:
        for member, text in PACKAGES[name][1].items():
            (prefix / member).parent.mkdir(parents=True, exist_ok=True)
            (prefix / member).write_text(text.replace("/old", str(prefix)))
            (prefix / member).chmod(0o755)


def loaded_drivers():
    folder = Path(toolchain.ensure().environment()["OCL_ICD_VENDORS"])
    return [entry.read_text().strip() for entry in sorted(folder.iterdir())]


def make_read_only(folder, monkeypatch):
    access = os.access  # Root ignores modes, so the answer is given for it.
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode: (
            access(path, mode) and not (mode & os.W_OK and Path(path).is_relative_to(folder))
        ),
    )


def test_a_first_run_fetches_once_and_says_what_it_costs(
    channel, home, tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    found = toolchain.ensure()
    for path in (found.clang, found.libllvm, found.llvm_spirv):
        assert path.is_file() and path.is_relative_to(home)
    output = capfd.readouterr()
    assert not output.out and "MB on disk" in output.err and "FPVIZ_HOME" in output.err
    assert not (tmp_path / "user").exists() and not list(home.rglob("downloads"))
    channel.downloads.clear()
    assert toolchain.ensure() == found
    assert not channel.downloads and not capfd.readouterr().err


@x86_only
def test_intels_licence_is_named_and_a_refusal_is_remembered(channel, capfd):
    toolchain.prepare(intel=False)
    assert [drivers.family(library) for library in loaded_drivers()] == ["libpocl"]
    assert "intel-opencl-rt" not in channel.downloads and "Intel" not in capfd.readouterr().err
    channel.downloads.clear()
    toolchain.prepare()
    assert channel.downloads == ["intel-opencl-rt"] and len(loaded_drivers()) == 2
    said = capfd.readouterr().err
    assert "License Agreement" in said and "FPVIZ_NO_INTEL=1" in said and "--no-intel" in said


def test_a_variable_does_without_intel(channel, monkeypatch):
    monkeypatch.setenv("FPVIZ_NO_INTEL", "1")
    assert len(loaded_drivers()) == 1 and "intel-opencl-rt" not in channel.downloads


@x86_only
def test_intel_is_left_out_of_a_path_that_it_cannot_run_from(channel, home, monkeypatch, capfd):
    toolchain.ensure()
    monkeypatch.setenv("FPVIZ_HOME", str(home.rename(home.with_name("with space"))))
    assert [drivers.family(library) for library in loaded_drivers()] == ["libpocl"]
    monkeypatch.setenv("FPVIZ_HOME", str(home.with_name("another space")))
    assert len(loaded_drivers()) == 1 and channel.downloads.count("intel-opencl-rt") == 1
    assert "path with a space" in capfd.readouterr().err


def test_the_linkers_sysroot_is_relative(channel):
    configuration = toolchain.ensure().clang.with_name("target.cfg")
    assert configuration.read_text() == "--sysroot=<CFGDIR>/../sysroot"


@pytest.mark.parametrize("active", [True, False])
def test_a_whole_conda_environment_needs_no_fetch(tmp_path, home, monkeypatch, active):
    prefix = tmp_path / ("conda" if active else "python")
    install(prefix, *PACKAGES)
    (prefix / "conda-meta").mkdir()
    if active:
        monkeypatch.setenv("CONDA_PREFIX", str(prefix))
    found = toolchain.ensure()
    assert found.clang == prefix / "bin/clang-19" and not home.exists()
    assert found.environment()["LD_LIBRARY_PATH"].split(":")[0] == str(prefix / "lib")


@x86_only
def test_only_what_the_system_lacks_is_fetched(channel, tmp_path):
    install(tmp_path / "usr", "clang-19", "libllvm19", "llvm-spirv-19", "pocl-cpu")
    assert toolchain.ensure().clang == tmp_path / "usr/bin/clang-19"
    assert channel.downloads == ["intel-opencl-rt"]
    toolchain.prepare(standalone=True)
    assert sorted(channel.downloads) == sorted(PACKAGES)


def test_the_systems_essentials_are_enough_offline(tmp_path, capfd):
    install(tmp_path / "usr", "clang-19", "libllvm19", "pocl-cpu")
    assert toolchain.ensure().libllvm == tmp_path / "usr/lib/libLLVM.so.19.1"
    assert "Going on without llvm-spirv" in capfd.readouterr().err
    with pytest.raises(Error, match=r"llvm-spirv.*fpviz setup"):
        _ = toolchain.ensure().llvm_spirv
    assert not capfd.readouterr().err  # It does not try again on every run.


def test_an_offline_first_run_names_the_remedy():
    with pytest.raises(Error, match=r"(?s)out of reach.*FPVIZ_HOME=FOLDER fpviz setup"):
        toolchain.ensure()


def test_space_is_checked_before_any_download(channel, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=200 * 10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(Error, match=r"(?s)needs \d+ MB.*200 MB are free.*FPVIZ_HOME"):
        toolchain.ensure()
    assert not channel.downloads


def test_an_interrupted_fetch_goes_on_from_where_it_stopped(channel, home):
    class Impatient(Monitor):
        def raise_if_cancelled(self):
            if list(home.glob("toolchain/*/clang*/bin/clang-19")):
                raise Cancelled("Cancelled.")

    channel.released.clear()
    with pytest.raises(Cancelled):
        toolchain.ensure(Impatient())
    next(home.glob("toolchain/*/clang*/bin/clang-19")).unlink()
    channel.released.set()
    assert toolchain.ensure().clang.is_file() and not toolchain.ensure().lacking()
    assert channel.downloads.count("clang-19") == 1


def test_a_damaged_download_is_never_installed(channel, tmp_path):
    archive = next((tmp_path / "served").rglob("pocl*"))
    whole = archive.read_bytes()
    archive.write_bytes(next((tmp_path / "served").rglob("binutils*")).read_bytes())
    with pytest.raises(Error, match="fpviz setup"):
        toolchain.ensure()
    archive.write_bytes(whole)
    assert not toolchain.ensure().lacking()


def test_runs_that_start_together_fetch_once(channel):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: toolchain.ensure(), range(2))
    assert first == second and len(channel.downloads) == len(set(channel.downloads))


def test_a_prepared_folder_works_elsewhere_and_read_only(channel, home, tmp_path, monkeypatch):
    toolchain.prepare()
    moved = home.rename(tmp_path / "mounted")
    monkeypatch.setenv("FPVIZ_HOME", str(moved))
    make_read_only(moved, monkeypatch)
    channel.downloads.clear()
    assert all(Path(library).is_relative_to(moved) for library in loaded_drivers())
    cache = Path(toolchain.ensure().environment()["POCL_CACHE_DIR"])
    assert not cache.is_relative_to(moved) and cache.parent.parent.stat().st_mode & 0o077 == 0
    assert not channel.downloads


def test_a_read_only_folder_that_was_not_prepared_says_so(home, monkeypatch):
    home.mkdir()
    make_read_only(home, monkeypatch)
    with pytest.raises(Error, match=r"(?s)cannot be written to.*fpviz setup"):
        toolchain.ensure()


def test_the_users_drivers_stay_visible_and_none_shows_twice(tmp_path, monkeypatch):
    install(tmp_path / "python", *PACKAGES)
    install(tmp_path / "own", "pocl-cpu")
    system = tmp_path / "usr" / VENDORS
    system.mkdir(parents=True)
    (system / "nvidia.icd").write_bytes(b"libnvidia-opencl.so.1\r\n")
    (system / "stale.icd").write_text("/gone/libintelocl.so")
    (system / "empty.icd").touch()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "own" / VENDORS))
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libamdocl64.so:libnvidia-opencl.so.1")
    loaded = loaded_drivers()
    assert sorted(map(drivers.family, loaded)) == [
        "libamdocl64",
        "libintelocl",
        "libnvidia-opencl",
        "libpocl",
    ]
    assert str(tmp_path / "own/lib/libpocl.so.2") in loaded and "/gone/libintelocl.so" not in loaded

    # A worker that asks again, inside the environment that it was given, gets the same.
    environment = toolchain.ensure().environment()
    assert "OCL_ICD_FILENAMES" not in environment
    monkeypatch.setattr(os, "environ", environment)
    assert toolchain.ensure().environment() == environment


def test_every_cache_is_in_the_home(tmp_path, home, monkeypatch):
    install(tmp_path / "python", *PACKAGES)
    environment = toolchain.ensure().environment()
    for name in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"):
        assert Path(environment[name]).is_relative_to(home)
    assert environment["PYOPENCL_NO_CACHE"] == "1"


def test_the_oldest_cache_entries_go_whole_and_those_in_use_stay(tmp_path):
    ages = {"pocl/AB/old": 9000, "nvidia/0/1": 8000, "pocl/AB/newer": 7000, "pocl/CD/in-use": 0}
    for entry, age in ages.items():
        for name in ("program.bc", "kernel/code.so"):
            path = tmp_path / "drivers" / entry / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(bytes(500))
            os.utime(path, (time.time() - age,) * 2)
    for limit, kept in ((2500, ["pocl/AB/newer", "pocl/CD/in-use"]), (0, ["pocl/CD/in-use"])):
        caches.trim(tmp_path, limit)
        assert [entry for entry in ages if (tmp_path / "drivers" / entry).exists()] == kept


@pytest.mark.parametrize(("system", "route"), [("win32", "WSL 2"), ("darwin", "virtual machine")])
def test_other_systems_are_told_the_route(monkeypatch, system, route):
    monkeypatch.setattr(sys, "platform", system)
    with pytest.raises(Error, match=route):
        toolchain.ensure()


def test_other_processors_are_told_the_route(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(Error, match=r"(?s)riscv64.*from your distribution"):
        toolchain.ensure()


def test_a_warm_start_imports_nothing_heavy(channel):
    toolchain.ensure()
    script = (
        "import sys, fpviz.compiler.toolchain as toolchain; toolchain.ensure().environment();"
        "print({'numpy', 'rattler', 'rich', 'filelock', 'pyopencl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
