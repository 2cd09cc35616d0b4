"""Searching by text for the API: our own search, kept within a filter and put in DAWA's orders."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any, TypeVar

from rapidfuzz.distance import Levenshtein

from store.addresses.match.matcher import Matcher
from store.addresses.rows import Address, as_entrance, in_street_order, natural
from store.addresses.search import Searcher, SearchHit, first_of, past
from store.addresses.search.area import Area
from store.addresses.search.words import Terms, as_typed, bag, joined, loosely, synonyms, unit_bag
from store.dawa.connection import RegisterConnection
from store.dawa.listing import AddressDetails, Filter, area_of, passing, retired

A = TypeVar("A")
T = TypeVar("T")

MOST_HITS = 1000
_RANKED, _FEW_RANKED = 200, 20
_FEW_STREETS = 10
_FIRST_LETTERS = 8
_MOST_REMEMBERED = 10_000


class Finder:
    """Searches for streets, entrances or dwellings that pass one request's filter."""

    def __init__(self, register: RegisterConnection, wanted: Filter) -> None:
        self._register, self._wanted = register, wanted
        self._area = area_of(register, wanted)
        self._searcher = self._searcher_in(self._area)

    def of_dwellings(self) -> None:
        """Go on from entrances to dwellings, with the streets that have been found."""
        self._wanted.entrances = self._searcher.entrances = False

    def streets(self, text: str, caret: int | None, limit: int, fuzzy: bool) -> list[str]:
        """The names of the streets that a text begins, the likeliest first."""
        words = tuple(as_typed(text, True, caret))
        # Everyone's first letters are the same few thousand, and have the most streets to rank.
        if len(text) <= _FIRST_LETTERS and self._area.is_everywhere and not self._wanted.shapes:
            known = self._register.cached(Finder, dict[Any, list[str]])
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            if (key := (words, limit, fuzzy)) not in known:
                known[key] = self._streets(text, words, limit, fuzzy)
            return known[key]
        return self._streets(text, words, limit, fuzzy)

    def _streets(self, text: str, words: Terms, limit: int, fuzzy: bool) -> list[str]:
        choices: list[Iterable[str]] = [self._searcher.names(words)]
        if fuzzy and not any(map(str.isdigit, text)):
            choices.append(_lazily(self._searcher.misspelt_names, text))
        names = first_of(map(self._in_shapes, choices))
        return list(islice(names, limit))

    def suggestions(
        self, text: str, caret: int | None, limit: int, fuzzy: bool
    ) -> list[AddressDetails]:
        """The hits for `/autocomplete`, ordered by how well each part fits and then along the
        street.
        """
        words = as_typed(text, True, caret)
        choices: list[Iterable[SearchHit]] = [self._searcher.exact(words, self._wanted.entrances)]
        if fuzzy:
            ways = (
                self._searcher.loose,
                self._formerly,
                self._searcher.misspelt,
                self._meant,
                self._searcher.nearest,
            )
            choices += (_lazily(way, text) for way in ways)
        hits = first_of(map(self._passing, choices))
        if not self._wanted.entrances:
            ranked = sorted(_leading(hits, limit), key=_by_cost)
            hits = chain(ranked, hits)
        return list(islice(self._passing_details((hit.address for hit in hits), False), limit))

    def listed(
        self, text: str, completing: bool, fuzzy: bool, in_full: bool
    ) -> Iterator[AddressDetails]:
        """The hits for `q`, by the share of their words that were typed, and then by label."""
        words, searcher = as_typed(text, completing), self._searcher
        exact = chain(searcher.exact(words, True), _lazily(self._retired, words))
        choices: list[Iterable[SearchHit]] = [exact, _lazily(self._by_former_name, words)]
        if not fuzzy and not completing:
            choices.append(_lazily(self._meant, text))
        rest = (hit.address for hit in first_of(map(self._passing, choices)))
        best = list(islice(rest, _FEW_RANKED))
        if searcher.streets_tried <= _FEW_STREETS:  # among many, one order is as good as another
            best += islice(rest, _RANKED - len(best))
        found = chain(sorted(best, key=_relevance(text, words)), rest)
        return self._passing_details(
            self._guesses(text) if fuzzy and not best else islice(found, MOST_HITS), in_full
        )

    def _guesses(self, text: str) -> Iterator[Address]:
        searcher, typed = self._searcher, text.lower()
        seen: set[str] = set()
        ways = searcher.loose, self._formerly, searcher.misspelt, self._meant
        good = (_lazily(way, text) for way in ways)
        for hits in first_of(map(self._passing, good)), self._passing(searcher.nearest(text)):
            pool = [hit for hit in islice(hits, _RANKED) if hit.address.id not in seen]
            seen.update(hit.address.id for hit in pool)
            yield from sorted(
                (hit.address for hit in pool),
                key=lambda a: (_edits(a, typed), _by_label(a)),
            )

    def _meant(self, text: str) -> list[SearchHit]:
        """The address that `match` is sure of, where DAWA would find nothing."""
        found = self._register.cached_reader(Matcher).match(
            text, self._wanted.entrances, alternatives=0
        )
        return [SearchHit(found.address, 0, 0)] if found.is_sure and found.address else []

    def _formerly(self, text: str) -> Iterator[SearchHit]:
        return self._by_former_name(loosely(text, plain_letters=True))

    def _by_former_name(self, words: Terms) -> Iterator[SearchHit]:
        """Today's addresses that once had the words, or have that id. DAWA would find nothing."""
        store, id_ = self._register.store, "-".join(word.typed for word in words)
        hits = past.by_id(store, id_) if past.UUID.fullmatch(id_) else past.by_name(store, words)
        found: Iterable[Address] = (hit.address for hit in hits if hit.state != "retired")
        if self._wanted.entrances:
            found = {each.id: each for each in map(as_entrance, found)}.values()
        return (SearchHit(address, 0, 0) for address in found)

    def _retired(self, words: Terms) -> Iterator[SearchHit]:
        if not self._wanted.with_retired:
            return
        long = [word for word in words if not word.is_unit]
        streets = next(self._searcher_in(Area()).streets.fitting(long, MOST_HITS), [])
        gone = (hit.name.street or "" for hit in past.by_name(self._register.store, words))
        names = sorted({*(street.name for street in streets), *gone}) if long else []
        for a in (
            retired(self._register, self._wanted.entrances, {"street": names}) if names else ()
        ):
            own = bag(a.street, a.locality, a.postcode, a.city)
            own += unit_bag(a.number, a.floor, a.door)
            if all(word.fits(own) for word in words):
                yield SearchHit(a, 0, 0)

    def _in_shapes(self, names: Iterable[str]) -> Iterable[str]:
        if not self._wanted.shapes:
            return names
        query = "SELECT * FROM addresses WHERE street = ?"
        rows = (map(Address._make, self._register.store.execute(query, [name])) for name in names)
        inside = (next(filter(self._wanted.passes_row, some), None) for some in rows)
        return (address.street for address in inside if address and address.street)

    def _passing(self, hits: Iterable[SearchHit]) -> Iterator[SearchHit]:
        return (hit for hit in hits if self._wanted.passes_row(hit.address))

    def _passing_details(
        self, addresses: Iterable[Address], in_full: bool
    ) -> Iterator[AddressDetails]:
        return passing(self._register, self._wanted, addresses, in_full)

    def _searcher_in(self, area: Area) -> Searcher:
        register = self._register
        return Searcher(register.store, area, register.memory, entrances=self._wanted.entrances)


def _lazily(find: Callable[[A], Iterable[T]], argument: A) -> Iterator[T]:
    yield from find(argument)


def _leading(hits: Iterator[SearchHit], limit: int) -> list[SearchHit]:
    """Enough hits that no later one can be among the best."""
    taken = list(islice(hits, limit))
    for hit in islice(hits, _RANKED):
        taken.append(hit)
        if hit.rank != taken[-2].rank:
            break
    return taken


def _by_cost(hit: SearchHit) -> tuple[object, ...]:
    a = hit.address
    *along_street, _status, _id = in_street_order(a)
    return hit.rank, hit.cost, a.street, along_street, a.postcode or ""


def _relevance(text: str, words: Terms) -> Callable[[Address], tuple[object, ...]]:
    """DAWA's text rank: the weight of the words that were typed, against how many there are."""
    typed = text.lower()

    @cache
    def weight(own: frozenset[str]) -> int:
        return sum(word.fits(f" {each} ") for each in own for word in words)

    @cache
    def around(name: str, village: str, *postal: str) -> tuple[float, frozenset[str]]:
        street, locality, town = synonyms(name), synonyms(village), synonyms(*postal)
        score = weight(street) + 0.2 * weight(locality) + 0.1 * weight(town)
        return score, street | locality | town

    def key(a: Address) -> tuple[object, ...]:
        score, own = around(a.street, a.locality, a.postcode, a.city)
        number, unit = _whole(a.number), _whole(a.floor, a.door)
        score += weight(number) + 0.4 * weight(unit - number)
        rank = round(score / math.log2(len(own | number | unit) + 1.001), 6)
        return -rank, _edits(a, typed), _by_label(a)

    return key


@lru_cache(maxsize=4096)
def _whole(*parts: str | None) -> frozenset[str]:
    each = (synonyms(part) if part.isalpha() else {joined(part)} for part in parts if part)
    return frozenset().union(*each)


def _by_label(a: Address) -> tuple[object, ...]:
    return natural(a.number), a.floor or "~", a.door or "~", a.id


def _edits(a: Address, typed: str) -> int:
    """To leave a letter out costs less than to add one."""
    return Levenshtein.distance((a.label or "").lower(), typed, weights=(2, 1, 3))
