"""The dashboard in Chromium, with the real engine behind it."""

import re
import socket
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import fpviz
from fpviz.results.result import Case, Finding, Inspection
from fpviz.results.saved import Caveat
from fpviz.workload import all_samples, samples
from tests.support.browsing import (
    button,
    click_mark,
    click_plot,
    download,
    expect_selected,
    exported,
    finished,
    replace_text,
)
from tests.support.dashboard_process import APP, running
from tests.support.made_up_results import made_up_result

SERVE = (APP, "--no-browser", "--port", 0, "--samples", 3)
FITS = "document.body.scrollHeight <= innerHeight && document.body.scrollWidth <= innerWidth"
HEATMAP = "Bokeh.index.query_one(view => view.model.name == 'heatmap')"
OWN = {
    "maths.h": """#define SQUARE(x) ((x) * (x))
float hypotenuse(float a, float b) { return sqrt(SQUARE(a) + SQUARE(b)); }
""",
    "sag.cl": """#include "maths.h"
__kernel void sag(__global const float *x, __global float *y, float span) {
  int i = get_global_id(0);
  y[i] = hypotenuse(span, x[i]) - span;
}
""",
    "sag.toml": """source = "sag.cl"
[params]
span = 100.0
[buffers]
x = { file = "x.npy" }
y = { shape = [64] }
[[launch]]
kernel = "sag"
global = [64]
""",
}


@pytest.fixture(scope="module")
def url():
    with running(*SERVE) as (_, url):
        yield url


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def test_debugging_an_own_kernel_and_verifying_the_fix(visit, url, tmp_path):
    np.save(tmp_path / "x.npy", x := np.linspace(0.05, 1, 64, dtype="f4"))
    for name, text in OWN.items():
        (tmp_path / name).write_text(text)
    page = visit(url)
    page.on("dialog", lambda asked_before_leaving: asked_before_leaving.accept())
    page.locator(".kernel select").select_option(label="Upload files…")
    expect(page.locator(".filepond--root")).to_be_visible()
    page.locator("input[type=file]").set_input_files(sorted(tmp_path.iterdir()))
    expect(page.locator(".upload")).to_have_count(4)
    button(page, "Run").click()
    expect(page.locator(".verdict")).to_contain_text("cancels")
    finished(page)
    expect_selected(page, 4, "-")
    assert "token" not in page.url and page.evaluate(FITS)

    # The worst case's bits are those of the kernel's own output.
    before = fpviz.load(download(page, page.get_by_text("Save result"), tmp_path))
    inspector, y = page.locator(".inspector"), before.outputs["y"]
    [item] = next(i for i in before.inspections if i.site == before.findings[0].site).case.work_item
    exact = np.hypot(100, float(x[item])) - 100
    expect(inspector).to_contain_text(f"work-item {item}")
    expected = [f"{np.float32(number).view('u4'):032b}" for number in (y.value[item], exact)]
    assert inspector.locator(".bits").all_text_contents()[-2:] == expected

    # From there to where the error is born, back to the call, and on to a macro.
    inspector.locator(".born button").first.click()
    expect(page.locator(".tab.open")).to_have_text("maths.h")
    inspector.get_by_text("in hypotenuse, called at sag.cl:4").click()
    expect(page.locator(".tab.open")).to_have_text("sag.cl")
    page.keyboard.press("e")
    page.keyboard.press("F12")
    expect(page.locator(".tab.open")).to_have_text("maths.h")
    page.keyboard.press("Alt+ArrowLeft")
    expect(page.locator(".tab.open")).to_have_text("sag.cl")

    button(page, "Outputs").click()
    page.locator(".measure select").select_option(label="Map: bits lost")
    expect(page.locator(".output-map")).to_contain_text("Bits lost in each element")
    # The caption comes before the plot. Only the map has a colour bar.
    page.wait_for_function(
        "Bokeh.index.query_one(view => view.model.name == 'output-map' && view.model.right.length)"
        "?.has_finished()"
    )
    click_plot(page, "output-map", 20.5, -0.5)
    expect(page.locator(".element")).to_contain_text(f"y[20] is {y.value[20].item():.9g}")

    button(page, "Pin as baseline").click()
    fixed = OWN["sag.cl"].replace(
        "= hypotenuse(span, x[i]) - span", "= SQUARE(x[i]) / (oops + span)"
    )
    replace_text(page, fixed)
    expect(page.get_by_text("Stale: press Run")).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(page.locator("pre[role=alert]")).to_contain_text("oops")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("4")

    # A reload keeps the uploads, the edit and the baseline.
    replace_text(page, fixed := fixed.replace("oops", "hypotenuse(span, x[i])"))
    page.reload()
    expect(page.locator(".ace_content")).to_contain_text("SQUARE(x[i]) / (hypotenuse")
    expect(page.locator(".upload code")).to_have_count(4)
    button(page, "Run").click()
    expect(page.locator(".verdict")).to_contain_text("Within budget")
    finished(page)
    after = fpviz.load(download(page, page.get_by_text("Save result"), tmp_path))
    assert after.provenance.sources["sag.cl"] == fixed and after.error < before.error / 1000
    page.get_by_role("button", name="× smaller").click()
    expect(page.locator(".against")).to_contain_text(f"{before.error:.2e}{after.error:.2e}")
    expect(page.locator(".diff .added")).to_contain_text("SQUARE(x[i])")


@pytest.mark.slow
def test_a_sample_by_keyboard_on_a_projector_in_the_dark(visit, url, tmp_path):
    source = samples()["variance"].source.read_text()
    page = visit(url)
    page.set_viewport_size({"width": 1280, "height": 720})
    finished(page)
    expect_selected(page, line_of(source, "- mean * mean"), "-")
    expect(page.locator(".band.origin")).to_have_count(2)
    page.keyboard.press("t")
    expect(page.locator(".inspector")).to_have_css("background-color", "rgb(24, 28, 35)")
    page.keyboard.press("]")
    expect(page.locator(".inspector nav")).to_contain_text("2 of 9")
    page.get_by_role("button", name="Absorbed").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("changed nothing")

    # The plot follows its box, even if its parent measures that first.
    page.evaluate(f"v = {HEATMAP}; v.el.style.maxHeight = '170px'; v.parent.update_bbox()")
    page.wait_for_function(f"{HEATMAP}.canvas.bbox.height == 170")
    click_plot(page, "heatmap", 3.5, -0.5)
    expect_selected(page, line_of(source, "sum += v"), "+=")
    click_mark(page, page.locator(".operator[style*='\"*\"']").last)
    expect(page.locator(".band.origin")).to_have_count(0)
    page.locator("li.finding").click()
    expect(page.locator(".operator.blamed")).to_have_count(2)
    outline = "Bokeh.index.query_one(view => view.model.name == 'selection').model"
    page.wait_for_function(f"Math.round({outline}.top) == -7")
    page.get_by_label("Metric").select_option(label="Blame")
    expect(page.locator(".operator.dark")).to_have_css("--text", '"+="')

    page.get_by_label("rows slider").press("Home")
    expect(page.get_by_role("button", name="Executions 16", exact=True)).to_be_visible()
    finished(page)
    button(page, "Sweeps").click()
    page.locator(".first-values input").fill("1, 100")
    button(page, "Sweep").click()
    expect(page.get_by_text("2 of 2 points")).to_be_visible()
    click_plot(page, "sweep-sites", 0.5, -0.5)
    expect(page.locator(".operator.selected")).to_have_css("--text", '"+="')
    sweep = fpviz.load(download(page, page.get_by_text("Save sweep"), tmp_path))
    assert sweep.points.over_budget.values.tolist() == [False, True]
    assert sweep.provenance.params["rows"] == 16

    page.locator(".format select").select_option(label="fp16")
    expect(page.locator(".verdict")).to_contain_text("Emulated")
    expect(page.locator(".remarks")).to_contain_text("Stale")
    assert page.evaluate(FITS)


@pytest.mark.slow
def test_a_pasted_kernel_through_a_lost_connection_and_a_cancel(visit, url):
    kernel = """__kernel void spin(__global const float *x, __global float *y) {
  float t = fabs(x[0]); ulong turn = 0;
  /* é😀 <img src=x> */ while (t != -0.5f * ++turn) t += 1.0f;
  y[get_global_id(0)] = t;
}"""
    line = {"up": True, "ends": [], "opened": 0}

    def relay(page_side):
        server = page_side.connect_to_server()
        line.update(up=True, ends=[server, page_side], opened=line["opened"] + 1)
        page_side.on_message(lambda text: line["up"] and server.send(text))

    page = visit(url, relay)
    page.locator(".kernel select").select_option(label="Paste a kernel…")
    expect(button(page, "kernel.cl")).to_be_visible()
    line["up"] = False  # What is typed now never arrives.
    replace_text(page, kernel)
    with page.expect_navigation():
        for end in line["ends"]:
            end.close()
    expect(page.locator(".ace_content")).to_contain_text("t += 1.0f")
    assert line["opened"] == 2  # Only the reload connects again.

    button(page, "Run").click()
    expect(button(page, "kernel.toml")).to_be_visible()
    button(page.locator(".bar"), "Cancel").click()
    expect(page.get_by_role("status")).to_contain_text("Cancelled")

    replace_text(page, kernel.replace("1.0f", "0.1f").replace("while", "if"))
    page.keyboard.press("Control+Enter")
    expect(page.locator(".verdict")).to_contain_text("Invented inputs")
    expect(page.locator(".operator[style*='\"+=\"']")).to_be_visible()
    assert page.locator("img").count() == 0


@pytest.mark.slow
def test_a_result_that_arrives_before_the_page_is_ready_reaches_the_editor(visit, url):
    def never_ready(page_side):
        server = page_side.connect_to_server()
        page_side.on_message(
            lambda text: server.send(text.replace("document_ready", "client_reconnected"))
        )

    page = visit(url, never_ready)
    page.locator(".kernel select").select_option(label=samples()["nbody"].title)
    expect(page.locator(".operator[style*='\"sqrt\"']")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    name = page.locator(".ace_line span", has_text="sqrt").last
    expect(name).to_have_css("color", "rgb(227, 232, 239)")


@pytest.mark.slow
def test_a_label_stays_off_a_long_line_below_one_that_wraps(visit, tmp_path):
    result = made_up_result(findings=(Finding("", "", "", 1, (2, 3), 0),))
    lines = [
        "x = a + b; //" + " wraps" * 16,
        "x = a + b;",
        "x = a + b; //" + "." * 55,
        "x = a + b;",
    ]
    about = replace(result.provenance, sources={"kernel.cl": "\n".join([*lines, "x = a + b;"])})
    replace(result, provenance=about).save(tmp_path / "r.nc")
    with running(*SERVE, tmp_path / "r.nc") as (_, url):
        page = visit(url)
        expect(page.locator(".band.origin")).to_have_class(
            [re.compile("^(?!.*labelled)"), re.compile("labelled")]
        )
        page.close()


@pytest.mark.parametrize("sites", [20, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_saved_result_with_hostile_text_in_every_view(visit, tmp_path, sites):
    hot = sites * 7 // 20
    hostile = "\"'><img src=x onerror=alert(1)>$$x$$"
    case = Case(0, (1,), (1.0, 2.0), 3.0, 3.5, (1.0, 2.5), -0.5)
    result = made_up_result(
        sites,
        256,
        hot=[(hot, 9)],
        file=hostile,
        caveats=(Caveat("", hostile),),
        findings=(Finding(hostile, hostile * 9, hostile, hot + 1, (3,), hot, case=case),),
        inspections=(Inspection(hot, case, (1,) * 25, 0, 1.0, ((3, 1.0),)),),
    )
    result.sites["calls"] = "site", np.full(sites, f"{hostile} called at {hostile}:1:1")
    result.sites["op"] = result.sites["kernel"] = result.sites.file
    sources = {hostile: f"x = a + b; // {hostile}\n" * sites}
    about = replace(result.provenance, device=hostile, params={hostile: 1}, sources=sources)
    replace(result, provenance=about, outputs={hostile: result.outputs["y"]}).save(
        tmp_path / "r.nc"
    )
    with running(*SERVE, tmp_path / "r.nc", FPVIZ_HOME=str(tmp_path / "none")) as (_, url):
        # The way that `serve` opens a browser, which decides the cookie's SameSite.
        (tmp_path / "open.html").write_text(f'<meta http-equiv="refresh" content="0;url={url}">')
        page = visit((tmp_path / "open.html").as_uri())
        expect_selected(page, hot + 1, "+")
        page.locator(".inspector .born button").hover()
        expect(page.get_by_role("tooltip")).to_contain_text(hostile)
        if large := sites == 2000:
            expect(page.locator(".heatmap")).to_contain_text("first: 1 to 12 of 2,000 lines")
            button(page, "Rank").click()
            expect(page.locator(".heatmap")).to_contain_text("maximum of 25 lines")
            page.wait_for_function(f"{HEATMAP}?.model.y_range.start == -80")
        else:
            assert "onerror" in exported(page, "heatmap", "CSV", tmp_path).read_text()
        click_plot(page, "heatmap", 100.5, -10.5)
        expect_selected(page, 251 if large else 11, "+")
        expect(page.locator(".bk-tooltip-content").first).to_contain_text(hostile)
        page.get_by_label("Rows", exact=True).select_option(label="by function")
        page.get_by_label("Filter").fill("<img src=x")
        page.get_by_label("Filter").press("Enter")
        expect(page.locator(".heatmap")).to_contain_text("match “<img src=x”")
        button(page, "Pin as baseline").click()
        for view, card in (("Baseline", ".differences"), ("Outputs", ".element")):
            button(page, view).click()
            expect(page.locator(card)).to_contain_text(hostile)
        expect(button(page, "Run")).to_be_disabled()
        assert page.locator("img").count() == 0
        page.close()  # Before its server goes, or it logs failures to reconnect.


@pytest.mark.slow
def test_a_bare_panel_serve_offers_only_the_samples(visit):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ("--address", "127.0.0.1", "--port", port)
    origin = ("--allow-websocket-origin", f"127.0.0.1:{port}")
    with running("-m", "panel", "serve", APP, *address, *origin):
        page = visit(f"http://127.0.0.1:{port}/app")
        titles = [sample.title for sample in all_samples().values()]
        assert sorted(page.locator(".kernel option").all_text_contents()) == sorted(titles)
        expect(page.get_by_text("read-only")).to_be_visible()
        page.get_by_label("n", exact=True).fill("1000000")
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text("outside the range")
        page.close()
