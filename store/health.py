"""How each job's last attempt went. This is disposable state, outside the log."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from store.database import Store
from store.times import stamp


@dataclass(frozen=True)
class Health:
    attempted_at: datetime
    succeeded_at: datetime | None
    error: str | None
    count: int | None


def record(
    store: Store,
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


def read(store: Store) -> dict[str, Health]:
    rows = store.db.table("spejl_health").rows
    return {row["name"]: msgspec.convert(row, Health) for row in rows}
