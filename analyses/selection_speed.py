"""Times a selection in the dashboard, as Chromium shows it, on a saved result."""

import argparse
from collections.abc import Callable

import numpy as np
from playwright.sync_api import Page
from screenshot import dashboard

SELECTIONS = 10
# From the next click or key to the end of the frame that has both the inspector's new site and
# the editor's.
WATCH = """([article, strip]) => {
  const holder = article.parentNode, editor = strip.parentNode
  const shown = () => holder.querySelector("header").textContent, before = shown()
  window.timing = new Promise(resolve => {
    let start = 0
    for (const name of ["pointerup", "keydown"]) {
      addEventListener(name, event => start ||= event.timeStamp, {once: true, capture: true})
    }
    const look = () => start && shown() != before && editor.querySelector(".operator.selected")
      ? setTimeout(() => resolve(performance.now() - start))
      : requestAnimationFrame(look)
    look()
    setTimeout(() => resolve(NaN), 2000) // The same site again.
  })
}"""


def time_selections(page: Page) -> None:
    def click(part: str, across: float, top: float, bottom: float) -> Callable[[int], None]:
        def at(turn: int) -> None:
            box = page.locator(part).first.bounding_box()
            assert box is not None
            down = top + (bottom - top) * (turn * 0.618 % 1)
            page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])

        return at

    def on_the_strip(turn: int) -> None:
        marks = page.locator(".strip i")
        click(f".strip i >> nth={int(turn * 0.618 % 1 * marks.count())}", 0.5, 0.5, 0.5)(turn)

    ways = {
        "a click in the heatmap": click(".heatmap canvas", 0.3, 0.05, 0.8),
        "a click on the heat strip": on_the_strip,
        "the key ]": lambda _: page.keyboard.press("]"),
    }
    for name, select in ways.items():
        times = []
        for turn in range(SELECTIONS):
            page.wait_for_timeout(400)
            parts = [page.locator(p).element_handle() for p in (".inspector article", ".strip")]
            page.evaluate(WATCH, parts)
            select(turn)
            times.append(page.evaluate("timing"))
        median, slowest = np.nanmedian(times), np.nanmax(times)
        print(f"{name}: median {median:.0f} ms, slowest {slowest:.0f} ms", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", metavar="RESULT.nc")
    with dashboard(parser.parse_args().result) as page:
        time_selections(page)
