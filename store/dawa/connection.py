"""The API's connection to the file, which follows new batches, rebuilds and restores."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from store import log
from store.addresses.search.streets import cached
from store.dawa.guard import Authorizer
from store.errors import StoreError
from store.projection.derived import Store
from store.register import ORIGINS, active_origin, active_reader
from store.register.origin import Origin
from store.register.reader import Reader

T = TypeVar("T")

_LOOK_SECONDS = 0.2
_STEPS_PER_CHECK = 2000
_FETCHED = 200
_SLOW_SECONDS = 0.5
_MOST_WAL_GROWTH = 64 << 20


class NotLoaded(Exception):
    """A request needs data that the file lacks. The message says which setting would load it."""


class Revision(NamedTuple):
    """The register's newest batch and its time, which a restored file does not share by chance."""

    batch: int
    recorded_at: str


class RegisterConnection:
    """A read-only connection that sees only the register, and stops a query at its deadline.

    Use it from one thread, between `begin` and `end`. The connections of a process share their
    cached data through `shared`.
    """

    store: Store
    origin: Origin | None = None
    """None until there are addresses."""
    reader: Reader
    """Use it only if there is an origin."""
    revision: Revision

    def __init__(
        self,
        path: Path,
        open_file: Callable[[Path], Store],
        shared: dict[Revision, dict[Any, Any]],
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

    def renew_snapshot(self) -> None:
        """Have a transaction open for the next piece of a long reply, even if `end` was called.

        The same one is kept until the WAL has grown too much. A new one must show the same
        register, or this raises.
        """
        if self.store.connection.in_transaction:
            size = self._wal_size()
            self._first_wal_size = min(self._first_wal_size, size)
            if size - self._first_wal_size < _MOST_WAL_GROWTH:
                return
            self.end()
        self._first_wal_size = float("inf")
        self.store.execute("BEGIN")
        if self._newest() != self.revision:
            raise StoreError("the register changed while a slow client was reading a list")

    def close(self) -> None:
        if self._is_open:
            self.end()
            self._is_open, self.origin = False, None
            self.store.connection.close()

    def scan(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """A query's rows, taken up again where they left off if `end` closes the cursor.

        The query must give them in the order of their first value, beginning after `?1`.
        """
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
        """The items, until the deadline, which a loop that makes no query would not notice."""
        for count, item in enumerate(items):
            if not count % _FETCHED:
                self.check_time()
            yield item

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise StoreError("it took too long")

    def take_time(self) -> None:
        """Before slow work that cannot be interrupted, give up at once if the deadline is near."""
        if self.deadline - time.monotonic() < _SLOW_SECONDS:
            self.deadline = 0
            self.check_time()

    def has(self, tables: str, column: str | None = None) -> bool:
        """Whether the active source has rows in each of these tables, with a text in `column`."""

        def has_rows(table: str) -> bool:
            stream = self._streams.get(table)
            if not stream or stream.owner != self.reader.origin.source:
                return False
            where = f"typeof(t.{column}) = 'text'" if column else "1"
            return bool(
                self.store.value(
                    self.reader.fit(f"SELECT 1 FROM {table} AS t WHERE {where} LIMIT 1")
                )
            )

        if (found := self.memory.get(key := ("has", tables, column))) is None:
            found = self.memory[key] = all(map(has_rows, tables.split()))
        return bool(found)

    def not_loaded(self, tables: str) -> NotLoaded:
        """The error for a request that needs these tables."""
        if self.reader.origin.source == "dawa":
            names = " and ".join(tables.split())
            return NotLoaded(f"This needs {names}, which is not loaded. See [dawa] entities")
        register = tables.partition("_")[0].upper()
        return NotLoaded(
            f"This needs {tables} from the register {register}, which is not loaded."
            " See [datafordeler] registers"
        )

    def cached(self, key: Any, make: Callable[[], T]) -> T:
        """Plain data, made once for all the process's connections until the register changes."""
        return cached(self.memory, key, make)

    def cached_reader(self, make: Callable[[Store], T]) -> T:
        """An object that reads through this connection, kept until the register changes."""
        return cached(self.own_memory, make, lambda: make(self.store))

    def _open(self) -> None:
        self.close()
        self.store = self._open_file(self._path)
        self._is_open = True
        self.store.execute(f"PRAGMA cache_size = -{self._cache_mb << 10}")
        self._authorizer = Authorizer(self.store)
        self.store.connection.set_progress_handler(lambda: self.is_late, _STEPS_PER_CHECK)
        self.revision, self._changes = Revision(-1, ""), None
        self._files, self._written_at = self._look()

    def _catch_up(self) -> None:
        if (revision := self._newest()) == self.revision:
            return
        self._authorizer.admit_streams()
        self._streams = streams = log.streams(self.store)
        self.origin = active_origin(streams) if self.store.exists("addresses") else None
        if self.origin:
            self.reader = active_reader(self.store, streams)
        self.own_memory: dict[Any, Any] = {}
        """Like `memory`, for objects that read through this connection."""
        self.memory = self._shared.get(revision, {})
        self._shared.clear()
        self._shared[revision], self.revision = self.memory, revision

    def _newest(self) -> Revision:
        batch = max(log.last_batch(self.store, origin.source) for origin in ORIGINS)
        return Revision(batch, log.recorded_at(self.store, batch) or "")

    def _is_replaced(self) -> bool:
        if time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return False
        files, written_at = self._look()
        if files != self._files:
            return True
        if written_at == self._written_at:
            return False
        self._written_at = written_at
        # With no commit to explain it, the file was written without SQLite's knowledge.
        return bool(self.store.value("PRAGMA data_version") == self._changes)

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
