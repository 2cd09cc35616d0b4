"""XPath queries as HtmlUnit answers them: the whole, untrimmed text of the last hit."""

import re
from functools import lru_cache
from typing import Any

from lxml import etree

from pipelines.extract.html import Element
from pipelines.extract.queries import ATTRIBUTE_MARK, Queries
from pipelines.records import Page

_RELATIVE_PATH = re.compile(r"\s*(?![\w-]+\s*\()[\w*.]")
_WHOLE_TEXT = etree.XPath("string()", regexp=False, smart_strings=False)


class XPathQueries(Queries):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._last_blocks: dict[str, Element | None] = {}

    @staticmethod
    def check(selector: str) -> None:
        # An unknown function shows only when it is evaluated.
        _evaluate(selector.partition(ATTRIBUTE_MARK)[0], etree.Element("html"))

    def value(self, block: str, selector: str) -> str | None:
        if block not in self._last_blocks:
            self._last_blocks[block] = self._last_block(block)
        start = self._last_blocks[block]
        if start is None:
            return None
        hit = _evaluate(selector.partition(ATTRIBUTE_MARK)[0], start)
        if isinstance(hit, list) and hit:
            hit = hit[-1]
        if isinstance(hit, Element):
            return str(_WHOLE_TEXT(hit)) if len(hit) else hit.text or ""
        return hit if isinstance(hit, str) else None

    def _last_block(self, block: str) -> Element | None:
        # A block starts at the document, where lxml would start at its root element.
        hits = _evaluate(f"/{block}" if _RELATIVE_PATH.match(block) else block, self.page.html)
        if block.strip() in ("/", "."):
            return self.page.html
        if not isinstance(hits, list) or (hits and not isinstance(hits[-1], Element)):
            raise ValueError(f"the block `{block}` must select elements")
        return hits[-1] if hits else None


def _evaluate(path: str, start: Element) -> Any:
    try:
        return _compile(path)(start)
    except etree.XPathError as error:
        raise ValueError(f"the XPath `{path}` does not parse: {error}") from None


@lru_cache(maxsize=8192)
def _compile(path: str) -> etree.XPath:
    return etree.XPath(path, regexp=False, smart_strings=False)
