"""Keeping `addresses` true in the transaction that changes its inputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from store.addresses.rows import PAGE, Address, finish
from store.addresses.table.indexes import Indexer
from store.addresses.table.origins import Origin
from store.extracts.diff import Tally
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import quote, quote_all

_COLUMNS = ", ".join(Address._fields)
_OTHERS = Address._fields[1:]
_NEW = ", ".join(f"excluded.{name}" for name in _OTHERS)
_IF_CHANGED = (
    f"ON CONFLICT (id) DO UPDATE SET ({', '.join(_OTHERS)}) = ({_NEW})"
    f" WHERE ({', '.join(_OTHERS)}) IS NOT ({_NEW})"
)
_OF_STREET = "street, postcode, city, locality, municipality_code, road_code"
_INDEXED = (
    f"SELECT {_OF_STREET}, access_id, lat, lon, by_road"
    " FROM spejl_stale CROSS JOIN addresses USING (id)"
)


@contextmanager
def updating(store: Database, origin: Origin) -> Iterator[Tally]:
    """Afterwards, rewrite the addresses that the block's changes affect, and no others."""
    tally = Tally()
    watched = {name: (needs.found_by, needs.reads) for name, needs in origin.inputs.items()}
    if origin.short_name_query(store, quote):
        roads, short_name = origin.short_name
        watched[roads] = watched[roads][0], (*watched[roads][1], short_name)
    with watching(store, watched) as changes:
        yield tally
        store.execute("CREATE TEMP TABLE spejl_stale (id TEXT PRIMARY KEY, by_road) WITHOUT ROWID")
        for name, changed in changes():
            columns = "ab"[: len(origin.inputs[name].found_by)]
            store.execute(
                f"WITH changed ({', '.join(columns)}) AS (SELECT * FROM {changed})"
                f" INSERT INTO spejl_stale SELECT *, ? FROM ({origin.inputs[name].affects})"
                " WHERE true ON CONFLICT DO UPDATE SET by_road = by_road OR excluded.by_road",
                [name == origin.short_name[0]],
            )
    store.execute(f"CREATE TEMP TABLE spejl_before AS {_INDEXED}")
    _refresh(store, origin, tally)
    _reindex(store, origin)
    store.execute("DROP TABLE spejl_before")
    store.execute("DROP TABLE spejl_stale")


def _refresh(store: Database, origin: Origin, tally: Tally) -> None:
    page = f"SELECT id FROM spejl_stale WHERE id > ? ORDER BY id LIMIT {PAGE}"
    after = ""
    while stale := [id_ for (id_,) in store.execute(page, [after])]:
        store.check_stop()
        stored = store.execute(f"SELECT {_COLUMNS} FROM addresses WHERE id IN ({page})", [after])
        old = {row[0]: Address._make(row) for row in stored}
        joined = store.execute(origin.select(f"{{id}} IN ({page})"), [after]).fetchall()
        changed = []
        for address in finish(joined):
            if (before := old.pop(address.id, None)) != address:
                changed.append(address)
                if before:
                    tally.note_blanks(before._asdict(), address._asdict())
                tally.inserted += before is None
        tally.deleted += len(old)
        store.connection.executemany("DELETE FROM addresses WHERE id = ?", zip(old))
        bulk.insert(store, f"INSERT INTO addresses ({_COLUMNS})", changed, _IF_CHANGED)
        after = stale[-1]


def _reindex(store: Database, origin: Origin) -> None:
    indexer = Indexer(store, origin)
    store.execute(f"CREATE TEMP TABLE spejl_after AS {_INDEXED}")
    before, after = (f"SELECT {_OF_STREET} FROM spejl_{side}" for side in ("before", "after"))
    # A road's short name is in the index, although no address shows it.
    places = store.execute(
        f"SELECT street, postcode FROM ({before} EXCEPT {after})"
        f" UNION SELECT street, postcode FROM ({after} EXCEPT {before})"
        " UNION SELECT street, postcode FROM spejl_after WHERE by_road"
    )
    for place in places:
        indexer.refresh_street(place)
    # Old spots first: a spot that moved by a hair has the same box in the index.
    spots = "SELECT access_id, lat, lon FROM {} WHERE lat IS NOT NULL".format
    for one, other in ("spejl_before", "spejl_after"), ("spejl_after", "spejl_before"):
        for entrance in store.execute(f"{spots(one)} EXCEPT {spots(other)}"):
            indexer.refresh_entrance(entrance)
    store.execute("DROP TABLE spejl_after")


Changes = Callable[[], list[tuple[str, str]]]


@contextmanager
def watching(
    store: Database, tables: Mapping[str, tuple[Sequence[str], Sequence[str]]]
) -> Iterator[Changes]:
    """For each table, give the columns to note and further columns whose change counts.

    The function yielded lists each changed table with a temporary table, which holds the noted
    columns from before and after each change. Use it inside a transaction, whose rollback tidies.
    """
    notes = {name: quote(f"spejl_changed_{name}") for name in tables}
    triggers = []
    for name, (noted, compared) in tables.items():
        store.execute(f"CREATE TEMP TABLE {notes[name]} ({quote_all(noted)})")
        old, new = _row("OLD", noted), _row("NEW", noted)
        differs = f"{_row('OLD', [*noted, *compared])} IS NOT {_row('NEW', [*noted, *compared])}"
        for event, when, values in (
            ("INSERT", "1", new),
            ("DELETE", "1", old),
            ("UPDATE", differs, f"{old}, {new}"),
        ):
            triggers.append(quote(f"spejl_watch_{name}_{event}"))
            store.execute(
                f"CREATE TEMP TRIGGER {triggers[-1]} AFTER {event} ON main.{quote(name)}"
                f" WHEN {when} BEGIN INSERT INTO {notes[name]} VALUES {values}; END"
            )
    yield lambda: [pair for pair in notes.items() if store.value(f"SELECT 1 FROM {pair[1]}")]
    for trigger in triggers:
        store.execute(f"DROP TRIGGER {trigger}")
    for table in notes.values():
        store.execute(f"DROP TABLE {table}")


def _row(side: str, columns: Sequence[str]) -> str:
    return f"({', '.join(f'{side}.{quote(name)}' for name in columns)})"
