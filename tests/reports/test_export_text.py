"""Hostile kernel text and file names stay text in every export."""

import ast
import csv
import io
import re
import runpy
import subprocess
import warnings
import zipfile
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fpviz
from fpviz.apps.dashboard.widgets.export_menu import download
from fpviz.plots import charts
from fpviz.plots.listing import Listing
from fpviz.plots.source_text import lines_of
from fpviz.reports.latex import escaped
from tests.support.hostile_results import FILE, hostile_result

OUR_COMMANDS = set(
    """begin end centering includegraphics linewidth caption label toprule midrule bottomrule
    medskip usepackage texttt char textasciigrave dots textmu times cdot pm infty le ge
    to approx allowbreak par smallskip fontsize selectfont raggedright ref resizebox ifdim width
    else fi setlength tabcolsep""".split()
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile") / "out"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph|constrained")
        result = hostile_result()
        only = [name for name in charts(result) if not name.startswith("heatmap")]
        only += ["table-outputs", "table-sites", "table-variants", "report"]
        fpviz.export(result, folder, formats=["pdf", "svg"], only=only)
    return folder


def every(folder, suffix):
    paths = sorted(folder.glob(f"*.{suffix}"))
    assert paths
    return paths


def test_files_have_plain_names_and_stay_in_the_folder(folder):
    assert list(folder.parent.iterdir()) == [folder]
    assert all(re.fullmatch(r"\.?\w[\w-]*\.[a-z-]+", path.name) for path in folder.iterdir())


def test_svg_is_well_formed_and_only_draws(folder):
    for path in every(folder, "svg"):
        elements = list(ElementTree.parse(path).iter())
        assert not {each.tag.split("}")[-1] for each in elements} & {"script", "img", "a", "text"}
        links = (v for each in elements for k, v in each.attrib.items() if k.endswith("href"))
        assert all(link.startswith(("#", "data:image/png")) for link in links)


def test_dollars_are_not_typeset_and_nothing_invisible_is_lost(folder):
    [listing] = folder.glob("*-listing.pdf")
    text = subprocess.check_output(["pdftotext", "-raw", listing, "-"], text=True)
    text = "".join(text.split())
    assert r"$\frac{$\input{secret}" in text and r"\x1b[2J\x00\u202e\r\u6f22" in text


def test_no_cell_is_a_formula_or_breaks_its_row(folder):
    for path in every(folder, "csv"):
        with path.open(newline="") as stream:
            rows = list(csv.reader(stream))
        assert len(set(map(len, rows))) == 1
        assert not [cell for row in rows for cell in row if re.match(r"\s*[=+@]", cell)]


def test_plain_captions_cannot_act_on_a_terminal(folder):
    assert all(path.read_text()[:-1].isprintable() for path in every(folder, "txt"))


def test_a_script_holds_names_only_as_literals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, archive = download(Listing(hostile_result(), file=FILE), "figure", "slide", False)
    zipfile.ZipFile(io.BytesIO(archive)).extractall()
    [script] = tmp_path.glob("*.py")
    nodes = list(ast.walk(ast.parse(script.read_text("ascii" if script.name.isascii() else None))))
    assert FILE in [node.value for node in nodes if isinstance(node, ast.Constant)]
    before = sorted(tmp_path.iterdir())
    assert runpy.run_path(str(script))["chart"].file == FILE
    assert sorted(tmp_path.iterdir()) == before


def test_html_has_only_its_own_elements_and_loads_nothing(folder):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(every(folder, "html")[0].read_text())
    assert [tag for tag, _ in tags].count("script") == 2
    for _, attributes in tags:
        assert not any(name.startswith("on") for name in attributes)
        assert all(attributes.get(name, "data:").startswith("data:") for name in ("src", "href"))
    assert "<img src=x onerror=alert(1)>{{7*7}}" in "".join(texts)
    assert not re.search("[\0\x1b\u202e]", "".join(texts))


def commands(latex):
    return set(re.findall(r"\\([a-zA-Z]+)", re.sub(r"\\[^a-zA-Z]", "", latex)))


def test_latex_has_only_our_commands(folder):
    assert all(commands(path.read_text()) <= OUR_COMMANDS for path in every(folder, "tex"))


@given(st.text() | st.text("\\{}$`^%ab[]⁻²\n"))
def test_any_text_is_one_balanced_line_of_latex(text):
    latex = escaped(text)
    bare = re.sub(r"\\[{}$%#&_]", "", latex)
    assert commands(latex) <= OUR_COMMANDS and latex.isprintable()
    assert bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0
    assert not re.search(r"[%#&~]|\^\^", bare)


@given(st.text('ab1 \t\n/*"\\#+=-', max_size=60))
def test_the_listing_keeps_every_character_of_any_source(source):
    lines = ["".join(piece.text for piece in line) for line in lines_of(source, {(1, 2)})]
    assert lines == source.removesuffix("\n").expandtabs(4).split("\n")
