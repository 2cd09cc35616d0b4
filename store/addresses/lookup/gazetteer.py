"""Which streets a reading can mean, and how well its place fits each of them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from store.addresses.lookup.parse_text import Reading
from store.addresses.spelling import (
    ABBREVIATIONS,
    LOOSE_COST,
    key_of,
    name_key,
    tokens,
    variants,
    with_slips,
)
from store.addresses.table.indexes import LOCALITY_SEPARATOR, Street
from store.sqlite.connection import Database

MOST_TYPOS = 3  # beyond two, only as a guess
DROPPED_WORDS = 2.5  # so that a whole line with two typos beats its own last words
_SHORTEST_MISSPELT = 3
# Words that tell one street from its neighbour, and so are never a typo or part of a person's name.
_CONTRASTS = ("vest", "øst", "nord", "nør", "sønd", "syd", "lille", "store", "gam", "ny")
_QUALIFIERS = {
    *(word for short, full in ABBREVIATIONS.items() for word in (short, *full)),
    *("ny", "vester", "vestre", "oester", "oestre", "oevre", "indre", "ydre"),
}
_ENDINGS = ("vej", "gade", "alle", "vænget", "parken", "stræde")
_WITHOUT_RINGS = str.maketrans("æøå", "aoa")
_STREETS = f"SELECT {', '.join(Street._fields)} FROM address_streets"


class Candidate(NamedTuple):
    street: Street
    cost: float
    """Typos, plus what it cost to read the words that way."""
    sure: bool
    """False if the name is too far from what was typed for more than a guess."""


class Gazetteer:
    def __init__(self, store: Database) -> None:
        self._store = store
        self.fits = lru_cache(maxsize=50_000)(self._fits)

    def is_city(self, key: str) -> bool:
        return key in self._cities

    def is_locality(self, key: str) -> bool:
        return key in self._localities

    def spelled_so(self, reading: Reading, postcode: str | None) -> list[Candidate]:
        """The streets that need no typo assumed."""
        costs: dict[str, tuple[float, bool]] = {}
        for start in range(len(reading.before)):
            dropped, sure = self._cost_of_start(reading, start)
            for key, cost in variants(reading.before[start:]).items():
                costs.setdefault(key, (cost + dropped, sure))
        return self._candidates(costs, postcode)

    def misspelt(self, reading: Reading, postcode: str | None) -> list[Candidate]:
        """The streets within a few typos. A name with digits must be spelled right."""
        costs: dict[str, tuple[float, bool]] = {}
        names = self._names_near(reading)
        has_choice = reading.after_addressee or names is not None
        starts = range(len(reading.before)) if has_choice else [reading.line_start]
        for start in starts:
            words = reading.before[start:]
            if start < reading.line_start or any(word.isdecimal() for word in words):
                continue
            dropped, sure = self._cost_of_start(reading, start)
            for typed, cost in variants(words).items():
                if len(typed) < _SHORTEST_MISSPELT or (cost and names is None):
                    continue
                for key, edits in self._close_to(typed, names):
                    found = edits + cost + dropped, sure and _is_slip(typed, key, edits, names)
                    costs[key] = min(costs.get(key, found), found)
        return self._candidates(costs, postcode)

    def exists_anywhere(self, reading: Reading) -> bool:
        query = "SELECT 1 FROM address_streets WHERE key = ?"
        return bool(self._store.value(query, [key_of(reading.before[reading.line_start :])]))

    def _cost_of_start(self, reading: Reading, start: int) -> tuple[float, bool]:
        """Words left over on the street's own line may be part of a name that we do not have."""
        if start <= reading.line_start:
            return 0, True
        is_sure = reading.after_addressee and reading.before[start - 1] not in _QUALIFIERS
        return DROPPED_WORDS + start / 100, is_sure

    def _close_to(self, typed: str, names: Sequence[str] | None) -> list[tuple[str, int]]:
        # Among all the country's names, a third typo finds too many to be a guess.
        cutoff = MOST_TYPOS if names is not None else MOST_TYPOS - 1
        found: list[tuple[str, int]] = []
        for form in with_slips(typed):
            lengths = range(len(form) - cutoff, len(form) + cutoff + 1)
            for choices in (
                [names] if names is not None else map(self._names_by_length.get, lengths)
            ):
                close = process.extract(
                    form, choices or (), scorer=OSA.distance, score_cutoff=cutoff, limit=None
                )
                found += [(key, edits) for key, edits, _ in close if edits * 2 <= len(key)]
            if names is None and any(edits <= 1 for _, edits in found):
                break  # going through the whole country again would find nothing closer
        return found

    def _candidates(
        self, costs: dict[str, tuple[float, bool]], postcode: str | None
    ) -> list[Candidate]:
        keys, marks = list(costs), ", ".join("?" * len(costs))
        where = "AND postcode = ?" if postcode else ""
        parameters = [*keys, *filter(None, [postcode])]
        found = []
        for column, extra in ("key", 0), ("short_key", LOOSE_COST):
            query = f"{_STREETS} WHERE {column} IN ({marks}) {where}"
            for street in map(Street._make, self._store.execute(query, parameters)):
                cost, sure = costs[getattr(street, column)]
                found.append(Candidate(street, cost + extra, sure))
        best = {c.street: c for c in sorted(found, key=lambda candidate: -candidate.cost)}
        return list(best.values())

    def _fits(self, typed: tuple[str, ...], city: str | None, localities: str | None) -> bool:
        """Whether the words after the number name this town, one of its localities, or both."""
        towns = _town_keys(city) if city else set()
        parts = (
            {name_key(name) for name in localities.split(LOCALITY_SEPARATOR)}
            if localities
            else set()
        )
        names = towns | parts | {part + town for part in parts for town in towns}
        spellings = variants(typed)
        if not names.isdisjoint(spellings):
            return True
        # Odense V is no typo for Odense C.
        if any(self.is_city(key) for key in spellings):
            return False
        key = key_of(typed)
        if key.translate(_WITHOUT_RINGS) in {name.translate(_WITHOUT_RINGS) for name in names}:
            return True
        if len(typed[-1]) <= 2 and typed[-1:] != tuple(tokens(city or "")[-1:]):
            return False
        return any(OSA.distance(key, name) <= len(name) // 6 for name in names)

    def _names_near(self, reading: Reading) -> list[str] | None:
        """The street keys in the postcode or town that the text gives, if it gives one."""
        column, values = "postcode", list(filter(None, [reading.postcode]))
        if not values:
            endings = (key_of(reading.place[start:]) for start in range(len(reading.place)))
            column, values = "city", next(filter(None, map(self._cities.get, endings)), [])
        query = f"SELECT key, short_key FROM address_streets WHERE {column} = ?"
        rows = (keys for value in values for keys in self._store.execute(query, [value]))
        return [key for keys in rows for key in keys if key] if values else None

    @cached_property
    def _names_by_length(self) -> dict[int, list[str]]:
        names = defaultdict(list)
        for (key,) in self._store.execute(
            "SELECT key FROM address_streets"
            " UNION SELECT short_key FROM address_streets WHERE short_key IS NOT NULL"
        ):
            names[len(key)].append(key)
        return dict(names)

    @cached_property
    def _cities(self) -> dict[str, list[str]]:
        cities: dict[str, list[str]] = {}
        for (city,) in self._store.execute("SELECT DISTINCT city FROM address_streets"):
            for key in _town_keys(city) if city else ():
                cities.setdefault(key, []).append(city)
        return cities

    @cached_property
    def _localities(self) -> set[str]:
        rows = self._store.execute("SELECT DISTINCT localities FROM address_streets")
        return {
            name_key(name) for (names,) in rows if names for name in names.split(LOCALITY_SEPARATOR)
        }


def _town_keys(city: str) -> set[str]:
    """Odense C is also just Odense, and Viby Sjælland just Viby."""
    words = tokens(city)
    is_district = len(words) > 1 and (len(words[-1]) <= 3 or words[-1].endswith(("sj", "land")))
    keys = {key_of(words), key_of(words[:-1] if is_district else words)}
    return keys | {key.replace("sjælland", "sj").replace("københavn", "copenhagen") for key in keys}


def _is_slip(typed: str, key: str, edits: int, names_nearby: object) -> bool:
    """Whether `typed` is close enough to be `key` misspelt, and not another street's name."""
    starts = {word for word in _CONTRASTS for name in (typed, key) if name.startswith(word)}
    if len(starts) > 1 and starts != {"nord", "nør"}:
        return False
    ending = next((end for end in _ENDINGS if typed.endswith(end) and key.endswith(end)), "")
    # Lindevej is two letters from Kildevej, and looks no more misspelt.
    is_short = len(key) < 8 or (ending and (len(key) - len(ending) < 6 or not names_nearby))
    return edits <= (0 if len(key) < 4 else 1 if is_short else 2)
