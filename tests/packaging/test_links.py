"""The manual's links lead somewhere, and the README leads to every page."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/*/*.md")]


@cache
def html(page):
    return MarkdownIt().enable("table").render(page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", html(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page, text):
    """Those within the repository, as a file and an anchor."""
    for address in map(urlsplit, re.findall(r'<(?:a href|img src)="(.*?)"', text)):
        if not address.scheme:
            yield (page.parent / unquote(address.path)).resolve() if address.path else page, address.fragment


def test_every_link_and_anchor_resolves():
    found = [(page, *link) for page in PAGES for link in links(page, html(page))]
    assert len(found) > 200
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_has_every_page_in_its_table():
    readme = ROOT / "README.md"
    table = html(readme).rpartition("<table>")[2]
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(readme, table)} == set()
