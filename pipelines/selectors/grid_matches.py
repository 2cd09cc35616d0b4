"""Matches in CSV and in HTML tables: the rows below the headings, which name the cells."""

from collections.abc import Iterable, Sequence
from functools import partial
from io import StringIO
from itertools import chain
from operator import itemgetter, methodcaller

from parsers import tables
from parsers.errors import ParseFailure
from parsers.tables import fold_heading
from pipelines.errors import RunFailed, SelectorFailed, suggest
from pipelines.selectors.base import Matches, Pick
from pipelines.selectors.html_tables import Cell, Grid, HeadingRow

_STRIP = methodcaller("strip")  # Unlike `str.strip`, it leaves a JoinedText what it is.


def read_csv(text: str, picks: Sequence[Pick]) -> Grid:
    """Reads CSV with the delimiter that shows most of the headings that are asked for."""
    file = StringIO(text, newline="")
    delimiter, _ = tables.find_delimiter(
        file, lambda row: _count_headings(_asked_headings(picks, len(row)), row)
    )
    try:
        return [row for _, row in tables.csv_rows(file, delimiter)]
    except ParseFailure as error:
        raise RunFailed(f"the page is not valid CSV, in {error}") from None


class GridMatches(Matches):
    """The rows of tables as matches.

    If a pick goes `across`, each cell that no other takes is one.
    """

    def __init__(self, grids: Iterable[Grid], picks: Sequence[Pick], max_rows: int) -> None:
        self._values: dict[Pick, list[str]] = {pick: [] for pick in picks}
        self._count, self._max_rows = 0, max_rows
        picks = list(self._values)
        grids = [filled for grid in grids if (filled := [r for r in grid if "".join(r).strip()])]
        # Of a page's tables, those are read that have most of the headings.
        headers = [_header(grid, picks) for grid in grids]
        best = max((header.score for header in headers), default=0)
        for grid, header in zip(grids, headers, strict=True):
            if header.score == best:
                self._add(grid, header.cells, picks)

    def __len__(self) -> int:
        return self._count

    def every(self, pick: Pick) -> list[list[str]]:
        return [[value] for value in self._values[pick]]

    def first(self, pick: Pick) -> list[str]:
        return self._values[pick]

    def _add(self, grid: Grid, top: list[str], picks: Sequence[Pick]) -> None:
        headings, width = [heading.strip() for heading in top], len(top)
        positions = _positions([pick for pick in picks if not pick.across], headings)
        tops = [top, *(row for row in grid[: tables.HEADER_ROWS] if type(row) is HeadingRow)]
        rows = [row for row in grid[grid.index(top) :] if row not in tops]
        for number, row in enumerate(rows, 1):
            if len(row) < width:
                row += [""] * (width - len(row))
            elif "".join(row[width:]).strip():
                raise RunFailed(f"row {number} has {len(row)} cells, under {width} headings")
        across = [0]
        if any(pick.across for pick in picks):
            across = [n for n in range(width) if headings[n] and n not in positions.values()]
        self._count += len(rows) * len(across)
        if self._count > self._max_rows:
            return  # The caller refuses the page by its length.
        for pick, values in self._values.items():
            read = partial(_attribute, pick) if pick.attribute or pick.is_link else _STRIP
            if pick.across == "heading":
                values += [read(top[n]) for n in across] * len(rows)
            elif pick.across:
                values += [read(row[n]) for row in rows for n in across]
            elif pick not in positions:
                values += [""] * len(rows) * len(across)
            else:
                own = list(map(read, map(itemgetter(positions[pick]), rows)))
                values += chain.from_iterable(zip(*[own] * len(across), strict=True))


def _attribute(pick: Pick, text: str) -> str:
    """A cell's attribute or link. In CSV that is its text, as it is in a table if it is a URL."""
    if not isinstance(text, Cell):
        return text.strip()
    is_address = pick.is_link and text.startswith(("http://", "https://"))
    return text.attribute(pick.attribute or "href") or (str(text) if is_address else "")


def _asked_headings(picks: Sequence[Pick], width: int) -> set[str]:
    names = (fold_heading(pick.select or pick.name) for pick in picks if not pick.across)
    return {name for name in names if not _is_position(name, width)}


def _count_headings(names: set[str], row: list[str]) -> int:
    return len(names.intersection(map(fold_heading, row)))


def _header(grid: Grid, picks: Sequence[Pick]) -> tables.Header:
    names = _asked_headings(picks, max(map(len, grid[: tables.HEADER_ROWS])))
    return tables.find_header(grid, partial(_count_headings, names), len(names))


def _is_position(name: str, width: int) -> bool:
    """Whether a name is a column's number. One beyond the table's width is a year or the like."""
    return name.isdecimal() and len(name) < 5 and 1 <= int(name) <= width


def _positions(picks: Sequence[Pick], headings: list[str]) -> dict[Pick, int]:
    """Where each pick's heading is. Of a column's fallbacks, one is enough."""
    positions, failures = {}, {}
    for pick in picks:
        try:
            positions[pick] = _position(pick, headings)
        except SelectorFailed as failure:
            failures[pick] = failure
    found = {pick.name for pick in positions}
    for pick, cause in failures.items():
        if not (pick.is_optional and pick.name in found):
            raise cause
    return positions


def _position(pick: Pick, headings: list[str]) -> int:
    name = pick.select or pick.name
    found = [n for n, heading in enumerate(headings) if heading == name] or [
        n for n, heading in enumerate(headings) if fold_heading(heading) == fold_heading(name)
    ]
    if len(found) > 1:
        raise RunFailed(f"{len(found)} columns have the heading `{name}`; select one by its number")
    if found:
        return found[0]
    if _is_position(name, len(headings)):
        return int(name) - 1
    hint = suggest(name, headings) or f"; there are {', '.join(filter(None, headings[:30]))}"
    raise SelectorFailed(f"no column has the heading `{name}`{hint}", pick.name)
