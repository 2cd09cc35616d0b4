"""CSS queries as jsoup answers them: the own text of every hit in every block, joined."""

from collections import defaultdict
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import urljoin

from lxml import etree

from pipelines.errors import RunFailed
from pipelines.selectors.base import ATTRIBUTE_MARK, Queries
from pipelines.selectors.css_dialect import Segment, compile_css
from pipelines.selectors.html import Element
from pipelines.selectors.text import join_texts, own_text, split_number


class CssQueries(Queries):
    """Answers a dataDef's CSS queries on one page."""

    def __init__(self, root: Element, base_url: str, is_xml: bool = False) -> None:
        super().__init__(root, base_url, is_xml)
        self._blocks: dict[str, list[Element]] = {}
        self._by_position: dict[tuple[Element, etree.XPath], dict[int, list[Element]]] = {}
        self._positions: dict[Element, int] = {}

    @staticmethod
    def check(selector: str) -> None:
        compile_css(selector.partition(ATTRIBUTE_MARK)[0])

    def value(self, block: str, selector: str) -> str | None:
        if block not in self._blocks:
            self._blocks[block] = self.select(block, [self.root])
        selector, _, attribute = selector.partition(ATTRIBUTE_MARK)
        hits = self.select(selector, self._blocks[block])
        if not hits:
            return None
        if not attribute:
            for hit in hits:
                if len(hit) and self.refuses_split_numbers and (whole := split_number(hit)):
                    raise RunFailed(
                        f"`{selector}` would give `{own_text(hit)[:80]}` of `{whole[:80]}`, since "
                        "a part of the number is in a child element; read the whole text with "
                        "XPath or `columns`, or set parser.allowSplitNumbers"
                    )
            if len(hits) == 1:
                return own_text(hits[0])
        texts = [self.attribute(hit, attribute) if attribute else own_text(hit) for hit in hits]
        return " ".join([text for text in texts if text.strip()])

    def marked_text(self, block: str, selector: str) -> str:
        hits = self.select(selector.partition(ATTRIBUTE_MARK)[0], self._blocks[block])
        own = (text for hit in hits for text in (hit.text, *(child.tail for child in hit)))
        return "" if ATTRIBUTE_MARK in selector else join_texts(f"{text} " for text in own if text)

    def attribute(self, element: Element, name: str) -> str:
        name = name.strip().lower()
        if name.startswith("abs:"):
            link = element.get(name.removeprefix("abs:"))
            return "" if link is None else urljoin(self.base_url, link.strip())
        prefix, colon, local_name = name.partition(":")
        if colon and prefix in element.nsmap:
            name = f"{{{element.nsmap[prefix]}}}{local_name}"
        return element.get(name, "")

    def has_text(self, block: str, selector: str) -> bool:
        try:
            return super().has_text(block, selector)
        except RunFailed:
            return True

    def select(self, selector: str, blocks: list[Element], inside: bool = False) -> list[Element]:
        """The hits of all blocks, each once, in order. Unless `inside`, a block can be a hit."""
        hits: list[Element] = []
        alternatives = compile_css(selector, inside)
        is_in_order = len(alternatives) == 1
        for segments in alternatives:
            found = blocks
            for segment in segments:
                if len(found) == 1:
                    found = self._follow(segment, found[0])
                else:
                    is_in_order = False
                    found = list({hit for start in found for hit in self._follow(segment, start)})
            hits += found
        if is_in_order or len(hits) < 2:
            return hits
        return sorted(set(hits), key=self._page_order.__getitem__)

    def _follow(self, segment: Segment, start: Element) -> Any:
        xpath, position = segment
        if position is None:
            return xpath(start)
        by_position = self._by_position.get((start, xpath))
        if by_position is None:
            by_position = self._by_position[start, xpath] = defaultdict(list)
            for hit in xpath(start):
                by_position[self._position(hit)].append(hit)
        return by_position[position]

    def _position(self, element: Element) -> int:
        if element not in self._positions:
            parent = element.getparent()
            siblings = [element] if parent is None else parent.iterchildren(etree.Element)
            self._positions.update(zip(siblings, count(1)))
        return self._positions[element]

    @cached_property
    def _page_order(self) -> dict[Element, int]:
        return {element: number for number, element in enumerate(self.root.iter())}
