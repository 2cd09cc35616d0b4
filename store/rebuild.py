"""Making every table anew from the log, while readers and writers carry on."""

from store import drafts, log
from store.addresses.origins import feeding
from store.addresses.upkeep import kept_up
from store.database import Store
from store.new_tables import NewTables
from store.pieces import Progress, no_progress
from store.projector import Projector

OWNER = "rebuild"


def rebuild(store: Store, progress: Progress = no_progress) -> dict[str, int]:
    """Returns the number of rows replayed into each table."""
    while True:
        with drafts.sole_writer(store, OWNER):
            if (rows := _attempt(store, progress)) is not None:
                return rows


def _attempt(store: Store, progress: Progress) -> dict[str, int] | None:
    """None if a table was declared or altered meanwhile, which outdates the new tables."""
    with store.read():
        streams, head, batch = log.streams(store), log.head(store), log.last_batch(store)
    new = NewTables(store, drafts.begin(store, OWNER), progress)
    rows = {
        stream.table.name: new.replay(stream, log.last_entry_id(store, stream.owner, head))
        for stream in streams.values()
    }
    if origin := feeding(streams):
        new.derive_addresses(origin)
    with store.write():
        if log.streams(store) != streams:
            return None
        projector, by_id = Projector(store), {stream.id: stream for stream in streams.values()}
        since = store.execute("SELECT draft FROM log_batches WHERE id > ? ORDER BY id", [batch])
        published_meanwhile = since.fetchall()
        # Users' triggers have fired for these batches already.
        with new.swapping(), kept_up(store, origin):
            for (draft,) in published_meanwhile:
                projector.apply_draft(draft, by_id)
    return rows
