"""The indexes behind search, match and near: of streets and entrances, not of every address."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from store.addresses.rows import ADDRESSES, BARE, DANGLING, ON_STREET, PAGE, Address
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
    # Here a street's addresses stand together, while in the table each is on a page of its own.
    "by_street": f"(street, postcode, {', '.join(ON_STREET)})",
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


_SURVEY = """SELECT street, postcode, city, locality, municipality_code, road_code, max(access_id)
    FROM {} WHERE +street > '' AND {} GROUP BY +street, +postcode, 3, 4, 5, 6"""
"""All that the index needs of a street. The + has SQLite sort, and not hop about by an index."""
_ENTRANCES_PER_PIECE = 50_000


def input_indexes(origin: Origin, streams: Streams) -> dict[str, dict[str, str]]:
    """The indexes of each of an origin's tables, by name."""
    indexes = {
        table: {
            f"by_{column}": f"({column}) WHERE {column} IS NOT NULL" for column in needs.indexes
        }
        for table, needs in origin.inputs.items()
    }
    roads, name, short = origin.roads
    if short in streams[roads].table.columns:
        indexes[roads]["abbreviated"] = f"({name}) WHERE {short} IS NOT {name}"
    return indexes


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

    def fill(self, report: Callable[[], object]) -> None:
        """Index every street and entrance, a piece at a time. The indexes must be empty."""
        store = self._store
        # Neighbours come together, which suits the R*Tree.
        spots = f"""SELECT lat, lat, lon, lon, access_id FROM {self._addresses}
            WHERE lat IS NOT NULL GROUP BY CAST(lat * 50 AS INTEGER), lon, lat, access_id"""
        with store.interruptible(report):
            with store.temporary("spots", f"CREATE TABLE {{}} AS {spots}") as copy:
                insert = f"INSERT INTO {self._entrances} SELECT NULL, * FROM {copy} WHERE rowid"
                count = store.value(f"SELECT max(rowid) FROM {copy}") or 0
                for after in range(0, count, _ENTRANCES_PER_PIECE):
                    with store.write():
                        last = after + _ENTRANCES_PER_PIECE
                        store.execute(f"{insert} BETWEEN ? AND ?", [after + 1, last])
            streets = self._every_street()
            while piece := list(islice(streets, PAGE)):
                with store.write():
                    for street in piece:
                        self._add_street(street)
        # Each segment of the full-text index is one more place to look for a word.
        command = f"INSERT INTO {self._words} ({self._words}, rank) VALUES (?, ?)"
        with store.write():
            store.execute(command, ["optimize", None])
            store.execute(command, ["crisismerge", 2])  # so that later changes add few

    def _every_street(self) -> Iterator[StreetRow]:
        """What the index of streets should hold. No query stays open between them."""
        survey = f"CREATE TABLE {{}} AS {_SURVEY.format(self._addresses, 1)}"
        with self._store.temporary("surveyed", survey) as copy:
            rows = chain.from_iterable(self._store.pages(copy, PAGE))
            yield from (self._street([*parts]) for _, parts in groupby(rows, itemgetter(0, 1)))

    def _street(self, parts: Sequence[Any]) -> StreetRow:
        """From the rows of `_SURVEY` for one street in one postcode."""
        entrance_by_road: dict[tuple[str, str], str] = {}
        for *_, municipality, road_code, access_id in parts:
            road = municipality, road_code
            entrance_by_road[road] = max(entrance_by_road.get(road, ""), access_id or "")
        (name, *_), (postcode, *_), cities, named, *_ = zip(*parts, strict=True)
        city = min(filter(None, cities), default=None)
        localities = LOCALITY_SEPARATOR.join(sorted({*filter(None, named)})) or None
        shorts = {self._store.value(self._short_name, [id_]) for id_ in entrance_by_road.values()}
        short = min(shorts - {name, None, ""}, default=None)
        key, other_key = name_key(name), name_key(short) if short else literal_key(name)
        short_key = other_key if other_key != key else None
        return StreetRow(name, postcode, city, localities, short, key, short_key)

    def _add_street(self, street: StreetRow) -> None:
        insert = f"INSERT INTO {self._streets} VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        id_ = self._store.execute(insert, street).lastrowid
        self._store.execute(
            f"INSERT INTO {self._words} (rowid, label, street_words, place_words)"
            " VALUES (?, ?, ?, ?)",
            [id_, *street.words()],
        )

    def refresh_street(self, place: StreetKey) -> None:
        """Make one street's entries agree with `addresses`."""
        if not (name := place[0]):
            return
        found = self._store.execute(
            f"SELECT * FROM {self._streets} WHERE key = ? AND street = ? AND postcode IS ?",
            [name_key(name), *place],
        )
        id_, *stored = found.fetchone() or [None]
        query = _SURVEY.format(self._addresses, "street = ? AND postcode IS ?")
        parts = self._store.execute(query, place).fetchall()
        street = self._street(parts) if parts else None
        if street and tuple(stored) == street:
            return
        if stored:
            self._store.execute(f"DELETE FROM {self._streets} WHERE id = ?", [id_])
            self._store.execute(f"DELETE FROM {self._words} WHERE rowid = ?", [id_])
        if street:
            self._add_street(street)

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
            insert = f"INSERT INTO {self._entrances} VALUES (NULL, ?2, ?2, ?3, ?3, ?1)"
            self._store.execute(insert, entrance)

    def faults(self) -> Iterator[str]:
        """Where the indexes differ from `addresses`."""
        expected = set(self._every_street())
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
