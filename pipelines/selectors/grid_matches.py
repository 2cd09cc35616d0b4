"""Matches in CSV and in HTML tables: the rows below the headings, which name the cells."""

import csv
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import StringIO
from itertools import chain, islice
from operator import itemgetter, methodcaller

from pipelines.errors import RunFailed, suggest
from pipelines.selectors.html_tables import Cell, Grid, HeadingRow
from pipelines.selectors.matches import Matches, Pick

_STRIP = methodcaller("strip")  # Unlike `str.strip`, it leaves a JoinedText what it is.
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 50  # So many rows may stand above the headings.


def read_csv(text: str, picks: Sequence[Pick]) -> Grid:
    """The delimiter is the one that shows most of the headings that are asked for."""

    def fit(delimiter: str) -> tuple[int, int]:
        start: Grid = []
        with suppress(csv.Error):
            start.extend(islice(_csv_rows(text[:100_000], delimiter), _TITLE_ROWS))
        named, top = _headings(start or [[]], picks)
        return named, len(top)

    grid: Grid = []
    try:
        grid.extend(_csv_rows(text, max(_DELIMITERS, key=fit)))
    except csv.Error as error:
        raise RunFailed(f"the page is not valid CSV, in row {len(grid) + 1}: {error}") from None
    return grid


def _csv_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    lines = StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


class GridMatches(Matches):
    """If a pick goes `across`, each cell that no other pick has taken is a match."""

    def __init__(self, grids: Iterable[Grid], picks: Sequence[Pick], max_rows: int) -> None:
        self._values: dict[Pick, list[str]] = {pick: [] for pick in picks}
        self._count, self._max_rows = 0, max_rows
        grids = [filled for grid in grids if (filled := [r for r in grid if "".join(r).strip()])]
        # Of a page's tables, those are read that have most of the headings.
        tops = [_headings(grid, picks) for grid in grids]
        best = max((fit for fit, _ in tops), default=0)
        for grid, (fit, top) in zip(grids, tops, strict=True):
            if fit == best:
                self._add(grid, top, picks)

    def __len__(self) -> int:
        return self._count

    def every(self, pick: Pick) -> list[list[str]]:
        return [[value] for value in self._values[pick]]

    def first(self, pick: Pick) -> list[str]:
        return self._values[pick]

    def _add(self, grid: Grid, top: list[str], picks: Sequence[Pick]) -> None:
        headings, width = [heading.strip() for heading in top], len(top)
        positions = {pick: _position(pick, headings) for pick in picks if not pick.across}
        tops = [top, *(row for row in grid[:_TITLE_ROWS] if type(row) is HeadingRow)]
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
            else:
                own = list(map(read, map(itemgetter(positions[pick]), rows)))
                values += chain.from_iterable(zip(*[own] * len(across), strict=True))


def _attribute(pick: Pick, text: str) -> str:
    """In CSV a link is the cell's text. In a table it is that only if it is a whole address."""
    if not isinstance(text, Cell):
        return text.strip()
    is_address = pick.is_link and text.startswith(("http://", "https://"))
    return text.attribute(pick.attribute or "href") or (str(text) if is_address else "")


def _folded(heading: str) -> str:
    return " ".join(unicodedata.normalize("NFC", heading).casefold().split())


def _headings(grid: Grid, picks: Sequence[Pick]) -> tuple[int, list[str]]:
    """The row with most of the headings that are asked for, after how many it has.

    If only positions are asked for, it is the first row that is more than a title.
    """
    rows = grid[:_TITLE_ROWS]
    names = {_folded(pick.select or pick.name) for pick in picks if not pick.across}
    width = max(map(len, rows))
    names -= {name for name in names if _is_position(name, width)}
    best = 0, next((row for row in rows if any(row[1:])), rows[0])
    for row in rows:
        if best[0] == len(names):
            break
        if (named := len(names.intersection(map(_folded, row)))) > best[0]:
            best = named, row
    return best


def _is_position(name: str, width: int) -> bool:
    """A number that is larger than the table is wide must be a year or the like."""
    return name.isdecimal() and len(name) < 5 and 1 <= int(name) <= width


def _position(pick: Pick, headings: list[str]) -> int:
    name = pick.select or pick.name
    found = [n for n, heading in enumerate(headings) if heading == name] or [
        n for n, heading in enumerate(headings) if _folded(heading) == _folded(name)
    ]
    if len(found) > 1:
        raise RunFailed(f"{len(found)} columns have the heading `{name}`; select one by its number")
    if found:
        return found[0]
    if _is_position(name, len(headings)):
        return int(name) - 1
    hint = suggest(name, headings) or f"; there are {', '.join(filter(None, headings[:30]))}"
    raise RunFailed(f"no column has the heading `{name}`{hint}")
