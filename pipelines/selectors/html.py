"""Parses a page as a browser does, into a tree that XPath can query.

selectolax knows the HTML5 rules, such as inserting `tbody`, and lxml has XPath. Writing the one
tree out and reading it into the other is several times as fast as copying it node by node.
"""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from pipelines.errors import RunFailed

Element: TypeAlias = etree._Element

# lxml reads by HTML 4's rules. It takes these empty elements to hold what follows them, and closes
# an element, with a complaint, at a child that HTML 4 forbids. An unknown wrapper prevents both.
_EMPTY_IN_HTML5 = ("bgsound", "embed", "keygen", "source", "track", "wbr")
_HAS_EMPTY = re.compile(f"<(?:{'|'.join(_EMPTY_IN_HTML5)})")
_NEEDS_WRAPPER = f"""
    :is(a, address, b, big, dd, dir, dl, dt, font, h1, h2, h3, h4, h5, h6, i, legend, listing,
        menu, ol, p, pre, s, small, strike, tt, u, ul)
    > :is(address, center, dd, dl, dt, fieldset, form, menu, p, pre, table, title, ul),
    a > a, form > form, option > option, :not(ul, ol) > li, {", ".join(_EMPTY_IN_HTML5)}
"""
_WRAPPER = "spejl-wrapper"

# Parsing takes time by the square of each of these. A small page cannot have enough to matter.
MAX_DEPTH = 2048
MAX_ATTRIBUTES = 256
MAX_NAMES = 10_000
_SMALL_PAGE = 20_000
_MANY_TAGS = 10_000
_ROOT_TAG = re.compile("<(?:html|head|body)", re.IGNORECASE)


class _TagLimits:
    """A parser target, which sees each start tag without the cost of building a tree."""

    def __init__(self) -> None:
        self._names: set[str] = set()

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._names.add(tag)
        if attributes:
            self._names.update(attributes)
            if len(attributes) > MAX_ATTRIBUTES:
                raise RunFailed(f"an element has more than {MAX_ATTRIBUTES} attributes")
        if len(self._names) > MAX_NAMES:
            raise RunFailed(f"the page has more than {MAX_NAMES:,} names of tags and attributes")

    def close(self) -> None:
        pass


def parse_document(text: str) -> LexborHTMLParser:
    """The page as selectolax's tree. Raises RunFailed if it is past a limit."""
    if len(text) > _SMALL_PAGE:
        limits: Any = _TagLimits()
        checker = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=limits)
        # lxml passes over a second `body` tag, while HTML5 adds its attributes to the first.
        etree.fromstring(_ROOT_TAG.sub("<root", text).encode(), checker)
    if len(text) > _MANY_TAGS * 2 and text.count("<") > _MANY_TAGS:
        _read_with_lxml(text)  # It stops at MAX_DEPTH.
    return LexborHTMLParser(text)


def parse_html(text: str) -> Element:
    """The page's root element in lxml's tree. Raises RunFailed if it is past a limit."""
    document = parse_document(text)
    tidy = document.html or ""
    if not _HAS_EMPTY.search(tidy):
        root, complained = _read_with_lxml(tidy)
        if not complained:
            return root

    for node in document.css(_NEEDS_WRAPPER):
        wrapper = document.create_node(_WRAPPER)
        node.insert_before(wrapper, move=True)
        wrapper.insert_child(node, move=True)
    root, _ = _read_with_lxml(document.html or "")
    etree.strip_tags(root, _WRAPPER)
    return root


def _read_with_lxml(text: str) -> tuple[Element, bool]:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(text.encode(), parser)
    if any("depth" in entry.message for entry in parser.error_log.filter_from_fatals()):
        raise RunFailed(f"the page's elements are nested more than {MAX_DEPTH:,} deep")
    return root, len(parser.error_log) > 0
