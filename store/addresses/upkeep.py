"""Keeping `addresses` true in the transaction that changes its inputs."""

from collections.abc import Iterator
from contextlib import contextmanager

from store.addresses.indexes import Indexer
from store.addresses.origins import Origin
from store.addresses.rows import INSERT, PAGE, Address, finish
from store.database import Store
from store.tables import quote
from store.watch import watching

_OTHERS = Address._fields[1:]
_NEW = ", ".join(f"excluded.{name}" for name in _OTHERS)
_UPSERT = (
    f"{INSERT.format('addresses')} ON CONFLICT (id) DO UPDATE SET ({', '.join(_OTHERS)}) = ({_NEW})"
    f" WHERE ({', '.join(_OTHERS)}) IS NOT ({_NEW})"
)
_INDEXED = "SELECT street, postcode, access_id, lat, lon FROM spejl_stale JOIN addresses USING (id)"


@contextmanager
def kept_up(store: Store, origin: Origin | None) -> Iterator[None]:
    """Afterwards, rewrite the addresses that the block's changes affect, and no others."""
    if origin is None:
        yield
        return
    watched = {name: (needs.found_by, needs.reads) for name, needs in origin.inputs.items()}
    if origin.short_name_query(store, quote):
        roads, short_name = origin.short_name
        watched[roads] = watched[roads][0], (*watched[roads][1], short_name)
    with watching(store, watched) as changes:
        yield
        store.execute("CREATE TEMP TABLE spejl_stale (id TEXT PRIMARY KEY) WITHOUT ROWID")
        for name, changed in changes():
            columns = "ab"[: len(origin.inputs[name].found_by)]
            store.execute(
                f"WITH changed ({', '.join(columns)}) AS (SELECT * FROM {changed})"
                f" INSERT OR IGNORE INTO spejl_stale {origin.inputs[name].affects}"
            )
    store.execute(f"CREATE TEMP TABLE spejl_before AS {_INDEXED}")
    _refresh(store, origin)
    _reindex(store, origin)
    store.execute("DROP TABLE spejl_before")
    store.execute("DROP TABLE spejl_stale")


def _refresh(store: Store, origin: Origin) -> None:
    page = f"SELECT id FROM spejl_stale WHERE id > ? ORDER BY id LIMIT {PAGE}"
    after = ""
    while stale := [id_ for (id_,) in store.execute(page, [after])]:
        store.check_stop()
        joined = store.execute(origin.select(f"{{id}} IN ({page})"), [after]).fetchall()
        gone = set(stale).difference(row[0] for row in joined)
        store.connection.executemany("DELETE FROM addresses WHERE id = ?", [(g,) for g in gone])
        store.connection.executemany(_UPSERT, finish(joined))
        after = stale[-1]


def _reindex(store: Store, origin: Origin) -> None:
    indexer = Indexer(store, origin)
    store.execute(f"CREATE TEMP TABLE spejl_after AS {_INDEXED}")
    places = "SELECT street, postcode FROM {}".format
    for place in store.execute(f"{places('spejl_before')} UNION {places('spejl_after')}"):
        indexer.refresh_street(place)
    # Old spots first: a spot that moved by a hair has the same box in the index.
    spots = "SELECT access_id, lat, lon FROM {} WHERE lat IS NOT NULL".format
    for one, other in ("spejl_before", "spejl_after"), ("spejl_after", "spejl_before"):
        for entrance in store.execute(f"{spots(one)} EXCEPT {spots(other)}"):
            indexer.refresh_entrance(entrance)
    store.execute("DROP TABLE spejl_after")
