"""A user's own SQL, on a connection that can change nothing."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from store.database import Store


class Rows(NamedTuple):
    columns: Sequence[str]
    values: Iterable[Sequence[Any]]


@contextmanager
def query(path: Path, sql: str, stop: threading.Event | None = None) -> Iterator[Rows]:
    with Store(path, stop=stop) as store:
        # ATTACH and VACUUM INTO write to other files, even from a read-only connection.
        store.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        store.execute("PRAGMA query_only = ON")
        # It also lets Ctrl-C through, which Python handles only while it runs code of its own.
        store.connection.set_progress_handler(store.stop.is_set, 100_000)
        cursor = store.execute(sql)
        yield Rows([column[0] for column in cursor.description or ()], cursor)
