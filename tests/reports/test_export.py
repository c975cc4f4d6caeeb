"""Figures, captions, scripts and tables, and the folder that they go to."""

import csv
import io
import logging
import os
import re
import runpy
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
import xarray as xr
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from matplotlib.text import Text

import fpviz
from fpviz.apps.cli import main
from fpviz.apps.dashboard.widgets.export_menu import download
from fpviz.plots import Arrangement, BaselineChange, Heatmap, Ranges, charts, export
from fpviz.plots.captions import full_caption, subjects
from fpviz.plots.listing import Listing
from fpviz.reports.exports.script import redraw_script
from fpviz.reports.exports.style import Style
from fpviz.results.result import Finding
from fpviz.results.saved import Caveat
from fpviz.studies.tuning.model import Tuning
from fpviz.studies.tuning.points import Point, Timing
from tests.support.engine import slow_but
from tests.support.made_up_results import made_up_result

KERNEL = """__kernel void f(__global const float *x, __global float *y, float big) {
  int i = get_global_id(0);
  y[i] = (x[i] + big) - big;
}
"""
WORKLOAD = """source = "k.cl"
steps = 2
[params]
big = 4096.0
[buffers]
x = { shape = [8], fill = "uniform(0, 1)" }
y = { shape = [8] }
[[launch]]
global = [8]
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    (folder / "k.cl").write_text(KERNEL)
    (target := folder / "k.toml").write_text(WORKLOAD)
    fpviz.analyze(target, samples=2, precisions=True).save(folder / "result.nc")
    fpviz.sweep(target, {"big": [1, 4096], "format": "native,bf16"}, output=folder / "sweep.nc")
    fpviz.compare(target, only=["fast-math"]).save(folder / "comparison.nc")
    return folder


@pytest.fixture(scope="module")
def exported(saved):
    """By the command, with no toolchain to be found and no device."""
    nothing = str(saved / "nothing")
    bare = os.environ | dict.fromkeys(("FPVIZ_HOME", "OCL_ICD_VENDORS", "PATH"), nothing)
    command = [sys.executable, "-m", "fpviz", "export", "result.nc", "-o", "out"]
    done = subprocess.run(command, cwd=saved, env=bare, capture_output=True, text=True)
    assert done.returncode == 0 and "WARNING" not in done.stderr, done.stderr
    assert not os.path.lexists(nothing)
    return saved / "out"


def poppler(tool, pdf, *options):
    command = [tool, *options, "-", *["-"] * (tool == "pdftotext")]
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.slow
def test_by_default_each_figure_is_a_pdf_with_its_fonts_and_companions(saved, exported):
    names = set(charts(fpviz.load(saved / "result.nc")))
    assert names >= {"listing", "heatmap-blame", "ranges", "tradeoff", "steps-growth"}
    assert {path.stem for path in exported.glob("*.pdf")} == {f"result-{name}" for name in names}
    for pdf in exported.glob("*.pdf"):
        assert all(pdf.with_suffix(end).stat().st_size for end in (".csv", ".py", ".txt", ".tex"))
        fonts = poppler("pdffonts", pdf.read_bytes()).splitlines()[2:]
        assert fonts and all(re.search(r"TrueType +\S+ +yes", font) for font in fonts)
    assert re.search(r"Page size: +504 x", poppler("pdfinfo", pdf.read_bytes()))
    assert len(list(exported.glob("*.html"))) == 1


@pytest.mark.parametrize("name", ["listing", "variant-double", "tradeoff"])
def test_a_script_draws_the_same_file_from_anywhere(exported, name):
    pdf = exported / f"result-{name}.pdf"
    before = pdf.read_bytes()
    pdf.unlink()
    runpy.run_path(str(pdf.with_suffix(".py")))
    assert pdf.read_bytes() == before


def test_a_download_brings_what_the_screen_had_and_the_result_lacks(saved, tmp_path):
    result = fpviz.load(saved / "result.nc")
    needs = {"file": ("place", ["k.cl"]), "line": ("place", [3]), "bits": ("place", [17])}
    chart = Ranges(result, xr.Dataset(needs, attrs={"max_error": 1e-3}))
    _, archive = download(chart, "figure", "one-column", True)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    before, [script], [pdf] = contents(tmp_path), tmp_path.glob("*.py"), tmp_path.glob("*.pdf")
    pdf.unlink()
    runpy.run_path(str(script))
    assert contents(tmp_path) == before
    assert "17 bits" in poppler("pdftotext", pdf.read_bytes())


def test_a_script_keeps_a_baseline_and_an_arrangement(tmp_path):
    result, baseline = made_up_result(hot=[(1, 0)]), made_up_result(faithful=False)
    saved = {"result": "a.nc", "baseline": "b.nc"}
    result.save(tmp_path / "a.nc")
    baseline.save(tmp_path / "b.nc")
    arranged = Heatmap(result, window=(0, 1), arrangement=Arrangement("line", True, "a + b"))
    for chart in (arranged, BaselineChange(result, baseline)):
        files = {name: saved[name] for name in subjects(chart)}
        (script := tmp_path / "f.py").write_text(redraw_script(chart, "f", files, Style()))
        again = runpy.run_path(str(script))["chart"]
        assert (full_caption(again), export(again, "csv")) == (
            full_caption(chart),
            export(chart, "csv"),
        )
    assert "Unfaithful" in full_caption(again).partition("For the baseline")[2]


def test_data_and_tables_have_the_results_numbers(saved, exported):
    result = fpviz.load(saved / "result.nc")

    def column(file, name):
        with (exported / f"result-{file}.csv").open(newline="") as stream:
            return [float(record[name]) for record in csv.DictReader(stream)]

    tiles = result.tiles.local_bits_max.values.ravel().tolist()
    assert column("heatmap-local_bits_max", "local_bits_max") == tiles
    assert column("listing", "error_bits_max") == result.sites.error_bits_max.values.tolist()
    assert column("table-outputs", "Relative error") == [result.error]
    digits, exponent = f"{result.error:.2e}".split("e")
    table = (exported / "result-table-outputs.tex").read_text()
    assert rf"y & float32 & over & 8 & {digits}$\times$10$^{{{int(exponent)}}}$" in table


@pytest.mark.parametrize(("kind", "table"), [("sweep", "points"), ("comparison", "configurations")])
def test_other_kinds_export_too(saved, tmp_path, kind, table):
    only = ["error", f"table-{table}", "report"]
    written = fpviz.export(saved / f"{kind}.nc", tmp_path, formats=["svg", "PNG"], only=only)
    assert sorted(path.suffix for path in written) == sorted(
        ".nc .svg .png .csv .py .txt .tex .tex .csv .html".split()
    )
    caption = (tmp_path / f"{kind}-error.txt").read_text()
    assert "Stochastic samples: none" in caption
    assert ("emulated, and so not timed, at 2 of 4" in caption) == (kind == "sweep")


def test_a_tuning_exports_its_front_and_its_patch(tmp_path):
    slow, quick = Timing((2e-3,) * 9, (2e-3,) * 9), Timing((1e-3,) * 9, (2e-3,) * 9)
    points = (
        Point("as written", "", "", "", 1e-12, 1e-12, slow),
        Point("variant 1", "", "-double a<b>;\n+float a<b>;\n", "", 1e-7, 1e-7, quick),
    )
    Tuning(points, 1e-6, made_up_result().provenance).save(tmp_path / "t.nc")
    fpviz.export(tmp_path / "t.nc", tmp_path)
    assert (tmp_path / "t-variants.pdf").read_bytes().startswith(b"%PDF")
    assert r"1.00$\times$10$^{-7}$ & 2.00 &" in (tmp_path / "t-table-variants.tex").read_text()
    assert "+float a&lt;b&gt;;" in (tmp_path / "t-report.html").read_text()


def test_a_caption_states_the_terms_and_every_caveat():
    kinds = ("invented inputs", "emulated", "translated")
    restarts = [Caveat("shadow restarted", f"k.cl:{n}: it restarts.", "k.cl", n) for n in (3, 9)]
    caveats = (*(Caveat(kind, f"Mind the {kind}.") for kind in kinds), *restarts)
    result = made_up_result(caveats=caveats, faithful=False)
    result = replace(result, provenance=replace(result.provenance, seed=7, samples=31))
    stated = (
        "A made-up device, driver 1.0",
        "‖value − reference‖₂ / ‖reference‖₂",
        "Reference: the same operations in double.",
        "Seed: 7",
        "samples: 29 of 31",
        *(caveat.message for caveat in caveats[:3]),
        "Shadow restarted: (k.cl:3, k.cl:9) it restarts.",
        "Unfaithful",
    )
    for chart in charts(result).values():
        assert [words for words in stated if words not in full_caption(chart)] == []
    chart = Heatmap(result)
    assert "Mind the translated." in poppler("pdfinfo", export(chart, "pdf"))
    printed = poppler("pdftotext", export(chart, "pdf", captioned=True)).replace("\n", " ")
    assert "Mind the translated." in printed
    assert "shadow restarted" in poppler("pdftotext", export(chart, "pdf", "slide"))
    result.sites["type"] = ("site", ["double"] * 5)
    assert "in double-double." in full_caption(Heatmap(result))


@pytest.mark.parametrize("preset", slow_but(["one-column", "slide"], "one-column"))
def test_presets_have_their_size_and_nothing_is_cut_off_or_tiny(saved, preset, caplog):
    sweep = charts(fpviz.load(saved / "sweep.nc"))
    many = made_up_result(2000, hot=[(1234, 5)])

    def check(figure):
        box = figure.get_tightbbox()
        width, height = figure.get_size_inches()
        assert width == {"one-column": 3.3, "slide": 6.4}[preset]
        assert height == pytest.approx(3.6) if preset == "slide" else height <= 7
        assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.02
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 5

    # HoloViews only logs the failure of a hook.
    logging.getLogger("param").addHandler(caplog.handler)
    for chart in (sweep["error"], sweep["error-map"]):
        export(chart, "pdf", preset, adjust=check)
    for chart in (Heatmap(many), Listing(many)):
        assert "1235" in poppler("pdftotext", export(chart, "pdf", preset, adjust=check))
    logging.getLogger("param").removeHandler(caplog.handler)
    assert not caplog.records


def test_the_listing_colours_the_operator_itself_and_says_what_it_leaves_out():
    result = made_up_result(300, hot=[(99, 0)], findings=(Finding("flip", "It flips.", site=249),))
    source = "x = a + b;\n" * 99 + "\tx= a + b;\n" + "x = a + b;\n" * 200
    result = replace(result, provenance=replace(result.provenance, sources={"kernel.cl": source}))
    hot = to_rgb(Heatmap(result).scale.colour(20))

    def check(figure):
        axes = figure.axes[0]
        _, box = (patch for patch in axes.patches if patch.get_facecolor()[:3] == hot)
        [sign] = [text for text in axes.texts if box.get_bbox().contains(*text.get_position())]
        assert (sign.get_text(), sign.get_color()) == ("+", "white")

    text = poppler("pdftotext", export(Listing(result), "pdf", adjust=check), "-layout")
    numbers = [int(number) for number in re.findall(r"(?m)^ *(\d+) +\d+\.\d +x", text)]
    left_out = sum(map(int, re.findall(r"(\d+) lines? left out", text)))
    assert {99, 100, 101, 250} <= set(numbers) and len(numbers) + left_out == 300
    assert "▲ flip" in text
    chosen = poppler("pdftotext", export(Listing(result, lines=(3, 4)), "pdf"))
    assert chosen.count("x = a") == 2 and "left out" not in chosen


def test_a_slide_in_grey_still_shows_where_the_error_is():
    pixels = imread(io.BytesIO(export(Heatmap(made_up_result(2, 1, hot=[(0, 0)])), "png", "slide")))
    grey = pixels[..., :3] @ [0.3, 0.59, 0.11]
    assert grey.shape == (1080, 1920) and grey[300, 900] < 0.3 and grey[700, 900] > 0.9


@pytest.fixture
def small(tmp_path):
    """Exports a made-up result's tables."""

    def run(count=3, only=("table-sites", "table-outputs"), name="r.nc", folder="out"):
        made_up_result(count).save(tmp_path / name)
        return fpviz.export(tmp_path / name, tmp_path / folder, only=only)

    return run


def test_an_export_replaces_its_own_files_and_drops_those_of_a_replaced_result(small, tmp_path):
    first = small()
    (notes := tmp_path / "out/r-notes.txt").write_text("mine")
    (edited := tmp_path / "out/r-table-outputs.tex").write_text("edited")
    other = small(name="other.nc")
    small(only="table-sites")
    assert all(path.exists() for path in first)
    small(4, only="table-sites")
    assert len((tmp_path / "out/r-table-sites.csv").read_text().splitlines()) == 5
    assert not (tmp_path / "out/r-table-outputs.csv").exists()
    assert (notes.read_text(), edited.read_text()) == ("mine", "edited")
    assert all(path.exists() for path in other)


@pytest.mark.parametrize("obstacle", ["edited", "own", "link", "folder"])
def test_a_persons_file_stops_the_export_before_anything_changes(small, tmp_path, obstacle):
    small(only="table-sites")
    path = tmp_path / "out" / f"r-table-{'sites' if obstacle == 'edited' else 'outputs'}.tex"
    make = {"link": lambda: path.symlink_to(tmp_path / "elsewhere"), "folder": path.mkdir}
    make.get(obstacle, lambda: path.write_text("mine"))()
    before = contents(tmp_path / "out"), sorted(path.parent.iterdir())
    with pytest.raises(fpviz.Error, match=f"Will not overwrite {path.name}"):
        small(4)
    assert (contents(tmp_path / "out"), sorted(path.parent.iterdir())) == before
    assert not (tmp_path / "elsewhere").exists()


def test_a_result_that_was_in_the_folder_already_stays_the_persons(small, tmp_path):
    small(folder=".")
    before = (tmp_path / "r.nc").read_bytes()
    with pytest.raises(fpviz.Error, match=r"overwrite r\.nc"):
        fpviz.export(made_up_result(9), tmp_path, name="r", only="table-sites")
    assert (tmp_path / "r.nc").read_bytes() == before


def test_names_that_differ_only_in_signs_do_not_share_files(small):
    assert not set(small(name="x=1e-3.nc")) & set(small(name="x=1e+3.nc"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.nc -o out", "Cannot open missing.nc"),
        ("r.nc -o r.nc", "Cannot export to r.nc"),
        ("r.nc -o out --format eps", "pdf, svg, png"),
        ("r.nc -o out --preset poster", "one-column, two-column, slide"),
        ("r.nc -o out --only listng", "listing"),
    ],
)
def test_bad_requests_are_explained(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    made_up_result().save("r.nc")
    assert main(["export", *arguments.split()]) == 2
    assert words in capsys.readouterr().err and list(tmp_path.rglob("*.*")) == [tmp_path / "r.nc"]


def test_a_kernel_with_no_sites_still_gets_its_report(tmp_path):
    written = fpviz.export(made_up_result(0), tmp_path)
    [report] = [path for path in written if path.suffix == ".html"]
    assert "1.25×10⁻²" in report.read_text() and not list(tmp_path.glob("*heatmap*"))
