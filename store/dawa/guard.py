"""Confines a connection to the register. The same file holds private bills and scraped tables."""

import secrets
import sqlite3

from store import log
from store.addresses.rows import ADDRESSES
from store.addresses.table.indexes import DEFINITIONS
from store.dawa.further_entities import ENTITIES
from store.geodata.index import SHAPE_INDEXES
from store.log import partial
from store.register import ORIGINS
from store.sqlite.connection import Database
from store.tables import fold

_SOURCES = tuple(origin.source for origin in ORIGINS)
_DERIVED = ADDRESSES.name, *(entity.table.name for entity in ENTITIES)
_SHADOWS = "data", "idx", "content", "docsize", "config", "node", "parent", "rowid"
_INDEXES = *DEFINITIONS, *(name for each in SHAPE_INDEXES for name in each.indexes)
_ALWAYS = {
    *("json_each", "sqlite_stat1", *partial.UNLIMITED, ADDRESSES.name, *_INDEXES),
    *(f"{name}_{shadow}" for name in _INDEXES for shadow in _SHADOWS),
}
_PRAGMAS = {"cache_size", "data_version", "page_size", "table_info"}
# The file is open for reading only, so the writes among these reach only temporary tables.
_HARMLESS = {
    getattr(sqlite3, f"SQLITE_{action}")
    for action in (
        *("SELECT", "FUNCTION", "RECURSIVE", "TRANSACTION", "INSERT", "UPDATE", "DELETE"),
        *("CREATE_TABLE", "CREATE_INDEX", "CREATE_TEMP_TABLE", "CREATE_TEMP_INDEX"),
        *("REINDEX", "DROP_TABLE", "DROP_TEMP_TABLE"),
    )
}


class Authorizer:
    """Has SQLite refuse to read anything but the register on a connection.

    The log's tables are replaced by views, under the same names, of the register's part of them.
    """

    def __init__(self, store: Database) -> None:
        self._store = store
        self._readable = _ALWAYS
        self._views: set[str] = set()
        # The authorizer knows a view only by its name, which a WITH clause could borrow.
        self._prefix = f"register_{secrets.token_hex(8)}_"
        for name, query in partial.views(store, _SOURCES, _DERIVED).items():
            self._shadow(name, query)
        self._shadow("spejl_health", f"SELECT * FROM main.spejl_health WHERE name IN {_SOURCES}")
        store.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        store.connection.set_authorizer(self._authorize)

    def admit_streams(self) -> None:
        """Let the tables that the register has now be read."""
        self._readable = _ALWAYS | log.streams(self._store).keys()
        self._store.connection.set_authorizer(self._authorize)  # statements are checked anew

    def _shadow(self, name: str, query: str) -> None:
        self._store.execute(f"CREATE TEMP VIEW {self._prefix}{name} AS {query}")
        self._store.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM {self._prefix}{name}")
        self._views.add(name)

    def _authorize(
        self, action: int, name: str | None, column: str | None, file: str | None, view: str | None
    ) -> int:
        if action == sqlite3.SQLITE_READ:
            is_allowed = self._may_read(fold(name or ""), column, file, view or "")
        else:
            is_allowed = (
                name in _PRAGMAS if action == sqlite3.SQLITE_PRAGMA else action in _HARMLESS
            )
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    def _may_read(self, table: str, column: str | None, file: str | None, view: str) -> bool:
        if table in ("sqlite_master", "sqlite_temp_master"):
            return column != "sql"
        if file is None and table.removeprefix(self._prefix) in self._views:  # as in count(*)
            return True
        return file == "temp" or table in self._readable or view.startswith(self._prefix)
