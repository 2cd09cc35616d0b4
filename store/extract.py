"""A whole table's rows, encoded as the log stores them and put in key order.

It needs no database, so another process can make it while this one writes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import chain, groupby, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from store.errors import StoreError
from store.pieces import Progress, pieces
from store.sorter import Sorter
from store.tables import MOST_COLUMNS, Key, Names, Row, Table, same_row

Settle = Callable[[list[Row]], Row | None]
"""From the rows that have one key, in the order in which they were added, to the one to keep."""

_HANDFUL = 200
_REPORT_EVERY = 10_000
_encoder = msgspec.json.Encoder()


class Handful(NamedTuple):
    """Rows with the same names. Working on these spares a Python loop over each row."""

    names: Names
    values: Sequence[tuple[Any, ...]]
    in_doubt: bool = False
    """Each of these rows is to be settled, even if no other has its key."""


class Piece(NamedTuple):
    """One transaction's share of an extract. All its pieces have the same names."""

    names: Names
    keys: Sequence[Key]
    fields: Sequence[str]


def handfuls(rows: Iterable[Row]) -> Iterator[Handful]:
    for names, alike in groupby(rows, key=tuple):
        while values := [tuple(row.values()) for row in islice(alike, _HANDFUL)]:
            yield Handful(names, values)


class Extract:
    """An attribute that only some rows have is null in the others."""

    def __init__(self, table: Table, folder: Path, progress: Progress) -> None:
        self._table = table
        self._progress = progress
        self._names: Names = ()
        self._count = 0
        # A key, its row's width or 0 if that is in doubt, and its fields.
        self._sorter = Sorter[tuple[Key, int, str]](folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sorter.close()

    def add(self, rows: Iterable[Handful]) -> None:
        """Take all of the rows or, if reading them fails, none."""
        before = self._names, self._count
        try:
            self._sorter.add(chain.from_iterable(self._encoded(h) for h in rows if h.values))
        except Exception:
            self._names, self._count = before
            raise

    def by_key(self) -> Iterator[tuple[Key, list[Row]]]:
        for key, items in groupby(self._sorter, key=itemgetter(0)):
            yield key, [self._row(fields) for _, _, fields in items]

    def pieces(self, settle: Settle | None = None) -> Iterator[Piece]:
        for piece in pieces(self._settled(settle or identical(self._table))):
            yield Piece(self._names, *zip(*piece, strict=True))

    def _settled(self, settle: Settle) -> Iterator[tuple[Key, str]]:
        full_width = len(self._names)
        for key, (first, *others) in groupby(self._sorter, key=itemgetter(0)):
            if first[1] == full_width and not others:
                yield key, first[2]
            elif row := settle([self._row(fields) for _, _, fields in (first, *others)]):
                yield key, _encoder.encode([row.get(name) for name in self._names]).decode()

    def _row(self, fields: str) -> Row:
        values = chain(msgspec.json.decode(fields), repeat(None))
        return dict(zip(self._names, values, strict=False))

    def _encoded(self, handful: Handful) -> Iterator[tuple[Key, int, str]]:
        values = self._aligned(handful)
        fields = _encoder.encode_lines(values).decode().split("\n")
        width = 0 if handful.in_doubt else len(self._names)
        before, self._count = self._count, self._count + len(values)
        if before // _REPORT_EVERY < self._count // _REPORT_EVERY:
            self._progress(self._table.name, "reading", self._count - self._count % _REPORT_EVERY)
        return zip(self._keys(values), repeat(width), fields, strict=False)

    def _aligned(self, handful: Handful) -> Sequence[tuple[Any, ...]]:
        """The values in the order of the extract's names, to which new ones are only appended."""
        if handful.names != self._names:
            self._names = tuple(dict.fromkeys(self._names + handful.names))
            if len(self._names) > MOST_COLUMNS:
                raise StoreError(f"{self._table.name} would have over {MOST_COLUMNS:,} columns")
        if handful.names == self._names:
            return handful.values
        rows = (dict(zip(handful.names, values, strict=True)) for values in handful.values)
        return [tuple(map(row.get, self._names)) for row in rows]

    def _keys(self, values: Sequence[tuple[Any, ...]]) -> list[Key]:
        table, (first, *others) = self._table, self._table.key
        if not others and first in self._names:
            keys = list(map(itemgetter(self._names.index(first)), values))
            if set(map(type, keys)) == {int if table.columns[first] == "INTEGER" else str}:
                return keys
        return [table.key_of(dict(zip(self._names, each, strict=True))) for each in values]


def identical(table: Table, ignoring: Set[str] = frozenset()) -> Settle:
    """A row may be repeated, but not contradicted."""

    def settle(rows: list[Row]) -> Row:
        if not all(same_row(rows[0], row, ignoring) for row in rows[1:]):
            key = table.key_of(rows[0])
            raise StoreError(f"two different rows of {table.name} have the key {key}")
        return rows[0]

    return settle
