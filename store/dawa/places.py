"""Postcodes, municipalities and roads, which are few enough to keep in memory."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from store.addresses.rows import BARE
from store.addresses.search.streets import in_danish_order, postcodes_of_road
from store.addresses.text.spelling import name_key
from store.dawa.connection import RegisterConnection
from store.register.reader import Municipality, Postcode, Road

_FEW_NAMES = 1000


def municipalities(register: RegisterConnection) -> dict[str, Municipality]:
    """By code, in order."""

    def read() -> dict[str, Municipality]:
        return dict(sorted({each.code: each for each in register.reader.municipalities()}.items()))

    return register.cached(municipalities, read)


def postcodes(register: RegisterConnection) -> dict[str, Postcode]:
    """By number, in order."""
    read = register.reader.postcodes
    return register.cached(postcodes, lambda: {p.number: p for p in read() if p.number})


def municipalities_in(register: RegisterConnection, postcode: str) -> list[str]:
    """The codes of the municipalities that have an entrance in the postcode."""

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

    return register.cached((municipalities_in, postcode), read)


def postcodes_named(register: RegisterConnection, name: str) -> list[str]:
    """The postcodes that have a street of this name."""
    query = "SELECT postcode FROM address_streets WHERE key = ? AND street = ? ORDER BY 1"
    return [nr for (nr,) in register.store.execute(query, [name_key(name), name]) if nr]


def postcodes_of(register: RegisterConnection, road: Road) -> list[str]:
    return postcodes_of_road(register.store, road.municipality, road.code) if road.is_live else []


def roads_in(register: RegisterConnection, postcode: str) -> set[tuple[str, str]]:
    """The municipality and code of each road that has an entrance there."""
    query = " UNION ".join(
        f"SELECT DISTINCT municipality_code, road_code FROM {table} WHERE postcode = ?1"
        for table in ("addresses", BARE)
    )
    store = register.store
    return register.cached((roads_in, postcode), lambda: set(store.execute(query, [postcode])))


def roads(register: RegisterConnection) -> list[Road]:
    """By municipality and code."""
    return register.cached(roads, register.reader.roads)


def roads_from(register: RegisterConnection, *start: str) -> list[Road]:
    """The roads of a municipality, given its code, or those with one road code, given both."""
    every, end = roads(register), (*start[:-1], f"{start[-1]}\0")
    return every[bisect_left(every, start) : bisect_left(every, end)]


def roads_named(register: RegisterConnection, name: str) -> list[Road]:
    """The live roads of this name. Only a name that has any is remembered."""
    known = register.cached(roads_named, dict[str, list[Road]])
    if name not in known and name and (found := register.reader.roads_named(name)):
        known[name] = found
    return known.get(name, [])


def road_names(register: RegisterConnection) -> Iterator[str]:
    """The names of live roads, in Danish order. A first page does not wait for all the roads."""

    def in_order() -> list[str]:
        register.take_time()
        return in_danish_order(register.reader.road_names())

    def by_name() -> dict[str, list[Road]]:
        found = defaultdict(list)
        for road in register.timed(roads(register)):
            if road.name and road.is_live:
                found[road.name].append(road)
        register.cached(roads_named, dict[str, list[Road]]).update(found)
        return found

    names = register.cached(road_names, in_order)
    yield from (name for name in names[:_FEW_NAMES] if roads_named(register, name))
    if rest := names[_FEW_NAMES:]:
        yield from filter(register.cached((roads_named, "all"), by_name).__contains__, rest)
