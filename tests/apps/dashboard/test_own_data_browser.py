"""From a bare kernel to a verdict on one's own data, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import ROOT
from tests.support.browsing import button, finished
from tests.support.dashboard_process import APP, running


@pytest.mark.slow
def test_a_dropped_file_replaces_the_invented_inputs(visit, tmp_path):
    np.save(tmp_path / "x.npy", np.geomspace(1e-5, 3, 1000))
    (tmp_path / "words.csv").write_text("one,two\nthree,four\n")
    kernel = ROOT / "docs/tutorial/versine.cl"
    with running(APP, kernel, "--no-browser", "--port=0", "--samples=2") as (_, url):
        page = visit(url)
        verdict, chooser = page.locator(".verdict"), page.locator(".own-inputs input[type=file]")
        expect(verdict).to_contain_text("Invented inputs")
        finished(page)
        button(page, "Use my data").click()
        chooser.last.set_input_files(tmp_path / "words.csv")
        expect(page.get_by_role("alert").filter(has_text="words.csv was not used")).to_be_visible()
        expect(page.locator(".own-inputs .dropper:visible")).not_to_contain_text("words.csv")
        chooser.last.set_input_files(tmp_path / "x.npy")
        expect(verdict).to_contain_text("of 1,000 elements")
        expect(verdict).not_to_contain_text("Invented inputs")
        expect(button(page, "See when it is wrong")).to_be_visible()

        page.locator(".format select").select_option("bf16-storage")
        expect(page.locator(".outputs")).to_contain_text("The storage is emulated")
        page.locator(".views").get_by_text("Ranges").click()
        expect(page.locator(".fit")).to_contain_text("is too small for fp16")
        finished(page)
        page.close()  # Or it would look for the stopped server, and log each failure.
