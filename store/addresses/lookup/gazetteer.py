"""The streets, current and former, that typed words can mean within some postcodes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from store.addresses.lookup.typos import WITHOUT_RINGS, Lexicon, lacks_only_rings
from store.addresses.spelling import LOOSE_COST, variants, with_slips
from store.sqlite.connection import Database
from store.tables import as_json

Scope = tuple[str, ...]
"""Postcodes. With none, it is the whole country."""

MOST_TYPOS = 3  # beyond two, only as a guess
_RINGS_COST = 0.75
_SHORTEST_MISSPELT = 3


class Street(NamedTuple):
    name: str | None
    """None for a name that only `address_former` has."""
    postcode: str | None
    key: str


class Spelling(NamedTuple):
    """A name that was perhaps meant."""

    cost: float
    """Typos, plus what it cost to read the words that way."""
    key: str
    typed: str


class Gazetteer:
    def __init__(self, store: Database) -> None:
        self._store = store
        self.exists = lru_cache(maxsize=50_000)(self._exists)
        self._within = lru_cache(maxsize=2000)(self._streets_within)
        self._lexicon = Lexicon(lambda: self._names, self.exists)
        self._named = lru_cache(maxsize=1000)(self._streets_named)

    def streets(self, key: str, scope: Scope) -> Sequence[Street]:
        return self._within(scope).get(key, ()) if scope else self._named(key)

    def spelled_so(self, words: tuple[str, ...], scope: Scope) -> list[Spelling]:
        """The names that need no typo assumed."""
        return [
            Spelling(cost + LOOSE_COST * all(street.key != key for street in streets), key, key)
            for key, cost in variants(words).items()
            if (streets := self.streets(key, scope))
        ]

    def misspelt(self, words: tuple[str, ...], scope: Scope) -> list[Spelling]:
        """The names within a few typos. Their digits must be right."""
        best: dict[str, Spelling] = {}
        digits = _digits("".join(words))
        for typed, cost in variants(words).items():
            if cost and not scope:
                continue
            for form in with_slips(typed):
                for key, edits in self._close_to(form, scope):
                    typos = _RINGS_COST if lacks_only_rings(form, key) else edits
                    found = Spelling(typos + cost, key, form)
                    if _digits(key) == digits:
                        best[key] = min(best.get(key, found), found)
        return list(best.values())

    def is_slip(self, spelling: Spelling, scope: Scope) -> bool:
        """Whether what was typed is close enough, and does not look like a name of its own."""
        _, key, typed = spelling
        # The register cuts its short names off anywhere, so their last letter proves nothing.
        is_short_name = all(street.key != key for street in self.streets(key, scope))
        return (
            lacks_only_rings(typed, key)
            or (is_short_name and typed == key[:-1])
            or self._lexicon.is_slip(typed, key, bool(scope))
        )

    def _close_to(self, typed: str, scope: Scope) -> list[tuple[str, int]]:
        if len(typed) < _SHORTEST_MISSPELT:
            return []
        if scope:
            return _close(typed, list(self._within(scope)), MOST_TYPOS)
        # One typo leaves the first two letters alone, or else the fourth to the sixth.
        parts = typed[:2], typed[2:5], typed[3:6], typed[4:7]
        alike = [name for part in parts for name in self._names_by_part.get(part, ())]
        # Among all the country's names, a third typo finds too many to be a guess.
        return _close(typed, alike, MOST_TYPOS - 1) or _close(typed, self._names, MOST_TYPOS - 1)

    def _exists(self, key: str) -> bool:
        return bool(
            self._store.value(
                "SELECT EXISTS (SELECT 1 FROM address_streets WHERE key = ?1)"
                " OR EXISTS (SELECT 1 FROM address_streets WHERE short_key = ?1)"
                " OR EXISTS (SELECT 1 FROM address_former WHERE key = ?1)",
                [key],
            )
        )

    def _streets_named(self, key: str) -> list[Street]:
        rows = self._store.execute(
            "SELECT street, postcode, key FROM address_streets WHERE key = ?1 OR short_key = ?1"
            " UNION ALL SELECT DISTINCT NULL, postcode, key FROM address_former WHERE key = ?1",
            [key],
        )
        return list(map(Street._make, rows))

    def _streets_within(self, scope: Scope) -> dict[str, list[Street]]:
        within = "postcode IN (SELECT value FROM json_each(?1))"
        streets: dict[str, list[Street]] = {}
        for name, postcode, key, short_key in self._store.execute(
            f"SELECT street, postcode, key, short_key FROM address_streets WHERE {within} UNION ALL"
            f" SELECT DISTINCT NULL, postcode, key, NULL FROM address_former WHERE {within}",
            [as_json(scope)],
        ):
            for spelling in filter(None, (key, short_key)):
                streets.setdefault(spelling, []).append(Street(name, postcode, key))
        return streets

    @cached_property
    def _names(self) -> list[str]:
        rows = self._store.execute(
            "SELECT DISTINCT key FROM address_streets UNION ALL"
            " SELECT DISTINCT short_key FROM address_streets WHERE short_key IS NOT NULL"
        )
        return [key for (key,) in rows]

    @cached_property
    def _names_by_part(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for key in self._names:
            names[key[:2]].append(key)
            names[key[3:6]].append(key)
        return names


def _close(typed: str, names: list[str], most: int) -> list[tuple[str, int]]:
    found = process.extract(typed, names, scorer=OSA.distance, score_cutoff=most, limit=None)
    return [
        (key, edits)
        for key, edits, _ in found
        if edits * 2 <= len(key) or key.translate(WITHOUT_RINGS) == typed
    ]


def _digits(key: str) -> str:
    return "" if key.isalpha() else "".join(filter(str.isdecimal, key))
