"""A table as it stood at an earlier position, by replaying the log or undoing its end."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from itertools import chain, islice, pairwise

from store import log
from store.log import Stream, clock, feed
from store.log.feed import Cursor, Event
from store.projection.derived import Derived, Store, Streams, feed_start
from store.projection.projector import Projector
from store.sqlite import bulk
from store.tables import Row, Rows, Table, fold, quote, quote_all


@contextmanager
def replayed(store: Store, stream: Stream, position: int) -> Iterator[str]:
    """A temporary table with a stream's rows at a position. It yields the table's SQL name."""
    with store.temporary(f"replay_{stream.table.name}", stream.table.create_sql("{}")) as target:
        projector = Projector(store)
        for piece in log.replay(store, stream.id, log.last_entry_id(store, stream.owner, position)):
            projector.apply(stream.table, target, piece)
        yield target


@contextmanager
def computed(
    store: Store, derived: Derived, streams: Streams, name_of: Callable[[str], str]
) -> Iterator[str]:
    """Like `replayed`, for a derived table, from the inputs that `name_of` names."""
    with store.temporary(f"replay_{derived.table.name}", derived.table.create_sql("{}")) as target:
        for page in derived.rows(store, streams, name_of) if derived.inputs(streams) else ():
            bulk.insert(store, f"INSERT INTO {target}", page)
        yield target


@contextmanager
def undone(store: Store, table: Table, position: int) -> Iterator[str]:
    """A derived table's rows that have changed since a position, as they were then.

    The temporary table's last column, `existed`, is false for those that have come since.
    """
    definition = table.widened({"existed": "INTEGER"}).create_sql("{}")
    with store.temporary(f"undone_{table.name}", definition) as target:
        rows = (
            [*(old or new or {}).values(), old is not None]
            for _, old, new in feed.with_previous(store, table.name, position)
        )
        bulk.insert(store, f"INSERT OR IGNORE INTO {target}", rows)
        yield target


@contextmanager
def rows_as_of(store: Store, name: str, when: int | datetime) -> Iterator[Rows]:
    """The table after the event at a position, or at a time by spejl's own clock."""
    with store.read(), ExitStack() as temporary:
        batch, position = clock.locate(store, when)
        streams = log.streams(store, batch)
        if not (derived := store.derived.get(fold(name))):
            stream = streams.get(fold(name)) or log.find_stream(store, name)
            table = stream.table
            query = f"SELECT * FROM {temporary.enter_context(replayed(store, stream, position))}"
        elif _can_undo(store, derived, position):
            table, key = derived.table, quote_all(derived.table.key)
            old, columns = (
                temporary.enter_context(undone(store, table, position)),
                quote_all(table.columns),
            )
            query = (
                f"SELECT {columns} FROM {quote(table.name)} WHERE ({key}) NOT IN"
                f" (SELECT {key} FROM {old}) UNION ALL SELECT {columns} FROM {old} WHERE existed"
            )
        else:
            inputs = {
                needed: temporary.enter_context(replayed(store, streams[needed], position))
                for needed in derived.inputs(streams)
            }
            table, target = derived.table, computed(store, derived, streams, inputs.__getitem__)
            query = f"SELECT * FROM {temporary.enter_context(target)}"
        rows = store.execute(f"{query} ORDER BY {quote_all(table.key)}")
        yield Rows(list(table.columns), temporary.enter_context(closing(rows)))


def snapshot(store: Store, name: str, at: Cursor) -> Generator[Event]:
    """A stream's rows at a cursor, as inserts in key order, without those that it has passed.

    Only the last has the plain cursor. The others' count the rows, so that a reader who is
    interrupted gets the rest.
    """
    feed.check(store, at)
    batch, _ = clock.locate(store, at.position)
    stream = log.streams(store, batch, derived=True).get(fold(name)) or log.find_stream(store, name)
    table, passed = stream.table, at.rows or 0
    rows = chain(islice(_logged_rows(store, stream, at.position), passed, None), [{}])
    shared = at.position, batch, stream.owner, at.recorded_at or "", table.name
    for number, (row, following) in enumerate(pairwise(rows), passed + 1):
        key, cursor = table.key_of(row), str(at._replace(rows=number if following else None))
        shown = table.key_parts(key) if len(table.key) > 1 else key
        yield Event(*shared, shown, "insert", row, None, None, None, cursor)


def _logged_rows(store: Store, stream: Stream, position: int) -> Iterator[Row]:
    """A stream's rows at a position, as its events spell them."""
    if stream.owner == log.DERIVED:
        with rows_as_of(store, stream.table.name, position) as rows:
            yield from (dict(zip(rows.columns, values, strict=True)) for values in rows.values)
        return
    layouts = log.Layouts(store)
    for piece in log.replay(store, stream.id, log.last_entry_id(store, stream.owner, position)):
        yield from (layouts.row(layout, fields) for _, _, layout, _, fields in piece)


def _can_undo(store: Store, derived: Derived, position: int) -> bool:
    name = derived.table.name
    is_live = bool(derived.inputs(log.streams(store))) and derived.is_stored and store.exists(name)
    return is_live and position >= log.end_of(store, feed_start(store, name))
