"""Making `addresses` whole, from the tables of one origin."""

from collections.abc import Callable, Iterator

from store.addresses.rows import ADDRESSES, DANGLING, PAGE, Address, finish
from store.addresses.table.indexes import DEFINITIONS, STREET_INDEXES, STREETS, Indexer
from store.addresses.table.origins import Input, Origin
from store.extracts.chunks import Progress
from store.projection.staging import StagingTables
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import fold, quote, quote_all

DERIVED = ADDRESSES.name, *DEFINITIONS

_STREETS_PER_PIECE = 1000
_INDEXES = {
    "by_entrance": "(access_id)",
    "by_street": "(street, postcode, number)",
    "by_postcode": "(postcode)",
    "by_road_code": "(municipality_code, road_code)",
    "dangling": f"(id) WHERE {DANGLING}",
}


def build(
    store: Database,
    origin: Origin,
    inputs: StagingTables,
    outputs: StagingTables,
    progress: Progress,
) -> None:
    """Build a shadow of `addresses`, from the inputs' shadows where they have one."""
    for name, needs in origin.inputs.items():
        for column in needs.indexes:
            inputs.index(name, f"by_{column}", f"({column}) WHERE {column} IS NOT NULL")
    target, rows = outputs.create(ADDRESSES), 0
    for page in derive(store, origin, inputs.name_of):
        with store.write():
            bulk.insert(store, f"INSERT INTO {target}", page)
        rows += len(page)
        progress(ADDRESSES.name, "writing", rows)
    progress(ADDRESSES.name, "indexing", rows)
    for name, definition in _INDEXES.items():
        outputs.index(ADDRESSES.name, name, definition)
    _build_indexes(store, origin, inputs, outputs)
    progress(ADDRESSES.name, "wrote", rows)


def _build_indexes(
    store: Database, origin: Origin, inputs: StagingTables, outputs: StagingTables
) -> None:
    for name, definition in DEFINITIONS.items():
        outputs.create_from_sql(name, definition)
    indexer = Indexer(store, origin, lambda n: (outputs if n in DERIVED else inputs).name_of(n))
    places = indexer.places()
    for start in range(0, len(places), _STREETS_PER_PIECE):
        surveys = list(map(indexer.survey, places[start : start + _STREETS_PER_PIECE]))
        with store.write():
            for street, entrances in surveys:
                indexer.add(street, entrances)
    for name, definition in STREET_INDEXES.items():
        outputs.index(STREETS, name, definition)


def count_dangling(store: Database) -> int | None:
    """The addresses that lack a part because a reference leads nowhere."""
    if not store.exists(ADDRESSES.name):
        return None
    return int(store.value(f"SELECT count(*) FROM addresses WHERE {DANGLING}"))


_CACHE_KIB = 16 << 10  # the copies of the smaller tables fit


def derive(
    store: Database, origin: Origin, name_of: Callable[[str], str]
) -> Iterator[list[Address]]:
    """A page at a time. No query stays open between pages."""
    store.execute(f"PRAGMA temp.cache_size = -{_CACHE_KIB}")
    store.value("PRAGMA temp.secure_delete = OFF")  # dropping the copies would write them again
    copies = {
        name: _narrow_copy(store, name, name_of(name), needs)
        for name, needs in origin.inputs.items()
        if name != origin.root
    }
    where = f"{{id}} > ? ORDER BY {{id}} LIMIT {PAGE}"
    query, after = origin.select(where, lambda name: copies.get(name) or name_of(name)), ""
    while joined := store.execute(query, [after]).fetchall():
        store.check_stop()
        after = joined[-1][0]
        yield list(finish(joined))
    for copy in copies.values():
        store.execute(f"DROP TABLE {copy}")


def _narrow_copy(store: Database, name: str, source: str, needs: Input) -> str:
    """The columns that the join reads, stored in the order of those that it looks up by.

    A lookup then reads one page and not two, and the smaller tables fit in the cache.
    """
    store.check_stop()
    copy, columns = f"temp.{quote(f'spejl_narrow_{name}')}", (*needs.found_by, *needs.reads)
    declared = store.execute(f"PRAGMA table_info({source.removeprefix('temp.')})")
    types = {fold(column): kind for _, column, kind, *_ in declared}
    typed = ", ".join(f"{quote(column)} {types.get(fold(column), '')}" for column in columns)
    key = f"{quote_all(needs.found_by)}, place"
    # Qualified, since SQLite takes a quoted name that is no column for a string.
    values = [f"t.{quote(column)}" for column in columns]
    found_by = values[: len(needs.found_by)]
    store.execute(f"DROP TABLE IF EXISTS {copy}")
    store.execute(f"CREATE TABLE {copy} ({typed}, place, PRIMARY KEY ({key})) WITHOUT ROWID")
    store.execute(
        f"INSERT INTO {copy} SELECT {', '.join(values)}, t._rowid_ FROM {source} AS t"
        f" WHERE {' AND '.join(f'{value} IS NOT NULL' for value in found_by)}"
        f" ORDER BY {', '.join(found_by)}"
    )
    return copy
