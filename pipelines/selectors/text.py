"""An element's text as jsoup sees it."""

import re

from lxml import etree

from pipelines.selectors.html import Element

_SPACES = re.compile("[ \t\r\n\f\xa0]+")
_INVISIBLE = re.compile("[\u200b\xad]")
_DATA_TAGS = ("script", "style")
_BLOCK_TAGS = frozenset(
    """address article aside audio blockquote body br canvas caption center col colgroup dd del
    details div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup
    hr html ins li link listing main math menu meta nav noframes noscript ol p plaintext pre script
    section style svg table tbody td template tfoot th thead title tr ul video""".split()  # noqa: SIM905
)


def own_text(element: Element) -> str:
    """The text that is directly inside the element, without that of its children."""
    if element.tag in _DATA_TAGS:
        return ""
    text = element.text or ""
    for child in element if len(element) else ():
        text += (" " if child.tag == "br" else "") + (child.tail or "")
    tidied = _tidy(text)
    if tidied != text and (element.tag == "pre" or any(True for _ in element.iterancestors("pre"))):
        return text.strip()
    return tidied


def full_text(element: Element) -> str:
    """The text of the element and its descendants, with a space where a block starts or ends."""
    pieces = []
    for event, node in etree.iterwalk(element, events=("start", "end", "comment")):
        if node.tag in _BLOCK_TAGS:
            pieces.append(" ")
        if event == "start":
            if node.tag not in _DATA_TAGS:
                pieces.append(node.text or "")
        elif node is not element:
            pieces.append(node.tail or "")
    return _tidy("".join(pieces))


def data_text(element: Element) -> str:
    """The content of scripts, styles and comments."""
    return "".join(node.text or "" for node in element.iter(*_DATA_TAGS, etree.Comment))


def _tidy(text: str) -> str:
    if text.isprintable() and "  " not in text:  # Most text needs no pattern.
        return text.strip(" ")
    return _SPACES.sub(" ", _INVISIBLE.sub("", text)).strip(" ")
