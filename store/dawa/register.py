"""A guarded connection that follows the file through new batches, rebuilds and restores."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from store import log
from store.addresses.table.origins import ORIGINS, Origin, active_origin
from store.dawa.guard import Guard
from store.errors import StoreError
from store.projection.derived import Store, Streams

T = TypeVar("T")
Version = tuple[Any, ...]
"""The register's newest batch and its time, which a restored file does not share by chance."""

_LOOK_SECONDS = 0.2
_STEPS_PER_CHECK = 2000
_FETCHED = 200
_MOST_WAL_GROWTH = 64 << 20


class Register:
    """Use it from one thread. The connections of a process keep what they learn in `shared`."""

    store: Store
    origin: Origin | None = None
    """None until there are addresses."""
    streams: Streams
    version: Version

    def __init__(
        self,
        path: Path,
        open_file: Callable[[Path], Store],
        shared: dict[Version, dict[Any, Any]],
        cache_mb: int = 8,
    ) -> None:
        self._path, self._open_file, self._shared = path, open_file, shared
        self._cache_mb = cache_mb
        self._is_open = False
        self._looked_at = 0.0
        self._changes: int | None = None
        self._first_wal_size = float("inf")
        self._cursors: set[sqlite3.Cursor] = set()
        self.deadline = float("inf")
        """By `time.monotonic`. A query that passes it raises, and `is_late` then says why."""

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def is_reading(self) -> bool:
        return self._is_open and self.store.connection.in_transaction

    def begin(self) -> None:
        """Start a transaction on the newest state of the file that is at the path now."""
        if not self._is_open or self._is_replaced():
            self._open()
        self.store.execute("BEGIN")
        if (changes := self.store.value("PRAGMA data_version")) != self._changes:
            self._catch_up()
            self._changes = changes

    def end(self) -> None:
        """End the transaction, so that the WAL can be reset."""
        while self._cursors:
            self._cursors.pop().close()
        if self.is_reading:
            self.store.execute("ROLLBACK")  # `rollback()` would compile it each time

    def go_on(self) -> None:
        """Call it between the pieces of a long reply, whether or not `end` was called.

        One state is kept while that costs little. After that, the register must not have changed.
        """
        if self.store.connection.in_transaction:
            size = self._wal_size()
            self._first_wal_size = min(self._first_wal_size, size)
            if size - self._first_wal_size < _MOST_WAL_GROWTH:
                return
            self.end()
        self._first_wal_size = float("inf")
        self.store.execute("BEGIN")
        if self._newest() != self.version:
            raise StoreError("the register changed while a slow client was reading a list")

    def close(self) -> None:
        if self._is_open:
            self.end()
            self._is_open, self.origin = False, None
            self.store.connection.close()

    def scan(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Rows that `end` does not interrupt. They must rise by their first value, from `?1`."""
        after = ""
        while True:
            self._cursors.add(cursor := self.store.execute(sql, [after, *parameters]))
            while cursor in self._cursors:
                if not (rows := cursor.fetchmany(_FETCHED)):
                    self._cursors.remove(cursor)
                    return
                after = rows[-1][0]
                yield from rows

    def timed(self, items: Iterable[T]) -> Iterator[T]:
        """For a long loop that makes no query, and so would not notice the deadline."""
        for count, item in enumerate(items):
            if not count % _FETCHED and self.is_late:
                raise StoreError("it took too long")
            yield item

    def column(self, table: str, name: str) -> str:
        """SQL for a column that the source may lack, and is then NULL."""
        stream = self.streams.get(table)
        return f"{table}.{name}" if stream and name in stream.table.columns else "NULL"

    def remember(self, key: Any, make: Callable[[], T]) -> T:
        """Plain data, until the register changes."""
        if key not in self.memory:
            self.memory[key] = make()
        found: T = self.memory[key]
        return found

    def tool(self, make: Callable[[Store], T]) -> T:
        """An object that reads through this connection, until the register changes."""
        if make not in self._tools:
            self._tools[make] = make(self.store)
        found: T = self._tools[make]
        return found

    def _open(self) -> None:
        self.close()
        self.store = self._open_file(self._path)
        self._is_open = True
        self.store.execute(f"PRAGMA cache_size = -{self._cache_mb << 10}")
        self._guard = Guard(self.store)
        self.store.connection.set_progress_handler(lambda: self.is_late, _STEPS_PER_CHECK)
        self.version, self._changes = (), None
        self._files, self._written_at = self._look()

    def _catch_up(self) -> None:
        if (version := self._newest()) == self.version:
            return
        self._guard.admit_streams()
        self.streams = log.streams(self.store)
        self.origin = active_origin(self.streams) if self.store.exists("addresses") else None
        self._tools: dict[Any, Any] = {}
        self.memory = self._shared.get(version, {})
        self._shared.clear()
        self._shared[version], self.version = self.memory, version

    def _newest(self) -> Version:
        batch = max(log.last_batch(self.store, origin.source) for origin in ORIGINS)
        return batch, log.recorded_at(self.store, batch)

    def _is_replaced(self) -> bool:
        if time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return False
        files, written_at = self._look()
        if files != self._files:
            return True
        if written_at == self._written_at:
            return False
        self._written_at = written_at
        # Either a migration may have come, or the file was written without SQLite's knowledge.
        has_commits = self.store.value("PRAGMA data_version") != self._changes
        return not self.store.is_migrated or not has_commits

    def _look(self) -> tuple[list[int], int]:
        self._looked_at = time.monotonic()
        inodes, written_at = [], 0
        with suppress(OSError):
            status = self._path.stat()
            inodes, written_at = [status.st_ino], status.st_mtime_ns
            inodes.append(Path(f"{self.store.path}-shm").stat().st_ino)
        return inodes, written_at

    def _wal_size(self) -> int:
        with suppress(OSError):
            return Path(f"{self.store.path}-wal").stat().st_size
        return 0
