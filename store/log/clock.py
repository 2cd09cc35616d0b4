"""Finding the place in the log that a time stands for, even if the clock was once wrong."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise

from store import log
from store.errors import StoreError
from store.sqlite.connection import Database
from store.times import stamp

_EARLIEST = "2026"  # spejl did not exist before


def locate(store: Database, when: int | datetime) -> tuple[int, int]:
    """For a position or a time: the batch that was then the newest, and the position."""
    if isinstance(when, datetime):
        query = "SELECT id, last_position, recorded_at FROM log_batches ORDER BY id"
        batches = store.execute(query).fetchall()
        last = last_at([time for *_, time in batches], stamp(when), stamp())
        return (0, 0) if last is None else batches[last][:2]
    if when > (head := log.head(store)):
        raise StoreError(f"the log ends at position {head}, before {when}")
    batch = store.value("SELECT max(id) FROM log_batches WHERE first_position <= ?", [when])
    return batch or 0, when


def last_at(times: Sequence[str], moment: str, now: str) -> int | None:
    """The index of the last batch that had been published at `moment`, given each one's time.

    A batch whose time is out of order counts from the next batch that is in order.
    """
    if times and moment >= now >= _EARLIEST:
        return len(times) - 1
    in_order = _longest_rising(times, _credible(times, now))
    count = bisect_right(in_order, moment, key=times.__getitem__)
    return in_order[count - 1] if count else None


def _credible(times: Sequence[str], now: str) -> list[int]:
    """Drop the impossible times that contradict possible ones, however many they are."""
    possible = [time if _EARLIEST <= time <= now else None for time in times]
    floors = accumulate((time or "" for time in possible), max)
    ceilings = list(accumulate((time or "~" for time in reversed(possible)), min))[::-1]
    bounded = enumerate(zip(floors, times, ceilings, strict=True))
    return [n for n, (floor, time, ceiling) in bounded if possible[n] or floor <= time <= ceiling]


def _longest_rising(times: Sequence[str], indexes: list[int]) -> list[int]:
    """The longest subsequence whose times never fall; of two equally long, the earlier."""
    if all(times[one] <= times[other] for one, other in pairwise(indexes)):
        return indexes
    # Going backwards, an earlier batch takes the place of a later one that is as good.
    ranks = {time: -rank for rank, time in enumerate(sorted(set(times)))}
    starts: list[int] = []  # for each length, the index with the latest time that starts such a run
    following: dict[int, int | None] = {}
    for index in reversed(indexes):
        length = bisect_right(starts, ranks[times[index]], key=lambda start: ranks[times[start]])
        following[index] = starts[length - 1] if length else None
        starts[length : length + 1] = [index]
    run = [starts[-1]]
    while (after := following[run[-1]]) is not None:
        run.append(after)
    return run
