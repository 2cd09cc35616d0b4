"""Making every table anew from the log, while readers and writers carry on."""

import logging
from contextlib import ExitStack

from store import log
from store.extracts.chunks import Progress, no_progress
from store.log import drafts
from store.maintenance.shrink import shrink
from store.projection.derived import Store, Update
from store.projection.projector import Projector
from store.projection.staging import StagingTables

OWNER = "rebuild"


def rebuild(store: Store, progress: Progress = no_progress) -> dict[str, int]:
    """Returns the number of rows replayed into each table."""
    rows = None
    while rows is None:
        with drafts.sole_writer(store, OWNER):
            rows = _attempt(store, progress)
    shrink(store, progress)
    return rows


def refresh_derived(store: Store, progress: Progress) -> None:
    """After a migration: make the indexes anew, and mend the rows that are computed otherwise."""
    streams = log.streams(store)
    for derived in store.derived.values():
        inputs = derived.inputs(streams)
        # What a user has dropped comes back with the source's next batch, or with a rebuild.
        if inputs and derived.is_stored and all(map(store.exists, (derived.table.name, *inputs))):
            logging.getLogger("spejl").info("bringing %s up to date", derived.table.name)
            with drafts.sole_writer(store, OWNER):
                staged = StagingTables(store, drafts.begin(store, OWNER))
                derived.build(store, streams, staged, staged, progress)
                update = Update(streams, [], staged=staged.withhold(derived.table.name))
                with store.write(), staged.swapping(), derived.updating(store, update):
                    pass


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
        update = Update(streams, log.drafts_after(store, batch))
        for derived in fed:
            catching_up.enter_context(derived.updating(store, update))
        for draft in update.drafts:
            Projector(store).apply_draft(draft, {stream.id: stream for stream in streams.values()})
    return rows
