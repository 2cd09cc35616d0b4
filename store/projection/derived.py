"""How tables that are computed from other tables plug into a store that knows none of them."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from store.extracts.chunks import Progress
from store.extracts.diff import Tally
from store.log import Stream
from store.log.feed import Event
from store.projection.staging import StagingTables
from store.sqlite.connection import Database
from store.tables import Table

Streams = Mapping[str, Stream]


class Derived(Protocol):
    table: Table
    indexes: tuple[str, ...]
    """Its other tables. No stream's name may begin with one of these."""

    def inputs(self, streams: Streams) -> frozenset[str]:
        """The streams that feed it, which have one owner. None do until all are declared."""

    def build(
        self,
        store: Database,
        streams: Streams,
        inputs: StagingTables,
        outputs: StagingTables,
        progress: Progress,
    ) -> None:
        """Stage it whole in `outputs`, for a first load or a rebuild."""

    def updating(self, store: Database, streams: Streams) -> AbstractContextManager[Tally]:
        """Bring it up to date with what the block does to its inputs, in the same transaction."""

    def rows(
        self, store: Database, streams: Streams, name_of: Callable[[str], str]
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """Pages of all its rows, from the SQL tables that stand for its inputs."""

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]: ...

    def history(self, store: Database, key: str) -> list[Event]: ...


def reserved_prefixes(derived: Iterable[Derived]) -> tuple[str, ...]:
    return "spejl_", "sqlite_", *(index for each in derived for index in each.indexes)


class Store(Database):
    """Only `open_store` makes one, so that no writer can leave a derived table behind."""

    def __init__(
        self, path: Path, writable: bool, stop: threading.Event | None, derived: Sequence[Derived]
    ) -> None:
        super().__init__(path, writable, stop)
        self.derived = {each.table.name: each for each in derived}
