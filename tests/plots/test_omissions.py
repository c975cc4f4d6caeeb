"""Figures and their data tell rows apart, and say what they merge or leave out."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fpviz
from fpviz.apps.dashboard.widgets.export_menu import download
from fpviz.plots import Arrangement, Heatmap, OutputMap, export
from fpviz.plots.listing import Listing
from fpviz.results.wording import site_labels
from tests.support.made_up_results import made_up_result


def drawn(chart):
    figures = []
    export(chart, "svg", "one-column", adjust=figures.append)
    return figures[0].axes[0]


def printed_rows(listing):
    rows = {}
    for text in drawn(listing).texts:
        rows.setdefault(text.get_position()[1], []).append(text.get_text())
    return [" ".join(row) for row in rows.values()]


def with_sources(result, sources):
    return replace(result, provenance=replace(result.provenance, sources=sources))


def with_output(count):
    numbers = {"value": ("i", np.ones(count, "f4")), "error": ("i", np.full(count, 1e-3))}
    return replace(made_up_result(), outputs={"y": xr.Dataset(numbers, attrs={"precision": 24})})


def data(chart):
    return pd.read_csv(io.BytesIO(export(chart, "csv")))


def test_a_narrow_listing_prints_whole_lines_and_names_the_files_that_it_leaves_out():
    result = made_up_result(41, hot=[(at, 0) for at in range(41)])
    result.sites["file"][40], result.sites["line"][40] = "late.cl", 1
    long = "".join(f"x = a + b{' * 1.25e-3' * 12} * end{n};\n" for n in range(1, 41))
    sources = {"kernel.cl": long, "late.cl": long, "types.h": "typedef float real;\n"}
    rows = printed_rows(Listing(with_sources(result, sources)))
    text = "\n".join(rows)
    numbers = re.findall(r"(?m)^(\d+) 20\.0", text)
    assert numbers and numbers == re.findall(r"end(\d+);", text)
    assert text.count("1.25e-3") == 12 * len(numbers)
    assert sum(map(int, re.findall(r"20\.0 ⋯ (\d+) lines? left out", text))) == 40 - len(numbers)
    assert "20.0 ⋯ 2 files left out: late.cl, types.h" in " ".join(rows)


def test_a_line_that_is_longer_than_a_page_is_left_out_with_its_error():
    source = f"x = a + b;\nx = a + b{' * c' * 2000};\nx = a + b;\n"
    result = with_sources(made_up_result(3, hot=[(1, 0)]), {"kernel.cl": source})
    assert "20.0 ⋯ 1 line left out" in printed_rows(Listing(result))


def test_sites_on_one_line_get_a_column_and_copies_a_number():
    sites = made_up_result(4).sites.assign(
        line=("site", [3, 3, 3, 4]), column=("site", [7, 7, 12, 7])
    )
    assert site_labels(sites) == [
        "line 3:7  add #1",
        "line 3:7  add #2",
        "line 3:12  add",
        "line 4  add",
    ]


@pytest.mark.parametrize("by", ["site", "line", "function"])
def test_printed_rows_differ_though_their_files_end_alike(by):
    result = made_up_result(3)
    files = [f"kernels/of/the/{name}/pass/a_very_long_name_of_a_file.cl" for name in "abc"]
    result.sites["file"], result.sites["line"] = ("site", files), ("site", [12] * 3)
    labels = drawn(Heatmap(result, arrangement=Arrangement(by))).get_yticklabels()
    assert len({label.get_text() for label in labels}) == 3


def test_data_say_what_they_merge_or_leave_out(tmp_path):
    assert "note" not in data(OutputMap(with_output(100), "y"))
    merged = data(OutputMap(with_output(2**18), "y"))
    assert f"{len(merged):,} of 262,144 elements" in merged["note"][0]
    assert "note" not in data(Heatmap(made_up_result()))
    assert "2 sites shown, of 5" in data(Heatmap(made_up_result(), window=(0, 1)))["note"][0]
    fpviz.export(made_up_result(20), tmp_path, name="r", only="table-sites")
    assert "Of the 20 that ran" in pd.read_csv(tmp_path / "r-table-sites.csv")["note"][0]


def test_the_room_past_an_outputs_end_is_not_called_unmeasured():
    assert drawn(OutputMap(with_output(100), "y")).get_legend() is None


def test_a_caption_is_in_the_picture_or_in_latex_and_never_in_both(tmp_path):
    chart = Heatmap(result := made_up_result())
    archive = zipfile.ZipFile(io.BytesIO(download(chart, "figure", "one-column", True)[1]))
    files = {name.rpartition(".")[2]: archive.read(name) for name in archive.namelist()}
    assert files["pdf"] == export(chart, "pdf", "one-column") and b"made-up device" in files["tex"]
    fpviz.export(result, tmp_path, name="r", only="listing", captioned=True)
    assert "made-up device" not in (tmp_path / "r-listing.tex").read_text()
