"""Keeping `addresses` and its indexes true in the transaction that changes its inputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from operator import ne
from typing import Any

from store.addresses.rows import BARE, PAGE, Address, finish
from store.addresses.table import former
from store.addresses.table.history import note_references
from store.addresses.table.indexes import Indexer, affected, everywhere
from store.projection.derived import Record, Update
from store.projection.projector import pending_changes
from store.register.origin import NameOf, Origin
from store.register.periods import EARLIER
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.sqlite.id_set import IdSet, id_set
from store.tables import Row, as_json, quote

_COLUMNS = ", ".join(Address._fields)
_OF_STREET = "street", "postcode", "city", "locality", "municipality_code", "road_code"
_SPOT = "access_id", "lat", "lon"


@contextmanager
def updating(store: Database, origin: Origin, update: Update) -> Iterator[None]:
    """Wrap a change to the inputs: note which addresses it affects, and rewrite those after it."""
    with (
        id_set(store, "stale_addresses") as addresses,
        id_set(store, "stale_entrances") as entrances,
    ):
        work = _Update(store, origin, update, addresses, entrances)
        work.find_stale()
        yield
        work.refresh()


class _Update:
    def __init__(
        self, store: Database, origin: Origin, update: Update, addresses: IdSet, entrances: IdSet
    ) -> None:
        self._store = store
        self._origin = origin
        self._update = update
        self._addresses = addresses
        self._entrances = entrances
        self._indexer = Indexer(store, origin, update.streams)
        self._changed_inputs: list[str] = []
        self._with_new_periods: dict[str, list[tuple[Any, ...]]] = {}
        self._former_names: list[former.FormerName] = []
        self._streets: set[tuple[Any, Any]] = set()
        self._old_spots: list[tuple[Any, ...]] = []
        self._new_spots: list[tuple[Any, ...]] = []

    def find_stale(self) -> None:
        store, origin = self._store, self._origin
        for name, needs in origin.inputs.items():
            ids: Iterable[str] = affected(store, needs, self._changed_rows(name))
            if name == origin.roads[0]:  # its short name is in the index, though in no address
                ids = list(ids)
                query = f"SELECT street, postcode FROM {everywhere()} WHERE access_id = ? LIMIT 1"
                self._streets.update(place for id_ in ids for place in store.execute(query, [id_]))
            (self._addresses if name == origin.root else self._entrances).add(ids)
        store.execute(
            f"INSERT OR IGNORE INTO {self._addresses.table} SELECT id FROM addresses"
            f" WHERE access_id IN {self._entrances.table}"
        )
        if staged := self._update.staged:
            live, new = (", ".join(f"{t}.{name}" for name in Address._fields) for t in "ab")
            store.execute(
                f"INSERT OR IGNORE INTO {self._addresses.table} SELECT a.id FROM addresses AS a"
                f" LEFT JOIN {staged} AS b USING (id) WHERE ({live}) IS NOT ({new}) UNION ALL"
                f" SELECT id FROM {staged} WHERE id NOT IN (SELECT id FROM addresses)"
            )

    def refresh(self) -> None:
        store, origin, streams = self._store, self._origin, self._update.streams
        self._rewrite("addresses", self._addresses, "1", quote, self._address_changed)
        is_bare = "NOT EXISTS (SELECT 1 FROM addresses WHERE access_id = {id})"
        self._rewrite(BARE, self._entrances, is_bare, origin.for_entrances(streams), self._reindex)
        for place in self._streets:
            self._indexer.refresh_street(place)
        note_references(store, streams, {n: origin.inputs[n] for n in self._changed_inputs})
        former.add(store, former.from_periods(store, self._with_new_periods))
        if self._update.staged:  # another source may have renamed some since it was built
            former.add(store, former.from_feed(store))

    def _changed_rows(self, name: str) -> Iterator[tuple[Any, ...]]:
        """The values by which the rows that are about to change were and will be found."""
        needs, stream = self._origin.inputs[name], self._update.streams[name]
        optional = (column for column in needs.optional if column in stream.table.columns)
        columns = list(dict.fromkeys((*needs.found_by, *needs.reads, *optional)))
        has_periods = needs.naming and EARLIER in stream.table.columns
        periods = ["virkningFra", EARLIER] if has_periods else []
        for old, new in pending_changes(
            self._store, stream, self._update.drafts, columns + periods
        ):
            if new and periods and former.may_have_new_names(name, old, new):
                self._with_new_periods.setdefault(name, []).append((new[needs.found_by[0]],))
            if not (old and new) or _differ(old, new, columns):
                if old and name not in self._changed_inputs:
                    self._changed_inputs.append(name)
                yield from {tuple(row[c] for c in needs.found_by) for row in (old, new) if row}

    def _rewrite(
        self, table: str, stale: IdSet, where: str, name_of: NameOf, changed: Record
    ) -> None:
        store, among = self._store, "IN (SELECT value FROM json_each(?))"
        join = self._origin.select(f"{where} AND {{id}} {among}", name_of)
        for page in map(as_json, stale.pages(PAGE)):
            stored = store.execute(f"SELECT {_COLUMNS} FROM {table} WHERE id {among}", [page])
            old = {address.id: address for address in map(Address._make, stored)}
            joined = finish(store.execute(join, [page]).fetchall())
            pairs = [(before, a) for a in joined if (before := old.pop(a.id, None)) != a]
            store.connection.executemany(f"DELETE FROM {table} WHERE id = ?", zip(old))
            self._update_rows(table, [(before, a) for before, a in pairs if before])
            new = (address for before, address in pairs if not before)
            bulk.insert(store, f"INSERT INTO {table} ({_COLUMNS})", new)
            for before, address in (*((gone, None) for gone in old.values()), *pairs):
                changed(before and before._asdict(), address and address._asdict())
            self._index_page()

    def _update_rows(self, table: str, pairs: Iterable[tuple[Address, Address]]) -> None:
        """Set only the columns that differ, as SQLite rewrites the indexes of all that are set."""
        by_columns = defaultdict(list)
        for old, new in pairs:
            differs = tuple(map(ne, old, new))
            by_columns[differs].append([*compress(new, differs), new.id])
        for differs, values in by_columns.items():
            changes = ", ".join(f"{name} = ?" for name in compress(Address._fields, differs))
            self._store.connection.executemany(f"UPDATE {table} SET {changes} WHERE id = ?", values)

    def _index_page(self) -> None:
        # Old spots first: a spot that moved by a hair has the same box in the index.
        for spot in dict.fromkeys((*self._old_spots, *self._new_spots)):
            self._indexer.refresh_entrance(spot)
        former.add(self._store, self._former_names)
        self._old_spots, self._new_spots, self._former_names = [], [], []

    def _address_changed(self, old: Row | None, new: Row | None) -> None:
        self._update.record(old, new)
        self._reindex(old, new)
        self._former_names += former.lost_name(old, new)
        if not (old and new) or old["access_id"] != new["access_id"]:
            self._entrances.add(row["access_id"] for row in (old, new) if row)

    def _reindex(self, old: Row | None, new: Row | None) -> None:
        if not (old and new) or _differ(old, new, _OF_STREET):
            self._streets.update((row["street"], row["postcode"]) for row in (old, new) if row)
        if not (old and new) or _differ(old, new, _SPOT):
            for row, spots in (old, self._old_spots), (new, self._new_spots):
                if row and row["lat"] is not None:
                    spots.append((row["access_id"], row["lat"], row["lon"]))


def _differ(old: Row, new: Row, columns: Iterable[str]) -> bool:
    return any(old[name] != new[name] for name in columns)
