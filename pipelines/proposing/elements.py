"""The listings in HTML: each set of elements that look alike, and the whole page as one row."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import log2
from statistics import fmean

from pipelines.proposing import css
from pipelines.proposing.examples import looks_numeric
from pipelines.proposing.listing import SAMPLE, Cell, Field, Listing
from pipelines.proposing.outline import NEVER_ROWS, SUBJECTS, Outline, decimals_in, is_price
from pipelines.proposing.tree import Node

_HEADINGS = "h1", "h2", "h3", "h4", "h5"
_BUY = re.compile(r"(?i)\b(?:buy|køb|cart|basket|bag|kurv|varukorg|warenkorb|panier)")
_BY_LABEL = re.compile(r"(\w+):contains\((.*)\)( \+ \w+)?")
_WITH_UNIT = re.compile(r"\d[\d.,]* ?([^\W\d]{2}[\w ]{0,18}?)s?\.?")
_LISTS_JUDGED, _MOST_FIELDS = 24, 10


def main_lists(outline: Outline) -> Iterator["Elements"]:
    """The lists that look most like records, each with all that belongs to its rows."""
    groups = [nodes for nodes in outline.by_path.values() if len(nodes) > 1]
    groups.sort(key=lambda nodes: -outline.prominence(nodes) * len(nodes) ** 0.7)
    seen: set[Node] = set()
    for nodes in groups[:_LISTS_JUDGED]:
        typical = sorted(nodes, key=lambda node: len(outline.cells(node)))[len(nodes) // 2]
        model = outline.best_named(typical)
        if model in seen or len(rows := outline.peers(model)) < 2:
            continue
        seen.update(rows)
        for above in model.ancestors()[:6]:
            if above.tag in NEVER_ROWS or len(outer := outline.peers(above)) < len(rows):
                break
            if len(outer) == len(rows) and outline.best_named(above) is above:
                model = above
        listing = Elements(outline, outline.peers(model), model)
        listing.weight = outline.prominence(rows) * log2(len(rows) + 0.5)
        yield listing


def lists_around(
    outline: Outline, hits: Iterable[Cell], has_all: Callable[[list[Cell]], bool]
) -> Iterator["Elements"]:
    """The lists in which one row has one of these cells, and all else that is looked for."""
    around: dict[Node, Node] = {}
    for hit in (cell.place.node for cell in hits):
        for node in hit.lineage():
            around.setdefault(outline.best_named(node), hit)
    for node, hit in (pair for pair in around.items() if pair[0].tag not in NEVER_ROWS):
        cells = [cell for part in (node, *_rest_of_row(node)) for cell in outline.cells(part)]
        if has_all(cells) and len(rows := outline.peers(node)) > 1:
            spreads = not has_all(outline.cells(node))
            if spreads and len({row.parent for row in rows}) == len(rows):
                continue  # Then its parent is the row.
            listing = Elements(outline, rows, node, spreads)
            # The whole of a card leaves room for more columns than the part with the examples.
            breadth = log2(len(outline.cells(node)) + 1) / 50 - css.steps(node)[0][0] / 30
            listing.preference += breadth - 0.3 * hit.is_aside
            yield listing


class Elements(Listing):
    """Elements as rows. One that `spreads` goes on in its next siblings, as `dt` does in `dd`."""

    def __init__(
        self, outline: Outline, rows: list[Node], model: Node, spreads: bool = False
    ) -> None:
        self._outline, self._rows, self._model, self._spreads = outline, rows, model, spreads
        self.preference = -0.1 * spreads

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def selector(self) -> str | None:
        """The selector that finds most of the rows and least else, and of those the best."""
        outline, model, wanted = self._outline, self._model, set(self._rows)
        options = css.selectors(model)
        inner = {css.steps(cell.place.node)[0] for cell in outline.cells(model)[:200]}
        marks = sorted(inner - set(css.steps(model)))[:3]  # For rows that only their content tells.
        options += [
            (cost + 2.5, f"{s}:has({mark})") for cost, s in options[:12] for _, mark in marks
        ]
        best = -9.0, model.tag
        for cost, selector in sorted(options):
            if 1 - cost / 40 <= best[0]:
                break
            if model in (found := set(outline.find(selector))):
                others = sum(bool(outline.shape(node)) for node in found - wanted)
                fit = (len(found & wanted) - others) / (len(wanted) + others)
                best = max(best, (fit - 0.1 * (fit < 1) - cost / 40, selector))
        return best[1]

    @property
    def doubt(self) -> str | None:
        outline, (cost, name), rows = self._outline, css.steps(self._model)[0], set(self._rows)
        if not self.selector:
            return None
        if far := rows - set(outline.neighbours(self._model)):
            return f"{len(far):,} of the rows stand apart from the others; check that they belong"
        others = set(outline.find(name)) - set(outline.find(self.selector)) if cost < 1.1 else ()
        count = sum(not node.is_aside and bool(outline.shape(node)) for node in others)
        return f"{count:,} more of `{name}` stand elsewhere, and are left out" if count else None

    def cells(self, row: int) -> list[Cell]:
        parts = [self._rows[row], *(_rest_of_row(self._rows[row]) if self._spreads else ())]
        return [cell for part in parts for cell in self._outline.cells(part)]

    def rows_to_search(self, texts: Sequence[str]) -> list[int]:
        return [self._rows.index(self._model)]

    def field(self, row: int, cell: Cell) -> Field | None:
        (node, attribute), top, lead = cell.place, self._rows[row], ""
        rows = [
            top,
            *(other for other in self._rows[:: len(self) // SAMPLE + 1] if other is not top),
        ]
        while rows[0] not in node.lineage():
            rows = [each.next for each in rows if each.next]
            lead += f"+ {rows[0].tag} "
        found = (1.0, "") if node is rows[0] else self._selector_for(node, attribute, rows)
        if found is None:
            return None
        quality, select = found[0], (lead + found[1]).strip()
        if attribute.startswith("text()"):
            select = _own_text(select, attribute)
            return Field(css.label_of(node), select, quality=quality - 0.05) if select else None
        if attribute == "sup":
            sup = _own_text(select, decimals_in(node))
            whole = f"normalize-space({sup}/preceding::text()[normalize-space()][1])"
            joined = f"concat(translate({whole}, '.,', ''), '.', normalize-space({sup}))"
            return Field("price", joined, quality=quality) if sup else None
        return Field(_name(cell), select, attribute.strip("*"), quality)

    def main_fields(self) -> list[Field]:
        sample = range(0, len(self), len(self) // SAMPLE + 1)
        columns: dict[object, dict[int, Cell]] = defaultdict(dict)
        for row in sample:
            seen: Counter[object] = Counter()
            for cell in filter(_may_be_column, self.cells(row)[:300]):
                around = cell.place.node.lineage(self._rows[row])
                path = cell.place.attribute, *((n.tag, *sorted(n.kinds)[:1]) for n in around)
                seen[path] += 1
                # An empty cell of a table counts too, and of a list within the row only the first.
                number = node.position if (node := cell.place.node).tag == "td" else seen[path]
                is_entry = any(part.tag == "li" for part in node.lineage(self._rows[row]))
                if number == 1 or not (is_entry or _is_among_links(node)):
                    columns[path, number][row] = cell
        fields, taken = dict[str, Field](), list[set[str]]()
        for cells in sorted(columns.values(), key=_order):
            texts, (row, cell) = {c.text for c in cells.values()}, next(iter(cells.items()))
            is_common = len(cells) * 5 >= len(sample) * 2
            is_new = texts not in taken and cell.place.attribute not in fields
            has_room = len(fields) < _MOST_FIELDS or cell.place.attribute == "href"
            is_wanted = is_common and is_new and has_room
            if (
                is_wanted
                and _tells_rows_apart([*cells.values()])
                and (new := self.field(row, cell))
            ):
                taken.append(texts)
                if new.name == "name" and any(each.name == "name" for each in fields.values()):
                    new = replace(new, name=_label(cell.place.node) or "text")
                fields.setdefault(new.attribute or f"text of {new.select}", new)
        return list(fields.values())

    def _selector_for(
        self, node: Node, attribute: str, rows: list[Node]
    ) -> tuple[float, str] | None:
        """The best selector for an element of the first row, after how well it fits them all."""
        outline, best = self._outline, None
        first_hits, top = outline.finder(rows), rows[0] if rows[0].parent else None
        wrappers = node.ancestors(rows[0])[:3] if attribute in ("", "*") else []
        targets = [node, *(above for above in wrappers if above.text == node.text)]
        # An element that only wraps the value here may hold more in another row.
        options = {
            (cost + 0.3 * level * (target.tag not in _HEADINGS), selector)
            for level, target in enumerate(targets)
            for cost, selector in css.selectors(target, top, is_single=not top)
        }
        for cost, selector in sorted({*options, *_by_label(targets[-1], top)}):
            if best and 1 - cost / 20 <= best[0]:
                break
            if label := _BY_LABEL.fullmatch(selector):
                labels = (outline.find(label[1], row) for row in rows)
                hits = [next((n for n in some if label[2] in n.text), None) for some in labels]
                hits = [hit.next if hit and label[3] else hit for hit in hits]
            else:
                hits = first_hits(selector)
            if hits[0] and hits[0] in targets:
                fit = fmean(bool(h) if label else self._likeness(h, hits[0]) for h in hits)
                is_shared = not (top or label) and len(outline.find(selector)) > 1
                best = max(best or (-9, ""), (fit - cost / 20 - 0.08 * is_shared, selector))
        return best

    def _has_old_price(self, node: Node) -> bool:
        cells = self._outline.cells(node)[:20]
        return any(c.place.node.is_struck and is_price(c.text) for c in cells if c.is_shown)

    def _likeness(self, hit: Node | None, model: Node) -> float:
        """1 for a hit that plays the same part as the model does, and below 0 for another part."""
        if not (hit and hit.parent and model.parent):
            return 0
        if self._has_old_price(hit) and not self._has_old_price(model):
            return -1 if hit.is_struck else -0.3
        is_akin = bool(hit.kinds & model.kinds)
        is_placed_alike = hit.kinds == model.kinds and hit.parent.tag == model.parent.tag
        if hit.tag == model.tag and (is_akin or is_placed_alike):
            return 0.8 if len(self._outline.shape(hit)) > len(self._outline.shape(model)) else 1
        return 0.7 if is_akin else -0.3


class WholePage(Elements):
    """A page about one thing, which it shows by its markup or by its one button to buy it."""

    selector = None

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline, [outline.root], outline.root)
        find = outline.find
        is_marked = find('meta[property="og:type"][content*=product]:not([content*=group])')
        things = [node for node in find("[itemtype]") if SUBJECTS.search(node.get("itemtype"))]
        buttons = find("button, input[type=submit]")
        to_buy = sum(bool(_BUY.search(button.text + button.get("value"))) for button in buttons)
        has_price = any(is_price(cell.text) for cell in self.cells(0) if cell.is_shown)
        is_product = (len(things) == 1 and find("h1", things[0])) or (
            has_price and (is_marked or to_buy == 1)
        )
        self.weight = 0 if not find("h1") else 60 if is_product else 4 if has_price else 0.1

    def field(self, row: int, cell: Cell) -> Field | None:
        """A price on sale is sought beside the old one, and after the sale in place of the two."""
        found, node = super().field(row, cell), cell.place.node
        if not (found and cell.is_shown and is_price(cell.text)) or node.is_struck:
            return found
        boxes = filter(_is_named_as_price, node.ancestors()[:4])
        box = next(filter(self._has_old_price, boxes), None)
        outer = box and self._selector_for(box, "", self._rows)
        if box and outer and (inner := self._selector_for(node, "", [box])):
            return replace(found, select=f"{outer[1]} {inner[1]}", fallback=outer[1])
        return found

    def main_fields(self) -> list[Field]:
        """The page's heading, the first price after it, and what it marks with `itemprop`."""
        cells = [cell for cell in self.cells(0) if not cell.place.node.is_aside]
        headings = [cell for cell in cells if cell.is_shown and cell.place.node.is_in("h1")]
        titles = "".join(node.text for node in self._outline.find("title"))
        # The site's logo may be a heading too, but it comes first.
        in_title = [cell for cell in headings if cell.text in titles and len(cell.text) > 9]
        heading = in_title[-1] if in_title else next(iter(headings), None)
        after = [c for c in cells[cells.index(heading) if heading else 0 :] if len(c.text) < 200]
        chosen = {"name": heading}
        for cell in (cell for cell in after if cell.place.attribute in ("", "content")):
            if "itemscope" not in (node := cell.place.node).attributes:
                name = node.get("itemprop")
                chosen.setdefault(name[:1].lower() + name[1:], cell)
        prices = (
            c for c in after if c.is_shown and is_price(c.text) and not c.place.node.is_struck
        )
        ranked = sorted(islice(prices, 4), key=_doubt_as_price)
        chosen.setdefault("price", next(iter(ranked), None))
        named = [(name, cell) for name, cell in chosen.items() if name and cell][:_MOST_FIELDS]
        return [replace(f, name=name) for name, cell in named if (f := self.field(0, cell))]


def _is_named_as_price(node: Node) -> bool:
    return "pri" in node.names.lower()  # price, pris, prix and prijs


def _doubt_as_price(cell: Cell) -> tuple[bool, bool]:
    """Least for a bare amount that is named as a price, unlike `Free delivery over $50`."""
    near = cell.place.node, *cell.place.node.ancestors()[:1]
    return not any(map(_is_named_as_price, near)), not looks_numeric(cell.text)


def _rest_of_row(node: Node) -> list[Node]:
    """The next two siblings, as far as they do not start another row like this one."""
    found: list[Node] = []
    after = node.next
    while after and len(found) < 2 and (after.tag, after.kinds) != (node.tag, node.kinds):
        found, after = [*found, after], after.next
    return found


def _by_label(node: Node, top: Node | None) -> list[css.Option]:
    """A value in a list of labels and values is found by its label or unit, wherever that moves."""
    label, unit = node.previous, _WITH_UNIT.fullmatch(node.text)
    if unit and node.tag == "li" and not is_price(node.text):
        return [(2.9, f"li:contains({unit[1]})")]
    text = label.text.rstrip(": ") if label else ""
    if not (label and re.fullmatch(r"[^\W\d][\w .,-]{1,40}", text)):
        return []
    is_label = label.tag in ("dt", "label", *["th"] * (not top)) or label.text.endswith(":")
    selector = f"{label.tag}:contains({text}) + {node.tag}"
    is_usable = (is_label or not top) and _BY_LABEL.fullmatch(selector)
    return [(1.4 if is_label else 3.2, selector)] if is_usable else []


def _own_text(select: str, part: str) -> str:
    """XPath for a part of an element, such as a text, if the element's CSS is simple enough."""
    simple = re.fullmatch(r"(\w*)(?:([.#]|\[class\*=)([\w-]+)\]?)?", select)
    if not simple:
        return ""
    test = f"[contains(@{'id' if simple[2] == '#' else 'class'}, '{simple[3]}')]" * bool(simple[2])
    start = f".//{simple[1] or '*'}{test}/" if select else "./"
    return start + part.replace("text()", "text()[normalize-space()]").removesuffix("[1]")


def _may_be_column(cell: Cell) -> bool:
    """Not a word that is only emphasised or linked within a sentence."""
    node, attribute = cell.place
    is_plain = node.tag in ("a", "b", "i", "em", "strong", "code") and not node.classes
    is_in_sentence = is_plain and node.parent and len(node.parent.own_text) > 30
    own = "datetime" if node.get("datetime") else ""  # The text may be `2 hours ago`.
    return attribute in (own, "href", "src", "title", "sup") and not is_in_sentence


def _is_among_links(node: Node) -> bool:
    """Whether it looks like one of a run of links, such as a post's tags."""
    siblings = (node.parent or node).children
    return node.tag == "a" and (bool(node.classes) or sum(each.tag == "a" for each in siblings) > 2)


def _tells_rows_apart(cells: list[Cell]) -> bool:
    """Whether a column says something of each row, unlike a label or a button."""
    attribute, nodes = cells[0].place.attribute, [cell.place.node for cell in cells]
    if attribute == "title":  # It may have the whole of a name that is cut short.
        return any(node.text.endswith(("...", "…")) for node in nodes)
    if attribute:
        links = {cell.text for cell in cells if not cell.text.startswith(("#", "javascript:"))}
        return len(links) * 2 > len(cells)
    return len({node.own_text for node in nodes}) > 1 or is_price(cells[0].text)


def _order(cells: dict[int, Cell]) -> tuple[bool, bool]:
    """Headings come first, and links and pictures last."""
    node, attribute = next(iter(cells.values())).place
    return attribute in ("href", "src"), not node.is_in(*_HEADINGS)


def _name(cell: Cell) -> str:
    node, attribute = cell.place
    if attribute.strip("*"):
        return {"href": "link", "src": "image"}.get(attribute, str(attribute))
    if is_price(cell.text) and not node.is_struck:
        return "price"
    is_name = node.is_in(*_HEADINGS) or (node.tag == "a" and not css.label_of(node))
    return "name" if is_name else _label(node) or "text"


def _label(node: Node) -> str:
    return css.label_of(node) or (css.label_of(node.parent) if node.parent else "")
