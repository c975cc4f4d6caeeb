"""The page's frame in Chromium: a view that fails, the tabs, the editor, uploads and tablets."""

import re

import pytest
from playwright.sync_api import expect

from fpviz.workload import samples
from tests.support import faults
from tests.support.browsing import TO_PAGE, button, finished
from tests.support.dashboard_process import APP, running

pytestmark = pytest.mark.slow

# The server as it is, except for a callback that a view gives straight to its widget.
SERVER = f"""
import runpy
from fpviz.apps.dashboard.views import sweep_view
suggest = sweep_view._AxisInput._suggest
sweep_view._AxisInput._suggest = lambda self, *events: (
    1 / 0 if self.axis.value == "rounding" else suggest(self)
)
runpy.run_path({APP!r}, run_name="__main__")
"""
# Controls that stick out at a side, unless they are in something that scrolls that way.
OUTSIDE = """() => {
  const all = root => [...root.querySelectorAll("*")].flatMap(node =>
    [node, ...node.shadowRoot ? all(node.shadowRoot) : []])
  return all(document).filter(node => {
    const {left, right, width} = node.getBoundingClientRect()
    return node.matches("button, select, input") && !node.closest(".tabs, .ways") && width
      && (left < 0 || right > screen.width)
  }).map(node => node.outerHTML)
}"""
# Bokeh builds a view, then waits for the rest of the page, and only then draws it.
UPDATE_BEFORE_DRAWING = """async () => {
  const {build_view} = Bokeh.require("core/build_views")
  const {Button, Select} = Bokeh.require("models/widgets/index")
  const models = [new Button(), new Select({options: ["old"]})]
  const views = await Promise.all(models.map(model => build_view(model)))
  models[1].setv({options: ["new"], value: "new"})
  for (const model of models) model.disabled = true
  for (const view of views) view.render()
  return [views[0].button_el.disabled, views[1].input_el.disabled, views[1].input_el.value]
}"""
TABLETS = [
    {"viewport": {"width": width, "height": height}, "has_touch": True, "is_mobile": True}
    for width, height in ((768, 950), (1024, 690))
]


@pytest.fixture(scope="module")
def url():
    with running("-c", SERVER, "--no-browser", "--port", 0, "--samples", 2) as (_, url):
        yield url


def expect_open(page, view):
    expect(page.locator(".views [aria-current=true]")).to_have_text(view)


def test_a_view_that_fails_leaves_the_others_and_a_reload_alive(visit, url):
    page = visit(url)
    finished(page)
    page.get_by_label("Filter").fill("nothing has this")
    page.get_by_label("Filter").press("Enter")
    expect(page.locator(".heatmap")).to_contain_text("No site matches the filter.")
    button(page, "Sweeps").click()
    page.locator(".first-axis select").select_option(label="rounding ")
    expect(page.get_by_role("alert")).to_contain_text("could not be shown")
    assert "ZeroDivisionError" in faults.take()
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.reload()
    button(page, "Outputs").click()
    expect(page.locator(".output-map canvas").first).to_be_visible()


def test_an_error_in_the_console_is_a_fault(browser):
    with browser.new_page() as page:
        with page.expect_event("pageerror"):
            page.set_content("<script>console.error('logged'); thrown()</script>")
        page.title()
    assert re.search("logged.*thrown", faults.take(), re.S)


def test_the_open_tab_stays_marked_when_steps_appears(visit, url):
    page = visit(url)
    button(page, "Ranges").click()
    page.locator(".kernel select").select_option(label=samples()["heat"].title)
    expect(button(page, "Steps")).to_be_visible()
    expect_open(page, "Ranges")
    button(page, "Steps").click()
    expect(page.locator(".growth canvas").first).to_be_visible()
    expect_open(page, "Steps")


def test_a_result_leaves_the_editor_to_someone_who_types(visit, url):
    page = visit(url)
    finished(page)
    button(page, "variance.toml").click()
    page.locator(".ace_content").click()
    page.keyboard.press("Control+End")
    page.keyboard.press("F8")
    expect(page.locator(".tab.open")).to_have_text("variance.cl")
    page.locator("li.finding").click()
    page.get_by_label("offset", exact=True).fill("0")
    button(page, "variance.toml").click()
    page.locator(".ace_content").click()
    page.keyboard.press("Control+End")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("# one")
    expect(page.locator(".verdict")).not_to_contain_text("cancels up to 24")
    expect(button(page.locator(".bar"), "Cancel")).to_be_disabled()
    page.keyboard.type(" two")
    expect(page.locator(".tab.open")).to_have_text("variance.toml")
    expect(page.locator(".ace_content")).to_contain_text("# one two")


def test_a_file_that_is_uploaded_twice_is_listed_once(visit, url, tmp_path):
    page = visit(url)
    page.locator(".kernel select").select_option(label="Upload files…")
    expect(page.locator(".filepond--root")).to_be_visible()
    for text in ("// older", "// newer"):
        (tmp_path / "k.cl").write_text(text)
        page.locator("input[type=file]").set_input_files(tmp_path / "k.cl")
        expect(page.locator(".ace_content")).to_contain_text(text)
    expect(page.locator(".filepond--item:visible")).to_have_count(0)
    button(page, "Remove k.cl").click()
    expect(page.locator(".upload, .tab")).to_have_count(0)


@pytest.mark.parametrize("screen", TABLETS, ids=["portrait", "landscape"])
def test_a_tablet_reaches_everything_by_touch(visit, url):
    page = visit(url)
    finished(page)
    assert page.evaluate("innerWidth") == page.viewport_size["width"]
    box = page.locator(".operator[style*='\"/\"']").last.bounding_box()
    page.touchscreen.tap(box["x"] - 4, box["y"] + 5)
    expect(page.locator(".inspector header")).to_contain_text("float div")
    expect(page.locator(".ace_focus")).to_have_count(0)

    page.locator(".inspector").scroll_into_view_if_needed()
    page.touchscreen.tap(*page.evaluate(TO_PAGE, ["heatmap", 30.5, -0.5]))
    expect(page.locator(".inspector header")).to_contain_text("float add")
    expect(values := page.locator(".bk-tooltip-content:visible")).to_contain_text("tile 30")

    box = page.get_by_role("button", name="Absorbed").bounding_box()
    finger = page.context.new_cdp_session(page)
    point = {"x": box["x"] + 9, "y": box["y"] + 9}
    finger.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
    expect(page.get_by_role("tooltip")).to_contain_text("changed nothing")
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(values).to_have_count(0)

    button(page, "More").tap()
    expect(page.get_by_label("Judge by")).to_be_visible()
    assert page.evaluate(OUTSIDE) == []
    button(page, "More").tap()
    page.locator(".views").scroll_into_view_if_needed()
    scrolled = page.locator(".halves").evaluate("halves => halves.scrollTop")
    for view in page.locator(".views button").all_text_contents():
        button(page.locator(".views"), view).tap()
        expect_open(page, view)
        assert page.evaluate(OUTSIDE) == []
    assert page.locator(".halves").evaluate("halves => halves.scrollTop") == scrolled
    expect(page.get_by_label("Metric")).to_have_value("Error, worst")  # Holding pressed nothing.


def test_a_widget_can_be_updated_before_it_is_drawn(visit, url):
    page = visit(url)
    assert page.evaluate(UPDATE_BEFORE_DRAWING) == [True, True, "new"]
    page.close()


@pytest.mark.parametrize("screen", TABLETS[:1])
def test_the_next_step_is_brought_into_sight(visit, url):
    page = visit(f"{url}&sample=half_softmax")
    finished(page)
    button(page, "See when it is wrong").tap()
    expect(page.locator(".element")).to_be_in_viewport(ratio=0.9)
    page.close()
