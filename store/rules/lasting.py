"""A rule's `for`: telling a change that lasted from a blip, by the row's other events."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from store.log import feed
from store.log.feed import Event
from store.rules.condition import Change
from store.sqlite.connection import Database
from store.tables import Row, same_row

BOOKKEEPING = frozenset({"run_id"})
"""Columns that say where a row came from, and nothing of the thing itself."""


def has_lasted(
    store: Database,
    event: Event,
    wait: timedelta,
    until: datetime,
    holds: Callable[[Sequence[Change]], list[bool]],
) -> bool:
    """Whether an event's change held for `wait`, and on to `until`, and was not the end of a blip.

    It holds while each later row differs from the one before the event, and `holds` is true of
    those two.
    """
    history = feed.select(store, "stream = ? AND key = ?", [event.stream, event.logged_key])
    until = max(until, _time(event) + wait)
    later = [e.new for e in history if e.position > event.position and _time(e) <= until]
    earlier = [e for e in history if e.position <= event.position]
    if any(_same(event.old, row) for row in later) or _ends_blip(earlier, wait):
        return False
    return not later or all(holds([(event.old, row) for row in later]))


def _ends_blip(events: list[Event], wait: timedelta) -> bool:
    """Whether the last event only restores a row that had lasted, and was never long away."""
    restored, back_at = events[-1].new, _time(events[-1])
    for event, before in zip(reversed(events), [*reversed(events[:-1]), None], strict=True):
        if _same(event.old, restored):
            if back_at - _time(event) >= wait:
                return False
            if not before or _time(event) - _time(before) >= wait:
                return True
            back_at = _time(before)
    return False


def _same(one: Row | None, other: Row | None) -> bool:
    return same_row(one, other, BOOKKEEPING) if one and other else one == other


def _time(event: Event) -> datetime:
    return datetime.fromisoformat(event.recorded_at)
