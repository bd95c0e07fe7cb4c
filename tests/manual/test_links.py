import posixpath
import re

import pytest

from manual.pages import PAGES, ROOT, prose, read


def links(page, text):
    """Each relative link's path from the root, and its anchor."""
    for target in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", prose(text))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            path = posixpath.join(posixpath.dirname(page), path) if path else page
            yield posixpath.normpath(path), anchor


def anchors(text):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken(page, text):
    return [
        (path, anchor)
        for path, anchor in links(page, text)
        if not (ROOT / path).exists() or (anchor and anchor not in anchors(read(path)))
    ]


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    assert not broken(page, read(page))


def test_broken_links_are_found():
    text = "[a](../README.md#limits) [b](../README.md#nowhere) ![c](gone.png) [`d`](#nowhere)"
    assert broken("docs/internals.md", text) == [
        ("README.md", "nowhere"),
        ("docs/gone.png", ""),
        ("docs/internals.md", "nowhere"),
    ]


def test_every_page_is_reached_from_the_readme():
    reached = ["README.md"]
    for page in reached:
        reached += {path for path, _ in links(page, read(page)) if path in PAGES} - set(reached)
    assert sorted(reached) == sorted(PAGES)
