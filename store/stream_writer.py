"""The changes that a batch can make to one stream."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain
from typing import Any

from store import log
from store.database import Store
from store.difference import Encoded, Tally, differences, same_row
from store.encoding import AnyRow, encode, encode_all
from store.errors import StoreError
from store.journal import Journal
from store.layouts import Layouts, Names
from store.log import DELETE, OPERATIONS, PlainLoad, Stream
from store.pieces import Progress
from store.sorter import Sorter
from store.tables import Row, key_range

_REPORT_EVERY = 10_000


class StreamWriter:
    def __init__(
        self, store: Store, journal: Journal, stream: Stream, rekeyed: bool, progress: Progress
    ) -> None:
        self.stream = stream
        self.rekeyed = rekeyed
        """The table's key has changed, and only `replace` can move its rows over."""
        self.plain_load: PlainLoad | None = None
        self._store = store
        self._journal = journal
        self._progress = progress
        self._layouts = Layouts(store)
        self._layout_ids: dict[Names, int] = {}

    def append(
        self,
        operation: str,
        row: Row,
        version: int | None = None,
        sequence: int | None = None,
        occurred_at: str | None = None,
    ) -> None:
        """Log a source's own event as it came, whether or not it changes anything."""
        self.check_key()
        self.plain_load = None
        key, layout, fields = encode(row, self.stream.table, self._layout_of)
        code = OPERATIONS[operation]
        self._journal.add(
            (self.stream.id, key, layout, code, version, sequence, occurred_at, fields)
        )

    def get(self, key: Row) -> dict[str, Any] | None:
        """The row with these key attributes, this batch's changes included."""
        entry = self._journal.newest(self.stream.id, self.stream.table.key_of(key))
        if entry is None or entry[1] == DELETE:
            return None
        return self._layouts.row(entry[0], entry[2])

    def group(self, first: str) -> list[dict[str, Any]]:
        """The rows whose composite key starts with `first`, this batch's changes included."""
        table = self.stream.table
        keys = self._journal.keys_between(self.stream.id, *key_range(first))
        rows = (self.get(dict(zip(table.key, table.key_parts(k), strict=True))) for k in keys)
        return [row for row in rows if row]

    def put(
        self,
        row: Row,
        version: int | None = None,
        occurred_at: str | None = None,
        *,
        ignoring: Set[str] = frozenset(),
    ) -> None:
        """Log the row if it is new, or differs in other columns than those to be ignored."""
        stored = self.get(row)
        if stored is None or not same_row(stored, row, ignoring):
            self.append("insert" if stored is None else "update", row, version, None, occurred_at)

    def delete(self, key: Row, version: int | None = None) -> None:
        if stored := self.get(key):
            self.append("delete", stored, version)

    def replace(
        self,
        rows: Iterable[AnyRow],
        version: int | None = None,
        *,
        ignoring: Set[str] = frozenset(),
    ) -> Tally:
        """Make `rows` the whole table, and log only the differences.

        All rows are read before any is logged, so if reading fails the call can be repeated.
        """
        with Sorter[Encoded](self._store.path.parent) as new:
            new.add(self._encoded(rows, "reading"))
            return self._log_differences(new, version, ignoring)

    def replace_sorted(self, rows: Iterable[AnyRow], version: int | None = None) -> Tally:
        """Like `replace`, for rows that the caller has already put in key order."""
        return self._log_differences(self._encoded(rows, "comparing"), version, frozenset())

    def _log_differences(
        self, new: Iterable[Encoded], version: int | None, ignoring: Set[str]
    ) -> Tally:
        def same(one: Encoded, other: Encoded) -> bool:
            row = self._layouts.row
            return one == other or same_row(row(*one[1:]), row(*other[1:]), ignoring)

        name, stream, tally = self.stream.table.name, self.stream.id, Tally()
        old = chain.from_iterable(log.replay(self._store, stream, self._journal.flush()))
        changes = differences(name, old, () if self.rekeyed else new, same, tally)
        if self.rekeyed:  # under another key no row is the same, so all go and all come
            changes = chain(changes, differences(name, (), new, same, tally))
        ids = self._journal.extend(stream, version, changes)
        is_plain = not tally.rows_before and len(self._layout_ids) == 1
        self.plain_load = PlainLoad(min(self._layout_ids.values()), ids) if is_plain else None
        self.rekeyed = False
        self._progress(name, "read", tally.rows_after)
        return tally

    def check_key(self) -> None:
        if self.rekeyed:
            raise StoreError(f"the key of {self.stream.table.name} has changed; load it in full")

    def _encoded(self, rows: Iterable[AnyRow], stage: str) -> Iterator[Encoded]:
        def reported() -> Iterator[list[Encoded]]:
            count = 0
            for handful in encode_all(rows, self.stream.table, self._layout_of):
                yield handful
                if (count := count + len(handful)) % _REPORT_EVERY == 0:
                    self._store.check_stop()
                    self._progress(self.stream.table.name, stage, count)

        return chain.from_iterable(reported())

    def _layout_of(self, names: Names) -> int:
        """A new attribute becomes a column."""
        if names not in self._layout_ids:
            table = self.stream.table
            if not set(table.key) & set(names):
                raise StoreError(f"a row of {table.name} lacks its key, {', '.join(table.key)}")
            self.stream = replace(self.stream, table=table.widened(dict.fromkeys(names, "")))
            self._layout_ids[names] = self._layouts.id_of(names)
        return self._layout_ids[names]
