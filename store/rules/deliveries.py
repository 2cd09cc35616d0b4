"""Where each receiver of each rule stands in the log, and how its last try went.

It is in the same file as the log, so a restore takes both back together.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from store import log
from store.sqlite.connection import Database
from store.times import stamp

_OF_RECEIVER = "WHERE rule = ?1 AND receiver = ?2"


class Key(NamedTuple):
    """A rule's name, and the id of one of its receivers."""

    rule: str
    receiver: str


class Delivery(msgspec.Struct):
    """A row of `spejl_deliveries`."""

    stream: str
    checked: str
    position: int
    attempted_at: datetime | None
    succeeded_at: datetime | None
    error: str | None
    retry_at: datetime | None
    behind_since: datetime | None


def read(store: Database, rule: str | None = None) -> dict[Key, Delivery]:
    """Every receiver's row, or those of one rule."""
    rows = store.rows("SELECT * FROM spejl_deliveries WHERE ?1 IS NULL OR rule = ?1", [rule])
    return {Key(row["rule"], row["receiver"]): msgspec.convert(row, Delivery) for row in rows}


def register(store: Database, wanted: Mapping[Key, tuple[str, str]]) -> None:
    """Keep rows for just these receivers, each with its `stream` and `checked`.

    A new one starts at the present, unless it replaces others in its rule. It is then owed what
    they were, so that mending a URL loses nothing.
    """
    if {key: (row.stream, row.checked) for key, row in read(store).items()} == wanted:
        return
    with store.write():
        before = read(store)
        for key in before.keys() - wanted.keys():
            store.execute(f"DELETE FROM spejl_deliveries {_OF_RECEIVER}", key)
        for key, (stream, checked) in wanted.items():
            if key in before and before[key].stream == stream:
                store.execute(
                    f"UPDATE spejl_deliveries SET checked = ?3 {_OF_RECEIVER}", [*key, checked]
                )
                continue
            start = min(_replaced(before, wanted, key.rule, stream), default=log.head(store))
            store.execute(
                "REPLACE INTO spejl_deliveries (rule, receiver, stream, checked, position)"
                " VALUES (?, ?, ?, ?, ?)",
                [*key, stream, checked, start],
            )


def _replaced(
    before: Mapping[Key, Delivery], wanted: Collection[Key], rule: str, stream: str
) -> list[int]:
    gone = (row for key, row in before.items() if key.rule == rule and key not in wanted)
    return [row.position for row in gone if row.stream == stream]


def advance(store: Database, key: Key, position: int, *, sent: bool, caught_up: bool) -> None:
    """Note that everything up to a position has been dealt with, and clear the error."""
    query = f"""
        UPDATE spejl_deliveries SET position = max(position, ?3), error = NULL, retry_at = NULL,
            attempted_at = coalesce(?4, attempted_at), succeeded_at = coalesce(?4, succeeded_at),
            behind_since = iif(?5, NULL, behind_since)
        {_OF_RECEIVER}
    """
    with store.write():
        store.execute(query, [*key, position, stamp() if sent else None, caught_up])


def fail(store: Database, key: Key, error: str, retry_at: datetime, started: datetime) -> None:
    """Note that the try which `started` then has failed."""
    query = f"""
        UPDATE spejl_deliveries
        SET error = ?3, retry_at = ?4, attempted_at = ?5, behind_since = coalesce(behind_since, ?5)
        {_OF_RECEIVER}
    """
    with store.write():
        store.execute(query, [*key, error, stamp(retry_at), stamp(started)])
