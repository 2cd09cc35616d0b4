"""How each job's last attempt went, and whether it runs now. It is disposable, outside the log."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime

import msgspec

from store.errors import AlreadyRunning
from store.sqlite.connection import Database
from store.times import stamp


@dataclass(frozen=True)
class Health:
    """A job's last attempt and last success. `count` is a remote supplier's workers."""

    attempted_at: datetime
    succeeded_at: datetime | None
    error: str | None
    count: int | None


def record(
    store: Database,
    name: str,
    error: str | None = None,
    at: datetime | None = None,
    count: int | None = None,
) -> None:
    """Note an attempt, which succeeded unless there is an error."""
    query = """
        INSERT INTO spejl_health VALUES (?1, ?2, iif(?3 IS NULL, ?2, NULL), ?3, ?4) ON CONFLICT DO
        UPDATE SET attempted_at = ?2,
            succeeded_at = iif(?3 IS NULL, ?2, succeeded_at), error = ?3, count = ?4
    """
    with store.write():
        store.execute(query, [name, stamp(at), error, count])


def read(store: Database) -> dict[str, Health]:
    """Every job's health, by its name."""
    names = [field.name for field in fields(Health)]
    rows = store.execute(f"SELECT name, {', '.join(names)} FROM spejl_health")
    return {
        name: msgspec.convert(dict(zip(names, row, strict=True)), Health) for name, *row in rows
    }


@contextmanager
def running(store: Database, name: str, *, wait: bool = True) -> Iterator[None]:
    """Show a job as running during the block. With `wait=False`, refuse if it is already.

    The mark is a lock of its own, since testing the job's lock could turn a run away.
    """
    if not wait and is_running(store, name):
        raise AlreadyRunning(f"{name} is already running on this database")
    with store.locks.hold(f".running {name}", wait=True):
        yield


def is_running(store: Database, name: str) -> bool:
    """Whether a job is running now, in any thread or process."""
    return store.locks.is_held(f".running {name}")
