"""The log as events: all of them in order, or those of one row."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from store import log
from store.database import Store
from store.errors import StoreError
from store.tables import Table, fold, key_range

PAGE = 1000
POLL_SECONDS = 0.2


class Event(msgspec.Struct):
    """A row of the `events` view, with its JSON decoded."""

    position: int
    batch: int
    source: str
    recorded_at: str
    stream: str
    key: Any
    operation: str
    data: Any
    version: int | None
    sequence: int | None
    occurred_at: str | None


def events(
    store: Store, after: int = 0, stream: str | None = None, *, follow: bool = False
) -> Iterator[list[Event]]:
    """Pages of events. No transaction is open while the caller has one, however slow it is."""
    if after > (head := log.head(store)):
        raise StoreError(f"the log ends at position {head}; {after} is not from this database")
    if stream and not follow:
        log.find_stream(store, stream)
    while True:
        while after < head:
            until = min(after + PAGE, head)
            # The + keeps SQLite off the stream's index, which is in key order.
            where = "position > ?1 AND position <= ?2 AND (?3 IS NULL OR +stream = ?3)"
            yield select(store, where, [after, until, stream])
            after = until
        if not follow or store.stop.wait(POLL_SECONDS):
            return
        head = log.head(store)


def history(store: Store, stream: str, key: Sequence[Any]) -> list[Event]:
    """Every event of one row, also after its deletion. `key` has a value per key column."""
    table = log.find_stream(store, stream).table
    if len(key) != len(table.key):
        raise StoreError(f"the key of {table.name} is {', '.join(table.key)}")
    logged_key = table.key_of(dict(zip(table.key, key, strict=True)))
    return select(store, "stream = ? AND key = ?", [stream, logged_key])


def group_history(store: Store, stream: str, first: str) -> list[Event]:
    """Every event of the rows whose composite key starts with `first`."""
    return select(store, "stream = ? AND key BETWEEN ? AND ?", [stream, *key_range(first)])


def select(store: Store, where: str, parameters: Sequence[Any]) -> list[Event]:
    query = f"SELECT * FROM events WHERE {where} ORDER BY position"
    found = [Event(*row) for row in store.execute(query, parameters)]
    for event in found:
        event.data = msgspec.json.decode(event.data)
    _decode_composite_keys(store, [e for e in found if str(e.key).startswith("[")])
    return found


def _decode_composite_keys(store: Store, candidates: list[Event]) -> None:
    """A plain key can look like an array too, so ask the declaration."""
    declared: dict[int, dict[str, log.Stream]] = {}

    def table_after(batch: int, name: str) -> Table | None:
        if batch not in declared:
            declared[batch] = log.streams(store, batch)
        stream = declared[batch].get(fold(name))
        return stream.table if stream else None

    for event in candidates:
        # A batch that changes a table's key deletes the old rows under the old key.
        before = table_after(event.batch - 1, event.stream) if event.operation == "delete" else None
        table = before or table_after(event.batch, event.stream)
        if table and len(table.key) > 1:
            event.key = table.key_parts(event.key)
