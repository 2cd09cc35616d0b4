"""A table as it stood at an earlier position, replayed into a temporary table."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from store import log
from store.database import Store
from store.errors import StoreError
from store.log import Stream
from store.projector import Projector
from store.query import Rows
from store.tables import fold, quote, quote_all
from store.times import stamp


@contextmanager
def replayed(store: Store, stream: Stream, position: int) -> Iterator[str]:
    """Yields the temporary table's SQL name. It works on a read-only connection."""
    target = f"temp.{quote(f'spejl_replay_{stream.table.name}')}"
    store.execute(stream.table.create_sql(target))
    projector = Projector(store)
    for piece in log.replay(store, stream.id, log.last_entry_id(store, stream.owner, position)):
        projector.apply(stream.table, target, piece)
    yield target
    store.execute(f"DROP TABLE {target}")


@contextmanager
def as_of(store: Store, name: str, when: int | datetime) -> Iterator[Rows]:
    """The table after the event at a position, or at a time by spejl's own clock."""
    with store.read():
        batch, position = _locate(store, when)
        today = log.find_stream(store, name)
        stream = log.streams(store, batch).get(fold(name), today)
        with replayed(store, stream, position) as target:
            rows = store.execute(f"SELECT * FROM {target} ORDER BY {quote_all(stream.table.key)}")
            yield Rows(list(stream.table.columns), rows)
            rows.close()


def _locate(store: Store, when: int | datetime) -> tuple[int, int]:
    """The batch whose declarations apply, and the position."""
    if isinstance(when, datetime):
        found = store.execute(
            "SELECT id, last_position FROM log_batches WHERE recorded_at <= ?"
            " ORDER BY id DESC LIMIT 1",
            [stamp(when)],
        ).fetchone()
        return found or (0, 0)
    if when > (head := log.head(store)):
        raise StoreError(f"the log ends at position {head}, before {when}")
    batch = store.value("SELECT max(id) FROM log_batches WHERE first_position <= ?", [when])
    return batch or 0, when
