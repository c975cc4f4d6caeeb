"""What the tests in Chromium share."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import faults

# Where a point of a plot's data is on the page.
TO_PAGE = """([name, x, y]) => {
  const view = Bokeh.index.query_one(view => view.model.name == name)
  const box = view.canvas.el.getBoundingClientRect(), {x_scale, y_scale} = view.frame
  return [box.x + x_scale.compute(x), box.y + y_scale.compute(y)]
}"""
expect.set_options(timeout=60_000)


def _watch(context):
    def note(message):
        # Bokeh catches some exceptions, and only warns of them.
        if message.type == "error" or (message.type == "warning" and "Error" in message.text):
            faults.noted.append(f"In the console: {message.text}")

    context.on("console", note)
    context.on("weberror", lambda event: faults.noted.append(event.error.stack or str(event.error)))


@contextmanager
def chromium():
    """An error in any of its pages fails the test."""
    if (path := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No chromium on PATH.")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        browser.on("context", _watch)
        yield browser


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def finished(page):
    expect(page.locator(".outputs")).to_contain_text("Median bits")
    expect(page.get_by_text("Stale: press Run")).to_be_hidden()
    expect(button(page.locator(".bar"), "Cancel")).to_be_disabled()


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
    expect(page.locator(".inspector .ways")).to_contain_text(f":{line}:")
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


def exported(page, card, item, folder, preset="two-column"):
    button(page.locator(f".{card}"), "Export").first.click()
    menu = page.get_by_role("dialog", name="Export")
    menu.get_by_label("Size").select_option(preset)
    return download(page, menu.get_by_role("button", name=item), folder)
