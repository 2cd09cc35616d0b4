"""A set of ids in a temporary table, for when there may be millions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from store.sqlite import bulk
from store.sqlite.connection import Database


class IdSet:
    """A set of text ids in a temporary table."""

    def __init__(self, store: Database, table: str) -> None:
        self._store = store
        self.table = table

    def add(self, ids: Iterable[str | None]) -> None:
        """Add the ids, leaving nulls out."""
        bulk.insert(self._store, f"INSERT OR IGNORE INTO {self.table}", zip(ids))

    def pages(self, size: int) -> Iterator[list[str]]:
        """The ids in order, a page at a time. No query stays open between pages."""
        last, query = "", f"SELECT id FROM {self.table} WHERE id > ? ORDER BY id LIMIT ?"
        while page := [id_ for (id_,) in self._store.execute(query, [last, size])]:
            self._store.check_stop()
            yield page
            last = page[-1]


@contextmanager
def id_set(store: Database, name: str) -> Iterator[IdSet]:
    """An empty IdSet, which lasts for the block."""
    with store.temporary(name, "CREATE TABLE {} (id TEXT PRIMARY KEY) WITHOUT ROWID") as table:
        yield IdSet(store, table)
