"""Postcodes, municipalities and roads, which are few enough to keep in memory."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from store.addresses.rows import BARE
from store.addresses.search import area
from store.addresses.search.area import Municipality
from store.addresses.search.streets import alphabetical, postcodes_of_road
from store.addresses.search.words import Words, synonyms
from store.addresses.table.origins import DATAFORDELER
from store.addresses.text.spelling import name_key
from store.dawa.attributes import Dates, dates, local_time
from store.dawa.details import NO_DATES
from store.dawa.finding import MOST_HITS
from store.dawa.register import Register

T = TypeVar("T")


class Postcode(NamedTuple):
    number: str
    name: str | None
    is_a_firms: bool


class Road(NamedTuple):
    """The part of a named road that lies in one municipality."""

    municipality: str
    code: str
    name: str | None
    id: str | None
    road_id: str | None
    is_live: bool


class RoadDetails(NamedTuple):
    short_name: str | None = None
    status: int | None = None
    """DAR's."""
    road_status: int | None = None
    dates: Dates = NO_DATES


def municipalities(register: Register) -> dict[str, Municipality]:
    """A source that does not name them still has their codes."""

    def read() -> dict[str, Municipality]:
        if register.origin is DATAFORDELER:
            return area.municipalities(register.store)
        codes = register.store.execute("SELECT DISTINCT kommunekode FROM vejstykke")
        known = {code: Municipality(code) for (code,) in codes}
        return dict(sorted((known | area.municipalities(register.store)).items()))

    return register.remember(municipalities, read)


def postcodes(register: Register) -> dict[str, Postcode]:
    def read() -> dict[str, Postcode]:
        if register.origin is DATAFORDELER:
            sql = "postnr, navn, 0 FROM dar_postnummer WHERE status IN ('2', '3')"
        else:
            sql = f"nr, navn, {register.column('postnummer', 'stormodtager')} FROM postnummer"
        rows = register.store.execute(f"SELECT {sql} ORDER BY 1")
        return {nr: Postcode(nr, name, bool(is_firms)) for nr, name, is_firms in rows if nr}

    return register.remember(postcodes, read)


def municipalities_in(register: Register, postcode: str) -> list[str]:
    def read() -> list[str]:
        codes = set()
        for table in "addresses", BARE:
            # It skips through the index, from one municipality's first address to the next one's.
            query = (
                f"SELECT min(municipality_code) FROM {table}"
                " WHERE postcode = ? AND municipality_code > ?"
            )
            code = ""
            while code := register.store.value(query, [postcode, code]):
                codes.add(code)
        return sorted(codes)

    return register.remember((municipalities_in, postcode), read)


def postcodes_named(register: Register, name: str) -> list[str]:
    query = "SELECT postcode FROM address_streets WHERE key = ? AND street = ? ORDER BY 1"
    return [nr for (nr,) in register.store.execute(query, [name_key(name), name]) if nr]


def postcodes_of(register: Register, road: Road) -> list[str]:
    return postcodes_of_road(register.store, road.municipality, road.code) if road.is_live else []


def roads_in(register: Register, postcode: str) -> set[tuple[str, str]]:
    """The municipality and code of each road that has an entrance there."""
    query = " UNION ".join(
        f"SELECT DISTINCT municipality_code, road_code FROM {table} WHERE postcode = ?1"
        for table in ("addresses", BARE)
    )
    store = register.store
    return register.remember((roads_in, postcode), lambda: set(store.execute(query, [postcode])))


def roads(register: Register) -> list[Road]:
    """By municipality and code."""

    def read() -> list[Road]:
        store = register.store
        if register.origin is not DATAFORDELER:
            ids = ", ".join(register.column("vejstykke", n) for n in ("id", "navngivenvej_id"))
            sql = f"SELECT kommunekode, kode, navn, {ids}, 1 FROM vejstykke ORDER BY 1, 2"
            return list(map(Road._make, store.execute(sql)))
        # A named road's row holds its whole line, so a join would read a page for each.
        names = dict(store.execute("SELECT id_lokalId, vejnavn FROM dar_navngivenvej"))
        parts = store.execute(
            "SELECT kommune, vejkode, id_lokalId, navngivenVej, status IN ('2', '3')"
            " FROM dar_navngivenvejkommunedel WHERE kommune NOTNULL AND vejkode NOTNULL"
            " ORDER BY 1, 2, 5 DESC, 3"
        )
        return [
            Road(municipality, code, names.get(road_id), id_, road_id, is_live)
            for municipality, code, id_, road_id, is_live in parts
        ]

    return register.remember(roads, read)


def roads_from(register: Register, *start: str) -> list[Road]:
    """Those of a municipality, or with its code and their own."""
    every, end = roads(register), (*start[:-1], f"{start[-1]}\0")
    return every[bisect_left(every, start) : bisect_left(every, end)]


def roads_by_name(register: Register) -> dict[str, list[Road]]:
    """The names that are in force, in Danish order."""

    def read() -> dict[str, list[Road]]:
        found = defaultdict(list)
        for road in register.timed(roads(register)):
            if road.name and road.is_live:
                found[road.name].append(road)
        return {name: found[name] for name in sorted(found, key=lambda n: (alphabetical(n), n))}

    return register.remember(roads_by_name, read)


def road_details(register: Register, road: Road) -> RoadDetails:
    store = register.store
    if register.origin is not DATAFORDELER:
        names = (register.column("vejstykke", name) for name in ("adresseringsnavn", "oprettet"))
        query = f"SELECT {', '.join(names)} FROM vejstykke WHERE kommunekode = ? AND kode = ?"
        short_name, created = store.execute(query, road[:2]).fetchone()
        # Replication gives this time in UTC.
        return RoadDetails(
            short_name, None, None, Dates(local_time(f"{created}Z"), None, None, None)
        )
    table = "dar_navngivenvejkommunedel"
    short_name, road_status, status, *period = store.execute(
        f"SELECT v.vejadresseringsnavn, v.status + 0, {table}.status, {table}.virkningFra,"
        f" {register.column(table, 'earlier')} FROM {table}"
        " LEFT JOIN dar_navngivenvej AS v ON v.id_lokalId = navngivenVej"
        f" WHERE {table}.id_lokalId = ?",
        [road.id],
    ).fetchone()
    own = Dates(*map(local_time, dates(status, *period)))._replace(changed=None)
    return RoadDetails(
        short_name, int(status) if str(status).isdecimal() else None, road_status, own
    )


class Names(NamedTuple):
    """Texts to search among, as DAWA does in these short lists."""

    keys: Sequence[Any]
    bags: Sequence[str]

    @classmethod
    def of(cls, items: Iterable[T], text: Callable[[T], Sequence[str | None]]) -> "Names":
        bags = {item: f" {' '.join(synonyms(*text(item)))} " for item in items}
        return cls(list(bags), list(bags.values()))

    def fitting(self, words: Words, passes: Callable[[Any], object]) -> list[Any]:
        """Those that have every word. First come those with the most of theirs typed."""
        places: Iterable[int] = range(len(self.bags)) if words else ()
        for word in sorted(words, key=lambda word: -len(word.text)):
            needle, bags = word.needles[0], self.bags
            places = [place for place in places if needle in bags[place]]

        def rank(place: int) -> float:
            own = self.bags[place]
            typed = sum(own.count(word.needles[0]) for word in words)
            return -typed / math.log2(own.count(" "))

        best = (self.keys[place] for place in sorted(places, key=rank))
        return list(islice(filter(passes, best), MOST_HITS))
