"""Drafts: entries and staging tables that no reader sees yet, and clearing them away."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from store import log
from store.errors import AlreadyRunning, DatabaseFault, StoreError
from store.sqlite.connection import Database
from store.tables import quote

_DISCARD_ROWS = 20_000


def begin(store: Database, owner: str) -> int:
    """Start a draft, and return its id."""
    with store.write():
        draft = store.execute("INSERT INTO spejl_drafts (owner) VALUES (?)", [owner]).lastrowid
    assert draft is not None
    return draft


def end(store: Database, draft: int) -> None:
    """Mark a draft as finished, with nothing left to clear away."""
    with store.write():
        store.execute("DELETE FROM spejl_drafts WHERE id = ?", [draft])


def table_name(draft: int, name: str) -> str:
    """The name of a table that is dropped with the draft."""
    return f"spejl_draft{draft}_{name}"


@contextmanager
def sole_writer(store: Database, owner: str) -> Iterator[None]:
    """Take the owner's lock, and clear its drafts away before and after the block."""
    with store.locks.hold(owner):
        clear(store, owner)
        try:
            yield
        except Exception:
            # The first error is the one to report, and the next writer clears up in any case.
            with suppress(DatabaseFault, StoreError):
                clear(store, owner)
            raise
        clear(store, owner)


def clear(store: Database, owner: str) -> None:
    """Drop the owner's staging tables, and its entries that were never published."""
    drafts = store.execute("SELECT id FROM spejl_drafts WHERE owner = ?", [owner]).fetchall()
    for (draft,) in drafts:
        _drop_tables(store, draft)
        if not store.value("SELECT 1 FROM log_batches WHERE draft = ?", [draft]):
            _discard_entries(store, draft)
        end(store, draft)


def _drop_tables(store: Database, draft: int) -> None:
    # A virtual table comes first by name, and takes its own tables with it.
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB ? ORDER BY name"
    # Overwriting the freed pages would put a whole table into the WAL.
    store.value("PRAGMA secure_delete = FAST")
    try:
        for (name,) in store.execute(query, [table_name(draft, "*")]).fetchall():
            with store.write():
                store.execute(f"DROP TABLE IF EXISTS {quote(name)}")
    finally:
        store.value("PRAGMA secure_delete = ON")


def _discard_entries(store: Database, draft: int) -> None:
    first, last = log.entry_ids(draft)
    newest = "SELECT max(id) FROM log_entries WHERE id BETWEEN ? AND ?"
    while top := store.value(newest, [first, last]):
        with store.write():
            bounds = [max(first, top - _DISCARD_ROWS), top]
            store.execute("DELETE FROM log_entries WHERE id BETWEEN ? AND ?", bounds)


def clear_abandoned(store: Database) -> None:
    """Clear away the drafts of writers that have crashed."""
    for (owner,) in store.execute("SELECT DISTINCT owner FROM spejl_drafts").fetchall():
        with suppress(AlreadyRunning), store.locks.hold(owner):
            clear(store, owner)
