"""A whole table's rows, encoded as the log stores them and put in key order.

It needs no database, so another process can make it while this one writes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import chain, groupby, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import msgspec

from store.errors import StoreError
from store.extracts.chunks import Progress, RowChunk, SortedChunk, pieces
from store.extracts.sorter import Sorter
from store.tables import MOST_COLUMNS, Key, Names, Row, Table, as_json, fits_integer, fold, same_row

Settle = Callable[[Iterator[Row]], Row | None]
"""Given the rows that share a key, in the order they were added, it returns the one to keep."""
Amend = Callable[[Key, bytes], bytes]
"""May alter the fields of a row that needs no settling."""

_REPORT_EVERY = 10_000
_encoder = msgspec.json.Encoder()


class Extract:
    """Takes a table's rows in any order, and gives them back sorted by key and encoded.

    An attribute that only some rows have is null in the others.
    """

    def __init__(self, table: Table, folder: Path, progress: Progress) -> None:
        self._table = table
        self._progress = progress
        self.names: Names = ()
        self._count = 0
        # A key, its row's width or 0 if the row must be settled, and its fields.
        self._sorter = Sorter[tuple[Key, int, bytes]](folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sorter.close()

    def add(self, rows: Iterable[RowChunk]) -> None:
        """Take all of the rows or, if reading them fails, none."""
        before = self.names, self._count
        try:
            self._sorter.add(chain.from_iterable(self._encoded(h) for h in rows if h.values))
        except Exception:
            self.names, self._count = before
            raise

    def keys(self) -> Iterator[Key]:
        return map(itemgetter(0), self._sorter)

    def by_key(self) -> Iterator[tuple[Key, list[Row]]]:
        for key, items in groupby(self._sorter, key=itemgetter(0)):
            yield key, [self._row(fields) for _, _, fields in items]

    def pieces(
        self, settle: Settle | None = None, amend: Amend | None = None
    ) -> Iterator[SortedChunk]:
        """The rows in key order, one for each key. `settle` chooses among rows that share one."""
        for piece in pieces(self._settled(settle or identical(self._table), amend)):
            yield SortedChunk(self.names, *zip(*piece, strict=True))

    def _settled(self, settle: Settle, amend: Amend | None) -> Iterator[tuple[Key, str]]:
        full_width = len(self.names)
        for key, items in groupby(self._sorter, key=itemgetter(0)):
            first, second = next(items), next(items, None)  # noqa: B031
            if not second and first[1] == full_width:
                yield key, (amend(key, first[2]) if amend else first[2]).decode()
                continue
            every = chain([first, second] if second else [first], items)  # noqa: B031
            if row := settle(self._row(fields) for _, _, fields in every):
                yield key, as_json([row.get(name) for name in self.names])

    def _row(self, fields: bytes) -> Row:
        values = chain(msgspec.json.decode(fields), repeat(None))
        return dict(zip(self.names, values, strict=False))

    def _encoded(self, chunk: RowChunk) -> Iterator[tuple[Key, int, bytes]]:
        values = self._aligned(chunk)
        fields = _encoder.encode_lines(values).split(b"\n")
        width = 0 if chunk.needs_resolving else len(self.names)
        before, self._count = self._count, self._count + len(values)
        if before // _REPORT_EVERY < self._count // _REPORT_EVERY:
            self._progress(self._table.name, "reading", self._count - self._count % _REPORT_EVERY)
        return zip(self._keys(values), repeat(width), fields, strict=False)

    def _aligned(self, chunk: RowChunk) -> Sequence[tuple[Any, ...]]:
        """The values in the order of the extract's names, to which new ones are only appended."""
        if chunk.names == self.names:
            return chunk.values
        # To SQLite, names that differ only in letter case are one. The first spelling stands.
        spelling = {fold(name): name for name in reversed(self.names + chunk.names)}
        ours = tuple(spelling[fold(name)] for name in chunk.names)
        self.names = tuple(dict.fromkeys(self.names + ours))
        if len(self.names) > MOST_COLUMNS:
            raise StoreError(f"{self._table.name} would have over {MOST_COLUMNS:,} columns")
        return [self._reordered(ours, values) for values in chunk.values]

    def _reordered(self, names: Names, values: tuple[Any, ...]) -> tuple[Any, ...]:
        row: Row = {}
        for name, value in zip(names, values, strict=True):
            if value is not None and row.setdefault(name, value) != value:
                raise StoreError(f"a row of {self._table.name} has two values for {name}")
        return tuple(map(row.get, self.names))

    def _keys(self, values: Sequence[tuple[Any, ...]]) -> list[Key]:
        table, (first, *others) = self._table, self._table.key
        if not others and first in self.names:
            keys = list(map(itemgetter(self.names.index(first)), values))
            kind = int if table.columns[first] == "INTEGER" else str
            if set(map(type, keys)) == {kind} and (kind is str or all(map(fits_integer, keys))):
                return keys
        return [table.key_of(dict(zip(self.names, each, strict=True))) for each in values]


def identical(table: Table, ignoring: Set[str] = frozenset()) -> Settle:
    """A Settle that lets a row be repeated, and refuses two different rows with one key."""

    def settle(rows: Iterator[Row]) -> Row:
        first = next(rows)
        if not all(same_row(first, row, ignoring) for row in rows):
            key = table.key_of(first)
            raise StoreError(f"two different rows of {table.name} have the key {key}")
        return first

    return settle
