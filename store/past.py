"""A table as it stood at an earlier position, replayed into a temporary table."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime

from store import bulk, clock, log
from store.addresses.join import derive
from store.addresses.origins import Origin, feeding
from store.addresses.rows import ADDRESSES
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
def derived(store: Store, origin: Origin | None, name_of: Callable[[str], str]) -> Iterator[str]:
    """Yields a temporary `addresses`, joined from the tables that `name_of` names."""
    target = "temp.spejl_replay_addresses"
    store.execute(ADDRESSES.create_sql(target))
    for page in derive(store, origin, name_of) if origin else ():
        bulk.insert(store, f"INSERT INTO {target}", page)
    yield target
    store.execute(f"DROP TABLE {target}")


@contextmanager
def as_of(store: Store, name: str, when: int | datetime) -> Iterator[Rows]:
    """The table after the event at a position, or at a time by spejl's own clock."""
    with store.read(), ExitStack() as temporary:
        batch, position = _locate(store, when)
        streams = log.streams(store, batch)
        if fold(name) == ADDRESSES.name:
            origin = feeding(streams)
            inputs = {
                needed: temporary.enter_context(replayed(store, streams[needed], position))
                for needed in (origin.inputs if origin else ())
            }
            table, target = ADDRESSES, derived(store, origin, inputs.__getitem__)
        else:
            stream = streams.get(fold(name)) or log.find_stream(store, name)
            table, target = stream.table, replayed(store, stream, position)
        query = f"SELECT * FROM {temporary.enter_context(target)} ORDER BY {quote_all(table.key)}"
        yield Rows(list(table.columns), temporary.enter_context(closing(store.execute(query))))


def _locate(store: Store, when: int | datetime) -> tuple[int, int]:
    """The batch whose declarations apply, and the position."""
    if isinstance(when, datetime):
        query = "SELECT id, last_position, recorded_at FROM log_batches ORDER BY id"
        batches = store.execute(query).fetchall()
        last = clock.last_at([time for *_, time in batches], stamp(when), stamp())
        return (0, 0) if last is None else batches[last][:2]
    if when > (head := log.head(store)):
        raise StoreError(f"the log ends at position {head}, before {when}")
    batch = store.value("SELECT max(id) FROM log_batches WHERE first_position <= ?", [when])
    return batch or 0, when
