"""Bringing the derived tables of an older format up to date."""

from functools import partial

from store import log
from store.addresses.rows import ADDRESSES, BARE
from store.addresses.table.indexes import ADDRESS_INDEXES, input_indexes
from store.extracts.chunks import Progress
from store.log import Stream, drafts
from store.log.writer import DraftWriter, stream_id
from store.maintenance.rebuild import OWNER
from store.projection.derived import Store, Update, refuse_users_tables, tables_of
from store.projection.staging import StagingTables
from store.register import active_origin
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


def renew_address_indexes(store: Store, progress: Progress) -> None:
    """Format 3: widen the indexes on street and on postcode, and index the roads' names."""
    if not (origin := active_origin(streams := log.streams(store))):
        return
    wanted = input_indexes(origin, streams) | dict.fromkeys((ADDRESSES.name, BARE), ADDRESS_INDEXES)
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND name GLOB ?"
    for table, indexes in wanted.items():
        # A table of the user's that has taken the place of ours has none of our indexes.
        is_ours = table in origin.inputs or store.value(query, [f"spejl_{table}_by_*"])
        for name, definition in indexes.items() if is_ours and store.exists(table) else ():
            found = store.execute(query, [f"spejl_{table}_{name}_[0-9]*"]).fetchone()
            index, sql = found or (f"spejl_{table}_{name}_0", "")
            if not sql.endswith(definition):
                with store.write(), store.interruptible(partial(progress, table, "indexing", 0)):
                    store.execute(f"DROP INDEX IF EXISTS {quote(index)}")
                    store.execute(f"CREATE INDEX {quote(index)} ON {quote(table)} {definition}")
