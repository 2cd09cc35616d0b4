"""The values on an HTML page, which element holds which, and which elements look alike."""

import re
from collections import Counter, defaultdict
from functools import cache
from statistics import fmean
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from pipelines.proposing import css
from pipelines.proposing.listing import Cell
from pipelines.proposing.tree import Node, Tree
from pipelines.selectors.text import tidy

MONEY = re.compile(r"(?i)[$€£¥₹₽]|\b(?:kr|dkk|eur|usd|sek|nok|gbp|chf|zł)\b|\d,-")
SUBJECTS = re.compile("Product|Recipe|Event|JobPosting|Book|Movie|Vehicle|Course|Application")
"""The types of schema.org that a whole page may be about."""
NEVER_ROWS = {"html", "head", "body", "thead", "th", "br", "meta", "link", "input"}
_UNREAD = {"script", "style", "svg", "template", "noscript", "title"}
_ATTRIBUTES = re.compile(r"href|src|title|alt|content|datetime|value|aria-label|class|data-.+")
_RAISED_DECIMALS = re.compile(r"(\D{0,5}\d+(?:[.,]\d{3})*) ?(\d\d)\D{0,5}\Z")
_DECIMALS = re.compile(r"(?i)decimal|fraction|(?<!per)cents?(?![a-z])")
_LONGEST_TEXT, _FEW_TEXTS, _DEEPEST = 2000, 6, 150


class Place(NamedTuple):
    """Where a value is: an attribute of an element, or with none its text.

    `*` is the text of one that has no text of its own, and `text()[1]` a text between its children.
    `sup` is a number with raised decimals, as in `49<sup>95</sup>`; see `decimals_in`.
    """

    node: Node
    attribute: str = ""


def is_price(text: str) -> bool:
    """Whether a text is an amount of money and little else."""
    return len(text) < 25 and bool(MONEY.search(text) and re.search(r"\d", text))


def decimals_in(node: Node) -> str:
    """An XPath step to the child that is raised, or whose class says that it holds decimals."""
    for child in (child for child in node.children[-2:] if not child.children):
        if not re.fullmatch(r"\d\d\D{0,5}", child.own_text):
            continue
        if child.tag == "sup" and not child.next:
            return "sup"
        if word := _DECIMALS.search(child.get("class")):
            return f"*[contains(@class, '{word[0]}')]"
    return ""


class Outline(Tree):
    """A page's values in their order."""

    def __init__(self, document: LexborHTMLParser) -> None:
        super().__init__(document)
        self.by_path: dict[int, list[Node]] = defaultdict(list)
        """The elements that have the same tags and first classes above them."""
        self.shape, self.peers = cache(self._shape), cache(self._peers)
        self._cells: list[Cell] = []
        self._spans: dict[Node, slice] = {}
        self._read(self.root, 0, 0)

    def cells(self, node: Node) -> list[Cell]:
        return self._cells[self._spans.get(node, slice(0))]

    def best_named(self, node: Node) -> Node:
        """Of elements that only wrap each other, the one whose markup says most."""
        while (up := node.parent) and up.tag not in NEVER_ROWS and self._only_child(up) is node:
            node = up
        nested = [node]
        while (inner := self._only_child(nested[-1])) and len(self.shape(inner)) > 1:
            nested.append(inner)
        return min(nested, key=lambda each: css.steps(each)[0][0] // 0.5)

    def prominence(self, rows: list[Node]) -> float:
        """How much each row looks like a record: a few texts of its own, a link, a price."""
        rows = rows[:: len(rows) // 10 + 1]
        cells = [self.cells(row)[:300] for row in rows]
        texts = [[cell.text for cell in some if not cell.place.attribute] for some in cells]
        counts = Counter(text for some in texts for text in set(some))
        most = max(1, len(rows) // 3)  # A text that more rows have is a label.
        if not (own := fmean(sum(counts[text] <= most for text in some) for some in texts)):
            return 0
        length = fmean(min(sum(map(len, some)) / 150, 1) for some in texts)
        has_price = fmean(any(map(is_price, some)) for some in texts)
        has_link = fmean(any(cell.place.attribute == "href" for cell in some) for some in cells)
        shapes, first = list(map(self.shape, rows)), rows[0]
        regularity = fmean(len(s & shapes[len(rows) // 2]) / (len(s) or 1) for s in shapes)
        # A row with very many texts, or with the same parts over and over, holds a list itself.
        pairs = zip(shapes, texts, strict=True)
        variety = fmean(min(1, 2.5 * len(shape) / (len(some) or 1)) for shape, some in pairs)
        parts = Counter(map(self.shape, first.children))
        is_grid_row = any(count > 1 and len(shape) > 2 for shape, count in parts.items())
        size = min(own, 4) * min(1, 20 / own) * (1 if first.tag == "tr" else variety)
        penalty = first.standing * (0.3 if first.tag == "p" or is_grid_row else 1)
        return float(size * length**0.4 * regularity * (1 + has_price + has_link / 2) * penalty)

    def _peers(self, node: Node) -> list[Node]:
        """The elements that are like this one: in a like place, or with its class anywhere."""
        near = self.neighbours(node)
        cost, name = css.steps(node)[0]
        if cost > 1.3 or name == node.tag or len(self.shape(node)) < 2:
            return near
        named, parents = self.find(name), {other.parent for other in near}
        alike = [
            other
            for other in named
            if other.parent in parents
            or (not other.is_aside and self._likeness(other, node) >= 0.5)
        ]
        return alike if set(alike) >= set(near) else near

    def neighbours(self, node: Node) -> list[Node]:
        """The elements that are like this one, and stand in a like place."""
        level = [self.root]
        for above in node.ancestors()[-2::-1]:
            level = [
                child
                for parent in level
                for child in parent.children
                if child.tag == above.tag
                and (child.kinds & above.kinds or not (child.kinds and above.kinds))
            ]
        alike = (child for parent in level for child in parent.children if child.tag == node.tag)
        return [other for other in alike if other is node or self._is_peer(other, node)]

    def _likeness(self, one: Node, other: Node) -> float:
        ours, theirs = self.shape(one), self.shape(other)
        return len(ours & theirs) / (len(ours | theirs) or 1)

    def _is_peer(self, one: Node, other: Node) -> bool:
        ours, likeness = self.shape(one), self._likeness(one, other)
        if one.kinds & other.kinds:
            return likeness >= 0.2
        is_comparable = len(ours) > 1 or one.kinds == other.kinds or one.tag in ("li", "tr")
        return is_comparable and likeness >= (0.7 if one.kinds and other.kinds else 0.4)

    def _shape(self, node: Node) -> frozenset[object]:
        """The kinds of element in it that hold its texts and pictures."""
        places = (cell.place for cell in self.cells(node)[:200])
        parts = (part for part, attribute in places if attribute in ("", "src"))
        return frozenset((part.tag, None if part is node else part.kinds) for part in parts)

    def _only_child(self, node: Node) -> Node | None:
        inside = [child for child in node.children if self.cells(child)]
        return inside[0] if len(inside) == 1 and not node.own_text else None

    def _read(self, node: Node, path: int, depth: int) -> int:
        """Notes the values in an element, and returns how many texts it has."""
        cells, start, texts, parts, own = self._cells, len(self._cells), 0, 0, list[str]()
        path = hash((path, node.tag, *(re.sub(r"\d+", "", name) for name in node.classes[:1])))
        self.by_path[path] += [node] * (node.tag not in NEVER_ROWS)
        for name, value in node.attributes.items():
            if value and len(value) < _LONGEST_TEXT and _ATTRIBUTES.fullmatch(name):
                cells.append(Cell(value.strip(), Place(node, name), is_shown=False))
        inner = len(cells)
        for child in node.children:
            if child.tag not in _UNREAD and depth < _DEEPEST:
                inside = self._read(child, path, depth + 1)
                texts, parts = texts + inside, parts + bool(inside)
        if node.own_text:
            pieces = (raw.text_content for raw in node.raw.iter(include_text=True))
            own += filter(None, map(tidy, filter(None, pieces)))
        is_raised = texts + len(own) <= _FEW_TEXTS and decimals_in(node)
        if is_raised and (price := _RAISED_DECIMALS.match(node.text)):
            whole = price[1].replace(".", "").replace(",", "")
            cells[inner:] = [Cell(f"{whole}.{price[2]}", Place(node, "sup"))]
            self._spans |= dict.fromkeys(self.find("*", node), slice(0))
            own, parts, texts = [], 0, 1
        if own or (parts > 1 and texts <= _FEW_TEXTS):
            cells.append(Cell(node.text[:_LONGEST_TEXT], Place(node, "" if own else "*")))
        if parts or len(own) > 1:
            numbered = enumerate(own[:_FEW_TEXTS], 1)
            cells += [Cell(text, Place(node, f"text()[{n}]"), False) for n, text in numbered]
        self._spans[node] = slice(start, len(cells))
        return texts + len(own)
