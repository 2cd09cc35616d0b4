"""Confines a connection to the register. The same file holds private bills and scraped tables."""

import re
import secrets
import sqlite3

from store import log
from store.addresses.rows import ADDRESSES
from store.addresses.table.indexes import DEFINITIONS
from store.addresses.table.origins import ORIGINS
from store.replication.entities import ENTITIES
from store.sqlite.connection import Database
from store.tables import fold

_SOURCES = tuple(origin.source for origin in ORIGINS)
_DERIVED = ADDRESSES.name, *(entity.table.name for entity in ENTITIES)
_IS_PUBLIC = f"(owner IN {_SOURCES} OR owner = '{log.DERIVED}' AND name IN {_DERIVED})"
_STREAMS = f"(SELECT id FROM main.log_streams WHERE {_IS_PUBLIC})"
# A + keeps a condition from steering the query that reads the view to another index. Each
# reads a column other than the rowid, or the authorizer would not be told which view is reading.
_LIMITS = {
    "log_streams": _IS_PUBLIC,
    "log_declarations": f"+stream IN {_STREAMS}",
    "log_entries": f"+stream IN {_STREAMS}",
    "log_batches": f"+source IN {_SOURCES}",
    "log_previous": f"fields != '' AND (SELECT stream FROM main.log_entries WHERE id = t.id)"
    f" IN {_STREAMS}",
    "log_transactions": f"(SELECT source FROM main.log_batches WHERE id = batch) IN {_SOURCES}",
    "log_layouts": f"""EXISTS (
        SELECT 1 FROM main.log_declarations AS d WHERE +stream IN {_STREAMS} AND NOT EXISTS (
            SELECT lower(value) FROM json_each(t.names)
            EXCEPT SELECT lower(key) FROM json_each(d.columns)
        )
    )""",
    "spejl_health": f"name IN {_SOURCES}",
}
_SHADOWS = "data", "idx", "content", "docsize", "config", "node", "parent", "rowid"
_ALWAYS = {
    *("json_each", "sqlite_stat1", "log_positions", ADDRESSES.name, *DEFINITIONS),
    *(f"{name}_{shadow}" for name in DEFINITIONS for shadow in _SHADOWS),
}
_PRAGMAS = {"data_version", "page_size", "table_info"}
# The file is open for reading only, so the writes among these reach only temporary tables.
_HARMLESS = {
    getattr(sqlite3, f"SQLITE_{action}")
    for action in (
        *("SELECT", "FUNCTION", "RECURSIVE", "TRANSACTION", "INSERT", "UPDATE", "DELETE"),
        *("CREATE_TABLE", "CREATE_INDEX", "CREATE_TEMP_TABLE", "CREATE_TEMP_INDEX"),
        *("DROP_TABLE", "DROP_TEMP_TABLE"),
    )
}


class Guard:
    """Views of the register's part of the log take the place of its tables, under their names."""

    def __init__(self, store: Database) -> None:
        self._store = store
        self._readable = _ALWAYS
        self._views: set[str] = set()
        # The authorizer knows a view only by its name, which a WITH clause could borrow.
        self._prefix = f"register_{secrets.token_hex(8)}_"
        for name, limit in _LIMITS.items():
            if store.exists(name):
                self._shadow(name, f"SELECT * FROM main.{name} AS t WHERE {limit}")
        events = store.value("SELECT sql FROM sqlite_master WHERE name = 'events'")
        events = re.sub(r"\blog_", "main.log_", events[events.index("SELECT") :])
        self._shadow("events", f"{events} AND {_IS_PUBLIC}")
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
