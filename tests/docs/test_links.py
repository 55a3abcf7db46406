"""Links in the manual, and the names of its pages in the code, lead to something."""

import re

import pytest

from tests.docs.markdown import PAGES, anchors, links, page_name
from tests.support.making import ROOT


def _text(path):
    return path.read_text(encoding="utf-8")


def _resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(_text(target)))


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_every_link_resolves(page):
    assert [link for link in links(_text(page)) if not _resolves(page, link)] == []


def test_every_page_that_the_code_names_exists():
    patterns = ["beam_pipeline/**/*.py", "benchmarks/*.py", "examples/*.*", "launch/*"]
    files = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
    missing = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in files
        for name in re.findall(r"\bdocs/[\w/-]+\.(?:md|png)", _text(path))
        if not (ROOT / name).exists()
    ]
    assert missing == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    linked = {ROOT / link.partition("#")[0] for link in links(_text(readme))}
    assert [page_name(page) for page in pages if page not in linked] == []
