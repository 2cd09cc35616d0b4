"""The indexes behind search, match and near: of streets and entrances, not of every address."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from store.addresses.rows import ADDRESSES, BARE, PAGE, Address
from store.addresses.table.origins import Origin
from store.addresses.text.spelling import ABBREVIATIONS, literal_key, name_key, tokens
from store.sqlite.connection import Database
from store.tables import quote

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
STREET_INDEXES = {
    "by_key": "(key, postcode)",
    "by_short_key": "(short_key) WHERE short_key IS NOT NULL",
    "by_postcode": "(postcode, key, short_key)",
    "by_city": "(city)",
}
LOCALITY_SEPARATOR = ", "

Place = tuple[str | None, str | None]
"""A street's name and a postcode."""
Entrance = tuple[str, float, float]
"""An access id, latitude and longitude."""


class Street(NamedTuple):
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


Survey = tuple[Street | None, set[Entrance]]
"""What the indexes should hold for one street in one postcode."""
_SURVEYED = "access_id, lat, lon, city, locality, municipality_code, road_code, street, postcode"


def everywhere(name_of: Callable[[str], str] = quote) -> str:
    """SQL for the addresses together with the entrances that have none."""
    columns = ", ".join(Address._fields)
    tables = (f"SELECT {columns} FROM {name_of(name)}" for name in (ADDRESSES.name, BARE))
    return f"({' UNION ALL '.join(tables)})"


def _searchable(text: str) -> str:
    words = tokens(text)
    return " ".join([*words, *(full for word in words for full in ABBREVIATIONS.get(word, ()))])


class Indexer:
    """`name_of` gives the SQL name of each table, so that it can work on staged ones."""

    def __init__(
        self, store: Database, origin: Origin, name_of: Callable[[str], str] = quote
    ) -> None:
        self._store = store
        self._streets, self._words, self._entrances = map(name_of, (STREETS, WORDS, ENTRANCES))
        self._tables = name_of(ADDRESSES.name), name_of(BARE)
        self._addresses = everywhere(name_of)
        self._short_name = origin.short_name_query(store, name_of)

    def surveys(self) -> Iterator[Survey]:
        """What the indexes should hold. Neighbours come together, which suits the R*Tree."""
        # The + has SQLite read the table in its own order and sort, not hop about by an index.
        rows = f"SELECT {_SURVEYED} FROM {self._addresses} ORDER BY +postcode, +street"
        with ExitStack() as held:
            with self._store.interruptible():
                copy = self._store.temporary("surveyed", f"CREATE TABLE {{}} AS {rows}")
                pages = self._store.pages(held.enter_context(copy), PAGE)
            for place, of_place in groupby(chain.from_iterable(pages), key=itemgetter(7, 8)):
                yield self._survey(place, list(of_place))

    def _survey(self, place: Place, rows: list[Any]) -> Survey:
        entrances = {row[:3] for row in rows if row[1] is not None}
        name, postcode = place
        if not (rows and name):
            return None, entrances
        city = min((row[3] for row in rows if row[3]), default=None)
        localities = LOCALITY_SEPARATOR.join(sorted({row[4] for row in rows if row[4]})) or None
        short = min(self._short_names(rows) - {name}, default=None)
        key, other_key = name_key(name), name_key(short) if short else literal_key(name)
        short_key = other_key if other_key != key else None
        return Street(name, postcode, city, localities, short, key, short_key), entrances

    def add(self, street: Street | None, entrances: Iterable[Entrance] = ()) -> None:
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
        """Each segment of the full-text index is one more place to look for every word."""
        command = f"INSERT INTO {self._words} ({self._words}, rank) VALUES (?, ?)"
        self._store.execute(command, ["optimize", None])
        self._store.execute(command, ["crisismerge", 2])  # so that later changes add few

    def refresh_street(self, place: Place) -> None:
        if not place[0]:
            return
        stored = self._store.execute(
            f"SELECT * FROM {self._streets} WHERE key = ? AND street = ? AND postcode IS ?",
            [name_key(place[0]), *place],
        ).fetchone()
        query = f"SELECT {_SURVEYED} FROM {self._addresses} WHERE street IS ? AND postcode IS ?"
        street, _ = self._survey(place, self._store.execute(query, place).fetchall())
        if stored and stored[1:] == street:
            return
        if stored:
            self._store.execute(f"DELETE FROM {self._streets} WHERE id = ?", stored[:1])
            self._store.execute(f"DELETE FROM {self._words} WHERE rowid = ?", stored[:1])
        self.add(street)

    def refresh_entrance(self, entrance: Entrance) -> None:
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
            f"SELECT s.*, w.* FROM {self._streets} AS s LEFT JOIN {self._words} AS w"
            " ON w.rowid = id"
        )
        sound = {s for row in stored if (s := Street(*row[1:8])).words() == row[8:]}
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

    def _short_names(self, rows: list[Any]) -> set[str]:
        if self._short_name is None:
            return set()
        one_per_road = {row[5:7]: row[0] for row in sorted(rows, key=itemgetter(0))}
        found = (self._store.value(self._short_name, [id_]) for id_ in one_per_road.values())
        return set(filter(None, found))
