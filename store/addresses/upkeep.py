"""Keeping `addresses` true in the transaction that changes its inputs."""

from collections.abc import Iterator
from contextlib import contextmanager

from store.addresses.origins import Origin
from store.addresses.rows import INSERT, PAGE, Address, finish
from store.database import Store
from store.watch import watching

_OTHERS = Address._fields[1:]
_NEW = ", ".join(f"excluded.{name}" for name in _OTHERS)
_UPSERT = (
    f"{INSERT.format('addresses')} ON CONFLICT (id) DO UPDATE SET ({', '.join(_OTHERS)}) = ({_NEW})"
    f" WHERE ({', '.join(_OTHERS)}) IS NOT ({_NEW})"
)


@contextmanager
def kept_up(store: Store, origin: Origin | None) -> Iterator[None]:
    """Afterwards, rewrite the addresses that the block's changes affect, and no others."""
    if origin is None:
        yield
        return
    watched = {name: (needs.found_by, needs.reads) for name, needs in origin.inputs.items()}
    with watching(store, watched) as changes:
        yield
        store.execute("CREATE TEMP TABLE spejl_stale (id TEXT PRIMARY KEY) WITHOUT ROWID")
        for name, changed in changes():
            columns = "ab"[: len(origin.inputs[name].found_by)]
            store.execute(
                f"WITH changed ({', '.join(columns)}) AS (SELECT * FROM {changed})"
                f" INSERT OR IGNORE INTO spejl_stale {origin.inputs[name].affects}"
            )
    _refresh(store, origin)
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
