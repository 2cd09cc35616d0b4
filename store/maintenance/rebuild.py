"""Making every table anew from the log, while readers and writers carry on."""

from contextlib import ExitStack

from store import log
from store.extracts.chunks import Progress, no_progress
from store.log import drafts
from store.maintenance.shrink import shrink
from store.projection.derived import Store, Update, refuse_users_tables
from store.projection.projector import Projector
from store.projection.staging import StagingTables

OWNER = "rebuild"


def rebuild(store: Store, progress: Progress = no_progress) -> dict[str, int]:
    """Make every table anew from the log, and return the number of rows in each."""
    rows = None
    while rows is None:
        with drafts.sole_writer(store, OWNER):
            rows = _attempt(store, progress)
    shrink(store, progress)
    return rows


def _attempt(store: Store, progress: Progress) -> dict[str, int] | None:
    """Rebuild once. Returns None if a table was declared or altered meanwhile."""
    with store.read():
        streams, head, batch = log.streams(store), log.head(store), log.last_batch(store)
    staged = StagingTables(store, drafts.begin(store, OWNER))
    rows = {
        s.table.name: staged.replay(s, log.last_entry_id(store, s.owner, head), progress)
        for s in streams.values()
    }
    fed = [derived for derived in store.derived.values() if derived.inputs(streams)]
    for derived in fed:
        refuse_users_tables(store, derived)
        derived.build(store, streams, staged, staged, progress)
    with store.write(), ExitStack() as catching_up:
        if log.streams(store) != streams:
            return None
        # Users' triggers have fired already for the batches that were published meanwhile.
        catching_up.enter_context(staged.swapping())
        update = Update(streams, log.drafts_after(store, batch))
        for derived in fed:
            catching_up.enter_context(derived.updating(store, update))
        for draft in update.drafts:
            Projector(store).apply_draft(draft, {stream.id: stream for stream in streams.values()})
    return rows
