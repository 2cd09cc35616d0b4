"""Applying log entries to tables, and reading what the tables hold now."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from store import log
from store.errors import StoreError
from store.extracts.chunks import pieces
from store.log import Layouts, Stream
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import DELETE, Entry, Key, Row, Table, fold, quote, quote_all

Inserts = Callable[[Sequence[str]], Iterator[bulk.Statement]]
"""Turns entries' fields into the statements that write them. Any thread may call it."""

_DECODED_AT_ONCE = 2000


class Projector:
    """Writes log entries to SQL tables. It is the only code that does."""

    def __init__(self, store: Database) -> None:
        self._store = store
        self._layouts = Layouts(store)

    def apply(self, table: Table, target: str, entries: Iterable[Entry]) -> None:
        """Write entries, at most one for each key, to the SQL table `target`."""
        composite = len(table.key) > 1
        deleted: list[Key] = []
        by_layout: dict[int, list[str]] = defaultdict(list)
        for _, key, layout, operation, fields in entries:
            # A key with a null part never conflicts, so an upsert would add a second row.
            if operation == DELETE or (composite and "null" in str(key)):
                deleted.append(key)
            if operation != DELETE:
                by_layout[layout].append(fields)
        if deleted:
            match = " AND ".join(f"{quote(name)} IS ?" for name in table.key)
            self._store.connection.executemany(
                f"DELETE FROM {target} WHERE {match}", map(table.key_parts, deleted)
            )
        for layout, texts in by_layout.items():
            inserts = self._statements(f"INSERT INTO {target}", layout, _on_conflict(table))
            bulk.run(self._store, inserts(texts))

    def inserts(self, target: str, layout: int) -> Inserts:
        """A shorter way than `apply`, for rows whose keys the table does not have."""
        return self._statements(f"INSERT OR FAIL INTO {target}", layout)

    def _statements(self, verb: str, layout: int, conflict: str = "") -> Inserts:
        names, tail = self._layouts.names(layout), self._layouts.tail(layout)
        head = f"{verb} ({quote_all(names)})"

        def of(fields: Sequence[str]) -> Iterator[bulk.Statement]:
            for rows in _decoded(fields):
                short = [row for row in rows if len(row) < len(names)]
                yield from bulk.statements(head, short, conflict, shared=tail)
                yield from bulk.statements(
                    head, (r for r in rows if len(r) == len(names)), conflict
                )

        return of

    def apply_draft(self, draft: int, streams: Mapping[int, Stream]) -> None:
        """Bring the live tables of `streams` up to date with a draft's entries."""
        for piece in pieces(log.draft_entries(self._store, draft, streams)):
            self._store.check_stop()
            newest: dict[int, dict[Key, Entry]] = defaultdict(dict)
            for entry in piece:
                newest[entry[0]][entry[2]] = entry[1:]
            for stream, by_key in newest.items():
                table = streams[stream].table
                self.apply(table, quote(table.name), by_key.values())

    def add_columns(self, table: Table) -> None:
        """Add the declared columns that the live table lacks."""
        present = set(map(fold, live_columns(self._store, table.name)))
        for name, kind in table.columns.items():
            if fold(name) not in present:
                self._store.execute(f"ALTER TABLE {quote(table.name)} ADD {quote(name)} {kind}")


def live_columns(store: Database, table: str) -> dict[str, str]:
    """A table's columns and their types, generated ones included. Empty if it does not exist."""
    query = "SELECT name, type FROM pragma_table_xinfo(?, 'main') WHERE hidden != 1"
    return dict(store.execute(query, [table]))


def live_keys(store: Database, table: Table) -> Iterator[Key]:
    """The keys that the table has, as the log spells them."""
    for values in store.execute(f"SELECT {quote_all(table.key)} FROM {quote(table.name)}"):
        with suppress(StoreError):  # a row that a user has put there
            yield table.key_of(dict(zip(table.key, values, strict=True)))


def live_rows(store: Database, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
    """A table's rows, or none if it does not exist. Read them all before writing."""
    if store.exists(table):
        yield from store.rows(f"SELECT {quote_all(columns) or '*'} FROM {quote(table)}")


def pending_changes(
    store: Database, stream: Stream, drafts: Iterable[int], columns: Sequence[str]
) -> Iterator[tuple[Row | None, Row | None]]:
    """For each entry that will change these columns, their values now and as it has them."""
    table, layouts = stream.table, Layouts(store)
    match = " AND ".join(f"{quote(name)} IS ?" for name in table.key)
    query = f"SELECT {quote_all(columns)} FROM {quote(table.name)} WHERE {match}"
    for draft in drafts:
        for _, _, key, layout, operation, fields in log.draft_entries(store, draft, [stream.id]):
            stored = store.execute(query, table.key_parts(key)).fetchone()
            old = stored and dict(zip(columns, stored, strict=True))
            row = layouts.row(layout, fields)
            new = None if operation == DELETE else {name: row.get(name) for name in columns}
            if old != new:
                yield old, new


def keys_up_to(store: Database, table: Table, column: str, limit: Any) -> list[dict[str, Any]]:
    """The keys of the rows where `column` is at most `limit`."""
    if not store.exists(table.name):
        return []
    query = f"SELECT {quote_all(table.key)} FROM {quote(table.name)} WHERE {quote(column)} <= ?"
    return [dict(zip(table.key, key, strict=True)) for key in store.execute(query, [limit])]


def _decoded(fields: Sequence[str]) -> Iterator[list[list[Any]]]:
    starts = range(0, len(fields), _DECODED_AT_ONCE)
    arrays = (f"[{','.join(fields[start : start + _DECODED_AT_ONCE])}]" for start in starts)
    return map(msgspec.json.decode, arrays)


def _on_conflict(table: Table) -> str:
    # Every column is set, so one that the entry lacks becomes null.
    others = [quote(name) for name in table.columns if name not in table.key]
    assignments = ", ".join(f"{name} = excluded.{name}" for name in others)
    action = f"UPDATE SET {assignments}" if others else "NOTHING"
    return f"ON CONFLICT ({quote_all(table.key)}) DO {action}"
