"""The pages of the manual, read as Markdown: their fenced blocks, inline code, links and anchors."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str
    """The file that it shows, from `title="NAME"` in its fence."""
    is_excused: bool
    """It stands under `<!-- not run: WHY -->`."""


def name_of(page):
    return str(page.relative_to(ROOT))


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    tokens = _tokens(page)
    return [
        Block(
            token.info.partition(" ")[0],
            token.content,
            "".join(re.findall(r'title="([^"]+)"', token.info)),
            bool(re.fullmatch(r"<!-- not run: \S.* -->\s*", before.content)),
        )
        for before, token in pairwise(tokens)
        if token.type == "fence"
    ]


def inline_code(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    tokens = [*_tokens(page), *_inline(page)]
    html = " ".join(token.content for token in tokens if token.type.startswith("html_"))
    written = [token.attrs.get("href") or token.attrs.get("src") for token in tokens]
    return [*filter(None, written), *re.findall(r'(?:src|href)="([^"]+)"', html)]


def anchors(page):
    """As GitHub spells them."""
    tokens, seen, found = _tokens(page), Counter(), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found
