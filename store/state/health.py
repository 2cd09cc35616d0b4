"""How each job's last attempt went. This is disposable state, outside the log."""

from dataclasses import dataclass, fields
from datetime import datetime

import msgspec

from store.sqlite.connection import Database
from store.times import stamp


@dataclass(frozen=True)
class Health:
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
    outcome = {"name": name, "attempted_at": stamp(at), "error": error, "count": count}
    if error is None:
        outcome["succeeded_at"] = outcome["attempted_at"]
    with store.write():
        store.db.table("spejl_health").upsert(outcome, pk="name")


def read(store: Database) -> dict[str, Health]:
    names = [field.name for field in fields(Health)]
    rows = store.execute(f"SELECT name, {', '.join(names)} FROM spejl_health")
    return {
        name: msgspec.convert(dict(zip(names, row, strict=True)), Health) for name, *row in rows
    }
