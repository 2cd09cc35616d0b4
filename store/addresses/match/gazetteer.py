"""The streets, current and former, that typed words can mean within some postcodes."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import count
from sys import intern
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from store.addresses.match.typos import WITHOUT_RINGS, Lexicon, lacks_only_rings
from store.addresses.text.spelling import LOOSE_COST, variants, with_slips
from store.sqlite.connection import Database
from store.tables import as_json

Scope = tuple[str, ...]
"""Postcodes. With none, it is the whole country."""

MOST_TYPOS = 3  # beyond two, only as a guess
MANY_LOOKUPS = 100  # after so many it pays to load a whole index, which one match should not
_RINGS_COST = 0.75
_SHORTEST_MISSPELT = 3


class StreetName(NamedTuple):
    """A street's current or former name in one postcode, with its key."""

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
    """Looks up street names by key, exactly or with typos, and caches what it reads."""

    def __init__(self, store: Database) -> None:
        self._store = store
        self._asked = count()
        self.streets = lru_cache(maxsize=1000)(self._streets)
        self._within = lru_cache(maxsize=2000)(self._names_within)
        self._lexicon = Lexicon(lambda: self._names, self.exists)

    def exists(self, key: str) -> bool:
        """Whether a street anywhere has or had this name."""
        if next(self._asked) > MANY_LOOKUPS:
            return key in self._every_name
        return bool(
            self._store.value(
                "SELECT EXISTS (SELECT 1 FROM address_streets WHERE key = ?1)"
                " OR EXISTS (SELECT 1 FROM address_streets WHERE short_key = ?1)"
                " OR EXISTS (SELECT 1 FROM address_former WHERE key = ?1)",
                [key],
            )
        )

    def spelled_so(self, words: tuple[str, ...], scope: Scope) -> list[Spelling]:
        """The names that need no typo assumed."""
        return [
            Spelling(cost + LOOSE_COST * all(street.key != key for street in streets), key, key)
            for key, cost in variants(words).items()
            if self.exists(key) and (streets := self.streets(key, scope))
        ]

    def misspelt(self, words: tuple[str, ...], scope: Scope) -> list[Spelling]:
        """The names within a few typos. Their digits must be right."""
        forms = [
            (form, cost)
            for typed, cost in variants(words).items()
            if scope or not cost
            for form in with_slips(typed)
            if len(form) >= _SHORTEST_MISSPELT
        ]
        if scope:
            found = [s for form in forms for s in _close(*form, self._within(scope), MOST_TYPOS)]
        else:  # among all the country's names, a third typo finds too many to be a guess
            found = [s for f in forms for some in self._alike(f[0]) for s in _close(*f, some, 2)]
            if forms and not found and forms[0][0].isalpha():
                found = _close(*forms[0], self._names, 2)
        digits = _digits("".join(words))
        best = {each.key: each for each in sorted(found, reverse=True)}
        return [each for each in best.values() if _digits(each.key) == digits]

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

    def _alike(self, typed: str) -> list[list[str]]:
        """One typo leaves the first two letters alone, or else the fourth to the sixth."""
        parts = (0, typed[:2]), (3, typed[2:5]), (3, typed[3:6]), (3, typed[4:7])
        return [self._names_by_part.get(part, []) for part in parts]

    def _streets(self, key: str, scope: Scope) -> list[StreetName]:
        within, postcodes = _within(scope)
        rows = self._store.execute(
            f"SELECT street, postcode, key FROM address_streets WHERE key = ?1 AND {within}"
            " UNION ALL SELECT street, postcode, key FROM address_streets"
            f" WHERE short_key = ?1 AND +{within} UNION ALL"
            f" SELECT DISTINCT NULL, postcode, key FROM address_former WHERE key = ?1 AND {within}",
            [key, postcodes],
        )
        return list(map(StreetName._make, rows))

    def _names_within(self, scope: Scope) -> list[str]:
        within, postcodes = _within(scope)
        rows = self._store.execute(
            f"SELECT key, short_key FROM address_streets WHERE {within}"
            f" UNION ALL SELECT DISTINCT key, NULL FROM address_former WHERE {within}",
            [None, postcodes],
        )
        return sorted({intern(key) for keys in rows for key in keys if key}, key=len)

    @cached_property
    def _every_name(self) -> set[str]:
        former = self._store.execute("SELECT DISTINCT key FROM address_former")
        return {*self._names, *(key for (key,) in former)}

    @cached_property
    def _names(self) -> list[str]:
        names: str | None = self._store.value(  # as one value, which is quicker to fetch
            "SELECT group_concat(key, ' ') FROM (SELECT DISTINCT key FROM address_streets UNION ALL"
            " SELECT DISTINCT short_key FROM address_streets WHERE short_key IS NOT NULL)"
        )
        return sorted((names or "").split(), key=len)

    @cached_property
    def _names_by_part(self) -> dict[tuple[int, str], list[str]]:
        names = defaultdict(list)
        for key in self._names:
            names[0, key[:2]].append(key)
            names[3, key[3:6]].append(key)
        return names


def _within(scope: Scope) -> tuple[str, str | None]:
    """A condition on the postcode, and its parameter ?2."""
    if len(scope) > 1:
        return "postcode IN (SELECT value FROM json_each(?2))", as_json(scope)
    return ("postcode = ?2", scope[0]) if scope else ("?2 IS NULL", None)


def _close(typed: str, cost: float, names: list[str], most: int) -> list[Spelling]:
    """`names` has the shortest first, so that only those of about the right length are tried."""
    start, end = (bisect_left(names, len(typed) + more, key=len) for more in (-most, most + 1))
    found = process.extract(
        typed, names[start:end], scorer=OSA.distance, score_cutoff=most, limit=None
    )
    plain = typed.translate(WITHOUT_RINGS)
    return [
        Spelling(cost + (_RINGS_COST if lacks_rings else edits), key, typed)
        for key, edits, _ in found
        if (lacks_rings := key.translate(WITHOUT_RINGS) == plain and lacks_only_rings(typed, key))
        or edits * 2 <= len(key)
    ]


def _digits(key: str) -> str:
    return "" if key.isalpha() else "".join(filter(str.isdecimal, key))
