"""Matches in HTML and XML, by CSS or XPath.

In HTML, standard CSS runs on selectolax's tree, and so does an XPath that CSS can express. Any
other selector needs lxml's tree, which takes three times as long to make. Each selector is given
to its engine by itself, so that no column changes the meaning of another.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from math import isnan
from typing import Any, NamedTuple

import regex
from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from pipelines.selectors.base import Matches, Pick
from pipelines.selectors.css import CssQueries
from pipelines.selectors.css_dialect import MAX_LENGTH, compile_css
from pipelines.selectors.html import Element
from pipelines.selectors.json_matches import EMBEDDED_JSON, Embedded, JsonMatches, check_path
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
    """Whether a selector has a sign that CSS lacks: a slash outside brackets, or `[2]`."""
    bare = _BRACKETS.sub(lambda part: "[]" if _XPATH_TEST.match(part[0]) else "", selector)
    return bool(_XPATH_SIGNS.search(bare.replace("\\/", "")))


def check_selector(selector: str) -> None:
    """Raises ValueError if no engine can read the selector."""
    if selector.startswith("$"):
        check_path(selector)
    elif _native(selector) is None:
        (XPathQueries.check if is_xpath(selector) else _jsoup)(selector)


class _Native(NamedTuple):
    """A selector as standard CSS. `inside` finds only what is within a match."""

    inside: str = ""
    anywhere: str = ""
    attribute: str = ""


@lru_cache(maxsize=1024)
def _native(selector: str) -> _Native | None:
    """The selector as standard CSS for selectolax, or None if it needs lxml's tree."""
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
    """Translates a path of names, positions and equal attributes, such as `.//div[2]/a/@href`."""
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


class HtmlMatches(Matches):
    """The matches of `each` in HTML. Each tree is made only if a selector needs it."""

    def __init__(
        self,
        document: Callable[[], LexborHTMLParser],
        root: Callable[[], Element],
        each: str | None,
    ) -> None:
        self._document, self._root, self._each = document, root, each
        self._css = ":root" if each is None else _css_of_each(each)

    def __len__(self) -> int:
        return len(self._document_matches or ()) if self._css else len(self._root_matches)

    def every(self, pick: Pick) -> list[list[Any]]:
        return self._engine(pick).every(pick)

    def first(self, pick: Pick) -> list[Any]:
        return self._engine(pick).first(pick)

    def tables(self) -> list[LexborNode]:
        """The matches that are tables, and the tables within the others."""
        nodes = self._document_matches.nodes if self._document_matches else []
        return [t for node in nodes for t in ([node] if node.tag == "table" else node.css("table"))]

    def _engine(self, pick: Pick) -> Matches:
        is_native = pick.select.startswith("$") or _native(pick.select)
        # Only lxml's tree has the content of a `template`.
        return (self._document_matches if is_native else None) or self._root_matches

    @cached_property
    def _document_matches(self) -> "NodeMatches | None":
        if self._css:
            found = self._document().css(self._css)  # A node comes once for each alternative.
            return NodeMatches(
                self._document(), [*dict.fromkeys(found)] if "," in self._css else found
            )
        elements = self._root_matches.elements
        nodes = {element: node for node, element in self._counterparts(e.tag for e in elements)}
        if nodes.keys() >= set(elements):
            return NodeMatches(self._document(), [nodes[element] for element in elements])
        return None

    @cached_property
    def _root_matches(self) -> "ElementMatches":
        matches = ElementMatches(self._root(), None if self._css else self._each, False)
        if self._css:
            nodes = self._document_matches.nodes if self._document_matches else []
            elements = dict(self._counterparts(node.tag for node in nodes))
            if not elements.keys() >= set(nodes):
                raise ValueError(
                    f"XPath and jsoup's CSS cannot start at `{self._each}` on this page"
                )
            matches.elements = [elements[node] for node in nodes]
        return matches

    def _counterparts(self, tags: Iterable[Any]) -> list[tuple[LexborNode, Element]]:
        """Pairs the two trees' elements that have these tags, by their order in the page."""
        names = {str(tag).lower() for tag in tags}
        if not names:
            return []
        nodes = self._document().css(", ".join(re.sub(r"\W", r"\\\g<0>", name) for name in names))
        root = self._root()
        inert = {e for template in root.iter("template") for e in template.iterdescendants()}
        elements = [element for element in root.iter(*names) if element not in inert]
        return list(zip(nodes, elements, strict=True)) if len(nodes) == len(elements) else []


def _css_of_each(each: str) -> str:
    """`each` as standard CSS that searches the whole page, or nothing if there is none."""
    native = _native(each)
    if not native or native.attribute:
        return ""
    return native.inside.removeprefix(f"[{_MARK}]") if each.startswith("//") else native.anywhere


class NodeMatches(Matches):
    """Matches on selectolax's tree. Making them unmarks any that were made on it before."""

    def __init__(self, document: LexborHTMLParser, nodes: list[LexborNode]) -> None:
        self.nodes, self._document = nodes, document
        self._numbers = {node.mem_id: number for number, node in enumerate(nodes)}
        assert document.root
        _unmark(document.css(f"[{_MARK}]") if _USED in document.root.attrs else ())
        document.root.attrs[_USED] = ""
        for node in nodes:
            node.attrs[_MARK] = ""
        # Inside a match that is inside another, a selector could start at the outer one.
        self._are_nested = len(nodes) > 1 and bool(document.css_first(f"[{_MARK}] [{_MARK}]"))
        _unmark(nodes if self._are_nested else ())

    def __len__(self) -> int:
        return len(self.nodes)

    def every(self, pick: Pick) -> list[list[Any]]:
        if pick.select.startswith("$"):
            return self._in_scripts(pick, first_only=False)
        inside, anywhere, attribute = _native(pick.select) or _Native()
        hits = [self._inside(node, inside) if inside else [node] for node in self.nodes]
        if anywhere and not any(hits):
            hits = [node.css(anywhere) for node in self.nodes]
        return [self._values(dict.fromkeys(some), pick, attribute) for some in hits]

    def first(self, pick: Pick) -> list[Any]:
        if pick.select.startswith("$"):
            return [next(iter(found), None) for found in self._in_scripts(pick, first_only=True)]
        attribute = (_native(pick.select) or _Native()).attribute
        return self._values(self.first_nodes(pick.select), pick, attribute)

    def first_nodes(self, select: str) -> list[LexborNode | None]:
        """For each match, the first element that standard CSS finds, or None."""
        inside, anywhere, _ = _native(select) or _Native()
        hits: list[Any] = self.nodes
        if inside and self._are_nested:
            hits = [next(iter(self._inside(node, inside)), None) for node in self.nodes]
        elif inside:
            hits = self._first_inside(inside)
        if anywhere and not any(hits):
            hits = [node.css_first(anywhere) for node in self.nodes]
        return hits

    def _in_scripts(self, pick: Pick, *, first_only: bool) -> list[list[Any]]:
        blocks = (Embedded(json_scripts(node), first_only=first_only) for node in self.nodes)
        return JsonMatches([(None, each) for each in blocks]).every(pick)

    def _inside(self, node: LexborNode, css: str) -> list[LexborNode]:
        if not self._are_nested:
            return node.css(css)
        node.attrs[_MARK] = ""
        hits = node.css(css)
        _unmark([node])
        return hits

    def _first_inside(self, css: str) -> list[LexborNode | None]:
        """The first hit in each match. One search of the page is quicker than one of each match."""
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
        if pick.inner:
            return [hit and (hit.html if any(_children(hit)) else hit.text()) for hit in hits]
        if pick.is_link:
            links = (hit and hit.css_first("[href]") for hit in hits)
            return [link and link.attrs.sget("href").strip() for link in links]
        return [hit and node_text(hit) for hit in hits]


def _children(node: LexborNode) -> Iterable[LexborNode]:
    return (child for child in node.iter() if child.is_element_node)


def _unmark(nodes: Iterable[LexborNode]) -> None:
    for node in nodes:
        del node.attrs[_MARK]


def json_scripts(node: LexborNode | LexborHTMLParser) -> list[tuple[str, str]]:
    """The type and text of each script in it that holds JSON."""
    return [(script.attrs.sget("type"), script.text()) for script in node.css(EMBEDDED_JSON)]


class ElementMatches(Matches):
    """Matches on lxml's tree, which answers XPath and jsoup's CSS."""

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
        return [[self._value(hit, pick) for hit in hits] for hits in self._hits(pick.select)]

    def first(self, pick: Pick) -> list[Any]:
        if _TAG.fullmatch(pick.select) and (firsts := self._first_named(pick.select.lower())):
            return [self._value(firsts.get(element), pick) for element in self.elements]
        return [self._value(hits[0], pick) if hits else None for hits in self._hits(pick.select)]

    def _first_named(self, tag: str) -> dict[Element, Element]:
        """The first element with this tag in each match, by one search if they are siblings."""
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
        if any(hits) or re.search(r"(?:\A|,)\s*(?:[>+~]|:scope)", selector):
            return hits
        anywhere = set(self._select(selector, self._css.root, False))
        return [[hit for hit in element.iter() if hit in anywhere] for element in elements]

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
            return tidy(hit) if isinstance(hit, str) and not pick.inner else hit
        if pick.attribute:
            return self._css.attribute(hit, pick.attribute).strip()
        if pick.inner:
            return etree.tostring(hit, encoding=str, with_tail=False) if len(hit) else hit.text
        if not pick.is_link:
            return whole_text(hit, self._is_xml)
        if links := evaluate("descendant-or-self::*/@href", hit):
            return links[0].strip()
        # A feed or a sitemap has its links as text, or as the `url` of an enclosure.
        return (hit.get("url") or whole_text(hit, True)) if self._is_xml else None


def _from_the_match(path: str) -> str:
    """Rewrites a column's `//b` to start at its match, also as an argument or an alternative."""
    return re.sub(
        rf"{_LITERAL}|\[[^\]]*\]|((?:\A|[(|,])\s*)(?=/)",
        lambda m: m[0] + "." * (m[1] is not None),
        path,
    )
