"""The one address that a text means, and how sure that is."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from store.addresses.lookup import units
from store.addresses.lookup.gazetteer import Candidate, Gazetteer
from store.addresses.lookup.parse_text import Reading, has_telling_dash, readings
from store.addresses.lookup.result import Grade, Hit, Match, Typed
from store.addresses.rows import Address, in_street_order, label
from store.addresses.spelling import bare, tokens
from store.addresses.table.indexes import STREETS
from store.sqlite.connection import Database

LONGEST_TEXT = 500
_RIVAL_COST = 2  # a street this close could be the one meant, although another is closer


class _Guess(NamedTuple):
    grade: Grade
    address: Address | None

    @property
    def is_sure(self) -> bool:
        return self.grade in ("exact", "certain")


NONE = _Guess("none", None)


class Matcher:
    """It remembers street names, so make a new one when the register may have changed."""

    def __init__(self, store: Database) -> None:
        self._store = store
        self._gazetteer = Gazetteer(store)

    def match(self, text: str, entrance: bool = False, alternatives: int = 5) -> Match:
        """The address that a text means, or with `entrance` the house number."""
        grade, address = self._guess(text)
        if not address:
            return Match(grade)
        if entrance and address.access_id:
            name = address.street, address.number, None, None, *address[8:11]
            address = address._replace(
                id=address.access_id, label=label(*name), floor=None, door=None
            )
        is_sure = grade != "uncertain"
        access_id = address.access_id if is_sure else None
        hit = Hit(address, address, "current")
        return Match(grade, hit, None, access_id, (), is_sure, Typed())

    def _guess(self, text: str) -> _Guess:
        guess, doubted = NONE, None
        if len(text) > LONGEST_TEXT:
            return NONE
        for reading in readings(text, self._gazetteer.is_city, self._gazetteer.is_locality):
            found = self._match(reading, text)
            if found.address and has_telling_dash(text) and not _is_verbatim(found.address, text):
                return _Guess("uncertain", found.address)
            # If 12 A is a house, the A is not also a door of 12; and a floor is not a new number.
            if found.grade == "exact" or (found.is_sure and reading.before != doubted):
                return found
            if found.address and guess is NONE:
                guess, doubted = _Guess("uncertain", found.address), reading.before
        return guess

    def sure_id(self, text: str) -> str | None:
        """The id of an exact or certain match, if there is a register and it has one."""
        found = self._guess(text) if self._has_register else NONE
        return found.address.id if found.is_sure and found.address else None

    @cached_property
    def _has_register(self) -> bool:
        return self._store.exists(STREETS)

    def _match(self, reading: Reading, text: str) -> _Guess:
        candidates, place_fits = self._streets(reading)
        if not candidates:
            return NONE
        least = min(candidate.cost for candidate in candidates)
        best = [candidate for candidate in candidates if candidate.cost == least]
        houses = self._houses(best, reading.number)
        if exact := _labelled(houses, text):
            return _Guess("exact" if len(exact) == 1 else "uncertain", exact[0])

        meant = self._meant(houses, reading)
        rivals = [
            c for c in candidates if least < c.cost <= int(least) + _RIVAL_COST - (least >= 2)
        ]
        rival_houses = self._houses(rivals, reading.number) if least else []
        if not meant:
            anywhere = replace(reading, place=[])
            others = self._meant(rival_houses, reading) or self._meant(houses, anywhere)
            others = others or houses or rival_houses
            others = others or self._houses(best, reading.number, any_letter=True)
            return _Guess("uncertain", others[0]) if others else NONE
        is_sure = (
            len(meant) == 1
            and place_fits
            and all(candidate.sure for candidate in best)
            and not self._meant(rival_houses, reading)
            # With a typo, two names equally close leave it open which one lacks the number.
            and (least < 1 or len({candidate.street.key for candidate in best}) == 1)
        )
        return _Guess("certain" if is_sure else "uncertain", meant[0])

    def _streets(self, reading: Reading) -> tuple[list[Candidate], bool]:
        """The candidates, and whether they agree with all that the text says about the place."""
        gazetteer, postcode = self._gazetteer, reading.postcode
        spelled = gazetteer.spelled_so(reading, postcode)
        fitting = self._in_place(spelled, reading)
        if any(candidate.cost < 1 for candidate in fitting):
            return fitting, True
        if postcode and any(candidate.cost < 1 for candidate in spelled):
            return spelled, False
        misspelt = [*gazetteer.misspelt(reading, postcode), *spelled]
        if fitting := self._in_place(misspelt, reading):
            # A real street's name is as likely to be in the wrong town as to be a typo.
            return fitting, not gazetteer.exists_anywhere(reading)
        if postcode and not misspelt:
            misspelt = gazetteer.spelled_so(reading, None)
            misspelt = self._in_place(misspelt, reading) or misspelt
        return misspelt, False

    def _in_place(self, candidates: list[Candidate], reading: Reading) -> list[Candidate]:
        place, fits = tuple(reading.place), self._gazetteer.fits
        return [
            c for c in candidates if not place or fits(place, c.street.city, c.street.localities)
        ]

    def _houses(
        self, candidates: Sequence[Candidate], number: str, *, any_letter: bool = False
    ) -> list[Address]:
        digits = tokens(number)[0]
        numbers = "(number = ?2 OR number GLOB ?2 || '[A-Z]')" if any_letter else "number = ?2"
        query = f"SELECT * FROM addresses WHERE street = ?1 AND postcode IS ?3 AND {numbers}"
        places = dict.fromkeys(c.street[:2] for c in sorted(candidates, key=lambda c: c.cost))
        return [
            address
            for street, postcode in places
            for address in sorted(
                map(
                    Address._make,
                    self._store.execute(
                        query, [street, digits if any_letter else number, postcode]
                    ),
                ),
                key=in_street_order,
            )
        ]

    def _meant(self, houses: list[Address], reading: Reading) -> list[Address]:
        """Those that agree with the locality, floor and door, where the text gives them."""
        if place := tuple(reading.place):
            houses = [a for a in houses if self._gazetteer.fits(place, a.city, a.locality)]
        if not reading.unit:
            return houses
        entrances = groupby(houses, key=lambda address: (address.street, address.postcode))
        return [a for _, flats in entrances for a in units.fitting(list(flats), reading.unit)]


def _labelled(addresses: list[Address], text: str) -> list[Address]:
    """Those whose label the text is. Punctuation decides only between floor 1 and door 1."""
    plain = bare(text)
    found = [a for a in addresses if a.label and bare(a.label) == plain]
    # Floor 1, door 2 is not door 12.
    numbers = [word for word in tokens(text) if word.isdecimal()] if found else []
    found = [a for a in found if [w for w in tokens(a.label or "") if w.isdecimal()] == numbers]
    return [address for address in found if _is_verbatim(address, text)] or found


def _is_verbatim(address: Address, text: str) -> bool:
    return "".join((address.label or "").lower().split()) == "".join(text.lower().split())


_LETTER_APART = re.compile(r"^([^,]*,? [0-9]+), ([A-Za-z])(?=,|$)")
# A spreadsheet may write a house number as 4.0, and a postcode as 9.998.
_FORMATTED_NUMBER = re.compile(r"\A([0-9]{1,4})(?:[., \xa0]([0-9]{3}))?(?:[.,]00?)?\Z")
_NUMBER = re.compile(r"[0-9]{1,3}(?![0-9])")
_NUMBER_AFTER_WORD = re.compile(rf"[^\W\d]\W*{_NUMBER.pattern}")


def match_parts(matcher: Matcher, parts: Sequence[str]) -> Match:
    if len(parts) == 1:
        return matcher.match(parts[0])
    parts = [_FORMATTED_NUMBER.sub(r"\1\2", part) for part in parts]
    # A house number's letter often has a column of its own.
    found = matcher.match(_LETTER_APART.sub(r"\1\2", ", ".join(filter(None, parts))))
    return Match("uncertain", found.hit) if found.is_sure and _lacks_number(parts) else found


def _lacks_number(parts: Sequence[str]) -> bool:
    """Where the house number is left empty, a floor or a door would pass for it."""
    return any(
        not parts[place - 1]
        and _NUMBER.match(parts[place])
        and not _NUMBER_AFTER_WORD.search(" ".join(parts[:place]))
        and any(parts[:place])
        for place in range(1, len(parts))
    )
