"""An HTML page's elements, with what the search for selectors asks of them again and again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from pipelines.selectors.markup_matches import NodeMatches
from pipelines.selectors.text import node_text

_STATE = re.compile(
    r"(?i)(?:.*[-_])?(?:odd|even|first|last|alt\d?|active|selected|current|loaded)"
    r"|(?:is|has|ng)-.*"
)
_NAVIGATION = re.compile(
    r"(?i)\b(?:nav\w*|\w*nav|\w*menu\w*|footer|breadcrumbs?|pag(?:er|ing|ination)|cookies?|filters?"
    r"|facets?|dropdown|modal|tags|social)\b"
)
_SECONDARY = re.compile(
    r"(?i)\b(?:a?side\w*|related|carousel|slider|recommend\w*|similar|featured|recent\w*|popular"
    r"|sponsored|promo\w*|also|upsells?|anbefal\w*|relatere\w*)\b"
)
_STRUCK = re.compile(
    r"(?i)(?<![a-z])(?:old|was|before|previous|former|strike|compare|orig|msrp|sav[ei]|line-thr)"
)
_SAID_TO_BE_OLD = re.compile(r"(?i)(?:was|before|rrp|(?:you )?save|før(?:pris)?|spar)\W+\S*\d")
_ON_SALE = re.compile(r"(?i)(?:sale|special)[-_]*price|price[-_]*(?:sale|special)")
_MAIN = re.compile(r"(?i)\bmain-?content|\A\W*(?:content|main)\W*\Z")
_ABOUT_ANOTHER = re.compile(r"\b(?:has|with|no)-\S+")  # as in `has-sidebar`


class Node:
    """An element. selectolax's own are compared by their HTML, and made anew at each step."""

    def __init__(self, raw: LexborNode, parent: "Node | None", position: int) -> None:
        self.raw, self.parent, self.tag = raw, parent, raw.tag or ""
        self.position = position
        """Its number among the siblings that have its tag."""
        self.attributes = {name: value or "" for name, value in raw.attributes.items()}
        self.classes = [name for name in self.get("class").split() if not _STATE.fullmatch(name)]
        """Without those that only tell its state, such as `odd`."""
        self.kinds = frozenset(re.sub(r"\d+", "", name) for name in self.classes)
        """Its classes without their digits, so that `row1` and `row2` are alike."""
        self.children: list[Node] = []
        self.previous: Node | None = None
        self.next: Node | None = None

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    @cached_property
    def text(self) -> str:
        return node_text(self.raw)

    @property
    def own_text(self) -> str:
        return self.raw.text(deep=False).strip()

    @property
    def names(self) -> str:
        """The words by which its markup tells what it is."""
        return " ".join(map(self.get, ("class", "id", "role", "aria-label")))

    def lineage(self, top: "Node | None" = None) -> Iterator["Node"]:
        """Itself and then its ancestors, up to but not including `top`."""
        node: Node | None = self
        while node and node is not top:
            yield node
            node = node.parent

    def ancestors(self, top: "Node | None" = None) -> list["Node"]:
        return list(self.lineage(top))[1:]

    def is_in(self, *tags: str) -> bool:
        """Whether it or a near ancestor has one of these tags."""
        return any(node.tag in tags for node, _ in zip(self.lineage(), range(4), strict=False))

    @cached_property
    def is_struck(self) -> bool:
        """Whether it is a price that no longer holds, or what is saved on it."""
        digits, above = re.sub(r"\D", "", self.text), self.ancestors()[:4]
        wrappers = takewhile(lambda node: re.sub(r"\D", "", node.text) == digits, above)
        near = " ".join(node.get("class") for node in [self, *above[:1], *wrappers])
        is_marked = _STRUCK.search(near) or "line-through" in self.get("style")
        sale = self.next if self.next and _ON_SALE.search(self.next.get("class")) else None
        is_replaced = sale and not sale.is_struck and re.search(r"\d", sale.text)
        is_told = is_marked or is_replaced or _SAID_TO_BE_OLD.match(self.text)
        return self.is_in("s", "del", "strike") or bool(is_told)

    @cached_property
    def standing(self) -> float:
        """1 in the page's main part, less among such as related products, and least in a menu."""
        standing = 1.0
        for node in self.lineage():
            names = f"{node.get('class')} {node.get('id')} {node.get('role')}".replace("_", " ")
            names = _ABOUT_ANOTHER.sub("", names)
            if "menu" in names and not node.raw.css_first("a, button, input"):
                names = names.replace("menu", "")  # One that leads nowhere is a restaurant's.
            if node.tag in ("main", "body") or (_MAIN.search(names) and not node.is_in("footer")):
                break
            if _NAVIGATION.search(names) and len(node.raw.css("h1")) == 1:
                break  # It is the page's frame, named for the menu beside the content.
            if node.tag == "select" or _NAVIGATION.search(f"{node.tag} {names}"):
                return 0.05
            standing = 0.35 if _SECONDARY.search(f"{node.tag} {names}") else standing
        return standing

    @property
    def is_aside(self) -> bool:
        return self.standing < 1


class Tree:
    """The elements of one page."""

    def __init__(self, document: LexborHTMLParser) -> None:
        assert document.root
        self._document, self.root = document, Node(document.root, None, 1)
        self._nodes = {document.root.mem_id: self.root}
        waiting = [self.root]
        for parent in waiting:
            tags: Counter[str | None] = Counter()
            for raw in (child for child in parent.raw.iter() if child.is_element_node):
                tags[raw.tag] += 1
                node = self._nodes[raw.mem_id] = Node(raw, parent, tags[raw.tag])
                if parent.children:
                    node.previous, parent.children[-1].next = parent.children[-1], node
                parent.children.append(node)
            waiting += parent.children

    def find(self, selector: str, within: Node | None = None) -> list[Node]:
        found = (within.raw if within else self._document).css(selector)
        return [self._nodes[raw.mem_id] for raw in found]

    def finder(self, rows: Iterable[Node]) -> Callable[[str], list[Node | None]]:
        """A function that gives what a column's selector would find in each of these rows."""
        first = NodeMatches(self._document, [row.raw for row in rows]).first_nodes
        return lambda selector: [self._nodes[r.mem_id] if r else None for r in first(selector)]
