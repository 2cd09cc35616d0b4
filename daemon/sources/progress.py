"""How far a sync has come, left in a file where other processes can read it.

The database would not do, since what a sync writes there is seen only when it commits.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from store.extracts.chunks import Progress
from store.sqlite.connection import Database

_QUIET_SECONDS = 0.5


class TableProgress(msgspec.Struct):
    """A table's latest stage, such as `reading` or `wrote`, and its rows so far."""

    table: str
    stage: str
    rows: int

    @property
    def is_under_way(self) -> bool:
        return self.stage.endswith("ing")


@contextmanager
def published(store: Database, source: str, progress: Progress) -> Iterator[Progress]:
    """Yield a `Progress` that saves each report for `read`, and passes it on to `progress`.

    The caller must hold the source's lock.
    """
    file, written_at = _file(store, source), 0.0
    tables: dict[str, TableProgress] = {}

    def report(table: str, stage: str, rows: int) -> None:
        nonlocal written_at
        is_news = table not in tables or tables[table].stage != stage
        tables[table] = TableProgress(table, stage, rows)
        if is_news or time.monotonic() - written_at > _QUIET_SECONDS:
            written_at = time.monotonic()
            with suppress(OSError):  # the sync matters more than news of it
                draft = file.with_suffix(".new")
                draft.write_bytes(msgspec.json.encode(list(tables.values())))
                draft.replace(file)
        progress(table, stage, rows)

    file.unlink(missing_ok=True)  # a sync that was killed has left it
    with store.locks.hold(_lock(source), wait=True):
        try:
            yield report
        finally:
            file.unlink(missing_ok=True)


def read(store: Database, source: str) -> list[TableProgress] | None:
    """How far a running sync has come with each table, or None if none is running."""
    if not store.locks.is_held(_lock(source)):
        return None
    try:
        return msgspec.json.decode(_file(store, source).read_bytes(), type=list[TableProgress])
    except (OSError, msgspec.DecodeError):
        return []


def _lock(source: str) -> str:
    """The lock that shows that a sync runs. Testing the source's own could turn a sync away."""
    return f".syncing {source}"


def _file(store: Database, source: str) -> Path:
    return Path(f"{store.path}-locks", f".progress of {source}.json")
