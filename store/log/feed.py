"""The log as events: all of them in order, or those of one row."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from store import log
from store.errors import StoreError
from store.sqlite.connection import Database
from store.tables import DELETE, UPDATE, Key, Row, Table, as_json, fold, key_range

PAGE = 1000
POLL_SECONDS = 0.2

# A derived table logs the values that an update replaced. For any other, they are in the key's
# entry before it. Decoding rows here is several times as quick as the view's `data`.
_SELECT = f"""
    SELECT v.*, e.layout, e.fields, e.version, e.sequence, e.occurred_at, p.fields,
        iif(e.operation = {UPDATE} AND p.id IS NULL, (
            SELECT iif(operation = {DELETE}, NULL, layout || ' ' || fields) FROM log_entries
            WHERE stream = e.stream AND key = e.key AND id < e.id ORDER BY id DESC LIMIT 1
        ), NULL)
    FROM (
        SELECT position, batch, source, recorded_at, stream, key, operation FROM events WHERE {{}}
    ) AS v
    CROSS JOIN log_batches AS b ON b.id = v.batch
    CROSS JOIN log_entries AS e
        ON e.id = (b.draft << {log.DRAFT_SHIFT}) + v.position - b.first_position
    LEFT JOIN log_previous AS p ON p.id = e.id
    ORDER BY v.position
"""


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
    cursor: str
    """Its position and time. Unlike the position, it is not given again after a restore."""
    previous: Row | None = None
    """The row before an update."""

    @property
    def logged_key(self) -> Key:
        """The key as the log spells it."""
        return as_json(self.key) if isinstance(self.key, list) else self.key

    @property
    def old(self) -> Row | None:
        """The row before the event, as in a trigger."""
        return self.data if self.operation == "delete" else self.previous

    @property
    def new(self) -> Row | None:
        """The row after the event, as in a trigger."""
        return None if self.operation == "delete" else self.data


class Cursor(NamedTuple):
    """Where a follower stands: a position, and its time, which tells if the file was restored."""

    position: int
    recorded_at: str | None = None
    rows: int | None = None
    """In the middle of a snapshot at that position, how many of its rows have been read."""

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        pattern = r"\+?([0-9]{1,30})(?:@(\S+Z)(?:/([0-9]{1,15}))?)?"
        if not (found := re.fullmatch(pattern, text.strip())):
            raise ValueError(f"{text!r} is neither a position nor an event's cursor")
        return cls(int(found[1]), found[2], int(found[3]) if found[3] else None)

    def __str__(self) -> str:
        time = f"@{self.recorded_at}" if self.recorded_at else ""
        return f"{self.position}{time}{f'/{self.rows}' if self.rows else ''}"


def cursor_at(store: Database, position: int) -> Cursor:
    """The cursor of the event at a position."""
    query = "SELECT recorded_at FROM events WHERE position = ?"
    return Cursor(position, store.value(query, [position]))


def events(store: Database, after: int = 0, stream: str | None = None) -> Iterator[list[Event]]:
    """Pages of the events after a position. No transaction stays open between pages."""
    return between(store, after, log.head(store), stream)


def read(
    open_file: Callable[[], Database], after: Cursor, stream: str | None, *, follow: bool
) -> Iterator[list[Event]]:
    """Like `events`, but it can wait for more, and it refuses a cursor from another history."""
    while True:
        # It is opened anew each time, so that a file that has been replaced is noticed.
        with open_file() as store:
            check(store, after)
            head = cursor_at(store, log.head(store))
            yield from between(store, after.position, head.position, stream)
        if not follow:
            return
        after = head
        time.sleep(POLL_SECONDS)


def check(store: Database, cursor: Cursor) -> None:
    """Raise StoreError if the cursor is from another history than this file's."""
    if cursor.position > (head := log.head(store)):
        cause = f"the log ends at position {head}"
    elif cursor.recorded_at not in (None, cursor_at(store, cursor.position).recorded_at):
        cause = f"the log has another event at position {cursor.position}"
    else:
        return
    raise StoreError(
        f"{cause}; {cursor} is not from this database. If it was restored from a backup, "
        "start again with `spejl events --snapshot`"
    )


def with_previous(
    store: Database, stream: str, after: int
) -> Iterator[tuple[Key, Row | None, Row | None]]:
    """A derived stream's changes after a position: each one's key, old row and new row."""
    return ((e.logged_key, e.old, e.new) for page in events(store, after, stream) for e in page)


def between(store: Database, after: int, until: int, stream: str | None) -> Iterator[list[Event]]:
    """Like `events`, up to and with the position `until`."""
    return (select(store, *page) for page in _ranges(store, after, until, stream))


def _ranges(
    store: Database, after: int, until: int, stream: str | None
) -> Iterator[tuple[str, list[Any]]]:
    """Conditions on `events`, with their parameters, that each give a page."""
    positions = log.positions_in(store, stream, after, until) if stream else None
    if positions is not None:
        for start in range(0, len(positions), PAGE):
            wanted = as_json(positions[start : start + PAGE].tolist())
            yield "position IN (SELECT value FROM json_each(?))", [wanted]
        return
    for start in range(after, until, PAGE):
        # The + keeps SQLite off the stream's index, which is in key order.
        where = "position > ?1 AND position <= ?2 AND (?3 IS NULL OR +stream = ?3)"
        yield where, [start, min(start + PAGE, until), stream]


def history(store: Database, stream: str, key: Sequence[Any]) -> list[Event]:
    """Every event of one row, also after its deletion. `key` has a value per key column."""
    return history_in(store, log.find_stream(store, stream).table, key)


def history_in(store: Database, table: Table, key: Sequence[Any]) -> list[Event]:
    """Like `history`, for a caller that has the table's declaration."""
    if len(key) != len(table.key):
        raise StoreError(f"the key of {table.name} is {', '.join(table.key)}")
    logged_key = table.key_of(dict(zip(table.key, key, strict=True)))
    return select(store, "stream = ? AND key = ?", [table.name, logged_key])


def group_history(store: Database, stream: str, first: str) -> list[Event]:
    """Every event of the rows whose composite key starts with `first`."""
    return select(store, "stream = ? AND key BETWEEN ? AND ?", [stream, *key_range(first)])


def select(store: Database, where: str, parameters: Sequence[Any]) -> list[Event]:
    """The events that an SQL condition on the `events` view picks, in order."""
    layouts, found = log.Layouts(store), []
    for *head, layout, fields, version, sequence, occurred_at, replaced, earlier in store.execute(
        _SELECT.format(where), parameters
    ):
        data, cursor, previous = layouts.row(layout, fields), f"{head[0]}@{head[3]}", None
        if replaced:
            previous = data | msgspec.json.decode(replaced)
        elif earlier:
            earlier_layout, _, earlier_fields = earlier.partition(" ")
            previous = layouts.row(int(earlier_layout), earlier_fields)
        found.append(Event(*head, data, version, sequence, occurred_at, cursor, previous))  # type: ignore[call-arg]
    _decode_composite_keys(store, [e for e in found if str(e.key).startswith("[")])
    return found


def _decode_composite_keys(store: Database, candidates: list[Event]) -> None:
    """Turn composite keys into lists. A plain key can look like one, so the declaration decides."""
    declared: dict[int, dict[str, log.Stream]] = {}

    def table_after(batch: int, name: str) -> Table | None:
        if batch not in declared:
            declared[batch] = log.streams(store, batch, derived=True)
        stream = declared[batch].get(fold(name))
        return stream.table if stream else None

    for event in candidates:
        # A batch that changes a table's key deletes the old rows under the old key.
        before = table_after(event.batch - 1, event.stream) if event.operation == "delete" else None
        table = before or table_after(event.batch, event.stream)
        if table and len(table.key) > 1:
            event.key = table.key_parts(event.key)
