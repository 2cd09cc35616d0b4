"""The index of names that addresses no longer have, from DAR's periods and from our own log.

Names are only ever added. One is retired if its id is not in `addresses`, and otherwise former.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from store import log
from store.addresses.rows import PAGE
from store.addresses.table.history import histories
from store.addresses.table.indexes import DEFINITIONS, FORMER, affected
from store.addresses.text.spelling import name_key
from store.log import feed
from store.projection.derived import Streams, feed_start
from store.projection.staging import StagingTables
from store.register import ORIGINS, active_origin
from store.register.dar import DATAFORDELER
from store.register.origin import NameOf, Origin
from store.register.periods import EARLIER, decoded
from store.register.status import DAR_GONE, LIVE
from store.register.versions import VersionReader
from store.sqlite import bulk
from store.sqlite.background import in_background
from store.sqlite.connection import Database
from store.sqlite.id_set import id_set
from store.tables import Row, as_json, quote


class FormerName(NamedTuple):
    """A row of `address_former`, without the key by which its street is looked up."""

    id: str
    access_id: str | None
    street: str | None
    number: str | None
    floor: str | None
    door: str | None
    locality: str | None
    postcode: str | None
    city: str | None


NAME = FormerName._fields
INDEXES = {
    "by_id": "(id)",
    "by_entrance": "(access_id)",
    "by_key": "(key, postcode, number)",
    "by_postcode": "(postcode, key)",
}

_name_of = attrgetter(*NAME)
_SAME = " AND ".join(f"{column} IS ?{place}" for place, column in enumerate(NAME, 1))


def add(store: Database, names: Iterable[FormerName], name_of: NameOf = quote) -> None:
    """Insert the names that the index does not have yet."""
    table, marks = name_of(FORMER), ", ".join(f"?{n + 1}" for n in range(len(NAME) + 1))
    insert = f"INSERT INTO {table} SELECT {marks} WHERE NOT EXISTS ({_find(table)})"
    rest = _rows(names)
    while page := list(islice(rest, PAGE)):
        with store.write():
            store.connection.executemany(insert, page)


def _rows(names: Iterable[FormerName]) -> Iterator[tuple[str | None, ...]]:
    return ((*name, name_key(name.street)) for name in names if name.street)


def faults(store: Database) -> Iterator[str]:
    """Names that the feed shows and the index lacks.

    Those from periods are not checked, since a later correction of a period can bring up others.
    """
    for name in from_feed(store):
        if name.street and not store.value(_find(FORMER), name):
            yield f"{FORMER} {name.id}: an earlier name is missing"


@contextmanager
def filling(
    store: Database,
    origin: Origin,
    streams: Streams,
    staged: StagingTables,
    name_of: NameOf,
    report: Callable[[], object],
) -> Iterator[None]:
    """Give a staged, empty index every name that the source's periods and our log know of.

    Those from periods are worked out in the background, while the block runs.
    """

    def of_periods(reader: Database) -> Iterator[list[Any]]:
        changed = {
            name: reader.execute(f"SELECT id_lokalId FROM {name_of(name)} WHERE {where}")
            for name in (origin.inputs if origin.has_periods else ())
            if (where := _has_other_names(name, streams))
        }
        with reader.temporary("former", DEFINITIONS[FORMER]) as copy:
            bulk.insert(
                reader, f"INSERT INTO {copy}", _rows(from_periods(reader, changed, name_of))
            )
            yield from reader.pages(copy, PAGE)

    with in_background(store, of_periods, report) as pages:
        yield
        for page in pages:
            with store.write():
                bulk.insert(store, f"INSERT INTO {name_of(FORMER)}", page)
    for name, definition in INDEXES.items():
        staged.index(FORMER, name, definition)
    with store.interruptible(report):
        add(store, chain(from_feed(store), _before_feed(store, name_of)), name_of)


def lost_name(old: Row | None, new: Row | None) -> list[FormerName]:
    """The name that a change to `addresses` takes away, if it does."""
    before, after = (row and tuple(row[column] for column in NAME) for row in (old, new))
    return [FormerName._make(before)] if isinstance(before, tuple) and before != after else []


def may_have_new_names(table: str, old: Row | None, new: Row) -> bool:
    """Whether a DAR row's change can alter what its addresses have been called."""
    naming = DATAFORDELER.inputs[table].naming
    others = (other for other in decoded(new[EARLIER]).values() if isinstance(other, dict))
    if any(name in other for other in others for name in naming):
        return True
    is_moved = not old or old["virkningFra"] != new["virkningFra"]
    if table == DATAFORDELER.root:
        return is_moved or new["status"] in DAR_GONE
    return is_moved and table == DATAFORDELER.entrances


def from_periods(
    store: Database,
    changed: Mapping[str, Iterable[Sequence[Any]]],
    name_of: NameOf = quote,
) -> Iterator[FormerName]:
    """The earlier names of the addresses that depend on these rows of DAR's tables."""
    versions = VersionReader(store, name_of)
    current = f"SELECT {', '.join(NAME)} FROM {name_of('addresses')} WHERE id = ?"
    for id_ in _addresses(store, DATAFORDELER, changed, name_of):
        store.check_stop()
        every = versions.of_address(id_)
        known = [version for version in every if version.status]
        named = [version for version in known if version.status in LIVE] or known[:1]
        today = store.execute(current, [id_]).fetchone()
        names = dict.fromkeys(map(_name_of, named))
        yield from (FormerName._make(name) for name in names if name != today)


def from_feed(store: Database) -> Iterator[FormerName]:
    """The names that logged changes to `addresses` have taken away."""
    for _, old, new in feed.with_previous(store, "addresses", 0):
        yield from lost_name(old, new)


def _before_feed(store: Database, name_of: NameOf) -> Iterator[FormerName]:
    """The names lost before `addresses` had events, worked out from its inputs' events."""
    if not active_origin(log.streams(store)):
        return
    batch = feed_start(store, "addresses")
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
    name_of: NameOf,
) -> Iterator[str]:
    with id_set(store, "renamed") as ids, id_set(store, "renamed_entrances") as entrances:
        for name, rows in changed.items():
            found = affected(store, origin.inputs[name], rows, name_of)
            (ids if name == origin.root else entrances).add(found)
        for table in map(name_of, ("addresses", FORMER)):
            at = f"SELECT id FROM {table} WHERE access_id IN {entrances.table}"
            store.execute(f"INSERT OR IGNORE INTO {ids.table} {at} ORDER BY +id")
        yield from chain.from_iterable(ids.pages(PAGE))


def _has_other_names(table: str, streams: Streams) -> str:
    """A condition for the rows of a DAR table that are retired, or have had another name."""
    naming = DATAFORDELER.inputs[table].naming if EARLIER in streams[table].table.columns else ()
    mentions = [f"instr({EARLIER}, '\"{name}\"')" for name in naming]
    return " OR ".join(mentions + [f"status IN {DAR_GONE}"] * (table == DATAFORDELER.root))


def _find(table: str) -> str:
    # The + keeps SQLite on the index of ids.
    same = _SAME.replace("postcode", "+postcode").replace("access_id", "+access_id")
    return f"SELECT 1 FROM {table} WHERE {same}"
