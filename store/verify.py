"""Checking the file, the log, and every table against a replay of the log."""

from collections.abc import Iterator
from itertools import islice

from store import log
from store.addresses.indexes import DEFINITIONS, Indexer
from store.addresses.origins import feeding
from store.addresses.rows import ADDRESSES
from store.database import Store
from store.past import derived, replayed
from store.pieces import Progress, no_progress
from store.projector import live_columns
from store.schema import GUARDS
from store.tables import Table, quote

EXAMPLES = 10


def verify(store: Store, progress: Progress = no_progress) -> Iterator[str]:
    """One line for each thing that is wrong."""
    for (fault,) in store.execute("PRAGMA quick_check").fetchall():
        if fault != "ok":
            yield f"file: {' '.join(fault.split())}"
    yield from _log_faults(store)
    broken = set()
    for name in log.streams(store):
        # A snapshot per table: one for all would keep a running daemon's WAL from being reset.
        with store.read():
            stream = log.streams(store)[name]
            with replayed(store, stream, log.head(store)) as expected:
                for fault in _table_faults(store, stream.table, expected):
                    broken.add(name)
                    yield fault
                progress(name, "checked", store.value(f"SELECT count(*) FROM {expected}"))
    with store.read():
        origin = feeding(log.streams(store))
        # From inputs that are wrong, nothing can be learnt about `addresses`.
        if origin and not broken & origin.inputs.keys():
            with derived(store, origin, quote) as expected:
                faults = list(_table_faults(store, ADDRESSES, expected))
            faults += [
                f"{name}: the table is missing" for name in DEFINITIONS if not store.exists(name)
            ]
            yield from faults or islice(Indexer(store, origin).faults(), EXAMPLES)


def _log_faults(store: Store) -> Iterator[str]:
    triggers = dict(store.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"))
    for name in GUARDS.keys() - triggers.keys():
        yield f"log: the trigger {name} is gone"
    batches = store.execute(
        """
        SELECT id, first_position, last_position, (
            SELECT count(*) FROM log_entries
            WHERE id >= draft << ?1 AND id < (draft + 1) << ?1
        )
        FROM log_batches ORDER BY id
        """,
        [log.DRAFT_SHIFT],
    )
    position = 0
    for batch, first, last, entries in batches:
        if first != position + 1:
            yield f"log: batch {batch} starts at position {first}, not {position + 1}"
        if entries != last - first + 1:
            yield f"log: batch {batch} has {entries} of its {last - first + 1} events"
        position = last


def _table_faults(store: Store, table: Table, expected: str) -> Iterator[str]:
    present = live_columns(store, table.name)
    if not present:
        yield f"{table.name}: the table is missing"
    elif odd := sorted(set(present) ^ set(table.columns)):
        for name in odd:
            fault = "is not from the log" if name in present else "is missing"
            yield f"{table.name}: the column {name} {fault}"
    else:
        faults = _row_faults(store, table, expected)
        yield from islice(faults, EXAMPLES)
        if more := sum(1 for _ in faults):
            yield f"{table.name}: {more:,} more rows differ"


def _row_faults(store: Store, table: Table, expected: str) -> Iterator[str]:
    actual = f"main.{quote(table.name)}"
    same_key = " AND ".join(f"a.{quote(name)} IS b.{quote(name)}" for name in table.key)
    key = " || ' ' || ".join(f"coalesce(a.{quote(name)}, 'null')" for name in table.key)
    for one, other, fault in (expected, actual, "missing"), (actual, expected, "not in the log"):
        lonely = f"NOT EXISTS (SELECT 1 FROM {other} AS b WHERE {same_key})"
        for (found,) in store.execute(f"SELECT {key} FROM {one} AS a WHERE {lonely}"):
            yield f"{table.name} {found}: the row is {fault}"

    names = [quote(name) for name in table.columns]
    sides = [", ".join(f"{side}.{name}" for name in names) for side in "ab"]
    unequal = store.execute(
        f"SELECT {key}, {sides[0]}, {sides[1]} FROM {actual} AS a JOIN {expected} AS b"
        f" ON {same_key} WHERE ({sides[0]}) IS NOT ({sides[1]})"
    )
    for found, *values in unequal:
        columns = zip(table.columns, values[: len(names)], values[len(names) :], strict=True)
        yield f"{table.name} {found}: " + "; ".join(
            f"{name} is {has!r:.80}, but the log says {logged!r:.80}"
            for name, has, logged in columns
            if has != logged
        )
