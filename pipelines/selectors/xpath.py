"""XPath queries as HtmlUnit answers them: the whole, untrimmed text of the last hit."""

import re
from functools import lru_cache
from typing import Any

from lxml import etree

from pipelines.selectors.base import ATTRIBUTE_MARK, Queries
from pipelines.selectors.html import Element
from pipelines.selectors.text import whole_text

_RELATIVE_PATH = re.compile(r"\s*(?![\w-]+\s*\()[\w*.]")
_SEARCH_THEN_PATH = re.compile(r"""(//[\w*-]+(?:\[(?:'[^']*'|"[^"]*"|[^]['"])*\])*)(/[^|]+)""")
_LITERAL = r"""(?:'[^']*'|"[^"]*")"""
_PREFIXED_NAME = re.compile(rf"{_LITERAL}|(?<![\w.-])([A-Za-z_][\w.-]*:[A-Za-z_][\w.-]*)")
_NAME = re.compile(rf"(name\([^()]*\)\s*=\s*{_LITERAL}|[A-Z])|{_LITERAL}")
_FROM_XML_ROOT = re.compile(r"\A([\s(]*)/(?!/|html\b)(?=[\w*])")
_WHOLE_TEXT = etree.XPath("string()", regexp=False, smart_strings=False)


class XPathQueries(Queries):
    """Answers a dataDef's XPath queries on one page."""

    def __init__(self, root: Element, base_url: str, is_xml: bool = False) -> None:
        super().__init__(root, base_url, is_xml)
        self._last_blocks: dict[str, Element | None] = {}
        self._searches: dict[str, Any] = {}

    @staticmethod
    def check(selector: str) -> None:
        # An unknown function shows only when it is evaluated.
        evaluate(selector.partition(ATTRIBUTE_MARK)[0], etree.Element("html"))

    def value(self, block: str, selector: str) -> str | None:
        hit = self._last_hit(block, selector)
        if isinstance(hit, Element):
            return str(_WHOLE_TEXT(hit)) if len(hit) else hit.text or ""
        return hit if type(hit) is str else None

    def marked_text(self, block: str, selector: str) -> str:
        hit = self._last_hit(block, selector)
        return whole_text(hit, self.is_xml) if isinstance(hit, Element) else ""

    def _last_hit(self, block: str, selector: str) -> Any:
        if self.is_xml:
            block, selector = for_xml(block), for_xml(selector)
        if block not in self._last_blocks:
            self._last_blocks[block] = self._last_block(block)
        start = self._last_blocks[block]
        if start is None:
            return None
        hit = evaluate(selector.partition(ATTRIBUTE_MARK)[0], start)
        return hit[-1] if type(hit) is list and hit else hit

    def _last_block(self, block: str) -> Element | None:
        if block.strip() in ("/", "."):
            return self.root
        hits = self._from_document(block)
        if not isinstance(hits, list) or (hits and not isinstance(hits[-1], Element)):
            raise ValueError(f"the block `{block}` must select elements")
        return hits[-1] if hits else None

    def _from_document(self, path: str) -> Any:
        root = self.root
        if parts := _search_then_path(path):
            # In `//ol/li[7]` only the end differs from row to row, so the page is searched once.
            search, rest = parts
            if search not in self._searches:
                self._searches[search] = evaluate(search, root)
            if len(self._searches[search]) == 1:
                return evaluate(rest, self._searches[search][0])
        # lxml would start a relative path at the root element.
        top = "/html/body/" if self.is_xml and not path.startswith(("html", ".")) else "/"
        return evaluate(top + path if _RELATIVE_PATH.match(path) else path, root)


@lru_cache(maxsize=8192)
def _search_then_path(path: str) -> tuple[str, str] | None:
    parts = _SEARCH_THEN_PATH.fullmatch(path)
    return (parts[1], f".{parts[2]}") if parts else None


@lru_cache(maxsize=8192)
def for_xml(path: str) -> str:
    """Fits a path to the tree that `parse_xml` makes: in lower case, and inside `body`."""
    lowered = _NAME.sub(lambda found: found[0].lower() if found[1] else found[0], path)
    return _FROM_XML_ROOT.sub(r"\1/html/body/", lowered)


def evaluate(path: str, start: Element) -> Any:
    """The result of an XPath from an element. Raises ValueError if it does not parse."""
    try:
        return _compile(path)(start)
    except etree.XPathError as error:
        raise ValueError(f"the XPath `{path}` does not parse: {error}") from None


@lru_cache(maxsize=8192)
def _compile(path: str) -> etree.XPath:
    # A job cannot declare namespaces, so `dc:creator` means the name as the page writes it.
    path = _PREFIXED_NAME.sub(lambda m: f"*[name()='{m[1]}']" if m[1] else m[0], path)
    return etree.XPath(path, regexp=False, smart_strings=False)
