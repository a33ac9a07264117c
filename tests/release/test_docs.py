"""These tests check that the docs' links resolve, and that their lists are complete."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.release import golden, interfaces
from tests.support.release.checkout import PRESENT, ROOT

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]

_CODE_BLOCK = re.compile(r"^ *(`{3,}).*?^ *\1 *$", re.MULTILINE | re.DOTALL)
_CODE_SPAN = re.compile(r"`[^`]+`")
_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s]+)\)")
_HEADING = re.compile(r"^#+ +(.+)$", re.MULTILINE)


def prose(page):
    return _CODE_BLOCK.sub("", page.read_text())


@cache
def anchors(page):
    """Return the anchors that GitHub gives a page's headings. It numbers those that repeat."""
    titles = (_LINK.sub(r"\1", title) for title in _HEADING.findall(prose(page)))
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def relative_links(page):
    """Yield each link within the repository, with the file and the anchor that it leads to."""
    for _, link in _LINK.findall(_CODE_SPAN.sub("code", prose(page))):
        url = urlsplit(link)
        if not (url.scheme or url.netloc):
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield link, target, url.fragment


def broken_links(page):
    return [
        link
        for link, target, anchor in relative_links(page)
        if not target.exists()
        or (anchor and target.suffix == ".md" and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text(
        "# 1. Flags of `run`\n## Limits\n## Limits\n```\n# Code\n```"
    )
    good = ["other.md#1-flags-of-run", "other.md#limits-1", "#top", "https://example.invalid/a.md"]
    bad = ["gone.md", "other.md#limits-2", "other.md#code", "#bottom"]
    page = tmp_path / "page.md"
    links = (f"[`a` link]({link})" for link in good + bad)
    page.write_text("\n".join(["# Top", "`[not](a-link.md)`", *links]))

    assert broken_links(page) == bad


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [README]
    while waiting:
        reached.add(page := waiting.pop())
        targets = {target for _, target, _ in relative_links(page)}
        waiting += targets.intersection(PAGES) - reached

    assert set(PAGES) - reached == set()


def test_every_annotation_label_and_finalizer_is_listed():
    keys = {*golden.read("metadata_keys"), *interfaces.metadata_keys(PRESENT)}
    # A key that ends in a hyphen is a prefix, and the page follows it with a placeholder.
    listed = re.findall(r"`([a-z.]+/[a-z-]+)[A-Z]*`", (DOCS / "annotations.md").read_text())

    assert sorted(keys - set(listed)) == []
