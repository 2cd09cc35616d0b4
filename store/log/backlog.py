"""The batches that a rule has yet to look at."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from store import log
from store.sqlite.connection import Database

_ENTRIES_LOOKED_AT = 100_000  # a batch that starts with so many of new tables is a first load
_HAS_EARLIER = "EXISTS (SELECT 1 FROM log_entries WHERE stream = s.id AND id < ?1)"


class Span(NamedTuple):
    """The positions after `after` and up to `until`, which hold a number of a stream's `events`."""

    after: int
    until: int
    events: int
    recorded_at: datetime


def backlog(
    store: Database, stream: str, after: int, until: int, registers: Collection[str]
) -> Iterator[Span]:
    """Each batch's part in a range, if it has the stream's events and is no first load."""
    batches = store.execute(
        f"""
        SELECT s.id, s.owner, source, draft, recorded_at, first_position, last_position
        FROM log_streams AS s CROSS JOIN log_batches AS b INDEXED BY log_batches_by_position
        WHERE s.name = ? AND s.owner IN (source, '{log.DERIVED}')
            AND last_position > ? AND last_position <= ? AND last_position >= first_position
        ORDER BY last_position
        """,
        [stream, after, until],
    )
    count = "SELECT count(*) FROM log_entries WHERE id BETWEEN ? AND ? AND +stream = ?"
    for id_, owner, source, draft, recorded_at, first, last in batches.fetchall():
        start, (lowest, highest) = max(after, first - 1), log.entry_ids(draft)
        is_register = source in registers
        if is_register and _is_first_load(store, source, draft, None if owner != source else id_):
            continue
        if events := store.value(count, [lowest + start + 1 - first, highest, id_]):
            yield Span(start, last, events, datetime.fromisoformat(recorded_at))


def _is_first_load(store: Database, source: str, draft: int, stream: int | None) -> bool:
    """Whether a register's stream had no entries before this draft.

    With no stream, as for a derived table: whether that goes for all that the draft writes to.
    """
    lowest, _ = log.entry_ids(draft)
    loaded = f"SELECT id FROM log_streams AS s WHERE owner = ?2 AND {_HAS_EARLIER}"
    if stream is not None:
        return not store.value(f"{loaded} AND id = ?3", [lowest, source, stream])
    adds_to_loaded = (
        f"SELECT 1 FROM log_entries WHERE id BETWEEN ?1 AND ?3 AND +stream IN ({loaded})"
    )
    return not store.value(
        f"{adds_to_loaded} LIMIT 1", [lowest, source, lowest + _ENTRIES_LOOKED_AT]
    )
