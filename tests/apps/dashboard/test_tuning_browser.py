"""The tuning view in Chromium, on the real clock. Nothing is asserted of any speed."""

import pytest
from playwright.sync_api import expect

import fpviz
from fpviz.plots import TuningFront
from tests.support.browsing import TO_PAGE, button, click_plot, download, finished, replace_text
from tests.support.dashboard_process import APP, running
from tests.support.tuning import FAR, applied, far_case


def idle(page):
    expect(button(page, "Tune")).to_be_enabled()


@pytest.mark.slow
def test_tuning_by_search_by_hand_and_by_rewriting(visit, tmp_path):
    with running(APP, far_case(tmp_path), "--no-browser", "--port=0", "--samples=2") as (_, url):
        finished(page := visit(url))
        button(page, "Speed").click()
        expect(page.locator(".tradeoff canvas").first).to_be_visible()
        button(page, "Tune").click()
        expect(page.locator(".tuned")).to_contain_text("Running")
        expect(page.locator(".tuned")).not_to_contain_text("Running")
        idle(page)
        saved = download(page, button(page, "Save (.nc)"), tmp_path)
        chart = TuningFront(fpviz.load(saved))

        click_plot(page, "tuning", *chart.places["all float"])
        about, text = page.locator(".picked"), page.locator(".variant .scrolls")
        expect(about).to_contain_text("all float")
        expect(about).to_contain_text("over budget")
        expect(text).to_contain_text("+  float d = (float)x[i] - (float)x[0];")
        expect(page.locator(".ace_marker-layer .changed").first).to_be_attached()
        idle(page)
        patch = download(page, button(page, "Patch"), tmp_path)

        x, y = page.evaluate(TO_PAGE, ["tuning", chart.places["as written"][0] + 0.03, -6])
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, page.evaluate(TO_PAGE, ["tuning", 0, -1])[1], steps=4)
        page.mouse.up()
        page.wait_for_function(
            "box => +box.value > 0.03",
            arg=page.get_by_label("Error budget", exact=True).last.element_handle(),
        )

        button(page, "Lines").click()
        button(page, "half on line 6").click()
        expect(about).to_contain_text("by hand")
        idle(page)

        replace_text(page, FAR.replace("1.0 / r", "1.25 / r"))
        button(page, "Add my edit").click()
        expect(about).to_contain_text("error 2.50e-01")
        assert (tmp_path / "kernel.cl").read_text() == FAR
        applied(patch.read_text(), tmp_path)
        assert (tmp_path / "kernel.cl").read_text() == chart.tuning.ideal.source
        page.close()
