"""Opening the database, with its derived tables plugged in, and running a user's query on it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.addresses.derived import Addresses
from store.dawa.further_entities import ENTITIES
from store.errors import StoreError
from store.extracts.chunks import Progress, no_progress
from store.geodata.index import SHAPE_INDEXES
from store.migrations import FORMAT_VERSION, format_version, migrate, refuse_old_format
from store.projection.derived import Derived, Store, reserved_prefixes
from store.register import ORIGINS
from store.sqlite.connection import Database, create_file
from store.tables import Rows

DERIVED: tuple[Derived, ...] = Addresses(), *ENTITIES, *SHAPE_INDEXES
RESERVED_PREFIXES = reserved_prefixes(DERIVED)


def open_store(
    path: Path,
    *,
    writable: bool = False,
    create: bool = True,
    stop: threading.Event | None = None,
    progress: Progress = no_progress,
) -> Store:
    """Open the file, for use in a `with` block by one thread.

    A writer makes the file if it may `create` it, and migrates one of an older format, telling
    `progress`. A reader never changes the file, and so refuses an older one.
    """
    if not (version := format_version(path)):
        if not (writable and create):
            raise _no_database(path)
        create_file(path)
    if not writable:
        refuse_old_format(path, version)
    store = Store(path, writable, stop, DERIVED, [origin.source for origin in ORIGINS])
    if writable:
        with store.locks.hold("open", wait=True):
            if store.value("PRAGMA user_version") < FORMAT_VERSION:
                migrate(store, progress)
            else:
                store.set_up_writing()
    return store


def open_any_format(path: Path) -> Database:
    """Open the file only to copy it, which takes no knowledge of its tables."""
    if not format_version(path):
        raise _no_database(path)
    return Database(path, writable=False, stop=None)


def _no_database(path: Path) -> StoreError:
    return StoreError(f"there is no database at {path}; `spejl run` or `spejl sync` makes it")


@contextmanager
def query(path: Path, sql: str, stop: threading.Event | None = None) -> Iterator[Rows]:
    """Run a user's SQL on a connection that can change nothing, and give its rows."""
    with open_store(path, stop=stop) as store:
        # ATTACH and VACUUM INTO write to other files, even from a read-only connection.
        store.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        store.execute("PRAGMA query_only = ON")
        # It also lets Ctrl-C through, which Python handles only while it runs code of its own.
        store.connection.set_progress_handler(store.stop.is_set, 100_000)
        cursor = store.execute(sql)
        yield Rows([column[0] for column in cursor.description or ()], cursor)
