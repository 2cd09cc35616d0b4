"""The addresses on given streets that fit the typed number, floor and door."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import msgspec

from store.addresses.rows import BARE, Address, as_address, as_entrance, in_street_order
from store.addresses.search.streets import Street
from store.addresses.search.words import Term, Terms, bag, joined, unit_bag
from store.sqlite.connection import Database
from store.tables import as_json

House = tuple[Street, str | None]

_ON = "a.street = s.value ->> 0 AND a.postcode IS s.value ->> 1"
_AT = f"{_ON} AND a.number IS s.value ->> 2"
_AT_HOUSES = f"FROM json_each(?1) AS s CROSS JOIN addresses AS a ON {_AT}"
_DWELLINGS = f"SELECT s.key, number, a.* {_AT_HOUSES}"
_SKETCH = "s.key, number, a.rowid, floor, door, locality, city, x"
_SKETCHES = f"SELECT {_SKETCH} {_AT_HOUSES}"
_WHOLE_STREETS = f"""SELECT {_SKETCH} FROM json_each(?1) AS s CROSS JOIN addresses AS a ON {_ON}
    ORDER BY CAST(number AS INTEGER), number, s.key"""
_COMPLETE = "SELECT a.* FROM json_each(?) CROSS JOIN addresses AS a ON a.rowid = value"
_ENTRANCES = f"""
    SELECT place, number, a.* FROM (
        SELECT s.key AS place, min(a.rowid) AS first {_AT_HOUSES} GROUP BY 1, a.access_id
    ) CROSS JOIN addresses AS a ON a.rowid = first
    UNION ALL SELECT s.key, number, a.* FROM json_each(?1) AS s CROSS JOIN {BARE} AS a ON {_AT}
"""
_HOUSES_PER_QUERY = 20
_MANY_TOWNS = 8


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


def _sketch(street: Street, row: Any) -> Address:
    """An address with no status, from the columns of `_SKETCH`."""
    _, number, rowid, floor, door, locality, city, x = row
    return as_address(
        (rowid, None, "", None, street.name, number, floor, door, locality, street.postcode, city,
         None, None, x, None, None, None)
    )  # fmt: skip


def completed(store: Database, addresses: Sequence[Address]) -> Sequence[Address]:
    """The addresses in the same order, with the whole row in place of each sketch."""
    if not (rowids := [a.id for a in addresses if not a.status]):
        return addresses
    rows = map(as_address, store.execute(_COMPLETE, [as_json(rowids)]).fetchall())
    return [a if a.status else next(rows) for a in addresses]


class HouseSearch:
    """Lists the houses on given streets, and the addresses in them that fit the typed words.

    With `sketches`, it gives addresses that have only the parts of their label and `x`, and their
    rowid as their id. Those come from the index, where a street's addresses stand together, while
    each whole row is on a page of its own. `completed` fetches the rest.
    """

    def __init__(
        self, store: Database, words: Terms, entrances: bool, sketches: bool = False
    ) -> None:
        self._store, self._words, self._entrances = store, words, entrances
        self._sketches = sketches and not entrances
        self._tables = ("addresses", BARE) if entrances else ("addresses",)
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
        return self._having(streets, "(floor GLOB ?2 OR door GLOB ?2)", [pattern])

    def along(self, streets: Sequence[Street], turns: int = 1) -> Iterator[list[Fit]]:
        """Like `at`, for every house on these streets."""
        if not self._sketches or len(streets) > _MANY_TOWNS:
            yield from self.at(self.numbered(streets), turns=turns)
            return
        wanted = as_json([(street.name, street.postcode) for street in streets])
        yield from self._fitting(self._store.execute(_WHOLE_STREETS, [wanted]), streets, False)

    def at(
        self, houses: Iterable[House], *, any_unit: bool = False, turns: int = 1
    ) -> Iterator[list[Fit]]:
        """The fitting addresses of each of these houses, in order.

        If `turns` streets share a page of results, only this one's share is fetched at first.
        """
        rest, size = iter(houses), math.ceil(_HOUSES_PER_QUERY / turns)
        query = _ENTRANCES if self._entrances else _SKETCHES if self._sketches else _DWELLINGS
        while some := list(islice(rest, size)):
            size = _HOUSES_PER_QUERY
            wanted = as_json([(street.name, street.postcode, number) for street, number in some])
            rows: Iterable[Any] = self._store.execute(query, [wanted])
            if self._entrances:
                rows = sorted(rows, key=itemgetter(0))
            yield from self._fitting(rows, [street for street, _ in some], any_unit)

    def _fitting(
        self, rows: Iterable[Any], streets: Sequence[Street], any_unit: bool
    ) -> Iterator[list[Fit]]:
        """From rows that begin with a place among the streets and a number."""
        for (place, _), group in groupby(rows, itemgetter(0, 1)):
            street, found = streets[place], []
            for row in group:
                if self._sketches:
                    address = _sketch(street, row)
                else:
                    address = as_address(row[2:])
                    address = as_entrance(address) if self._entrances else address
                if fit := self.fit(address, street, any_unit):
                    found.append(fit)
            if len(found) > 1:
                found.sort(key=lambda f: (f.misfit, f.skips_floor, in_street_order(f.address)))
            yield found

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
            for table in self._tables
        )
        rows = self._store.execute(
            f"SELECT * FROM ({' UNION '.join(each)})"
            " ORDER BY CAST(number AS INTEGER), number, place",
            [as_json([(street.name, street.postcode) for street in streets]), *values],
        )
        return ((streets[place], number) for place, number in rows)
