"""Photographs the dashboard for the docs: `python analyses/screenshot.py`.

With `--time`, it instead measures the wait from pressing Run to each sample's heatmap. Point
FPVIZ_HOME at a folder fresh from `fpviz setup` to leave earlier builds out of that.
Needs Playwright, and chromium on PATH.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from fpviz.workload import samples

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "dashboard.png"
# Notes when the page next shows a heatmap that is not stale, as polling from outside is coarse.
HEATMAP_SHOWN = """() => new Promise(resolve => {
  const look = () => {
    const view = Bokeh.index.query_one(view => view.model.name == "heatmap")
    const fresh = view?.has_finished() && view.el.checkVisibility()
      && !view.parent.el.classList.contains("stale")
    fresh ? resolve() : setTimeout(look, 20)
  }
  look()
})"""


def wait_for_the_end(page: Page) -> None:
    expect(page.get_by_text("transfers are not counted")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()


def time_samples(page: Page) -> None:
    """Picking a sample runs it for the first time. After that, a parameter changes before Run."""
    print("sample      first run: heatmap, all    changed parameter: heatmap, all (seconds)")
    for sample in samples().values():
        times = []
        start = time.perf_counter()
        page.locator(".kernel select").select_option(label=sample.title)
        expect(page.get_by_role("button", name=sample.source.name)).to_be_visible()
        name, bounds = next(iter(sample.bounds.items()))
        for again in (False, True):
            if again:
                field = page.get_by_label(name, exact=True)
                field.fill(str(bounds.default + bounds.step))
                field.blur()
                expect(page.get_by_text("Stale")).to_be_visible()
                start = time.perf_counter()
                page.get_by_role("button", name="Run", exact=True).click()
            page.evaluate(HEATMAP_SHOWN)
            times.append(time.perf_counter() - start)
            wait_for_the_end(page)
            times.append(time.perf_counter() - start)
        print(f"{sample.name:<16}" + "".join(f"{seconds:11.1f}" for seconds in times))


def main(timing: bool, folder: Path) -> None:
    expect.set_options(timeout=300_000)
    command = [sys.executable, "-m", "fpviz", "serve", "--no-browser", "--port", "0"]
    if timing:  # Start on a kernel that is no sample, so that each sample's first run is timed.
        (folder / "double.cl").write_text(
            "kernel void f(global float *y) { y[get_global_id(0)] *= 2; }"
        )
        command.append(str(folder / "double.cl"))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            [url] = re.findall(r"http\S+", server.stdout.readline())
            with sync_playwright() as playwright:
                flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
                chromium = shutil.which("chromium")
                browser = playwright.chromium.launch(executable_path=chromium, args=flags)
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.goto(url)
                wait_for_the_end(page)
                page.wait_for_timeout(1000)  # For the plots to paint.
                if timing:
                    time_samples(page)
                else:
                    page.screenshot(path=PICTURE)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main("--time" in sys.argv, Path(temporary))
