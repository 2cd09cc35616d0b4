"""From an object's bitemporal rows to the one that holds now, and when that will change."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from daemon.sources.datafordeler.rows import Row, instant

_ALWAYS = datetime.min.replace(tzinfo=UTC)


class Timeline(NamedTuple):
    current: Row | None
    others: list[Row]
    """Rows that may hold later: future periods, and any that the current one overlaps."""
    due: datetime | None


def is_over(row: Row, now: datetime) -> bool:
    """Superseded in the register, or past the end of its effect."""
    if row["registreringTil"] is not None:
        return True
    return row["virkningTil"] is not None and instant(row["virkningTil"]) <= now


def resolve(rows: Sequence[Row], now: datetime) -> Timeline:
    """Rows come oldest file first. Within one file their order means nothing."""
    if len(rows) == 1 and _holds_for_good(rows[0], now):  # nearly every object of a total
        return Timeline(rows[0], [], None)
    by_start: dict[str | None, dict[str | None, Row]] = {}
    for row in rows:
        registrations = by_start.setdefault(row["virkningFra"], {})
        known = registrations.get(row["registreringFra"])
        if known is None or known["registreringTil"] is None:  # a closed row never reopens
            registrations[row["registreringFra"]] = row
    alive = []
    for registrations in by_start.values():
        still_open = [row for row in registrations.values() if row["registreringTil"] is None]
        if still_open and not is_over(newest := max(still_open, key=_recency), now):
            alive.append(newest)
    alive.sort(key=_recency)
    current = next((row for row in reversed(alive) if _start(row, "virkningFra") <= now), None)
    bounds = (instant(row[b]) for row in alive for b in ("virkningFra", "virkningTil") if row[b])
    due = min((bound for bound in bounds if bound > now), default=None)
    return Timeline(current, [row for row in alive if row is not current], due)


def took_effect(row: Row) -> str | None:
    return row[max("registreringFra", "virkningFra", key=lambda name: _start(row, name))] or None


def _holds_for_good(row: Row, now: datetime) -> bool:
    return not (row["registreringTil"] or row["virkningTil"]) and _start(row, "virkningFra") <= now


def _recency(row: Row) -> tuple[datetime, datetime]:
    return _start(row, "registreringFra"), _start(row, "virkningFra")


def _start(row: Row, name: str) -> datetime:
    return instant(row[name]) if row[name] else _ALWAYS
