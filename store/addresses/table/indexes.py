"""The indexes behind search, match and near: of streets and entrances, not of every address."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from store.addresses.rows import ADDRESSES, BARE, DANGLING, PAGE, Address
from store.addresses.text.spelling import ABBREVIATIONS, literal_key, name_key, tokens
from store.projection.derived import Streams
from store.register.origin import Input, NameOf, Origin
from store.sqlite.connection import Database
from store.tables import as_json, quote

STREETS, WORDS, ENTRANCES = "address_streets", "address_streets_fts", "address_entrances"
FORMER, MOVED = "address_former", "address_references"
DEFINITIONS = {
    STREETS: "CREATE TABLE {} (id INTEGER PRIMARY KEY, street TEXT, postcode TEXT, city TEXT,"
    " localities TEXT, short_name TEXT, key TEXT, short_key TEXT)",
    WORDS: "CREATE VIRTUAL TABLE {} USING fts5(label, street_words, place_words, prefix='1 2 3')",
    ENTRANCES: "CREATE VIRTUAL TABLE {} USING rtree"
    "(id, min_lat, max_lat, min_lon, max_lon, +access_id)",
    BARE: ADDRESSES.create_sql("{}"),
    FORMER: "CREATE TABLE {} (id TEXT, access_id TEXT, street TEXT, number TEXT, floor TEXT,"
    " door TEXT, locality TEXT, postcode TEXT, city TEXT, key TEXT)",
    MOVED: "CREATE TABLE {} (stream TEXT, reference TEXT, key TEXT,"
    " PRIMARY KEY (stream, reference, key)) WITHOUT ROWID",
}
ADDRESS_INDEXES = {
    "by_entrance": "(access_id)",
    # It holds what a search tests and ranks by, so that only the rows of the best hits are read.
    "by_street": "(street, postcode, number, floor, door, locality, city, x)",
    "by_postcode": "(postcode, municipality_code)",
    "by_road_code": "(municipality_code, road_code)",
    "dangling": f"(id) WHERE {DANGLING}",
}
STREET_INDEXES = {
    "by_key": "(key, postcode)",
    "by_short_key": "(short_key) WHERE short_key IS NOT NULL",
    "by_postcode": "(postcode, key, short_key)",
    "by_city": "(city)",
}
LOCALITY_SEPARATOR = ", "

StreetKey = tuple[str | None, str | None]
"""A street's name and a postcode."""
Spot = tuple[str, float, float]
"""An access id, latitude and longitude."""


class StreetRow(NamedTuple):
    """A row of `address_streets`: one street in one postcode. The keys are those of `name_key`."""

    street: str
    postcode: str | None
    city: str | None
    localities: str | None
    short_name: str | None
    key: str
    short_key: str | None

    def words(self) -> tuple[str, str, str]:
        """Its row in the full-text index."""
        place = f"{self.localities or ''} {self.postcode or ''} {self.city or ''}".strip()
        street = f"{self.street} {self.short_name or ''}"
        return f"{self.street}, {place}", _searchable(street), _searchable(place)


Survey = tuple[StreetRow | None, set[Spot]]
"""What the indexes should hold for one street in one postcode."""
_SURVEYED = "access_id, lat, lon, city, locality, municipality_code, road_code, street, postcode"
_street_key = itemgetter(*map(_SURVEYED.split(", ").index, ("street", "postcode")))


def input_indexes(needs: Input) -> dict[str, str]:
    """The indexes of one of an origin's tables, by name."""
    return {f"by_{column}": f"({column}) WHERE {column} IS NOT NULL" for column in needs.indexes}


def everywhere(name_of: NameOf = quote) -> str:
    """SQL for the addresses together with the entrances that have none."""
    columns = ", ".join(Address._fields)
    tables = (f"SELECT {columns} FROM {name_of(name)}" for name in (ADDRESSES.name, BARE))
    return f"({' UNION ALL '.join(tables)})"


def affected(
    store: Database,
    needs: Input,
    changed: Iterable[Sequence[Any]],
    name_of: NameOf = quote,
) -> Iterator[str]:
    """The ids that depend on the rows with these values of `found_by`. Some may be repeated."""
    tables = {"dar_husnummer": name_of("dar_husnummer")}
    queries = {needs.affects.format(places=name_of(p), **tables) for p in ("addresses", BARE)}
    values = "WITH changed (a, b) AS (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
    rest = iter(changed)
    while page := list(islice(rest, PAGE)):
        found = store.execute(f"{values} {' UNION ALL '.join(queries)}", [as_json(page)])
        yield from (id_ for (id_,) in found.fetchall() if id_ is not None)


def _searchable(text: str) -> str:
    words = tokens(text)
    return " ".join([*words, *(full for word in words for full in ABBREVIATIONS.get(word, ()))])


class Indexer:
    """Writes and checks the indexes of streets and of entrances' positions.

    `name_of` gives the SQL name of each table, so that it can work on staged ones.
    """

    def __init__(
        self, store: Database, origin: Origin, streams: Streams, name_of: NameOf = quote
    ) -> None:
        self._store = store
        self._streets, self._words, self._entrances = map(name_of, (STREETS, WORDS, ENTRANCES))
        self._tables = name_of(ADDRESSES.name), name_of(BARE)
        self._addresses = everywhere(name_of)
        inputs = {name: name_of(name) for name in origin.inputs}
        self._short_name = origin.fit(origin.short_name, streams).format(**inputs)

    def surveys(self) -> Iterator[Survey]:
        """What the indexes should hold. Neighbours come together, which suits the R*Tree."""
        # The + has SQLite read the table in its own order and sort, not hop about by an index.
        rows = f"SELECT {_SURVEYED} FROM {self._addresses} ORDER BY +postcode, +street"
        with ExitStack() as held:
            with self._store.interruptible():
                copy = self._store.temporary("surveyed", f"CREATE TABLE {{}} AS {rows}")
                pages = self._store.pages(held.enter_context(copy), PAGE)
            for place, of_place in groupby(chain.from_iterable(pages), key=_street_key):
                yield self._survey(place, of_place)

    def _survey(self, place: StreetKey, rows: Iterable[Any]) -> Survey:
        name, postcode = place
        entrances, cities, named = set(), set(), set()
        entrance_by_road: dict[tuple[str, str], str] = {}
        for access_id, lat, lon, city, locality, municipality, road_code, _, _ in rows:
            if lat is not None:
                entrances.add((access_id, lat, lon))
            cities.add(city)
            named.add(locality)
            road = municipality, road_code
            entrance_by_road[road] = max(entrance_by_road.get(road, ""), access_id or "")
        if not (entrance_by_road and name):
            return None, entrances
        city = min(filter(None, cities), default=None)
        localities = LOCALITY_SEPARATOR.join(sorted(filter(None, named))) or None
        shorts = {self._store.value(self._short_name, [id_]) for id_ in entrance_by_road.values()}
        short = min(shorts - {name, None, ""}, default=None)
        key, other_key = name_key(name), name_key(short) if short else literal_key(name)
        short_key = other_key if other_key != key else None
        return StreetRow(name, postcode, city, localities, short, key, short_key), entrances

    def add(self, street: StreetRow | None, entrances: Iterable[Spot] = ()) -> None:
        if street:
            insert = f"INSERT INTO {self._streets} VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
            id_ = self._store.execute(insert, street).lastrowid
            self._store.execute(
                f"INSERT INTO {self._words} (rowid, label, street_words, place_words)"
                " VALUES (?, ?, ?, ?)",
                [id_, *street.words()],
            )
        self._store.connection.executemany(
            f"INSERT INTO {self._entrances} VALUES (NULL, ?2, ?2, ?3, ?3, ?1)", entrances
        )

    def compact(self) -> None:
        """Merge the full-text index's segments, since each is one more place to look for a word."""
        command = f"INSERT INTO {self._words} ({self._words}, rank) VALUES (?, ?)"
        self._store.execute(command, ["optimize", None])
        self._store.execute(command, ["crisismerge", 2])  # so that later changes add few

    def refresh_street(self, place: StreetKey) -> None:
        """Make one street's entries agree with `addresses`."""
        if not (name := place[0]):
            return
        found = self._store.execute(
            f"SELECT * FROM {self._streets} WHERE key = ? AND street = ? AND postcode IS ?",
            [name_key(name), *place],
        )
        id_, *stored = found.fetchone() or [None]
        query = f"SELECT {_SURVEYED} FROM {self._addresses} WHERE street IS ? AND postcode IS ?"
        street, _ = self._survey(place, self._store.execute(query, place))
        if street and tuple(stored) == street:
            return
        if stored:
            self._store.execute(f"DELETE FROM {self._streets} WHERE id = ?", [id_])
            self._store.execute(f"DELETE FROM {self._words} WHERE rowid = ?", [id_])
        self.add(street)

    def refresh_entrance(self, entrance: Spot) -> None:
        """Have an entry at this spot exactly if an address of the entrance is there."""
        wanted = self._store.value(
            f"SELECT 1 FROM {self._addresses} WHERE access_id = ? AND lat = ? AND lon = ?", entrance
        )
        # A spot that moved by a hair has the same box, so another address may need this entry.
        stored = self._store.execute(
            f"SELECT id, {self._address_at('e')} FROM {self._entrances} AS e WHERE access_id = ?1"
            " AND min_lat <= ?2 AND max_lat >= ?2 AND min_lon <= ?3 AND max_lon >= ?3",
            entrance,
        ).fetchall()
        for id_, is_needed in stored:
            if not is_needed:
                self._store.execute(f"DELETE FROM {self._entrances} WHERE id = ?", [id_])
        if wanted and not stored:
            self.add(None, [entrance])

    def faults(self) -> Iterator[str]:
        """Where the indexes differ from `addresses`."""
        expected = {street for street, _ in self.surveys() if street}
        stored = self._store.execute(
            f"SELECT label, street_words, place_words, {', '.join(StreetRow._fields)}"
            f" FROM {self._streets} LEFT JOIN {self._words} AS w ON w.rowid = id"
        )
        sound = {
            row
            for label, street_words, place_words, *own in stored
            if (row := StreetRow(*own)).words() == (label, street_words, place_words)
        }
        for street in expected ^ sound:
            yield f"{STREETS} {street.street} {street.postcode}: the entry is wrong or missing"
        unindexed = self._store.execute(
            f"SELECT access_id FROM {self._addresses} WHERE lat IS NOT NULL EXCEPT"
            f" SELECT e.access_id FROM {self._entrances} AS e WHERE {self._address_at('e')}"
            f" UNION SELECT access_id FROM {self._entrances} AS e WHERE NOT {self._address_at('e')}"
        )
        for (access_id,) in unindexed:
            yield f"{ENTRANCES} {access_id}: the entry is wrong or missing"

    def _address_at(self, entry: str) -> str:
        each = (
            f"EXISTS (SELECT 1 FROM {table} AS a WHERE a.access_id = {entry}.access_id"
            " AND lat BETWEEN min_lat AND max_lat AND lon BETWEEN min_lon AND max_lon)"
            for table in self._tables
        )
        return f"({' OR '.join(each)})"
