"""Reading the published log: its streams, its sources' cursors, and its rows at any position."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from store.errors import StoreError
from store.extracts.chunks import pieces
from store.sqlite.connection import Database
from store.tables import DELETE, Entry, Key, Names, Row, Table, as_json, fold

DERIVED = "derived"
"""The owner of derived tables' streams, whose entries go into the batch that caused them."""
_PAGE = 2000
_SAMPLED = 200
DRAFT_SHIFT = 32
LAST_ID = (1 << 63) - 1


@dataclass(frozen=True)
class Stream:
    """The events of one table, and the source that alone may write them."""

    id: int
    owner: str
    table: Table


def entry_ids(draft: int) -> tuple[int, int]:
    """The lowest and highest id that a draft's entries can have."""
    return draft << DRAFT_SHIFT, ((draft + 1) << DRAFT_SHIFT) - 1


def head(store: Database) -> int:
    """The position of the newest event."""
    return int(store.value("SELECT max(last_position) FROM log_batches") or 0)


def last_batch(store: Database, source: str | None = None) -> int:
    """The id of the newest batch, or of the source's newest. 0 if there is none."""
    where = "WHERE source = ?1" if source else "WHERE ?1 IS NULL"
    return int(store.value(f"SELECT max(id) FROM log_batches {where}", [source]) or 0)


def end_of(store: Database, batch: int) -> int:
    """The position of a batch's last event."""
    return int(store.value("SELECT last_position FROM log_batches WHERE id = ?", [batch]) or 0)


def events_from(store: Database, source: str, after: int) -> int:
    """How many events a source has logged after a position."""
    query = """SELECT total(last_position - first_position + 1) FROM log_batches
        WHERE last_position > ? AND +source = ?"""
    return int(store.value(query, [after, source]))


def recorded_at(store: Database, batch: int) -> str | None:
    """When a batch was published."""
    time: str | None = store.value("SELECT recorded_at FROM log_batches WHERE id = ?", [batch])
    return time


def cursor(store: Database, source: str) -> Any:
    """Where a source stood after its last batch, or None if it has never said."""
    text = store.value(
        "SELECT cursor FROM log_batches WHERE source = ? AND cursor IS NOT NULL"
        " ORDER BY id DESC LIMIT 1",
        [source],
    )
    return text and msgspec.json.decode(text)


def streams(store: Database, batch: int = LAST_ID, *, derived: bool = False) -> dict[str, Stream]:
    """Every stream as it was declared after `batch`, by its folded name."""
    return _streams(store, "d.batch <= ? AND (? OR s.owner != ?)", [batch, derived, DERIVED])


def _streams(store: Database, where: str, parameters: list[Any]) -> dict[str, Stream]:
    declarations = store.execute(
        "SELECT s.id, s.owner, s.name, d.key, d.columns, max(d.batch)"
        " FROM log_declarations AS d JOIN log_streams AS s ON s.id = d.stream"
        f" WHERE {where} GROUP BY s.id",
        parameters,
    )
    decode = msgspec.json.decode
    return {
        fold(name): Stream(id_, owner, Table(name, tuple(decode(key)), decode(columns)))
        for id_, owner, name, key, columns, _ in declarations
    }


def find_stream(store: Database, name: str) -> Stream:
    """The stream with this name. Raises StoreError, listing those there are."""
    if found := _streams(store, "s.name = ? COLLATE NOCASE", [name]).get(fold(name)):
        return found
    known = ", ".join(streams(store, derived=True)) or "none"
    raise StoreError(f"the log has no stream {name}; it has: {known}")


def last_entry_id(store: Database, owner: str, position: int = LAST_ID) -> int:
    """The id up to which an owner's entries were published at `position`.

    An owner has one draft at a time and discards a dead one before the next, so its entries
    rise by id as they do by position.
    """
    return int(
        store.value(
            "SELECT (draft << ?3) + min(last_position, ?2) - first_position FROM log_batches"
            " WHERE source = ?1 AND first_position <= ?2 ORDER BY id DESC LIMIT 1",
            [owner, position, DRAFT_SHIFT],
        )
        or 0
    )


def replay(store: Database, stream: int, last_id: int) -> Iterator[list[Entry]]:
    """The newest entry of each living row, in key order.

    No query stays open between pieces, so the caller may write and the WAL can be reset.
    """
    # With max(), SQLite takes the other columns from the row that has the maximum.
    query = f"""
        SELECT max(id), key, layout, operation, fields
        FROM log_entries
        WHERE stream = ? AND key > ? AND +id <= ?
        GROUP BY key HAVING operation != {DELETE} ORDER BY key
    """
    after: Key | float = float("-inf")
    while True:
        store.check_stop()
        with closing(store.execute(query, [stream, after, last_id])) as entries:
            piece: list[Entry] = next(pieces(entries), [])
        if not piece:
            return
        after = piece[-1][1]
        yield piece


def newest_entry(store: Database, stream: int, key: Key, last_id: int) -> Entry | None:
    """A key's last entry up to `last_id`, which may be a delete."""
    entry: Entry | None = store.execute(
        "SELECT id, key, layout, operation, fields FROM log_entries"
        " WHERE stream = ? AND key = ? AND id <= ? ORDER BY id DESC LIMIT 1",
        [stream, key, last_id],
    ).fetchone()
    return entry


def keys_between(store: Database, stream: int, lowest: str, highest: str) -> list[str]:
    """The keys in a range that have ever had an entry."""
    query = "SELECT DISTINCT key FROM log_entries WHERE stream = ? AND key BETWEEN ? AND ?"
    return [key for (key,) in store.execute(query, [stream, lowest, highest])]


def positions_in(store: Database, stream: str, after: int, until: int) -> "array[int] | None":
    """The positions of a stream's events in a range. None if it is quicker to scan the range."""
    entries = "log_entries AS e WHERE stream IN (SELECT id FROM log_streams WHERE name = ?1)"
    count = f"SELECT count(*) FROM (SELECT 1 FROM {entries} LIMIT ?2)"
    if store.value(count, [stream, until - after]) == until - after:
        return None
    query = f"""
        SELECT first_position + (e.id - (draft << ?4)) AS position
        FROM (SELECT id FROM {entries}) AS e CROSS JOIN log_batches ON draft = e.id >> ?4
        WHERE position > ?2 AND position <= ?3 ORDER BY position
    """
    return array(
        "q", chain.from_iterable(store.execute(query, [stream, after, until, DRAFT_SHIFT]))
    )


def entry_at(store: Database, position: int) -> Entry:
    """The entry at a position."""
    entry: Entry = store.execute(
        "SELECT id, key, layout, operation, fields FROM log_entries WHERE id = ("
        " SELECT (draft << ?2) + ?1 - first_position FROM log_batches WHERE last_position >= ?1"
        " ORDER BY last_position, id LIMIT 1)",
        [position, DRAFT_SHIFT],
    ).fetchone()
    return entry


class Transaction(NamedTuple):
    """A batch of the register, with the txid by which replicas know it."""

    txid: int
    batch: int
    draft: int
    recorded_at: str
    first_position: int
    last_position: int


def transactions(
    store: Database,
    source: str,
    first_batch: int,
    lowest: int = 0,
    highest: int = LAST_ID,
    limit: int = -1,
) -> list[Transaction]:
    """A source's batches whose txids are within the bounds."""
    columns = "b.id, draft, recorded_at, first_position, last_position"
    rows = store.execute(
        f"""
        SELECT b.id, {columns} FROM log_batches AS b
        WHERE b.id BETWEEN max(?2, ?3) AND ?4 AND source = ?1
            AND b.id < coalesce((SELECT min(batch) FROM log_transactions), {LAST_ID})
        UNION ALL
        SELECT txid, {columns} FROM log_transactions CROSS JOIN log_batches AS b ON b.id = batch
        WHERE txid BETWEEN ?3 AND ?4 AND source = ?1 AND batch >= ?2
        ORDER BY 1 LIMIT ?5
        """,
        [source, first_batch, lowest, highest, limit],
    )
    return list(map(Transaction._make, rows))


def txid_of(store: Database, batch: int) -> int:
    """The number by which replicas know a batch: its txid, or its id if it has none."""
    return int(store.value("SELECT txid FROM log_transactions WHERE batch = ?", [batch]) or batch)


def last_of_each_key(store: Database, stream: int, draft: int) -> Iterator[Entry]:
    """A draft's entries that no later one in it overrides. No query stays open between pages."""
    query = """
        SELECT id, key, layout, operation, fields FROM log_entries AS e
        WHERE id BETWEEN ?1 AND ?2 AND +stream = ?3 AND NOT EXISTS (
            SELECT 1 FROM log_entries WHERE stream = ?3 AND key = e.key AND id > e.id AND id <= ?4
        ) ORDER BY id
    """
    first, last = entry_ids(draft)
    end = (
        store.value("SELECT max(id) FROM log_entries WHERE id BETWEEN ? AND ?", [first, last]) or 0
    )
    for start in range(first, end + 1, _PAGE):
        yield from store.execute(query, [start, start + _PAGE - 1, stream, last]).fetchall()


def drafts_after(store: Database, batch: int) -> list[int]:
    """The drafts that were published after a batch, in order."""
    query = "SELECT draft FROM log_batches WHERE id > ? ORDER BY id"
    return [draft for (draft,) in store.execute(query, [batch])]


def draft_entries(store: Database, draft: int, streams: Iterable[int]) -> Iterator[tuple[Any, ...]]:
    """A draft's entries, each preceded by its stream's id.

    They come in key order, so that applying them passes over a table's pages once.
    """
    return store.execute(
        "SELECT stream, id, key, layout, operation, fields FROM log_entries"
        f" WHERE id BETWEEN ? AND ? AND +stream IN ({', '.join(map(str, streams))})"
        " ORDER BY +stream, +key, id",
        entry_ids(draft),
    )


def rewritten(store: Database, stream: int, last_id: int) -> Iterator[tuple[Key, list[Row]]]:
    """Each key that has had more than one entry up to `last_id`, with the rows of them all."""
    entries = "FROM log_entries WHERE stream = ?1 AND +id <= ?2"
    keys = store.execute(
        f"SELECT key {entries} GROUP BY key HAVING count(*) > 1", [stream, last_id]
    )
    layouts, of_key = Layouts(store), f"SELECT layout, fields {entries} AND key = ?3"
    for (key,) in keys.fetchall():
        yield key, [layouts.row(*entry) for entry in store.execute(of_key, [stream, last_id, key])]


def newest_version(store: Database, draft: int) -> int | None:
    """The highest source version among a draft's entries."""
    query = "SELECT max(version) FROM log_entries WHERE id BETWEEN ? AND ?"
    version: int | None = store.value(query, entry_ids(draft))
    return version


def first_with(store: Database, streams: Iterable[int]) -> int:
    """The first batch after which all of these streams were declared."""
    first_declared = "SELECT min(batch) FROM log_declarations WHERE stream = ?"
    return int(max(store.value(first_declared, [stream]) for stream in streams))


def last_batch_with_events(store: Database, source: str) -> int:
    """The id of the source's newest batch that changed anything, or 0."""
    query = (
        "SELECT id FROM log_batches WHERE source = ? AND last_position >= first_position"
        " ORDER BY id DESC LIMIT 1"
    )
    return store.value(query, [source]) or 0


class Layouts:
    """Rows as the log stores them: an array of values, and the id of their list of names.

    It is a cache of log_layouts. Drop it when a transaction that added to that is rolled back.
    """

    def __init__(self, store: Database) -> None:
        self._store = store
        self._known: dict[int, tuple[Names, list[Any]]] = {}

    def id_of(self, names: Names, sample: Sequence[str] = ()) -> int:
        """The id of the layout with these names, which is added if it is new.

        A new layout's tail is the values that nearly all of the sample's rows end with.
        """
        if len(set(map(fold, names))) < len(names):
            raise StoreError(f"two of these names differ only in letter case: {', '.join(names)}")
        text = as_json(names)
        find = "SELECT id FROM log_layouts WHERE names = ?"
        if layout := self._store.value(find, [text]):
            return int(layout)
        with self._store.write():
            add = f"INSERT INTO log_layouts SELECT NULL, ?1, ?2 WHERE NOT EXISTS ({find}1)"
            self._store.execute(add, [text, _usual_tail(sample)])
            return int(self._store.value(find, [text]))

    def names(self, layout: int) -> Names:
        return self._layout(layout)[0]

    def row(self, layout: int, fields: str) -> dict[str, Any]:
        (names, tail), values = self._layout(layout), msgspec.json.decode(fields)
        return dict(zip(names, values + tail if len(values) < len(names) else values, strict=True))

    def tail(self, layout: int) -> list[Any]:
        """The values that an entry ends with, if it has fewer than its layout has names."""
        return self._layout(layout)[1]

    def trimmer(self, layout: int) -> Callable[[Sequence[str]], Sequence[str]]:
        """A function that cuts the layout's tail from the entries' fields that end with it."""
        if not (tail := self._layout(layout)[1]):
            return lambda fields: fields
        end = f",{as_json(tail)[1:]}"
        return lambda fields: [f"{f[: -len(end)]}]" if f.endswith(end) else f for f in fields]

    def _layout(self, layout: int) -> tuple[Names, list[Any]]:
        if layout not in self._known:
            query = "SELECT names, coalesce(tail, '[]') FROM log_layouts WHERE id = ?"
            names, tail = map(msgspec.json.decode, self._store.execute(query, [layout]).fetchone())
            self._known[layout] = tuple(names), tail
        return self._known[layout]


def _usual_tail(sample: Sequence[str]) -> str | None:
    rows = (
        [msgspec.json.decode(text) for text in sample[:_SAMPLED]]
        if len(sample) >= _SAMPLED
        else [[]]
    )
    tail = None
    for length in range(1, len(rows[0])):
        [(text, count)] = Counter(as_json(row[-length:]) for row in rows).most_common(1)
        if count < 0.9 * len(rows):
            break
        tail = text
    return tail
