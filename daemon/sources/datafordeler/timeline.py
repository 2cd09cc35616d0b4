"""From an object's bitemporal rows to the one that holds now, and when that will change."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

import msgspec

from daemon.sources.datafordeler.model import ID, Entity
from daemon.sources.datafordeler.rows import instant
from store.register.periods import (
    ALWAYS,
    EARLIER,
    NEVER,
    Period,
    encoded,
    sortable,
    without,
)
from store.tables import Row
from store.times import stamp

_ALWAYS = datetime.min.replace(tzinfo=UTC)
_encode = msgspec.json.Encoder().encode


class Timeline(NamedTuple):
    """An object's row that holds now, and the time `due` at which that may change."""

    current: Row | None
    others: list[Row]
    """Rows that may hold later: future periods, and any that the current one overlaps."""
    due: datetime | None


def resolve(
    rows: Sequence[Row], now: datetime, entity: Entity | None = None, known: Sequence[Period] = ()
) -> Timeline:
    """The timeline of an object's rows, which come oldest file first.

    The current row gets what the entity keeps of its ended periods, those in `known` included.
    """
    registered = _registered(rows)
    alive = [r for r in registered if r["virkningTil"] is None or instant(r["virkningTil"]) > now]
    current = next((row for row in reversed(alive) if _start(row, "virkningFra") <= now), None)
    bounds = (instant(row[b]) for row in alive for b in ("virkningFra", "virkningTil") if row[b])
    due = min((bound for bound in bounds if bound > now), default=None)
    others = [row for row in alive if row is not current]
    if not entity or entity.kept is None:
        return Timeline(current, others, due)
    for row in rows if known else ():
        if row["registreringTil"] is not None:
            known = without(known, period_of(row, entity))
    for period in (period_of(row, entity) for row in registered):
        known = [*without(known, period), period]
    if current:
        earlier = encoded(sorted(known, key=attrgetter("start")), period_of(current, entity))
        current = current | {EARLIER: earlier}
    return Timeline(current, [row | {EARLIER: None} for row in others], due)


def period_of(row: Row, entity: Entity) -> Period:
    span = sortable(row["virkningFra"], ALWAYS), sortable(row["virkningTil"], NEVER)
    kept = {name: row.get(name) for name in entity.kept or ()}
    return Period(*span, kept, *digests([[*map(row.get, entity.own)]]))


def digests(rows: Iterable[Sequence[object]]) -> Iterator[int]:
    return map(hash, map(_encode, rows))


def _registered(rows: Sequence[Row]) -> list[Row]:
    """The rows that the register still stands by, the most recently registered last."""
    by_start: dict[str | None, dict[str | None, Row]] = {}
    for row in rows:
        registrations = by_start.setdefault(row["virkningFra"], {})
        known = registrations.get(row["registreringFra"])
        if known is None or known["registreringTil"] is None:  # a closed row never reopens
            registrations[row["registreringFra"]] = row
    still_open = (
        [r for r in rs.values() if r["registreringTil"] is None] for rs in by_start.values()
    )
    return sorted(
        (max(of_start, key=_recency) for of_start in still_open if of_start), key=_recency
    )


def pending_row(entity: str, id_: str, timeline: Timeline) -> Row | None:
    """The object's row for the register's pending table, if it has periods still to come."""
    if not (timeline.due or timeline.others):
        return None
    due = timeline.due and stamp(timeline.due)
    return {"entity": entity, ID: id_, "due": due, "periods": timeline.others}


def took_effect(row: Row) -> str | None:
    """The later of the times at which a row was registered and came into force."""
    return row[max("registreringFra", "virkningFra", key=lambda name: _start(row, name))] or None


def _recency(row: Row) -> tuple[str, str]:
    return sortable(row["registreringFra"], ALWAYS), sortable(row["virkningFra"], ALWAYS)


def _start(row: Row, name: str) -> datetime:
    return instant(row[name]) if row[name] else _ALWAYS
