"""The stream `health`: a row for each source, job and rule, logged when its state changes."""

from collections.abc import Collection, Iterable

from store import log
from store.projection.derived import Store
from store.tables import Row, Table, typed
from store.write.batch import open_batch

OWNER = "health"
HEALTH = Table("health", ("name",), typed("TEXT", "name state error"))


def publish(store: Store, rows: Iterable[Row], kept: Collection[str] = ()) -> int:
    """Make these the table's rows, but leave those named in `kept`. A new error alone is no change.

    Returns the number of events. It does nothing if another table had the name first.
    """
    stream = log.streams(store).get(HEALTH.name)
    if stream.owner != OWNER if stream else store.exists(HEALTH.name):
        return 0
    with store.locks.hold(OWNER, wait=True), open_batch(store, OWNER) as batch:
        writer, by_name = batch.stream(HEALTH), {row["name"]: row for row in rows}
        for row in writer.rows():
            if row["name"] not in by_name:
                writer.delete(row)
        for name, row in by_name.items():
            if name not in kept:
                writer.put(row, ignoring={"error"})
        return batch.publish()
