"""Making every table anew from the log, while readers and writers carry on."""

from contextlib import ExitStack

from store import log
from store.extracts.chunks import Progress, no_progress
from store.log import drafts
from store.projection.derived import Store
from store.projection.projector import Projector
from store.projection.staging import StagingTables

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
    staged = StagingTables(store, drafts.begin(store, OWNER))
    rows = {
        s.table.name: staged.replay(s, log.last_entry_id(store, s.owner, head), progress)
        for s in streams.values()
    }
    fed = [derived for derived in store.derived.values() if derived.inputs(streams)]
    for derived in fed:
        derived.build(store, streams, staged, staged, progress)
    with store.write(), ExitStack() as catching_up:
        if log.streams(store) != streams:
            return None
        # Users' triggers have fired already for the batches that were published meanwhile.
        catching_up.enter_context(staged.swapping())
        for derived in fed:
            catching_up.enter_context(derived.updating(store, streams))
        for draft in log.drafts_after(store, batch):
            Projector(store).apply_draft(draft, {stream.id: stream for stream in streams.values()})
    return rows
