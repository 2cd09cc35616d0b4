"""Matches in HTML and XML, by CSS or XPath.

Standard CSS runs on selectolax's own tree, and so does an XPath that CSS can express. Anything
else needs lxml's tree, which takes three times as long to make. Both give the same values.
"""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from math import isnan
from typing import Any, NamedTuple

import regex
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from pipelines.selectors.css import CssQueries
from pipelines.selectors.css_dialect import MAX_LENGTH, compile_css
from pipelines.selectors.html import Element
from pipelines.selectors.json_matches import EMBEDDED_JSON, Embedded, JsonMatches, check_path
from pipelines.selectors.matches import Matches, Pick
from pipelines.selectors.text import node_text, tidy, whole_text
from pipelines.selectors.xpath import XPathQueries, evaluate, for_xml

# Matches get this attribute, so that a selector can be made to start at them.
_MARK = "spejl-match"
_USED = "spejl-used"
_FEW = 3
_HITS_PER_MATCH = 8  # With more, a search of each match for its first hit is quicker.
_TAG = re.compile(r"[A-Za-z][\w-]*")
_LITERAL = r"""(?:"[^"]*"|'[^']*')"""
_XPATH_SIGNS = re.compile(r"\A(?:[(@]|\.\.|\.\Z|[a-z-]+\()|/|\[\]|\w::\w+\[?|::\*")
_BRACKETS = regex.compile(
    rf"\[(?:{_LITERAL}|[^\[\]]|(?R))*+\]|(?<=:[\w-]+)\((?:[^()]|\([^()]*\))*+\)"
)
_XPATH_TEST = re.compile(r"\[\s*(?:\d|@|\.|[a-z-]+\()")
_ALTERNATIVE = regex.compile(rf"(?:{_LITERAL}|\\.|(\((?:[^()]|(?1))*+\))|\[[^\]]*\]|[^,])+")
_XPATH_STEP = re.compile(
    r"(//?)([a-z][a-z0-9]*)(?:\[([1-9]\d*)\])?"
    r"(?:\[@(class|id|data-[a-z-]+)=('[\w -]*'|\"[\w -]*\")\])?"
)
_PREFIXED_TAG = re.compile(r"(?<![\w.#:-])([A-Za-z][\w-]*)\\?:(?=[A-Za-z])")


def is_xpath(selector: str) -> bool:
    """By a sign that CSS does not have, such as a slash outside brackets, or `[2]`."""
    bare = _BRACKETS.sub(lambda part: "[]" if _XPATH_TEST.match(part[0]) else "", selector)
    return bool(_XPATH_SIGNS.search(bare.replace("\\/", "")))


def check_selector(selector: str) -> None:
    if selector.startswith("$"):
        check_path(selector)
    elif selector and _native(selector) is None:
        _check_for_lxml(selector)


def _check_for_lxml(selector: str) -> None:
    if is_xpath(selector):
        XPathQueries.check(selector)
    else:
        _jsoup(selector)


def check_together(selectors: list[str]) -> None:
    """Selectors that only one tree can answer cannot be mixed with those of the other."""
    if not are_native(selectors):
        for selector in selectors:
            if selector and not selector.startswith("$"):
                _check_for_lxml(selector)


def are_native(selectors: Iterable[str]) -> bool:
    return all(each.startswith("$") or _native(each) for each in selectors)


class _Native(NamedTuple):
    """A selector as standard CSS. `inside` finds only what is within a match."""

    inside: str = ""
    anywhere: str = ""
    attribute: str = ""


@lru_cache(maxsize=1024)
def _native(selector: str) -> _Native | None:
    if selector in ("", "."):
        return _Native()
    if is_xpath(selector):
        return _xpath_as_css(selector)
    alternatives = [
        part[0].strip().removeprefix(":scope") for part in _ALTERNATIVE.finditer(selector)
    ]
    if len(selector) > MAX_LENGTH or any(a.lstrip().startswith(("+", "~")) for a in alternatives):
        return None
    inside = ", ".join(f"[{_MARK}] {alternative}" for alternative in alternatives)
    anywhere = "" if any(a.lstrip().startswith(">") for a in alternatives) else selector
    try:
        LexborHTMLParser("").css(anywhere or inside)
    except SelectolaxError:
        return None
    return _Native(inside, anywhere)


def _xpath_as_css(path: str) -> _Native | None:
    """For a path of names, positions and equal attributes, such as `.//div[2]/a/@href`."""
    path = path.removeprefix(".") if path.startswith(("./", "/")) else f"/{path}"
    path, _, attribute = path.partition("/@")
    if (
        _XPATH_STEP.sub("", path)
        or path.startswith("/html")
        or not re.fullmatch(r"[a-z-]*", attribute)
    ):
        return None
    css = ""
    for slashes, tag, position, name, value in _XPATH_STEP.findall(path):
        css += (" > " if slashes == "/" else " ") + tag
        css += f":nth-of-type({position})" if position else ""
        css += f"[{name}={value}]" if name else ""
    if not css:
        return _Native(attribute=attribute)
    return _Native(f"[{_MARK}]{css}" + f"[{attribute}]" * bool(attribute), "", attribute)


@lru_cache(maxsize=1024)
def _jsoup(selector: str) -> str:
    """The selector in jsoup's dialect, where a feed's `dc:creator` is `dc|creator`."""
    selector = selector.removeprefix(":scope")
    try:
        compile_css(selector)
    except ValueError as error:
        prefixed = _PREFIXED_TAG.sub(r"\1|", selector)
        # An unknown pseudo-class on one of HTML's elements is a mistake, and no prefix.
        if prefixed == selector or re.search(r"\b(?:a|p|t[dhr]|li|div|span|h\d)\|", prefixed):
            raise
        try:
            compile_css(selector := prefixed)
        except ValueError:
            raise error from None
    return selector


class NodeMatches(Matches):
    """On selectolax's tree, for selectors that `are_native`."""

    def __init__(self, document: LexborHTMLParser, nodes: list[LexborNode]) -> None:
        self.nodes, self._document = nodes, document
        self._numbers = {node.mem_id: number for number, node in enumerate(nodes)}

    @classmethod
    def of(cls, document: LexborHTMLParser, each: str | None) -> "NodeMatches | None":
        """None if the matches need the other tree."""
        assert document.root
        for earlier in document.css(f"[{_MARK}]") if _USED in document.root.attrs else ():
            del earlier.attrs[_MARK]
        document.root.attrs[_USED] = ""
        nodes = [document.root]
        if each is not None:
            native = _native(each)
            if not native or native.attribute:
                return None
            is_search = each.startswith("//")
            css = native.inside.removeprefix(f"[{_MARK}]") if is_search else native.anywhere
            if not css:
                return None
            nodes = list(dict.fromkeys(document.css(css))) if "," in css else document.css(css)
        for node in nodes:
            node.attrs[_MARK] = ""
        # Inside a match that is inside another, a selector could start at the outer one.
        is_nested = len(nodes) > 1 and document.css_first(f"[{_MARK}] [{_MARK}]") is not None
        return None if is_nested else cls(document, nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def every(self, pick: Pick) -> list[list[Any]]:
        if pick.select.startswith("$"):
            scripts = (node.css(EMBEDDED_JSON) for node in self.nodes)
            return _in_scripts(([each.text() for each in some] for some in scripts), pick)
        inside, anywhere, attribute = _native(pick.select) or _Native()
        hits = [node.css(inside) if inside else [node] for node in self.nodes]
        if anywhere and not any(hits):
            hits = [node.css(anywhere) for node in self.nodes]
        return [self._values(dict.fromkeys(some), pick, attribute) for some in hits]

    def first(self, pick: Pick) -> list[Any]:
        if pick.select.startswith("$"):
            return super().first(pick)
        inside, anywhere, attribute = _native(pick.select) or _Native()
        hits: list[Any] = self._first_inside(inside) if inside else self.nodes
        if anywhere and not any(hits):
            hits = [node.css_first(anywhere) for node in self.nodes]
        return self._values(hits, pick, attribute)

    def _first_inside(self, css: str) -> list[LexborNode | None]:
        """One search of the page is quicker than one of each match, which parses `css` anew."""
        numbers, most = self._numbers, _HITS_PER_MATCH * len(self.nodes)
        if len(self.nodes) < _FEW or len(found := self._document.css(css)) > most:
            return [node.css_first(css) for node in self.nodes]
        hits: list[LexborNode | None] = [None] * len(self.nodes)
        for hit in reversed(found):
            node: Any = hit.parent
            while (number := numbers.get(node.mem_id)) is None:
                node = node.parent
            hits[number] = hit
        return hits

    def _values(self, hits: Iterable[LexborNode | None], pick: Pick, attribute: str) -> list[Any]:
        if attribute := attribute or pick.attribute:
            return [hit and hit.attrs.sget(attribute).strip() for hit in hits]
        if pick.is_link:
            links = (hit and hit.css_first("[href]") for hit in hits)
            return [link and link.attrs.sget("href").strip() for link in links]
        return [hit and node_text(hit) for hit in hits]


class ElementMatches(Matches):
    """On lxml's tree."""

    def __init__(self, root: Element, each: str | None, is_xml: bool) -> None:
        self._css, self._is_xml = CssQueries(root, ""), is_xml
        self.elements = [root]
        if each is not None:
            found = self._xpath(each, root) if is_xpath(each) else self._select(each, root, False)
            if not all(isinstance(hit, Element) for hit in found):
                raise ValueError(f"`each` must select elements, and `{each}` does not")
            self.elements = found

    def __len__(self) -> int:
        return len(self.elements)

    def every(self, pick: Pick) -> list[list[Any]]:
        if pick.select.startswith("$"):
            scripts = (self._select(EMBEDDED_JSON, each, True) for each in self.elements)
            return _in_scripts(([each.text or "" for each in some] for some in scripts), pick)
        return [[self._value(hit, pick) for hit in hits] for hits in self._hits(pick.select)]

    def first(self, pick: Pick) -> list[Any]:
        if pick.select.startswith("$"):
            return super().first(pick)
        if _TAG.fullmatch(pick.select) and (firsts := self._first_named(pick.select.lower())):
            return [self._value(firsts.get(element), pick) for element in self.elements]
        return [self._value(hits[0], pick) if hits else None for hits in self._hits(pick.select)]

    def _first_named(self, tag: str) -> dict[Element, Element]:
        """By match, if they are siblings, as in a feed: one search is quicker than one of each."""
        above: Any = self._parent
        hits = [] if above is None else list(above.iterdescendants(tag))
        if len(hits) > _HITS_PER_MATCH * len(self.elements):
            return {}
        firsts = {}
        for hit in reversed(hits):
            match = hit
            while (outer := match.getparent()) is not above:
                match = outer
            if match is not hit:
                firsts[match] = hit
        return {} if firsts.keys().isdisjoint(self.elements) else firsts

    @cached_property
    def _parent(self) -> Element | None:
        parents = {element.getparent() for element in self.elements}
        return parents.pop() if len(parents) == 1 else None

    def _hits(self, selector: str) -> list[list[Any]]:
        elements = self.elements
        if not selector:
            return [[element] for element in elements]
        if is_xpath(selector):
            if elements != [self._css.root]:
                selector = _from_the_match(selector)
            return [self._xpath(selector, element) for element in elements]
        if _TAG.fullmatch(selector):
            hits = [list(element.iterdescendants(selector.lower())) for element in elements]
        else:
            hits = [self._select(selector, element, True) for element in elements]
        return hits if any(hits) else [self._select(selector, each, False) for each in elements]

    def _select(self, selector: str, start: Element, inside: bool) -> list[Any]:
        if self._is_xml and ":" in selector:
            selector = _PREFIXED_TAG.sub(self._as_prefix, selector)
        return self._css.select(_jsoup(selector), [start], inside)

    def _as_prefix(self, name: re.Match[str]) -> str:
        """`g:link` is an element if the page has that prefix, though CSS has `:link` too."""
        return f"{name[1]}|" if name[1] in self._prefixes else name[0]

    @cached_property
    def _prefixes(self) -> set[str | None]:
        return {element.prefix for element in self._css.root.iter("*")}

    def _xpath(self, path: str, start: Element) -> list[Any]:
        found = evaluate(for_xml(path) if self._is_xml else path, start)
        return found if isinstance(found, list) else [found]

    def _value(self, hit: Any, pick: Pick) -> Any:
        if not isinstance(hit, Element):
            if isinstance(hit, float):
                return None if isnan(hit) else int(hit) if hit.is_integer() else hit
            return tidy(hit) if isinstance(hit, str) else hit
        if pick.attribute:
            return self._css.attribute(hit, pick.attribute).strip()
        if not pick.is_link:
            return whole_text(hit, self._is_xml)
        if links := evaluate("descendant-or-self::*/@href", hit):
            return links[0].strip()
        # A feed or a sitemap has its links as text, or as the `url` of an enclosure.
        return (hit.get("url") or whole_text(hit, True)) if self._is_xml else None


def _from_the_match(path: str) -> str:
    """A column's `//b` starts at its match, also as an argument or an alternative."""
    return re.sub(
        rf"{_LITERAL}|\[[^\]]*\]|((?:\A|[(|,])\s*)(?=/)",
        lambda m: m[0] + "." * (m[1] is not None),
        path,
    )


def _in_scripts(scripts: Iterable[list[str]], pick: Pick) -> list[list[Any]]:
    return JsonMatches([(None, Embedded(texts)) for texts in scripts]).every(pick)
