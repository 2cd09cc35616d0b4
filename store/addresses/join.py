"""Every address, by joining the whole of an origin's tables."""

from collections.abc import Callable, Iterator

from store.addresses.origins import Input, Origin
from store.addresses.rows import PAGE, Address, finish
from store.database import Store
from store.tables import fold, quote, quote_all

_CACHE_KIB = 16 << 10  # the copies of the smaller tables fit


def derive(store: Store, origin: Origin, name_of: Callable[[str], str]) -> Iterator[list[Address]]:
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


def _narrow_copy(store: Store, name: str, source: str, needs: Input) -> str:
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
