"""A tab's state, with no browser. Kernels are really compiled; the analysis is a stand-in."""

import asyncio
from dataclasses import replace
from functools import partial

import pytest

from fpviz.analysis import Settings
from fpviz.apps.dashboard.serving import notebook
from fpviz.apps.dashboard.state import on_request, run, uploads
from fpviz.apps.dashboard.state.menu import PASTED, UPLOADED
from fpviz.apps.dashboard.state.place import Place
from fpviz.apps.dashboard.state.service import Service
from fpviz.apps.dashboard.state.watching import follow
from fpviz.apps.dashboard.views.tabs import offered
from fpviz.apps.dashboard.widgets import summary
from fpviz.errors import Error
from fpviz.results.result import Finding, Inspection
from fpviz.results.saved import Caveat
from fpviz.studies.sweeps.study import STRESS
from tests.support import faults
from tests.support.made_up_results import made_up_result
from tests.support.tabs import rerun, type_into

SCALE = """__kernel void scale(__global const float *x, __global float *y) {
  y[get_global_id(0)] = 3.0f * x[get_global_id(0)];
}
"""
WORKLOAD = """source = "scale.cl"
[params]
n = 8
[buffers]
x = { shape = ["n"], fill = 1 }
y = { shape = ["n"] }
[[launch]]
kernel = "scale"
global = ["n"]
"""


def test_stages_show_as_they_arrive_and_keep_the_selection(open_tab, analysis):
    analysis.go.clear()
    tab = open_tab(wait=False)
    tab.until(lambda: tab.viewing.result is not None)
    assert tab.progress.running and not tab.viewing.result.variants and tab.viewing.selected == 2
    tab.viewing.select(7)
    analysis.go.set()
    tab.until()
    assert tab.viewing.result.variants and tab.viewing.selected == 7 and not tab.kernels.stale
    assert [workload.name for workload in analysis.workloads] == ["variance"]


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_cancelling_or_closing_stops_the_work_and_keeps_what_there_is(open_tab, analysis, stop):
    analysis.go.clear()
    tab = open_tab(wait=False)
    tab.until(lambda: tab.viewing.result is not None)
    tab.progress.cancel() if stop == "cancel" else tab.close()
    assert (
        analysis.stopped.wait(30) and tab.viewing.result is not None and tab.progress.error is None
    )


def test_tabs_share_a_finished_sample_and_nothing_else(open_tab, analysis):
    service = Service(None, Settings(), {}, trusted=True)
    first, second = open_tab(service=service), open_tab(service=service)
    type_into(first, "variance.cl", "sum / n", "sum / (n + 1)")
    first.viewing.select(9)
    assert len(analysis.workloads) == 1 and second.viewing.result is first.viewing.result
    assert (
        first.kernels.stale
        and not second.kernels.stale
        and second.viewing.selected == 2
        and not second.kernels.unsaved
    )


def test_edits_parameters_and_devices_make_results_stale_until_they_are_undone(open_tab):
    tab = open_tab()
    type_into(tab, "variance.cl", "sum / n", "sum / 2")
    assert tab.kernels.stale and tab.kernels.unsaved
    tab.revert("variance.cl")
    assert not tab.kernels.stale
    tab.kernels.set_parameter("n", "32")
    assert tab.kernels.stale
    tab.kernels.set_parameter("n", "256")
    assert not tab.kernels.stale
    tab.kernels.devices = (*tab.kernels.devices, replace(tab.kernels.devices[0], key="other"))
    tab.kernels.set_device("other")
    assert tab.kernels.stale


def test_typing_during_a_run_is_kept_and_makes_its_result_stale(open_tab, analysis):
    tab = open_tab()
    tab.run()
    type_into(tab, "variance.cl", "sum / n", "sum / 2")
    tab.until()
    assert tab.kernels.stale and "sum / 2" in tab.kernels.draft.files["variance.cl"].text


def test_edits_and_results_survive_picking_another_sample(open_tab, analysis):
    tab = open_tab()
    result = tab.viewing.result
    tab.choose("quadratic")
    tab.kernels.edit("variance", "variance.cl", "a late keystroke")
    tab.until()
    assert analysis.workloads[-1].name == "quadratic" and not tab.kernels.stale
    tab.choose("variance")
    assert tab.kernels.draft.files["variance.cl"].text == "a late keystroke"
    assert tab.viewing.result is result and tab.kernels.stale and not tab.progress.running


def test_a_parameter_changed_in_the_text_beats_an_earlier_input(open_tab, analysis):
    tab = open_tab()
    tab.kernels.set_parameter("n", "2 * 16")
    tab.kernels.set_parameter("rows", "64")
    type_into(tab, "variance.toml", "rows = 4096", "rows = 128")
    rerun(tab)
    assert analysis.workloads[-1].params == {"rows": 128, "n": 32, "offset": 1000.0}


def test_a_sample_keeps_its_workload_while_that_fits(open_tab, analysis):
    tab = open_tab()
    own = tab.kernels.draft.files["variance.toml"].text
    type_into(tab, "variance.cl", "sum / n", "sum / 2")
    tab.kernels.set_parameter("rows", "-1")
    rerun(tab)
    assert tab.progress.error and tab.kernels.draft.files["variance.toml"].text == own
    tab.kernels.set_parameter("rows", "")
    rerun(tab)
    assert analysis.workloads[-1].text == own and not tab.kernels.stale

    type_into(tab, "variance.cl", "", SCALE)
    rerun(tab)
    assert (
        analysis.workloads[-1].invented
        and "no longer fits" in tab.progress.notice
        and not tab.kernels.stale
    )
    assert tab.kernels.draft.files["variance.toml"].text == analysis.workloads[-1].text
    tab.revert("variance.cl")
    rerun(tab)
    assert tab.kernels.draft.files["variance.toml"].text == analysis.workloads[-1].text == own


def test_a_compile_error_has_its_line_and_loses_nothing(open_tab):
    tab = open_tab()
    result = tab.viewing.result
    type_into(tab, "variance.cl", "sum += v", "sum += oops")
    before = dict(tab.kernels.draft.files)
    rerun(tab)
    line = before["variance.cl"].text.split("oops")[0].count("\n") + 1
    assert (tab.progress.error.file, tab.progress.error.line) == (
        "variance.cl",
        line,
    ) and "oops" in str(tab.progress.error)
    assert tab.kernels.draft.files == before and tab.viewing.result is result and tab.kernels.stale


def test_a_pasted_kernel_gets_a_starter_that_is_kept_once_edited(open_tab, analysis):
    tab = open_tab()
    tab.choose(PASTED)
    rerun(tab)
    assert "Paste a kernel" in str(tab.progress.error)
    type_into(tab, "kernel.cl", "", SCALE)
    rerun(tab)
    assert analysis.workloads[-1].invented and not tab.kernels.stale
    mine = WORKLOAD.replace("scale.cl", "kernel.cl")
    type_into(tab, "kernel.toml", "", mine)
    type_into(tab, "kernel.cl", "scale", "renamed")
    rerun(tab)
    assert (
        tab.progress.error.file == "kernel.toml"
        and tab.kernels.draft.files["kernel.toml"].text == mine
    )
    rerun(tab, new_starter=True)
    assert tab.progress.error is None and analysis.workloads[-1].launches[0].kernel == "renamed"


def test_one_of_several_pasted_kernels_can_be_picked(open_tab, analysis):
    tab = open_tab()
    tab.choose(PASTED)
    type_into(tab, "kernel.cl", "", SCALE + SCALE.replace("scale", "second"))
    rerun(tab)
    assert (tab.kernels.draft.kernels, tab.kernels.draft.kernel) == (("scale", "second"), "scale")
    tab.set_kernel("second")
    tab.until()
    assert analysis.workloads[-1].launches[0].kernel == "second"


def test_own_files_are_followed_and_never_written(open_tab, analysis, tmp_path):
    source = '\ufeff#include "k.h"\r\n' + SCALE.replace("3.0f", "K")
    files = {"scale.cl": source, "scale.toml": WORKLOAD, "k.h": "#define K 3.0f\n"}
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    tab = open_tab(str(tmp_path / "scale.toml"))
    assert set(tab.kernels.draft.files) == set(files)
    assert not tab.kernels.stale
    type_into(tab, "scale.cl", "K *", "K +")
    type_into(tab, "k.h", "3.0f", "4.0f")
    files["scale.toml"] = WORKLOAD.replace("n = 8", "n = 16")
    (tmp_path / "scale.toml").write_text(files["scale.toml"])
    rerun(tab)
    latest = analysis.workloads[-1]
    assert latest.params["n"] == 16 and "K +" in latest.program.compilation.sources[0].text
    assert latest.program.headers[0].text == "#define K 4.0f\n" and not tab.kernels.stale
    assert {path.name: path.read_bytes().decode() for path in tmp_path.iterdir()} == files


def test_uploads_stay_in_a_private_folder_that_goes_with_the_desk(open_tab, analysis, tmp_path):
    tab = open_tab()
    tab.choose(UPLOADED)
    tab.upload("../../scale.cl", SCALE.encode())
    tab.upload("scale.toml", WORKLOAD.encode())
    folder = tab.kernels.draft.target.parent
    assert folder.stat().st_mode & 0o077 == 0 and (folder / "scale.cl").exists()
    rerun(tab)
    assert analysis.workloads[-1].text == WORKLOAD and not tab.kernels.stale
    tab.choose("variance")
    tab.upload("late.npy", b"")
    tab.choose(UPLOADED)
    assert tab.kernels.stale and (folder / "late.npy").exists()

    (outside := tmp_path / "outside.cl").write_text("// private words\n" + SCALE)
    type_into(tab, "scale.toml", "scale.cl", str(outside))
    rerun(tab)
    assert "outside the workload's folder" in str(tab.progress.error)
    assert not any("private words" in file.text for file in tab.kernels.draft.files.values())
    tab.kernels.desk.uploads = None
    assert not folder.exists()


def test_a_file_that_arrives_during_a_run_restarts_it(open_tab, analysis):
    tab = open_tab()
    tab.choose(UPLOADED)
    tab.upload("scale.cl", SCALE.encode())
    tab.run()
    tab.upload("scale.toml", WORKLOAD.encode())
    tab.until()
    assert (
        tab.kernels.draft.defaults == {"n": 8}
        and tab.viewing.result is not None
        and not tab.kernels.stale
    )


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("/project/include/k.h", "project/include/k.h"),
        ("..\\..\\k.cl", "k.cl"),
        ("-o.cl", "_o.cl"),
        ("a\0\n.cl", "a__.cl"),
        ("..", "_"),
    ],
)
def test_uploaded_names_are_made_safe(given, kept):
    assert uploads.safe_name(given) == kept


def test_uploads_past_the_limit_are_refused(open_tab, monkeypatch):
    monkeypatch.setattr(uploads, "LIMIT_MEGABYTES", 1)
    tab = open_tab()
    tab.choose(UPLOADED)
    for name in ("a.npy", "a.npy", "b.npy"):
        assert tab.progress.error is None
        tab.upload(name, bytes(600_000))
    assert "b.npy" in str(tab.progress.error) and "1 MB" in str(tab.progress.error)


def test_a_saved_result_opens_with_no_device(open_tab, monkeypatch, tmp_path):
    monkeypatch.setattr(run, "list_devices", None)
    monkeypatch.setattr(run.workload, "load", None)
    made_up_result(3).save(tmp_path / "saved.nc")
    tab = open_tab(str(tmp_path / "saved.nc"))
    assert (
        tab.progress.error is None
        and tab.viewing.result.sites.sizes["site"] == 3
        and not tab.kernels.stale
    )
    assert tab.kernels.draft.files["kernel.cl"].text.count("a + b") == 3


def test_no_view_sees_a_half_changed_tab(open_tab, analysis):
    tab, seen = open_tab(), []
    results = {"variance": tab.viewing.result}
    tab.choose("quadratic")
    tab.until()
    results["quadratic"] = tab.viewing.result
    type_into(tab, "quadratic.cl", "", "// Mine.")
    tab.run()
    tab.until()

    def look(*_):
        seen.append(
            (
                tab.kernels.draft.key,
                tab.viewing.result,
                tab.kernels.stale,
                tab.progress.error is not None,
            )
        )

    for part in (tab.kernels, tab.studies, tab.viewing, tab.progress):
        part.param.watch(look, list(part.param))
    for key in ("variance", "quadratic"):
        seen.clear()
        tab.choose(key)
        whole = results[key], key == "quadratic", False
        assert len(seen) >= 2 and all(each == (key, *whole) for each in seen)


def test_a_view_is_told_once_of_what_changes_together(open_tab):
    tab, told = open_tab(), []
    follow(
        lambda: told.append(tab.kernels.draft.key),
        {tab.kernels: ["draft"], tab.viewing: ["result"]},
    )
    tab.choose(PASTED)
    assert told == ["variance", PASTED]


def test_a_missing_target_is_refused_before_the_server_starts():
    with pytest.raises(Error, match="`fpviz samples` lists"):
        Service("no-such-file.cl", Settings(), {}, trusted=True)


def test_visitors_cannot_edit_upload_or_name_a_path(open_tab):
    tab = open_tab(trusted=False)
    before = tab.kernels.draft
    tab.kernels.edit("variance", "variance.cl", SCALE)
    for key in (PASTED, UPLOADED, str(before.target)):
        tab.choose(key)
    tab.upload("scale.cl", SCALE.encode())
    rerun(tab, new_starter=True)
    assert tab.kernels.draft.key == "variance" and tab.kernels.draft.same_inputs(before)


def test_visitors_keep_within_the_bounds(open_tab, analysis):
    tab = open_tab(trusted=False)
    for name, text in [("n", "100000"), ("n", "2**5"), ("offset", "nan"), ("rows", "8")]:
        tab.kernels.set_parameter(name, text)
        rerun(tab)
        assert name in str(tab.progress.error) and len(analysis.workloads) == 1
        tab.kernels.set_parameter(name, "")
    tab.kernels.set_parameter("n", "32")
    rerun(tab)
    assert analysis.workloads[-1].params["n"] == 32


@pytest.mark.parametrize(
    ("failure", "shown"), [(Error("/home/teacher is full"), "teacher"), (KeyError(), "a bug")]
)
def test_failures_show_as_text_but_not_to_visitors(open_tab, monkeypatch, failure, shown):
    def fail(*_):
        raise failure

    monkeypatch.setattr(run, "stages", fail)
    assert shown in str(open_tab().progress.error)
    assert "server's log" in str(open_tab(trusted=False).progress.error)
    assert ("KeyError" in faults.take()) == isinstance(failure, KeyError)


def test_only_a_site_can_be_selected(open_tab):
    tab = open_tab()
    tab.viewing.set_window(0, 9)
    for nonsense in (-1, 40, None, "3"):
        tab.viewing.select(nonsense)
    assert (tab.viewing.selected, tab.viewing.heatmap.rows) == (2, 10)


def test_the_summary_shows_error_beside_spread_and_escapes_everything():
    hostile = '"><img src=x>'
    remarks = {"findings": (Finding("k", hostile, hostile, 1),), "caveats": (Caveat("k", hostile),)}
    result = made_up_result(file=hostile, faithful=False, **remarks)
    result = replace(result, outputs={hostile: result.outputs["y"]})
    text = summary.outputs(result, running=False)
    assert "<img" not in text
    for words in ("1.25×10⁻²", ">19.0<", ">17.0<", "Not faithful"):
        assert words in text
    assert ">over</td>" in summary.outputs(made_up_result(), running=False)


def test_a_format_makes_the_result_stale_and_bad_text_is_named(open_tab):
    tab = open_tab()
    tab.kernels.set_arithmetic("places", "12=fp7")
    assert tab.kernels.stale
    tab.run()
    assert "no format 'fp7'" in str(tab.progress.error) and not tab.progress.running
    tab.kernels.set_arithmetic("places", "")
    assert not tab.kernels.stale


def test_a_gpu_makes_the_result_stale_and_is_a_visitors_to_choose(open_tab):
    tab = open_tab(trusted=False)
    tab.kernels.set_arithmetic("gpu", "a100")
    arithmetic = tab.kernels.draft.arithmetic
    assert tab.kernels.stale and arithmetic.is_from_the_menus
    assert arithmetic.applied_to(Settings()).gpu == "a100"


def test_a_visitor_gets_the_menus_of_arithmetic_and_no_studies(open_tab):
    tab = open_tab(trusted=False)
    assert not {"Sweeps", "Compilers"} & set(offered(tab))
    tab.study("Sweeps", partial(on_request.study, STRESS, {}))
    assert not tab.progress.running
    for name, text in (("format", "ieee-e3m3"), ("places", "12=fp16"), ("budget", "0")):
        tab.kernels.set_arithmetic(name, text)
        tab.run()
        assert "in the menus" in str(tab.progress.error) and not tab.progress.running
        tab.kernels.set_arithmetic(name, "")


def test_a_cancelled_sweep_keeps_its_points_and_opens_again(open_tab, tmp_path):
    tab = open_tab(params={"rows": 16, "offset": 5.0})
    analysed = tab.viewing.result
    tab.study("Sweeps", partial(on_request.sweep, {"param:offset": "1:400"}))
    tab.until(lambda: tab.studies.found("Sweeps") or not tab.progress.running)
    tab.progress.cancel()
    tab.until()
    sweep = tab.studies.found("Sweeps")
    assert sweep.count("done") and not sweep.complete and tab.viewing.result is analysed
    assert not tab.studies.is_stale("Sweeps")
    tab.kernels.set_parameter("n", "32")
    assert tab.studies.is_stale("Sweeps")
    sweep.save(tmp_path / "sweep.nc")
    reopened = open_tab(str(tmp_path / "sweep.nc"))
    assert reopened.viewing.view == "Sweeps" and reopened.studies.found("Sweeps").points.identical(
        sweep.points
    )


def test_a_place_restores_the_sample_its_parameters_the_view_and_the_site(open_tab, analysis):
    tab = open_tab(trusted=False)
    tab.go(place := Place("variance", {"n": 32}, view="Ranges", metric="flips", site=7))
    tab.until()
    assert tab.place == place and analysis.workloads[-1].params["n"] == 32
    for refused in (Place("variance", {"n": 10**6}), Place(PASTED), Place("/etc/passwd")):
        tab.go(refused)
        assert tab.progress.error and not tab.progress.running


def test_a_parameter_compiles_nothing_and_a_header_on_disk_does(open_tab, analysis, tmp_path):
    (tmp_path / "scale.cl").write_text('#include "k.h"\n' + SCALE.replace("3.0f", "K"))
    (tmp_path / "k.h").write_text("#define K 3.0f\n")
    tab = open_tab(str(tmp_path / "scale.cl"))
    tab.viewing.select(7)
    tab.kernels.set_parameter("n", "32")
    rerun(tab)
    first, second = (each.program for each in analysis.workloads)
    assert (
        first is second and analysis.workloads[-1].params["n"] == 32 and tab.viewing.selected == 7
    )
    (tmp_path / "k.h").write_text("#define K 5.0f\n")
    rerun(tab)
    assert "5.0f" in analysis.workloads[-1].program.headers[0].text and not tab.kernels.stale


def test_a_reload_takes_over_the_work_and_a_link_runs_none_of_it(open_tab, analysis):
    service = Service(None, Settings(), {}, trusted=True)
    old = open_tab(service=service)
    old.pin()
    old.viewing.select(7)
    type_into(old, "variance.cl", "sum / n", "sum / 2")
    old.kernels.set_parameter("n", "32")
    old.close()
    reloaded, linked, visitor = open_tab(service=service), open_tab(), open_tab(trusted=False)
    runs = len(analysis.workloads)
    for tab, return_there in ((reloaded, True), (linked, False), (visitor, True)):
        tab.resume(old.kernels.desk.name, return_there)
    assert (
        reloaded.kernels.draft.same_inputs(old.kernels.draft)
        and reloaded.kernels.stale
        and reloaded.viewing.selected == 7
    )
    assert (
        reloaded.viewing.result
        is reloaded.viewing.baseline
        is old.viewing.result
        is linked.viewing.baseline
    )
    assert not (
        linked.kernels.draft.edited
        or linked.kernels.stale
        or visitor.kernels.draft.edited
        or visitor.viewing.baseline
    )
    assert len(analysis.workloads) == runs and not (
        reloaded.progress.running or linked.progress.running
    )


def test_an_inspection_joins_the_result_and_keeps_the_selection(open_tab, monkeypatch):
    def inspected(workload, settings, monitor, result, site):
        return replace(result, inspections=(Inspection(site, None, (), 0, 1.0),))

    monkeypatch.setattr(on_request, "with_inspection", inspected)
    for trusted, sites in ((True, [7]), (False, [])):
        tab = open_tab(trusted=trusted)
        tab.viewing.select(7)
        tab.inspect()
        tab.until()
        assert [each.site for each in tab.viewing.result.inspections] == sites
        assert tab.viewing.selected == 7 and not tab.kernels.stale


def test_cuda_can_be_pasted(open_tab, analysis):
    tab = open_tab()
    tab.choose(PASTED)
    type_into(tab, "kernel.cl", "", "__global__ void f(float *y) { y[threadIdx.x] *= 3.0f; }")
    rerun(tab)
    assert tab.progress.error is None and analysis.workloads[-1].launches[0].kernel == "f"


def test_a_notebook_opens_a_result_that_is_only_in_memory(monkeypatch):
    monkeypatch.setattr(notebook.pn, "extension", lambda *names, inline: None)

    async def cell():
        view = notebook.explore(made_up_result(3))
        view._tab.begin()  # As when its output appears.
        while view.result is None:
            await asyncio.sleep(0.01)
        return view.result

    assert asyncio.run(asyncio.wait_for(cell(), 60)).sites.sizes["site"] == 3
    with pytest.raises(Error, match="for notebooks"):
        notebook.explore()
