"""Checking the file, the log, and every table against a replay of the log."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from store import log
from store.extracts.chunks import Progress, no_progress
from store.log import check
from store.maintenance.as_of import computed, replayed
from store.projection.derived import Store
from store.projection.projector import live_columns
from store.tables import Table, quote

EXAMPLES = 10


def verify(store: Store, progress: Progress = no_progress) -> Iterator[str]:
    """Check the file, the log and every table, and give a line for each fault."""
    with store.interruptible(partial(progress, "log", "checking", 0)):
        damage = [fault for (fault,) in store.execute("PRAGMA quick_check") if fault != "ok"]
        faults = [*(f"file: {' '.join(fault.split())}" for fault in damage), *check.faults(store)]
    progress("log", "checked", log.head(store))
    yield from faults
    broken: set[str] = set()
    for name in log.streams(store):
        # A snapshot per table: one for all would keep a running daemon's WAL from being reset.
        with store.read(), store.interruptible(partial(progress, name, "checking", 0)):
            stream = log.streams(store)[name]
            with replayed(store, stream, log.head(store)) as expected:
                faults = list(_table_faults(store, stream.table, expected))
                rows = store.value(f"SELECT count(*) FROM {expected}")
        progress(name, "checked", rows)
        broken |= {name} if faults else set()
        yield from faults
    for name, derived in store.derived.items():
        with store.read(), store.interruptible(partial(progress, name, "checking", 0)):
            streams = log.streams(store)
            # From inputs that are wrong, nothing can be learnt about what is derived from them.
            if not (inputs := derived.inputs(streams)) or broken & inputs:
                continue
            faults, rows = [], 0
            if derived.is_stored:
                with computed(store, derived, streams, quote) as expected:
                    faults = list(_table_faults(store, derived.table, expected))
                    rows = store.value(f"SELECT count(*) FROM {expected}")
            missing = (index for index in derived.indexes if not store.exists(index))
            faults += [f"{index}: the table is missing" for index in missing]
            faults = faults or list(islice(derived.check_indexes(store, streams), EXAMPLES))
        if derived.is_stored or derived.indexes:
            progress(name, "checked", rows)
        yield from faults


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
