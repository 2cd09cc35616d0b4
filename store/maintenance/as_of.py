"""A table as it stood at an earlier position, replayed into a temporary table."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime

from store import log
from store.log import Stream, clock
from store.projection.derived import Derived, Store, Streams
from store.projection.projector import Projector
from store.sqlite import bulk
from store.tables import Rows, fold, quote, quote_all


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
def computed(
    store: Store, derived: Derived, streams: Streams, name_of: Callable[[str], str]
) -> Iterator[str]:
    """Like `replayed`, for a derived table, from the inputs that `name_of` names."""
    target = f"temp.{quote(f'spejl_replay_{derived.table.name}')}"
    store.execute(derived.table.create_sql(target))
    for page in derived.rows(store, streams, name_of) if derived.inputs(streams) else ():
        bulk.insert(store, f"INSERT INTO {target}", page)
    yield target
    store.execute(f"DROP TABLE {target}")


@contextmanager
def rows_as_of(store: Store, name: str, when: int | datetime) -> Iterator[Rows]:
    """The table after the event at a position, or at a time by spejl's own clock."""
    with store.read(), ExitStack() as temporary:
        batch, position = clock.locate(store, when)
        streams = log.streams(store, batch)
        if derived := store.derived.get(fold(name)):
            inputs = {
                needed: temporary.enter_context(replayed(store, streams[needed], position))
                for needed in derived.inputs(streams)
            }
            table, target = derived.table, computed(store, derived, streams, inputs.__getitem__)
        else:
            stream = streams.get(fold(name)) or log.find_stream(store, name)
            table, target = stream.table, replayed(store, stream, position)
        query = f"SELECT * FROM {temporary.enter_context(target)} ORDER BY {quote_all(table.key)}"
        yield Rows(list(table.columns), temporary.enter_context(closing(store.execute(query))))
