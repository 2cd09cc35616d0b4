"""Parses a page as a browser does, into a tree that XPath can query.

selectolax knows the HTML5 rules, such as inserting `tbody`, and lxml has XPath. Writing the one
tree out and reading it into the other is several times as fast as copying it node by node.
"""

import re
from typing import TypeAlias

from lxml import etree
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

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

# HTML5 parsing takes time by the square of the depth, which matters from about this many tags.
_MANY_TAGS = 10_000


def parse_html(content: bytes, content_type: str = "") -> Element:
    """Raises RunFailed for a page that is nested too deep."""
    _, text = html_to_unicode(content_type, content)
    if content.count(b"<") > _MANY_TAGS:
        _read_with_lxml(text)
    document = LexborHTMLParser(text)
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
        raise RunFailed("the page's elements are nested more than 2,048 deep")
    return root, len(parser.error_log) > 0
