"""Bringing the derived tables of an older format up to date."""

from functools import partial

from store import log
from store.extracts.chunks import Progress
from store.log import Stream, drafts
from store.log.writer import DraftWriter, stream_id
from store.maintenance.rebuild import OWNER
from store.projection.derived import Store, Update, refuse_users_tables, tables_of
from store.projection.staging import StagingTables
from store.tables import quote


def check_names(store: Store) -> None:
    """Refuse, before anything is changed, a file where the user has taken a name that is needed."""
    streams = log.streams(store)
    for derived in store.derived.values():
        if derived.inputs(streams):
            refuse_users_tables(store, derived)


def recompute(store: Store, progress: Progress) -> None:
    """Format 2: make the search indexes anew, and mend the rows that are now computed otherwise."""
    streams = log.streams(store)
    for derived in store.derived.values():
        inputs = derived.inputs(streams)
        # What a user has dropped comes back with the source's next batch, or with a rebuild.
        if not inputs or not all(map(store.exists, (*tables_of(derived)[:1], *inputs))):
            continue
        with drafts.sole_writer(store, OWNER):
            staged = StagingTables(store, drafts.begin(store, OWNER))
            derived.build(store, streams, staged, staged, progress)
            if derived.is_stored:
                update = Update(streams, [], staged=staged.withhold(derived.table.name))
                with store.write(), staged.swapping(), derived.updating(store, update):
                    pass


def start_feeds(store: Store) -> None:
    """Format 2: declare each derived table's stream, whose events begin after the last batch."""
    with store.write():
        streams = log.streams(store, derived=True)
        for name, derived in store.derived.items():
            if name not in streams and (inputs := derived.inputs(streams)):
                stream = Stream(stream_id(store, log.DERIVED, name), log.DERIVED, derived.table)
                owner = streams[next(iter(inputs))].owner
                DraftWriter(store, owner).declare(stream, log.last_batch(store, owner))


def widen_postcode_index(store: Store, progress: Progress) -> None:
    """Format 3: a file that began in format 1 lacks the municipality in its index on postcode."""
    narrow = store.execute(
        "SELECT name, tbl_name FROM sqlite_master WHERE type = 'index' AND sql GLOB '* (postcode)'"
        " AND tbl_name IN ('addresses', 'address_bare_entrances') AND name GLOB 'spejl_*'"
    )
    for index, table in narrow.fetchall():
        with store.write(), store.interruptible(partial(progress, table, "indexing", 0)):
            store.execute(f"DROP INDEX {quote(index)}")
            store.execute(f"CREATE INDEX {quote(index)} ON {table} (postcode, municipality_code)")
