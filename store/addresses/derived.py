"""`addresses` and its indexes, as the store's core sees them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from store.addresses.rows import ADDRESSES, Address
from store.addresses.table.build import build, derive
from store.addresses.table.history import history
from store.addresses.table.indexes import DEFINITIONS, Indexer
from store.addresses.table.origins import Origin, active_origin
from store.addresses.table.update import updating
from store.extracts.chunks import Progress
from store.extracts.diff import Tally
from store.log.feed import Event
from store.projection.derived import Streams
from store.projection.staging import StagingTables
from store.sqlite.connection import Database


class Addresses:
    table = ADDRESSES
    indexes = tuple(DEFINITIONS)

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
        build(store, _origin(streams), inputs, outputs, progress)

    def updating(self, store: Database, streams: Streams) -> AbstractContextManager[Tally]:
        return updating(store, _origin(streams))

    def rows(
        self, store: Database, streams: Streams, name_of: Callable[[str], str]
    ) -> Iterator[list[Address]]:
        return derive(store, _origin(streams), name_of)

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]:
        return Indexer(store, _origin(streams)).faults()

    def history(self, store: Database, key: str) -> list[Event]:
        return history(store, key.lower())


def _origin(streams: Streams) -> Origin:
    origin = active_origin(streams)
    assert origin, "the core asks only while it has inputs"
    return origin
