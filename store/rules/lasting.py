"""A rule's `for`: telling a change that lasted from a blip, by the row's other events."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from store.log import feed
from store.log.feed import Event
from store.rules.condition import Change
from store.sqlite.connection import Database
from store.tables import Row, same_row
from store.times import stamp

BOOKKEEPING = frozenset({"run_id"})
"""Columns that say where a row came from, and nothing of the thing itself."""
_WAITS_LOOKED_BACK = 10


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
    since = _time(event) - _WAITS_LOOKED_BACK * wait  # a scraped row can have a long history
    recent = "stream = ? AND key = ? AND (position >= ? OR recorded_at >= ?)"
    history = feed.select(
        store, recent, [event.stream, event.logged_key, event.position, stamp(since)]
    )
    until = max(until, _time(event) + wait)
    later = [e.new for e in history if e.position > event.position and _time(e) <= until]
    earlier = [e for e in history if e.position <= event.position]
    if any(_same(event.old, row) for row in later) or _ends_blip(earlier, since, wait):
        return False
    return not later or all(holds([(event.old, row) for row in later]))


def _ends_blip(events: list[Event], since: datetime, wait: timedelta) -> bool:
    """Whether the last event only restores a row that had lasted, and was never long away."""
    restored, back_at = events[-1].new, _time(events[-1])
    periods = pairwise([since, *map(_time, events)])  # in which each event's `old` was the row
    for event, (start, end) in reversed([*zip(events, periods, strict=True)]):
        if _same(event.old, restored):
            if back_at - end >= wait:
                return False
            if end - start >= wait:
                return True
            back_at = start
    return False


def _same(one: Row | None, other: Row | None) -> bool:
    return same_row(one, other, BOOKKEEPING) if one and other else one == other


def _time(event: Event) -> datetime:
    return datetime.fromisoformat(event.recorded_at)
