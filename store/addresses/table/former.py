"""The index of names that addresses no longer have, from DAR's periods and from our own log.

Names are only ever added. One is retired if its id is not in `addresses`, and otherwise former.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any

from store import log
from store.addresses.rows import PAGE
from store.addresses.table.history import histories
from store.addresses.table.indexes import FORMER
from store.addresses.table.origins import DATAFORDELER, ORIGINS, Origin, active_origin, affected
from store.addresses.table.versions import LIVE, RETIRED, Versions
from store.addresses.text.spelling import name_key
from store.log import feed
from store.projection.derived import Streams, feed_start
from store.register.periods import EARLIER, decoded
from store.sqlite.connection import Database
from store.sqlite.id_set import id_set
from store.tables import Row, as_json, quote

Name = tuple[Any, ...]
NAME = "id", "access_id", "street", "number", "floor", "door", "locality", "postcode", "city"
INDEXES = {
    "by_id": "(id)",
    "by_entrance": "(access_id)",
    "by_key": "(key, postcode, number)",
    "by_postcode": "(postcode, key)",
}

_SAME = " AND ".join(f"{column} IS ?{place}" for place, column in enumerate(NAME, 1))


def add(store: Database, names: Iterable[Name], name_of: Callable[[str], str] = quote) -> None:
    table, marks = name_of(FORMER), ", ".join(f"?{n + 1}" for n in range(len(NAME) + 1))
    insert = f"INSERT INTO {table} SELECT {marks} WHERE NOT EXISTS ({_find(table)})"
    rest = ((*name, name_key(name[2])) for name in names if name[2])
    while page := list(islice(rest, PAGE)):
        with store.write():
            store.connection.executemany(insert, page)


def faults(store: Database) -> Iterator[str]:
    """Only the feed's names are certain. A later correction of a period can bring up others."""
    for name in from_feed(store):
        if name[2] and not store.value(_find(FORMER), name):
            yield f"{FORMER} {name[0]}: an earlier name is missing"


def all_names(
    store: Database, origin: Origin, streams: Streams, name_of: Callable[[str], str]
) -> Iterator[Name]:
    changed = {
        name: store.execute(
            f"SELECT id_lokalId FROM {name_of(name)} WHERE {_has_other_names(name)}"
        )
        for name, needs in DATAFORDELER.inputs.items()
        if origin is DATAFORDELER and needs.naming and EARLIER in streams[name].table.columns
    }
    if origin is DATAFORDELER and not changed:  # a file that has not kept its periods yet
        retired = f"SELECT id_lokalId FROM {name_of(origin.root)} WHERE status IN {RETIRED}"
        changed[origin.root] = store.execute(retired)
    return chain(
        from_periods(store, changed, name_of), from_feed(store), _before_feed(store, name_of)
    )


def lost_name(old: Row | None, new: Row | None) -> list[Name]:
    """The name that a change to `addresses` takes away, if it does."""
    before, after = (row and tuple(row[column] for column in NAME) for row in (old, new))
    return [before] if isinstance(before, tuple) and before != after else []


def may_have_new_names(table: str, old: Row | None, new: Row) -> bool:
    """Whether a DAR row's change can alter what its addresses have been called."""
    naming = DATAFORDELER.inputs[table].naming
    others = (other for other in decoded(new[EARLIER]).values() if isinstance(other, dict))
    if any(name in other for other in others for name in naming):
        return True
    is_moved = not old or old["virkningFra"] != new["virkningFra"]
    if table == DATAFORDELER.root:
        return is_moved or new["status"] in RETIRED
    return is_moved and table == DATAFORDELER.entrances


def from_periods(
    store: Database,
    changed: Mapping[str, Iterable[Sequence[Any]]],
    name_of: Callable[[str], str] = quote,
) -> Iterator[Name]:
    """The earlier names of the addresses that depend on these rows of DAR's tables."""
    versions = Versions(store, name_of)
    current = f"SELECT {', '.join(NAME)} FROM {name_of('addresses')} WHERE id = ?"
    for id_ in _addresses(store, DATAFORDELER, changed, name_of):
        store.check_stop()
        every = versions.of_address(id_)
        named = [v for v in every if v.status in LIVE] or [v for v in every if v.status in RETIRED][
            :1
        ]
        today = store.execute(current, [id_]).fetchone()
        yield from (name for version in named if (name := version[: len(NAME)]) != today)


def from_feed(store: Database) -> Iterator[Name]:
    for _, old, new in feed.with_previous(store, "addresses", 0):
        yield from lost_name(old, new)


def _before_feed(store: Database, name_of: Callable[[str], str]) -> Iterator[Name]:
    """In a file that is older than the feed, the changes are worked out from the inputs'."""
    if not (active := active_origin(log.streams(store))):
        return
    batch = feed_start(store, "addresses", active.inputs)
    streams, end = log.streams(store, batch), log.end_of(store, batch)
    for origin in (origin for origin in ORIGINS if origin.inputs.keys() <= streams.keys()):
        last_id = log.last_entry_id(store, origin.source, end)
        if batch == log.first_with(store, (streams[name].id for name in origin.inputs)):
            continue  # nothing came between its first load and the feed
        changed = {
            name: [
                [rows[0].get(column) for column in needs.found_by]
                for _, rows in log.rewritten(store, streams[name].id, last_id)
                if name == origin.root
                or len({as_json([*map(r.get, needs.naming)]) for r in rows}) > 1
            ]
            for name, needs in origin.inputs.items()
            if needs.naming
        }
        for history in histories(store, _addresses(store, origin, changed, name_of), name_of):
            store.check_stop()
            events = [event for event in history if event.position <= end]
            rows = [None if event.operation == "delete" else event.data for event in events]
            for old, new in pairwise(rows):
                yield from lost_name(old, new)


def _addresses(
    store: Database,
    origin: Origin,
    changed: Mapping[str, Iterable[Sequence[Any]]],
    name_of: Callable[[str], str],
) -> Iterator[str]:
    tables = map(name_of, ("addresses", FORMER))
    at = " UNION ".join(f"SELECT id FROM {table} WHERE access_id = ?1" for table in tables)
    with id_set(store, "renamed") as ids:
        for name, rows in changed.items():
            found = affected(store, origin.inputs[name], rows, name_of)
            if name != origin.root:
                found = (id_ for entrance in found for (id_,) in store.execute(at, [entrance]))
            ids.add(found)
        yield from chain.from_iterable(ids.pages(PAGE))


def _has_other_names(table: str) -> str:
    mentions = [f"instr({EARLIER}, '\"{name}\"')" for name in DATAFORDELER.inputs[table].naming]
    return " OR ".join(
        [*mentions, *([f"status IN {RETIRED}"] if table == DATAFORDELER.root else [])]
    )


def _find(table: str) -> str:
    # The + keeps SQLite on the index of ids.
    same = _SAME.replace("postcode", "+postcode").replace("access_id", "+access_id")
    return f"SELECT 1 FROM {table} WHERE {same}"
