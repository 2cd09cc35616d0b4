"""`addresses` and its indexes, as the store's core sees them."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

from store.addresses.rows import ADDRESSES, BARE, Address
from store.addresses.table import former
from store.addresses.table.build import bare_entrances, build, derive
from store.addresses.table.history import history
from store.addresses.table.indexes import DEFINITIONS, Indexer
from store.addresses.table.update import updating
from store.extracts.chunks import Progress
from store.log.feed import Event
from store.projection.derived import Streams, Update
from store.projection.staging import StagingTables
from store.register import active_origin
from store.register.origin import NameOf, Origin
from store.sqlite.connection import Database
from store.tables import quote


class Addresses:
    """The `Derived` through which the store builds, updates and verifies `addresses`."""

    table = ADDRESSES
    is_stored = True
    indexes: Mapping[str, str] = DEFINITIONS

    def inputs(self, streams: Streams) -> frozenset[str]:
        origin = active_origin(streams)
        return frozenset(origin.inputs if origin else ())

    def build(
        self,
        store: Database,
        streams: Streams,
        inputs: StagingTables,
        outputs: StagingTables,
        progress: Progress,
    ) -> None:
        build(store, _origin(streams), streams, inputs, outputs, progress)

    def updating(self, store: Database, update: Update) -> AbstractContextManager[None]:
        return updating(store, _origin(update.streams), update)

    def rows(self, store: Database, streams: Streams, name_of: NameOf) -> Iterator[list[Address]]:
        return derive(store, _origin(streams), name_of)

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]:
        origin = _origin(streams)
        expected = {row for page in bare_entrances(store, origin, streams, quote) for row in page}
        for row in expected ^ set(map(Address._make, store.execute(f"SELECT * FROM {BARE}"))):
            yield f"{BARE} {row.id}: the entry is wrong or missing"
        yield from Indexer(store, origin, streams).faults()
        yield from former.faults(store)

    def history(self, store: Database, key: str) -> list[Event]:
        return history(store, key.lower())


def _origin(streams: Streams) -> Origin:
    origin = active_origin(streams)
    assert origin, "the core asks only while it has inputs"
    return origin
