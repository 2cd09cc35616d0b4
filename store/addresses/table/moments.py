"""One address's changes for a person to read, from the register's own periods and from our log.

The periods come first, so that a file that was loaded after a change tells of it as one does that
was there to see it.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from store import log
from store.addresses.rows import LABEL_PARTS, from_name
from store.addresses.table.history import input_events
from store.log.feed import Event
from store.register import active_reader
from store.register.versions import Version
from store.sqlite.connection import Database
from store.tables import Row

_IMPLIED = "label", "lat", "lon"  # by the columns that they are made from
_GONE = "retired", "abandoned"

Change = tuple[str, Any, Any]
"""A column, its old value and its new."""


class Moment(NamedTuple):
    """An entry of a timeline. Each of its times is None if it is not known."""

    title: str
    label: str | None
    changes: list[Change]
    took_effect: str | None
    registered: str | None
    seen: str | None = None
    """When spejl recorded it, if the source gives no time."""


def timeline(store: Database, address_id: str, events: Sequence[Event]) -> list[Moment]:
    """The changes in the order in which they took effect. `events` is the address's history."""
    inputs = [e for e in input_events(store, address_id) if e.data.get("virkningFra")]
    versions = active_reader(store, log.streams(store)).versions(address_id, is_entrance=False)
    periods, logged = list(_of_periods(versions, inputs)), list(_of_log(events, inputs))
    if not periods:
        return logged
    told = {change for moment in periods for change in moment.changes}
    # The log also has moved points, new codes, and corrections that rewrote a period.
    rest = [
        moment._replace(changes=untold)
        for moment in logged
        if (untold := [change for change in moment.changes if change not in told])
    ]
    return [periods[0], *sorted([*periods[1:], *rest], key=_order)]


def _of_periods(versions: Sequence[Version], inputs: Sequence[Event]) -> Iterator[Moment]:
    before: Row = {}
    for version in versions:
        status = version.status.name.lower() if version.status else "unknown"
        address, start = from_name(version, status), version.start
        after = {name: getattr(address, name) for name in ("status", *LABEL_PARTS)}
        if after != before:
            title = "Changed" if before else "Added"
            title = (
                status.capitalize() if status in _GONE and status != before.get("status") else title
            )
            rows = (
                e.data for e in inputs if start and _time(e.data["virkningFra"]) == _time(start)
            )
            registered = min((row["registreringFra"] for row in rows), key=_time, default=None)
            yield Moment(title, address.label, _changes(before, after), start, registered)
        before = after


def _of_log(events: Sequence[Event], inputs: Sequence[Event]) -> Iterator[Moment]:
    before: Row = {}
    for event in events:
        title = {"insert": "Added", "update": "Changed", "delete": "Retired"}[event.operation]
        if event is events[0] and not event.occurred_at:
            title = "First loaded"
        causes = (e.data for e in inputs if e.batch == event.batch)
        cause: Row = max(causes, key=lambda row: _time(row["registreringFra"]), default={})
        registered = cause.get("registreringFra") or event.occurred_at
        changes, seen = _changes(before, event.data), None if registered else event.recorded_at
        yield Moment(
            title, event.data["label"], changes, cause.get("virkningFra"), registered, seen
        )
        before = {} if event.operation == "delete" else event.data


def _changes(before: Row, after: Row) -> list[Change]:
    names = (name for name in before if name not in _IMPLIED)
    return [(name, before[name], after[name]) for name in names if before[name] != after[name]]


def _order(moment: Moment) -> tuple[datetime, datetime]:
    return _time(moment.took_effect or moment.registered or moment.seen), _time(moment.registered)


def _time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else datetime.min.replace(tzinfo=UTC)
