"""The log's recent past, newest first: how much each source has changed, and what."""

from datetime import datetime
from typing import NamedTuple

from store import log
from store.log import DRAFT_SHIFT, Stream
from store.sqlite.connection import Database
from store.tables import DELETE, Key, Row
from store.times import stamp


class Change(NamedTuple):
    """A row before and after one event. `old` is None for an insert, and `new` for a delete."""

    recorded_at: str
    key: Key
    old: Row | None
    new: Row | None


def events_by_hour(store: Database, since: datetime) -> list[tuple[datetime, str, int]]:
    """Each hour's start, a source, and the number of events that it published in that hour."""
    rows = store.execute(
        """SELECT substr(recorded_at, 1, 13), source, sum(last_position - first_position + 1)
        FROM log_batches WHERE last_position >= first_position AND id > coalesce((
            SELECT id FROM log_batches WHERE recorded_at < ? ORDER BY id DESC LIMIT 1
        ), 0) GROUP BY 1, 2""",
        [stamp(since)],
    )
    return [(datetime.fromisoformat(f"{hour}:00Z"), source, n) for hour, source, n in rows]


def recent_changes(store: Database, stream: Stream, limit: int) -> list[Change]:
    """A stream's latest changes, newest first."""
    entries = store.execute(
        f"""SELECT recorded_at, e.id, key, layout, operation, fields
        FROM log_batches AS b CROSS JOIN log_entries AS e ON e.id BETWEEN draft << {DRAFT_SHIFT}
            AND (draft << {DRAFT_SHIFT}) + last_position - first_position
        WHERE source = ? AND +stream = ? ORDER BY b.id DESC, e.id DESC LIMIT ?""",
        [stream.owner, stream.id, limit],
    )
    layouts, changes = log.Layouts(store), []
    for recorded_at, id_, key, *logged in entries.fetchall():
        earlier = log.newest_entry(store, stream.id, key, id_ - 1)
        old = _row(layouts, *earlier[2:]) if earlier else None
        changes.append(Change(recorded_at, key, old, _row(layouts, *logged)))
    return changes


def changes_of_row(store: Database, stream: Stream, key: Key, limit: int) -> list[Change]:
    """One row's latest changes, newest first."""
    entries = store.execute(
        f"""SELECT recorded_at, layout, operation, fields
        FROM log_entries AS e CROSS JOIN log_batches ON draft = e.id >> {DRAFT_SHIFT}
        WHERE stream = ? AND key = ? ORDER BY e.id DESC LIMIT ?""",
        [stream.id, key, limit + 1],
    ).fetchall()
    layouts = log.Layouts(store)
    rows = [*(_row(layouts, *entry[1:]) for entry in entries), None]
    return [Change(entry[0], key, rows[n + 1], rows[n]) for n, entry in enumerate(entries[:limit])]


def _row(layouts: log.Layouts, layout: int, operation: int, fields: str) -> Row | None:
    return None if operation == DELETE else layouts.row(layout, fields)
