"""An HTML table as rows of texts, in which each cell is under its heading."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import zip_longest
from typing import Any

from selectolax.lexbor import LexborNode

from pipelines.errors import RunFailed
from pipelines.selectors.text import JoinedText, node_text

Grid = list[list[str]]
_Cells = list[list[LexborNode]]

_CELLS = "td", "th"
_HIDDEN = "[hidden], [style*='display:none' i], [style*='display: none' i]"
_WIDEST = 2000
_LONGEST_SPAN = {"colspan": 1000, "rowspan": 65534}
_LEADING_NUMBER = re.compile(r"\s*\+?0*([0-9]{1,9})")


class Cell(JoinedText):
    """A cell's text, which can also tell its attributes and links."""

    node: LexborNode

    def attribute(self, name: str) -> str:
        """The cell's own, or else that of the first element in it that has one."""
        values = (node.attrs.sget(name) for node in self.node.traverse() if node.is_element_node)
        return next(filter(None, values), "").strip()


class HeadingRow(list[str]):
    """One of several rows of headings. It can name the columns, but is never data."""


def read_table(table: LexborNode, *, as_cells: bool = False) -> Grid:
    """A table's rows of texts.

    A cell is in each row that it spans, but only in its first column.
    """
    parts = (part for part in table.iter() if part.tag in ("thead", "tbody"))
    rows = (row for part in parts for row in part.iter() if row.tag == "tr")
    if not (as_cells or table.css_first("[colspan], [rowspan], [hidden], [style]")):
        return [[node_text(cell) for cell in row.iter() if cell.tag in _CELLS] for row in rows]
    cells = [[cell for cell in row.iter() if cell.tag in _CELLS] for row in rows]
    read = _shown_text if table.css_first(_HIDDEN) else node_text
    grid = _laid_out(cells, partial(_cell, read) if as_cells else read)
    if levels := _heading_levels(cells):
        headings = _joined(_laid_out(cells[levels], read, repeats=True))
        grid[levels] = [headings, *map(HeadingRow, grid[levels])]
    return grid


def _cell(read: Callable[[LexborNode], str], node: LexborNode) -> Cell:
    cell = Cell(text := read(node))
    vars(cell).update(getattr(text, "__dict__", {}), node=node)
    return cell


def _shown_text(cell: LexborNode) -> str:
    """A cell's text without its hidden parts, such as the sort key of a sortable table."""
    if not cell.css_first(_HIDDEN):
        return node_text(cell)
    copy = cell.clone()
    for hidden in reversed({node.mem_id: node for node in copy.css(_HIDDEN)}.values()):
        if hidden.mem_id != copy.mem_id:
            hidden.decompose()
    return node_text(copy) or node_text(cell)


def _laid_out(cells: _Cells, read: Callable[[LexborNode], str], *, repeats: bool = False) -> Grid:
    """Places cells by their spans. With `repeats`, a cell is in all the columns that it spans."""
    grid: Grid = []
    spanning: dict[int, tuple[str, int]] = {}  # By column: a text, and the last row that has it.
    group = None
    for number, row in enumerate(cells):
        if row and (own_group := _group_of(row[0])) != group:
            group, spanning = own_group, {}  # A span ends with its `thead` or `tbody`.
        texts = {column: text for column, (text, last) in spanning.items() if last >= number}
        column = 0
        for cell in row:
            own = read(cell)
            for text in [own] + [own if repeats else ""] * (_span(cell, "colspan") - 1):
                while column in texts:
                    column += 1
                texts[column] = text
                spanning[column] = text, number + _span(cell, "rowspan") - 1
            if column >= _WIDEST:
                raise RunFailed(f"the table has more than {_WIDEST:,} columns")
        grid.append([texts.get(column, "") for column in range(max(texts, default=-1) + 1)])
    return grid


def _group_of(cell: Any) -> tuple[str, int]:
    """The tag and identity of the `thead` or `tbody` that a cell is in."""
    group = cell.parent.parent
    return group.tag, group.mem_id


def _span(cell: LexborNode, name: str) -> int:
    """As a browser reads it: `2;` and `2px` are 2, and `rowspan=0` is all the remaining rows."""
    written, longest = _LEADING_NUMBER.match(cell.attrs.sget(name)), _LONGEST_SPAN[name]
    return min(int(written[1]) or (longest if name == "rowspan" else 1), longest) if written else 1


def _heading_levels(cells: _Cells) -> slice | None:
    """The rows of headings, if there are several: each but the last groups those below it."""
    first = last = next((n for n, row in enumerate(cells) if len(row) > 1), len(cells))
    while last + 1 < len(cells) and all(map(_are_headings, cells[last : last + 2])):
        if not any(_span(cell, "colspan") > 1 for cell in cells[last]):
            break
        last += 1
    return slice(first, last + 1) if last > first else None


def _are_headings(row: list[LexborNode]) -> bool:
    """Whether a row holds headings.

    A row with one text is a title, of the table or of a section.
    """
    filled = [cell for cell in row if node_text(cell)]
    if filled and _group_of(filled[0])[0] == "thead":
        return len(row) > 1
    return len(filled) > 1 and all(cell.tag == "th" for cell in filled)


def _joined(levels: Grid) -> list[str]:
    """Each column's lowest heading or, where several have the same, all of its: `2026 Rate`."""
    paths = [_distinct(column) for column in zip_longest(*levels, fillvalue="")]
    lowest = Counter(path[-1] for path in paths)
    return [path[-1] if lowest[path[-1]] == 1 else " ".join(path) for path in paths]


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts))) or [""]
