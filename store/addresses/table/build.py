"""Making `addresses` whole, from the tables of one origin."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from store import log
from store.addresses.rows import ADDRESSES, BARE, DANGLING, PAGE, Address, finish
from store.addresses.table import former
from store.addresses.table.history import note_references
from store.addresses.table.indexes import (
    ADDRESS_INDEXES,
    DEFINITIONS,
    FORMER,
    STREET_INDEXES,
    STREETS,
    Indexer,
    input_indexes,
)
from store.extracts.chunks import Progress
from store.log import drafts
from store.maintenance import rebuild
from store.projection.derived import Streams
from store.projection.staging import StagingTables
from store.register import active_origin
from store.register.origin import Input, NameOf, Origin
from store.sqlite import bulk
from store.sqlite.background import in_background
from store.sqlite.connection import Database
from store.tables import as_json, fold, quote, quote_all

_NAME = ADDRESSES.name
_CACHE_KIB = 48 << 10  # the copies of the smaller tables fit


def build(
    store: Database,
    origin: Origin,
    streams: Streams,
    inputs: StagingTables,
    outputs: StagingTables,
    progress: Progress,
) -> None:
    """Stage `addresses` and its indexes, from the staged inputs where there are any."""

    def name_of(name: str) -> str:
        return (inputs if name in origin.inputs else outputs).name_of(name)

    target, rows = outputs.create(ADDRESSES), 0
    joining = partial(derive, origin=origin, name_of=inputs.name_of)
    with in_background(store, joining, partial(progress, _NAME, "joining", 0)) as pages:
        for name, indexes in input_indexes(origin, streams).items():
            for index, definition in indexes.items():
                progress(_NAME, "joining", 0)
                inputs.index(name, index, definition)
        for page in pages:
            with store.write():
                bulk.insert(store, f"INSERT INTO {target}", page)
            rows += len(page)
            progress(_NAME, "writing", rows)

    report = partial(progress, _NAME, "indexing", rows)
    report()
    for name, definition in DEFINITIONS.items():
        outputs.create_from_sql(name, definition)
    # The former names are found by the first of these indexes, and the rest are made meanwhile.
    first, *others = ADDRESS_INDEXES.items()
    outputs.index(_NAME, *first)
    for page in bare_entrances(store, origin, streams, name_of):
        with store.write():
            bulk.insert(store, f"INSERT INTO {name_of(BARE)}", page)
    for name, definition in ADDRESS_INDEXES.items():
        outputs.index(BARE, name, definition)
    with former.filling(store, origin, streams, outputs, name_of, report):
        for name, definition in others:
            report()
            outputs.index(_NAME, name, definition)
        Indexer(store, origin, streams, name_of).fill(report)
        for name, definition in STREET_INDEXES.items():
            outputs.index(STREETS, name, definition)
        note_references(store, streams, origin.inputs, name_of)
    progress(_NAME, "wrote", rows)


def rebuild_former(store: Database, progress: Progress) -> None:
    """Make `address_former` anew, and swap it in. No source may be writing meanwhile."""
    if origin := active_origin(streams := log.streams(store)):
        with drafts.sole_writer(store, rebuild.OWNER):
            staged = StagingTables(store, drafts.begin(store, rebuild.OWNER))
            staged.create_from_sql(FORMER, DEFINITIONS[FORMER])
            report = partial(progress, FORMER, "indexing", 0)
            with former.filling(store, origin, streams, staged, staged.name_of, report):
                report()
            with store.write():
                staged.swap()
        progress(FORMER, "wrote", store.value(f"SELECT count(*) FROM {FORMER}"))


def bare_entrances(
    store: Database, origin: Origin, streams: Streams, name_of: NameOf
) -> Iterator[list[Address]]:
    """Pages of the entrances that have no address, each as a row of `addresses`."""
    key = origin.inputs[origin.entrances].found_by[0]
    ids = store.execute(
        f"SELECT {key} FROM {name_of(origin.entrances)} AS h"
        f" WHERE NOT EXISTS (SELECT 1 FROM {name_of('addresses')} WHERE access_id = h.{key})"
    ).fetchall()
    where = "{id} IN (SELECT value ->> 0 FROM json_each(?))"
    query = origin.select(where, origin.for_entrances(streams, name_of))
    for start in range(0, len(ids), PAGE):
        yield list(finish(store.execute(query, [as_json(ids[start : start + PAGE])]).fetchall()))


def count_addresses(store: Database, municipalities: Collection[str] = ()) -> int:
    """The number of addresses in these municipalities, or in all."""
    where = "WHERE municipality_code IN (SELECT value FROM json_each(?))" if municipalities else ""
    parameters = [as_json(list(municipalities))] if municipalities else []
    query = f"SELECT count(*) FROM addresses {where}"
    return int(store.value(query, parameters)) if store.exists(_NAME) else 0


def count_dangling(store: Database) -> int | None:
    """The addresses that lack a part because a reference leads nowhere."""
    if not store.exists(_NAME):
        return None
    return int(store.value(f"SELECT count(*) FROM addresses WHERE {DANGLING}"))


def derive(store: Database, origin: Origin, name_of: NameOf) -> Iterator[list[Address]]:
    """Join the origin's tables into addresses, a page at a time and in the order of their ids.

    No query stays open between pages, so the caller may write.
    """
    store.execute(f"PRAGMA temp.cache_size = -{_CACHE_KIB}")
    store.value("PRAGMA temp.secure_delete = OFF")  # dropping the copies would write them again
    with ExitStack() as held:
        with ExitStack() as copies, store.interruptible():
            tables = {
                name: copies.enter_context(_narrow_copy(store, name, name_of(name), needs))
                for name, needs in origin.inputs.items()
                if name != origin.root
            }
            tables[origin.root] = copies.enter_context(_by_entrance(store, origin, name_of))
            join = origin.select("1 ORDER BY {id}", tables.__getitem__)
            joined = held.enter_context(store.temporary("joined", f"CREATE TABLE {{}} AS {join}"))
        for page in store.pages(joined, PAGE):
            yield list(finish(page))


def _by_entrance(store: Database, origin: Origin, name_of: NameOf) -> AbstractContextManager[str]:
    """A temporary copy of the address table, sorted by entrance.

    Ids are random, so sorting twice takes half as long as looking up each address's entrance.
    """
    needs, (_, entrance) = origin.inputs[origin.root], origin.inputs[origin.entrances].referrer
    columns = ", ".join(f"t.{quote(column)}" for column in (*needs.found_by, *needs.reads))
    rows = f"SELECT {columns} FROM {name_of(origin.root)} AS t ORDER BY +t.{entrance}"
    return store.temporary("by_entrance", f"CREATE TABLE {{}} AS {rows}")


@contextmanager
def _narrow_copy(store: Database, name: str, source: str, needs: Input) -> Iterator[str]:
    """The columns that the join reads, stored in the order of those that it looks up by.

    A lookup then reads one page and not two, and the smaller tables fit in the cache.
    """
    columns = (*needs.found_by, *needs.reads)
    declared = store.execute(f"PRAGMA table_info({source.removeprefix('temp.')})")
    types = {fold(column): kind for _, column, kind, *_ in declared}
    typed = ", ".join(f"{quote(column)} {types.get(fold(column), '')}" for column in columns)
    key = f"{quote_all(needs.found_by)}, place"
    # Qualified, since SQLite takes a quoted name that is no column for a string.
    values = [f"t.{quote(column)}" for column in columns]
    found_by = values[: len(needs.found_by)]
    definition = f"CREATE TABLE {{}} ({typed}, place, PRIMARY KEY ({key})) WITHOUT ROWID"
    with store.temporary(f"narrow_{name}", definition) as copy:
        store.execute(
            f"INSERT INTO {copy} SELECT {', '.join(values)}, t._rowid_ FROM {source} AS t"
            f" WHERE {' AND '.join(f'{value} IS NOT NULL' for value in found_by)}"
            f" ORDER BY {', '.join(found_by)}"
        )
        yield copy
