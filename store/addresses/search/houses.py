"""The addresses on given streets that fit the typed number, floor and door."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import msgspec

from store.addresses.rows import BARE, ON_STREET, Address, in_street_order, on_street
from store.addresses.search.streets import Street
from store.addresses.search.words import Term, Terms, bag, joined, unit_bag
from store.sqlite.connection import Database
from store.tables import as_json

House = tuple[Street, str | None]

_ON = "a.street = s.value ->> 0 AND a.postcode IS s.value ->> 1"
_AT = f"{_ON} AND a.number IS s.value ->> 2"
_OF_ENTRANCE = {"floor": "NULL", "door": "NULL", "status": "min(status)", "id": "access_id"}
# Roughly by how many different words the label has, and then by its letters.
_SHORTEST_FIRST = """ORDER BY (instr(street, ' ') > 0) + (instr(city, ' ') > 0)
        + ifnull(1 + (instr(locality, ' ') > 0), 0)
        + ifnull(floor != number, 0) + ifnull(door != number AND door IS NOT floor, 0),
    length(street) + length(city) + length(number) + ifnull(length(locality), 0)
        + ifnull(length(floor), 0) + ifnull(length(door), 0),
    CAST(number AS INTEGER), number, floor, door, place, id"""
_HOUSES_PER_QUERY = 20
_MANY_TOWNS = 8
_FIRST_PAGE = 20
_place = itemgetter(0)


class Fit(msgspec.Struct, gc=False):
    """An address that has the typed words, with how well its floor and door agree with them."""

    address: Address
    misfit: int
    """For floors and doors that were typed in part, out of order, or not at all its own."""
    untyped: int
    """How many of its floor and door were not typed."""
    skips_floor: bool
    rank: int = 0
    """It is the same for hits whose street and number fit alike. The lowest is best."""


@cache
def _select(on: str, entrances: bool) -> str:
    """SQL for what is on the streets in `?1`: a street's place there, its name, and `ON_STREET`."""
    instead = _OF_ENTRANCE if entrances else {}
    columns = ", ".join(f"{instead.get(name, f'a.{name}')} AS {name}" for name in ON_STREET)
    grouped = "GROUP BY s.key, access_id" if entrances else ""
    return " UNION ALL ".join(
        f"SELECT s.key AS place, street, {columns}"
        f" FROM json_each(?1) AS s CROSS JOIN {table} AS a ON {on} {grouped}"
        for table in _tables(entrances)
    )


def _tables(entrances: bool) -> tuple[str, ...]:
    return ("addresses", BARE) if entrances else ("addresses",)


class HouseSearch:
    """Lists the houses on given streets, and the addresses in them that fit the typed words."""

    def __init__(self, store: Database, words: Terms, entrances: bool) -> None:
        self._store, self._words, self._entrances = store, words, entrances
        self._known: dict[tuple[str | None, ...], tuple[list[Term], list[Term]]] = {}

    def number_word(self, street: Street) -> Term | None:
        """The first number that is not part of the street's name."""
        name = street.words
        for word in self._words:
            if word.is_number:
                if f" {word.text} " not in name:
                    return word
                name = name.replace(f" {word.text} ", " ", 1)
        return None

    def unexplained(self, street: Street) -> set[str]:
        """The typed words that are in neither the street's name nor its town's."""
        around = street.words + street.place
        return {word.text for word in self._words if not word.fits(around)}

    def may_be_on(self, street: Street) -> bool:
        """Whether the street can have a hit. An entrance can explain just one word more: its
        number.
        """
        if not self._entrances:
            return True
        left = self.unexplained(street)
        return len(left) < 2 and all(word.is_number for word in self._words if word.text in left)

    def numbered(self, streets: Sequence[Street], start: str = "") -> Iterator[House]:
        """The houses whose number begins so, in natural order."""
        if not start and len(streets) > _MANY_TOWNS:  # number 1 alone may fill the page
            yield from ((street, "1") for street in streets)
            yield from (
                (s, number) for s, number in self._having(streets, "1", []) if number != "1"
            )
        elif start:
            yield from self._having(streets, "number >= ?2 AND number < ?2 || '~'", [start])
        else:
            yield from self._having(streets, "1", [])

    def with_unit(self, streets: Sequence[Street], word: Term) -> Iterator[House]:
        """The houses with a floor or door that the word can be."""
        pattern = f"{word.text}{'*' if word.is_prefix else ''}"
        # With a bare parameter as its pattern, SQLite would compile the query each time.
        return self._having(streets, "(floor GLOB +?2 OR door GLOB +?2)", [pattern])

    def shortest(self, streets: Sequence[Street]) -> Iterator[list[Fit]]:
        """The fitting addresses on these streets, with the shortest labels first."""
        query = f"SELECT * FROM ({_select(_ON, self._entrances)}) {_SHORTEST_FIRST} LIMIT ?2, ?3"
        wanted = as_json([(street.name, street.postcode) for street in streets])
        rows = self._store.execute(query, [wanted, 0, _FIRST_PAGE]).fetchall()
        yield self._fitting(rows, streets)
        if len(rows) == _FIRST_PAGE:
            rest = self._store.execute(query, [wanted, _FIRST_PAGE, -1])
            while rows := rest.fetchmany(_FIRST_PAGE):
                yield self._fitting(rows, streets)

    def at(
        self, houses: Iterable[House], *, any_unit: bool = False, turns: int = 1
    ) -> Iterator[list[Fit]]:
        """The fitting addresses of each of these houses, in order.

        If `turns` streets share a page of results, only this one's share is fetched at first.
        """
        rest, size = iter(houses), math.ceil(_HOUSES_PER_QUERY / turns)
        query = _select(_AT, self._entrances)
        while some := list(islice(rest, size)):
            size, streets = _HOUSES_PER_QUERY, [street for street, _ in some]
            wanted = as_json([(street.name, street.postcode, number) for street, number in some])
            rows: Iterable[Any] = self._store.execute(query, [wanted])
            for _, house in groupby(sorted(rows, key=_place) if self._entrances else rows, _place):
                found = self._fitting(house, streets, any_unit)
                if len(found) > 1:
                    found.sort(key=lambda f: (f.misfit, f.skips_floor, in_street_order(f.address)))
                yield found

    def _fitting(
        self, rows: Iterable[Any], streets: Sequence[Street], any_unit: bool = False
    ) -> list[Fit]:
        found = []
        for row in rows:
            street = streets[row[0]]
            if fit := self.fit(on_street(street.name, street.postcode, row[2:]), street, any_unit):
                found.append(fit)
        return found

    def fit(self, address: Address, street: Street, any_unit: bool = False) -> Fit | None:
        """How well an address fits, or None unless every typed word is one of its own."""
        key = street.words, address.locality, address.postcode, address.city
        if not (known := self._known.get(key)):
            place = bag(address.locality, address.postcode, address.city)
            known = self._known[key] = self._sort_words(street, place)
        left, units = known
        if left and not any_unit:
            own = unit_bag(address.number, address.floor, address.door)
            for word in left:
                if not word.fits(own):
                    return None
        if not units:
            return Fit(address, 0, bool(address.floor) + bool(address.door), False)
        units, misfit, untyped = list(units), 0, []
        for part in joined(address.floor), joined(address.door):
            fitting = [w for w in units if w.text == part] or [
                w for w in units if w.is_prefix and part.startswith(w.text)
            ]
            untyped.append(bool(part and not fitting))
            if fitting:
                misfit += 2 * (fitting[0].text != part) + (fitting[0] is not units[0])
                units.remove(fitting[0])
        return Fit(address, misfit + 4 * len(units), sum(untyped), untyped[0])

    def _sort_words(self, street: Street, place: str) -> tuple[list[Term], list[Term]]:
        """Those that street and town do not explain, and those that are meant as floor or door."""
        left, units, number, is_in_town = [], [], self.number_word(street), False
        for word in self._words:
            in_street, in_place = word.fits(street.words), word.fits(place)
            if not in_street and not in_place:
                left.append(word)
            if word is number:
                number, is_in_town = None, False
            elif not word.is_unit and (in_street or in_place):
                is_in_town = in_place
            elif not (in_street and number) and not (in_place and is_in_town):
                units.append(word)
        return left, units

    def _having(self, streets: Sequence[Street], where: str, values: list[str]) -> Iterator[House]:
        each = (
            f"SELECT DISTINCT s.key AS place, number FROM json_each(?1) AS s"
            f" CROSS JOIN {table} AS a ON {_ON} WHERE {where}"
            for table in _tables(self._entrances)
        )
        rows = self._store.execute(
            f"SELECT * FROM ({' UNION '.join(each)})"
            " ORDER BY CAST(number AS INTEGER), number, place",
            [as_json([(street.name, street.postcode) for street in streets]), *values],
        )
        return ((streets[place], number) for place, number in rows)
