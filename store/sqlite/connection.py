"""One connection to the file: opening it safely, and its transactions."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from store.errors import AlreadyRunning, Stopped, StoreError
from store.sqlite.locks import Locks
from store.tables import quote

if TYPE_CHECKING:
    import sqlite_utils

OLDEST_SQLITE = (3, 38)
WRITE_LOCK_PATIENCE = 120  # seconds
_OWN_WRITER_PATIENCE = 3600  # to publish a change to millions of addresses takes many minutes
_QUIET_WAIT = 3
_BUSY_SECONDS = 2
_POLL_SECONDS = 0.005
_LONG_WRITE = 0.5  # seconds
_STEPS_PER_CHECK = 1_000_000
# SQLite before 3.51.3 can lose a commit that overlaps another connection's checkpoint. So every
# write transaction, with the automatic checkpoint that ends it, and every other checkpoint takes
# this lock.
_WRITE_LOCK = ".write"
_CACHE_KIB = 16 << 10
_SHAPE = """SELECT c.name, c.type, pk FROM sqlite_master AS t, pragma_table_info(t.name) AS c
    WHERE t.name = ? AND t.type = 'table'"""

_log = logging.getLogger("spejl")

_WRITER_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "journal_size_limit = 16777216",
    "secure_delete = ON",  # so that a forgotten document leaves nothing in free pages
    "threads = 1",  # a second thread helps to sort
    # Renaming a table then leaves users' views and foreign keys as they wrote them.
    "legacy_alter_table = ON",
)


class Database:
    """A connection to the file, for one thread. Setting `stop` ends long work early."""

    def __init__(self, path: Path, writable: bool, stop: threading.Event | None) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(f"SQLite 3.38 or later is needed, not {sqlite3.sqlite_version}")
        self.path = path.resolve()
        self.stop = stop or threading.Event()
        self.locks = Locks(_beside(self.path, "locks"))
        self._writable = writable
        self._meanwhile: list[Callable[[], object]] = []
        self.connection = _connect(self.path, "rw" if writable else "ro")
        self._inode = self.path.stat().st_ino
        self.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")

    def set_up_writing(self) -> None:
        """Set a writer's pragmas. Call it once the file has its tables."""
        for pragma in _WRITER_PRAGMAS:
            self.execute(f"PRAGMA {pragma}").close()
        if not _created_marker(self.path).exists():
            _created_marker(self.path).touch()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writable and self.connection.total_changes:
            with suppress(sqlite3.Error, OSError):
                self.checkpoint()
        self.connection.close()
        # The last writer removes the -wal and -shm files, and someone who may only read the
        # folder cannot open the database without them. A reader makes them, and leaves them.
        if self._writable and not _beside(self.path, "wal").exists():
            with suppress(sqlite3.Error), closing(_connect(self.path, "ro")) as reader:
                reader.execute("PRAGMA schema_version")

    @cached_property
    def db(self) -> "sqlite_utils.Database":
        """The connection as sqlite-utils wraps it, with none of its plugins."""
        import sqlite_utils  # slow to import, and reading never needs it

        return sqlite_utils.Database(
            self.connection, recursive_triggers=False, execute_plugins=False
        )

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[dict[str, Any]]:
        """A query's rows, by their columns' names."""
        found = self.execute(sql, parameters)
        names = [name for name, *_ in found.description]
        return (dict(zip(names, values, strict=True)) for values in found)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def exists(self, name: str) -> bool:
        """Whether a table, view or index has this name."""
        query = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type != 'trigger'"
        return self.value(query, [name]) is not None

    def has_shape(self, name: str, definition: str) -> bool:
        """Whether `name` is a table with every column, type and key part of the definition."""
        return _shape_of(definition) <= set(self.execute(_SHAPE, [name]))

    @contextmanager
    def temporary(self, name: str, definition: str) -> Iterator[str]:
        """A table that only this connection sees. `{}` in the definition stands for its name."""
        table = f"temp.{quote(f'spejl_{name}')}"
        self.execute(f"DROP TABLE IF EXISTS {table}")
        self.execute(definition.replace("{}", table, 1))
        yield table
        self.execute(f"DROP TABLE {table}")

    def pages(self, table: str, size: int) -> Iterator[list[Any]]:
        """The rows of a table that was filled in one go. No query stays open between pages."""
        for after in range(0, self.value(f"SELECT max(rowid) FROM {table}") or 0, size):
            self.check_stop()
            query = f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
            yield self.execute(query, [after, size]).fetchall()

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped

    @contextmanager
    def interruptible(self, meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Let a stop or Ctrl-C end the block's long statements, and call `meanwhile` in them."""

        def should_end() -> bool:
            for call in self._meanwhile:
                call()
            return self.stop.is_set()

        self.check_stop()
        self._meanwhile.append(meanwhile)
        self.connection.set_progress_handler(should_end, _STEPS_PER_CHECK)
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_INTERRUPT":
                raise
            self.check_stop()
            raise KeyboardInterrupt from None  # sqlite3 swallows the one that reached the handler
        finally:
            self._meanwhile.pop()
            if not self._meanwhile:
                self.connection.set_progress_handler(None, 0)

    @contextmanager
    def write(self) -> Iterator[None]:
        """A write transaction. Inside another, it joins that one."""
        if self.connection.in_transaction:
            yield
            return
        with self._begin_writing(), self.connection:
            started = time.monotonic()
            yield
        if time.monotonic() - started > _LONG_WRITE:
            self.stop.wait(2 * _POLL_SECONDS)  # whoever has waited gets the next turn

    @contextmanager
    def read(self) -> Iterator[None]:
        """One state of the file for several queries. Inside a transaction, it joins that one."""
        if self.connection.in_transaction:
            yield
            return
        self.execute("BEGIN")
        with self.connection:
            yield

    @contextmanager
    def larger_cache(self, size: int) -> Iterator[None]:
        self.execute(f"PRAGMA cache_size = -{max(size >> 10, _CACHE_KIB)}")
        try:
            yield
        finally:
            self.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")

    def checkpoint(self, *, wait: bool = False) -> int | None:
        """Fold the WAL into the file and empty it, since it may hold bytes that were erased.

        Returns the frame at which a reader stopped that, if one did. Unless told to wait, it
        leaves the work to a writer that is under way.
        """
        with suppress(AlreadyRunning), self.locks.hold(_WRITE_LOCK, wait=wait):
            self.value(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000 * wait}")
            try:
                busy, _, folded = self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                self.value(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
            return int(folded) if busy else None
        return None

    def vacuum(self) -> None:
        """Rewrite the whole file. Other writers wait until it is done."""
        with self._begin_writing():
            self.execute("COMMIT")
            self.execute("VACUUM")

    def _begin_writing(self) -> ExitStack:
        """Begin a write transaction. Returns the lock, to be released after the commit."""
        if not self.path.exists() or self.path.stat().st_ino != self._inode:
            raise StoreError(f"{self.path} was deleted or replaced while it was open")
        # It waits in short spells, so that a stop is noticed between them.
        started, told, patience = time.monotonic(), False, WRITE_LOCK_PATIENCE
        while (waited := time.monotonic() - started) < patience:
            if waited > _QUIET_WAIT and not told:
                _log.warning("waiting for another writer, which holds the database's write lock")
                told = True
            self.check_stop()
            try:
                with ExitStack() as lock:
                    lock.enter_context(self.locks.hold(_WRITE_LOCK))
                    self.execute("BEGIN IMMEDIATE")
                    return lock.pop_all()
            except AlreadyRunning:
                patience = _OWN_WRITER_PATIENCE
                self.stop.wait(_POLL_SECONDS)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
                patience = WRITE_LOCK_PATIENCE
        raise StoreError(f"another program has held the write lock on {self.path} for {patience} s")


def create_file(path: Path) -> None:
    """Make an empty file unless there is one. Connecting never does, in case it was deleted."""
    if not (path := path.resolve()).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _created_marker(path).unlink(missing_ok=True)
        path.touch(mode=0o640)


def peek(path: Path, sql: str) -> tuple[Any, ...]:
    """Query one row without changing the file, which may be another program's."""
    # The marker is made after the first commit, so it is looked for before the size.
    if _created_marker(path).exists() and not path.stat().st_size:
        raise StoreError(f"{path} is damaged: it has been emptied. Restore a backup, or delete it")
    # On closing, a writer would fold a leftover WAL into the file; a reader would leave a new one.
    mode = "ro" if _beside(path, "wal").exists() else "rw"
    try:
        with closing(_connect(path, mode)) as connection:
            return tuple(connection.execute(sql).fetchone())
    except sqlite3.Error as error:
        raise StoreError(f"cannot open {path}: {error}") from None


@cache
def _shape_of(definition: str) -> set[Any]:
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(definition.replace("{}", "sample", 1))
        return set(scratch.execute(_SHAPE, ["sample"]))


def _beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}-{suffix}")


def _created_marker(path: Path) -> Path:
    """A file that says the database once had tables, since SQLite takes an emptied one for new."""
    return _beside(path, "locks") / ".created"


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_BUSY_SECONDS)
