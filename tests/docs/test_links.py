"""Every link between the pages leads somewhere, and the index leads to every page."""

from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, links, name_of


def dead_links(page):
    dead = []
    for link in links(page):
        parts = urlsplit(link)
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        has_anchor = target.suffix == ".md" and parts.fragment
        if not parts.scheme and (
            not target.exists() or (has_anchor and unquote(parts.fragment) not in anchors(target))
        ):
            dead.append(link)
    return dead


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_its_heading(page):
    assert dead_links(page) == []


def test_a_missing_file_heading_or_picture_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('# A `b`, c\n\n[1](#a-b-c) [2](page.md#gone) [3](gone.md) `[4](code.md)` <img src="gone.png">\n')

    assert dead_links(page) == ["page.md#gone", "gone.md", "gone.png"]


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {link.partition("#")[0] for link in links(index)}

    assert [page.name for page in ROOT.glob("docs/*.md") if page != index and page.name not in linked] == []
