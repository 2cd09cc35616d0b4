"""A rule's `when`: an SQL expression over `old` and `new`, which can only read, and briefly."""

import re
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from store import log
from store.errors import StoreError
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import Row, fold, quote

SECONDS_PER_EVENT = 5
_LONGEST_VALUE = 50_000_000  # bytes; the time limit cannot interrupt one call of a function
_READING = sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION
# Without brackets around it, an expression cannot close them and go on as a statement.
_TEST = "CASE WHEN {}\n THEN 1 END"
_CHANGES = "temp.spejl_old AS old CROSS JOIN temp.spejl_new AS new ON new.rowid = old.rowid"

Change = tuple[Row | None, Row | None]
"""A row before and after. None stands for no row."""


def check_syntax(when: str) -> None:
    """Raise ValueError if a condition is unsound whatever columns and tables there may be."""
    columns: list[str] = []
    with closing(sqlite3.connect(":memory:")) as scratch:
        for side in "old", "new":
            scratch.execute(f"CREATE TEMP TABLE spejl_{side} (spejl_unused)")
        while True:
            try:
                scratch.execute(f"SELECT 1 FROM {_CHANGES} WHERE {_TEST.format(when)}")
            except (sqlite3.Error, sqlite3.Warning) as error:
                fault = str(error)
            else:
                return
            if fault.startswith("no such table") and not fault.lower().endswith((" old", " new")):
                return
            column = re.fullmatch(r"no such column: (?:old|new)\.(.+)", fault, re.I)
            if not column or column[1] in columns:
                raise ValueError(_explained(fault))
            columns.append(column[1])
            for side in "old", "new":
                scratch.execute(f"ALTER TABLE spejl_{side} ADD {quote(column[1])}")


def _explained(fault: str) -> str:
    if bare := re.fullmatch(r"(?:no such column|ambiguous column name): (\w+)", fault):
        return f"{fault}; write new.{bare[1]} for a column, or '{bare[1]}' for text"
    if fault.startswith('near "THEN"'):
        return "the expression is incomplete"
    if "one statement" in fault or "binding" in fault or "token" in fault:
        return "it must be one SQL expression, with its quotes closed and no parameters"
    return fault


class Condition:
    """Tests changes to one stream. It has a read-only connection of its own, so close it."""

    def __init__(self, path: Path, stream: str, when: str) -> None:
        self._query = f"SELECT {_TEST.format(when)} FROM {_CHANGES}"
        self._store = store = Database(path, writable=False, stop=None)
        table = log.find_stream(store, stream).table
        self._names = [name for name in table.columns if fold(name) in fold(when)] or [*table.key]
        # With the table's own types, a postcode equals both 5000 and '5000', as it does there.
        columns = ", ".join(f"{quote(name)} {table.columns[name]}" for name in self._names)
        for side in "old", "new":
            store.execute(f"CREATE TEMP TABLE spejl_{side} ({columns})")

    def close(self) -> None:
        self._store.connection.close()

    def holds(self, changes: Sequence[Change]) -> list[bool]:
        """Whether it is true of each change. Raises StoreError if it fails or is too slow."""
        with self._store.read():
            for index, side in enumerate(("old", "new")):
                self._store.execute(f"DELETE FROM temp.spejl_{side}")
                rows = (_values(change[index] or {}, self._names) for change in changes)
                bulk.insert(self._store, f"INSERT INTO temp.spejl_{side}", rows)
            return self._run()

    def _run(self) -> list[bool]:
        connection, results = self._store.connection, []
        started = time.monotonic()
        connection.set_authorizer(_only_reading)
        connection.set_progress_handler(lambda: time.monotonic() > started + SECONDS_PER_EVENT, 500)
        longest = connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        try:
            for (result,) in connection.execute(self._query):
                results.append(bool(result))
                started = time.monotonic()
        except sqlite3.Error as error:
            is_late = time.monotonic() > started + SECONDS_PER_EVENT
            cause = f"it took over {SECONDS_PER_EVENT} s for one event" if is_late else error
            raise StoreError(f"`when`: {cause}") from None
        finally:
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        return results


def _values(row: Row, names: list[str]) -> list[object]:
    if row and not all(name in row for name in names):  # a source may have changed the letter case
        row, names = {fold(name): value for name, value in row.items()}, [*map(fold, names)]
    return [*map(row.get, names)]


def _only_reading(action: int, table: str | None, *_: object) -> int:
    # The first use of a function such as json_each() asks for leave to update the schema.
    is_allowed = action in (*_READING, sqlite3.SQLITE_RECURSIVE) or table == "sqlite_master"
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY
