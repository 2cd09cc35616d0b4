"""The log's activity: how much each source has changed, and in which batches."""

from datetime import datetime

from store.log import DRAFT_SHIFT, Stream
from store.sqlite.connection import Database
from store.times import stamp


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


def batches_of(store: Database, stream: Stream) -> dict[int, range]:
    """The positions of each batch that changed a pipeline's table, by its id, the newest first."""
    batches = store.execute(
        f"""SELECT b.id, first_position, last_position + 1
        FROM log_batches AS b CROSS JOIN log_entries AS e ON e.id = draft << {DRAFT_SHIFT}
        WHERE source = ? AND last_position >= first_position AND +stream = ? ORDER BY b.id DESC""",
        [stream.owner, stream.id],
    )
    return {batch: range(start, end) for batch, start, end in batches}
