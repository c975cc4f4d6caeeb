"""The dashboard in Chromium, with the real engine behind it."""

import os
import re
import shutil
import socket
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from dashboard_process import APP, running
from made_up_results import made_up_result
from playwright.sync_api import expect, sync_playwright

import fpviz
from fpviz.analysis.result import Caveat
from fpviz.plots import Tradeoff
from fpviz.workload import all_samples, samples

SERVE = (APP, "--no-browser", "--port", 0, "--samples", 3)
# Where a point of a plot's data is on the page.
TO_PAGE = """([name, x, y]) => {
  const view = Bokeh.index.query_one(view => view.model.name == name)
  const box = view.canvas.el.getBoundingClientRect(), {x_scale, y_scale} = view.frame
  return [box.x + x_scale.compute(x), box.y + y_scale.compute(y)]
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No chromium on PATH.")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def url():
    with running(*SERVE) as (_, url):
        yield url


@pytest.fixture
def visit(browser):
    """Opens tabs. No request may leave loopback, and no script may fail."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    # The server's policy blocks a request to another host before it is made, and logs an error.
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error))

    def visit(url, relay=None):
        page = context.new_page()
        if relay:
            page.route_web_socket("**/ws", relay)
        page.on("websocket", lambda opened: requests.append(opened.url))
        page.goto(url)
        expect(page.locator(".operator").first).to_be_visible()
        return page

    yield visit
    context.close()
    remote = [urlsplit(url) for url in requests if not url.startswith(("blob:", "data:"))]
    assert {url.hostname for url in remote if url.scheme != "file"} <= {"127.0.0.1", "localhost"}
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def finished(page):
    expect(page.get_by_text("transfers are not counted")).to_be_visible()
    expect(button(page, "Cancel")).to_be_disabled()


def click_plot(page, name, x, y):
    expect(page.locator(f".{name} canvas").first).to_be_visible()
    page.wait_for_function("Bokeh.documents[0].is_idle")
    page.mouse.click(*page.evaluate(TO_PAGE, [name, x, y]))


def click_mark(page, mark):
    box = mark.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def expect_selected(page, line, operator):
    """The outlined mark lies on that line of the editor, and repeats the operator under it."""
    mark = page.locator(".operator.selected")
    expect(page.locator("h2.line")).to_contain_text(f":{line}:")
    expect(mark).to_have_css("--text", f'"{operator}"')
    number = page.locator(".ace_gutter-cell", has_text=re.compile(rf"^{line}$"))
    assert mark.bounding_box()["y"] == pytest.approx(number.bounding_box()["y"], abs=3)


def replace_text(page, text):
    page.locator(".ace_content").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def download(page, link, folder):
    with page.expect_download() as started:
        link.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def test_from_page_load_to_an_edited_kernels_result(visit, url, tmp_path):
    source = samples()["variance"].source.read_text()
    page = visit(url)
    finished(page)
    assert "token" not in page.url and page.evaluate("document.body.scrollHeight") <= 900
    before = fpviz.load(download(page, page.get_by_text("Save result"), tmp_path))
    expect_selected(page, line_of(source, "- mean * mean"), "-")

    click_plot(page, "heatmap", 3.5, -0.5)
    expect_selected(page, line_of(source, "sum += v"), "+=")

    click_mark(page, page.locator(".operator[style*='\"-\"']"))
    row = int(np.argmax(before.sites.local_bits_max.values))
    outline = "Bokeh.index.query_one(view => view.model.name == 'selection').model"
    page.wait_for_function(f"Math.round({outline}.top) == {-row}")

    click_plot(page, "tradeoff", *Tradeoff(before).labels["double"])
    expect(page.locator("h2.line")).to_contain_text("double sub")
    expect(page.locator(".band.changed")).to_have_count(len(set(before.sites.line.values)))
    for card, suffix, start in (("heatmap", "pdf", b"%PDF"), ("tradeoff", "csv", b"variant,")):
        path = download(page, page.locator(f".{card}").get_by_text(suffix.upper()), tmp_path)
        assert path.suffix == f".{suffix}" and path.read_bytes().startswith(start)

    # Subtracting the first value leaves nothing large to cancel.
    replace_text(page, edited := source.replace("x[row * n + j]", "x[row * n + j] - x[row * n]"))
    expect(page.get_by_text("Stale")).to_be_visible()
    button(page, "Run").click()
    expect(page.get_by_text("Stale")).to_be_hidden()
    expect(page.locator(".operator")).to_have_count(before.sites.sizes["site"] + 1)
    after = fpviz.load(download(page, page.get_by_text("Save result"), tmp_path))
    assert after.provenance.sources["variance.cl"] == edited and after.error < before.error / 1000
    expect(page.locator(".outputs")).to_contain_text(f"{after.error:.2e}")

    other = visit(url)
    expect(other.locator(".operator")).to_have_count(before.sites.sizes["site"])
    expect(other.get_by_text("Revert")).to_be_hidden()


def test_from_a_finding_to_blame_a_sweep_and_another_format(visit, url, tmp_path):
    source = samples()["variance"].source.read_text()
    page = visit(url)
    finished(page)
    expect(page.locator(".verdict")).to_contain_text("cancels")
    expect(page.locator(".band.origin")).to_have_count(2)
    click_mark(page, page.locator(".operator[style*='\"/\"']").first)
    expect(page.locator(".band.origin")).to_have_count(0)
    page.locator("li.finding", has_text="In work-item").click()
    expect_selected(page, line_of(source, "- mean * mean"), "-")
    expect(page.locator(".operator.blamed")).to_have_count(2)

    page.locator(".metric select").select_option(label="Blame")
    expect(page.locator(".operator.dark")).to_have_css("--text", '"+="')

    page.get_by_label("rows", exact=True).fill("64")
    button(page, "Sweeps").click()
    page.locator(".first-values input").fill("1, 100")
    button(page, "Sweep").click()
    expect(page.get_by_text("2 of 2 points")).to_be_visible()
    click_plot(page, "sweep-sites", 0.5, -0.5)
    expect_selected(page, line_of(source, "sum += v"), "+=")
    sweep = fpviz.load(download(page, page.get_by_text("Save sweep"), tmp_path))
    assert sweep.points.over_budget.values.tolist() == [False, True]
    assert sweep.provenance.params["rows"] == 64

    page.locator(".format select").select_option(label="fp16")
    expect(page.locator(".verdict")).to_contain_text("overflows fp16")
    expect(page.locator(".remarks")).to_contain_text("Stale")
    assert page.evaluate("document.body.scrollHeight") <= 900


def test_a_pasted_kernel_through_an_error_a_wrong_pick_a_reload_and_a_cancel(visit, url):
    kernel = """__kernel void spin(__global const float *x, __global float *y) {
  float t = fabs(x[0]);
  /* é😀 <img src=x> */ while (t != -0.5f) t += missing;
  y[get_global_id(0)] = t;
}"""
    page = visit(url)
    page.locator(".kernel select").select_option(label="Paste a kernel…")
    expect(button(page, "kernel.cl")).to_be_visible()
    replace_text(page, kernel)
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("missing")
    expect(page.locator(".ace_gutter-cell.ace_error")).to_have_text("3")

    page.locator(".kernel select").select_option(label=samples()["variance"].title)
    expect(button(page, "variance.cl")).to_be_visible()
    page.locator(".kernel select").select_option(label="Paste a kernel…")
    expect(page.locator(".ace_content")).to_contain_text("t += missing")
    page.on("dialog", lambda asked_before_leaving: asked_before_leaving.accept())
    page.reload()
    page.locator(".kernel select").select_option(label="Paste a kernel…")
    expect(page.locator(".ace_content")).to_contain_text("t += missing")

    replace_text(page, kernel.replace("missing", "1.0f"))
    button(page, "Run").click()
    expect(button(page, "kernel.toml")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.get_by_role("status")).to_contain_text("Cancelled")

    replace_text(page, kernel.replace("missing", "0.1f").replace("while", "if"))
    page.keyboard.press("Control+Enter")
    expect(page.locator(".outputs")).to_contain_text("invented")
    expect(page.locator(".operator[style*='\"+=\"']")).to_be_visible()
    assert page.locator("img").count() == 0


def test_a_result_that_arrives_before_the_page_is_ready_reaches_the_editor(visit, url):
    def never_ready(page_side):
        server = page_side.connect_to_server()
        page_side.on_message(
            lambda text: server.send(text.replace("document_ready", "client_reconnected"))
        )

    page = visit(url, never_ready)
    page.locator(".kernel select").select_option(label=samples()["nbody"].title)
    expect(page.locator(".operator[style*='\"sqrt\"']")).to_be_visible()


def test_an_upload_with_a_workload_a_header_and_data(visit, url, tmp_path):
    np.save(tmp_path / "x.npy", np.full(64, 2**24, "f4"))
    (tmp_path / "bump.h").write_text("float bump(float v) { return v + 1.0f; }\n")
    (tmp_path / "up.cl").write_text(
        '#include "bump.h"\n__kernel void up(__global const float *x, __global float *y) {\n'
        "  y[get_global_id(0)] = bump(x[get_global_id(0)]);\n}\n"
    )
    (tmp_path / "up.toml").write_text(
        'source = "up.cl"\n[buffers]\nx = { file = "x.npy" }\ny = { shape = [64] }\n'
        '[[launch]]\nkernel = "up"\nglobal = [64]\n'
    )
    page = visit(url)
    page.locator(".kernel select").select_option(label="Upload files…")
    expect(page.locator(".filepond--root")).to_be_visible()
    page.locator("input[type=file]").set_input_files(sorted(tmp_path.iterdir()))
    expect(page.locator("[data-filepond-item-state=processing-complete]")).to_have_count(4)
    button(page, "Run").click()
    expect(page.locator(".outputs")).to_contain_text(f"{1 / (2**24 + 1):.2e}")
    expect(page.locator(".tab.open")).to_have_text("bump.h")
    expect_selected(page, 1, "+")


def test_a_large_saved_result_with_hostile_text(visit, tmp_path):
    hostile = "<img src=x onerror=alert(1)>$$x$$"
    result = made_up_result(1000, 256, hot=[(700, 9)], file=hostile, caveats=(Caveat("", hostile),))
    result.sites["calls"] = result.sites.file
    about = replace(result.provenance, device=hostile, params={hostile: 1})
    replace(result, provenance=about).save(tmp_path / "saved.nc")
    with running(*SERVE, tmp_path / "saved.nc", FPVIZ_HOME=str(tmp_path / "none")) as (_, url):
        # The way that `serve` opens a browser, which decides the cookie's SameSite.
        (tmp_path / "open.html").write_text(f'<meta http-equiv="refresh" content="0;url={url}">')
        page = visit((tmp_path / "open.html").as_uri())
        expect_selected(page, 701, "+")
        click_plot(page, "heatmap", 100.5, -10.5)
        expect_selected(page, 131, "+")
        expect(page.locator(".bk-tooltip-content").first).to_contain_text(hostile)
        expect(button(page, "Run")).to_be_disabled()
        assert page.locator("img").count() == 0
        page.close()  # Before its server goes, or it logs failures to reconnect.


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
        page.get_by_label(re.compile(r"^n \(")).fill("1000000")
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text("outside the range")
        page.close()
