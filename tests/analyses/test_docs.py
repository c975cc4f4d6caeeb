"""The manual's links lead somewhere, and so do the code's mentions of its pages."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE = ("fpviz", "analyses", "sample_kernels", "tests")
TEXT = {".py", ".toml", ".cl", ".cu", ".c", ".h", ".js", ".html"}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    """The file and the anchor of each relative link and picture."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        address = token.attrs.get("href") or token.attrs.get("src")
        if address and "://" not in address:
            file, _, anchor = address.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub spells them."""
    every = tokens(page)
    titles = (every[at + 1].content for at, it in enumerate(every) if it.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_every_page_and_picture_is_linked_to():
    linked = {file for page in PAGES for file, _ in links(page) if file != page}
    assert {*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/images/*")} - linked == set()


def test_the_pages_that_code_names_exist():
    files = [path for folder in CODE for path in (ROOT / folder).rglob("*") if path.suffix in TEXT]
    named = {
        name
        for path in (*files, ROOT / "pyproject.toml")
        for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8", "replace"))
    }
    assert "docs/reference/verdict.md" in named
    assert not [name for name in named if not (ROOT / name).is_file()]
