"""The interface of derived tables, which are computed from other tables, as `addresses` is."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from store import log
from store.errors import NameTaken
from store.extracts.chunks import Progress
from store.log import Stream
from store.log.feed import Event
from store.projection.staging import StagingTables
from store.sqlite.connection import Database
from store.tables import Row, Table

Streams = Mapping[str, Stream]
Record = Callable[[Row | None, Row | None], None]
"""Told of each change to a derived table: the row before it, and after."""


class Update(NamedTuple):
    """What one transaction is about to do to the inputs of a derived table."""

    streams: Streams
    drafts: Sequence[int]
    """The drafts that are about to be applied to the inputs."""
    record: Record = lambda old, new: None
    staged: str | None = None
    """The SQL name of a copy that was built anew. Rows that differ from it are out of date."""


class Derived(Protocol):
    """A table that is computed from streams, and kept up to date in their batches."""

    table: Table
    is_stored: bool
    """If not, the file has only its events, and its rows are computed when they are read."""
    indexes: Mapping[str, str]
    """The SQL that creates its other tables, by name, with `{}` standing for that name."""

    def inputs(self, streams: Streams) -> frozenset[str]:
        """The names of the streams that feed it, or none until all of them are declared."""

    def build(
        self,
        store: Database,
        streams: Streams,
        inputs: StagingTables,
        outputs: StagingTables,
        progress: Progress,
    ) -> None:
        """Stage it whole in `outputs`, for a first load or a rebuild."""

    def updating(self, store: Database, update: Update) -> AbstractContextManager[None]:
        """Bring it up to date with what the block does to its inputs."""

    def rows(
        self, store: Database, streams: Streams, name_of: Callable[[str], str]
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """Pages of all its rows, from the SQL tables that stand for its inputs."""

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]:
        """A line for each fault in its other tables."""

    def history(self, store: Database, key: str) -> list[Event]:
        """Every event of one of its rows."""


def feed_start(store: Database, name: str) -> int:
    """The batch after which every change to a derived table is an event."""
    return log.first_with(store, [log.find_stream(store, name).id])


def tables_of(derived: Derived) -> list[str]:
    """The names of the SQL tables that a derived table keeps."""
    return [*([derived.table.name] if derived.is_stored else []), *derived.indexes]


def refuse_users_tables(store: Database, derived: Derived, *, is_new: bool = False) -> None:
    """Raise StoreError if something of the user's has a name that `derived` needs.

    A table is spejl's if it has the columns, types and key that spejl gives it. Before the first
    load, when `derived` is new, none is.
    """
    definitions = {derived.table.name: derived.table.create_sql("{}"), **derived.indexes}
    for name in filter(store.exists, tables_of(derived)):
        if is_new or not store.has_shape(name, definitions[name]):
            raise NameTaken(name)


def reserved_prefixes(derived: Iterable[Derived]) -> tuple[str, ...]:
    """The beginnings of names that no stream may have."""
    return "spejl_", "sqlite_", *(index for each in derived for index in each.indexes)


class Store(Database):
    """A connection that knows the derived tables, so that every write keeps them up to date.

    Get one from `open_store`.
    """

    def __init__(
        self,
        path: Path,
        writable: bool,
        stop: threading.Event | None,
        derived: Sequence[Derived],
        numbered_sources: Collection[str],
    ) -> None:
        super().__init__(path, writable, stop)
        self.numbered_sources = numbered_sources
        """The sources whose batches get a txid, for replicas."""
        self.derived = {each.table.name: each for each in derived}
