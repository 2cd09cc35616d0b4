"""Input that was held back, for `status` to show. This is disposable state, outside the log."""

from typing import NamedTuple

from store.sqlite.connection import Database


class Hold(NamedTuple):
    """Input that was kept out since it would lose too much: what identifies it, and why."""

    input: str
    cause: str


def read(store: Database, source: str) -> dict[str, Hold]:
    """A source's holds, by their kind."""
    query = "SELECT kind, input, cause FROM spejl_holds WHERE source = ? ORDER BY kind"
    return {kind: Hold(*hold) for kind, *hold in store.execute(query, [source])}


def record(store: Database, source: str, kind: str, hold: Hold) -> None:
    """Note a hold, in place of the source's earlier one of that kind."""
    with store.write():
        store.execute("REPLACE INTO spejl_holds VALUES (?, ?, ?, ?)", [source, kind, *hold])


def clear(store: Database, source: str, *kinds: str) -> None:
    """Remove a source's holds of these kinds."""
    for kind in read(store, source).keys() & kinds:
        with store.write():
            store.execute("DELETE FROM spejl_holds WHERE source = ? AND kind = ?", [source, kind])
