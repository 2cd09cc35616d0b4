"""Searching by text for the API: our own search, kept within a filter and put in DAWA's orders."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

from rapidfuzz.distance import Levenshtein

from store.addresses.match.matcher import Matcher
from store.addresses.rows import Address, as_entrance, in_street_order, natural
from store.addresses.search import Searcher, first_of, past
from store.addresses.search.area import Area
from store.addresses.search.houses import Fit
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
_address, _place = attrgetter("address"), attrgetter("street", "locality", "postcode", "city")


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
        choices: list[Iterable[Fit]] = [self._searcher.exact(words, self._wanted.entrances)]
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
        return list(islice(self._passing_details(map(_address, hits), False), limit))

    def listed(
        self, text: str, completing: bool, fuzzy: bool, in_full: bool
    ) -> Iterator[AddressDetails]:
        """The hits for `q`, by the share of their words that were typed, and then by label."""
        words, searcher = as_typed(text, completing), self._searcher
        exact = chain(searcher.exact(words, True, shortest=True), _lazily(self._retired, words))
        choices: list[Iterable[Fit]] = [exact, _lazily(self._by_former_name, words)]
        if not fuzzy and not completing:
            choices.append(_lazily(self._meant, text))
        rest = first_of(filter(self._wanted.passes_row, map(_address, hits)) for hits in choices)
        best = list(islice(rest, _FEW_RANKED))
        # Among many streets one order is as good as another. With no number, the best come first.
        if searcher.streets_tried <= _FEW_STREETS and any(word.is_unit for word in words):
            best += islice(rest, _RANKED - len(best))
        found = chain(_by_relevance(best, text, words), rest)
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
                key=lambda a: (*_by_text(a, typed), a.id),
            )

    def _meant(self, text: str) -> list[Fit]:
        """The address that `match` is sure of, where DAWA would find nothing."""
        found = self._register.cached_reader(Matcher).match(
            text, self._wanted.entrances, alternatives=0
        )
        return [_unranked(found.address)] if found.is_sure and found.address else []

    def _formerly(self, text: str) -> Iterator[Fit]:
        return self._by_former_name(loosely(text, plain_letters=True))

    def _by_former_name(self, words: Terms) -> Iterator[Fit]:
        """Today's addresses that once had the words, or have that id. DAWA would find nothing."""
        store, id_ = self._register.store, "-".join(word.typed for word in words)
        hits = past.by_id(store, id_) if past.UUID.fullmatch(id_) else past.by_name(store, words)
        found: Iterable[Address] = (hit.address for hit in hits if hit.state != "retired")
        if self._wanted.entrances:
            found = {each.id: each for each in map(as_entrance, found)}.values()
        return (_unranked(address) for address in found)

    def _retired(self, words: Terms) -> Iterator[Fit]:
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
                yield _unranked(a)

    def _in_shapes(self, names: Iterable[str]) -> Iterable[str]:
        if not self._wanted.shapes:
            return names
        query = "SELECT * FROM addresses WHERE street = ?"
        rows = (map(Address._make, self._register.store.execute(query, [name])) for name in names)
        inside = (next(filter(self._wanted.passes_row, some), None) for some in rows)
        return (address.street for address in inside if address and address.street)

    def _passing(self, hits: Iterable[Fit]) -> Iterator[Fit]:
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


def _unranked(address: Address) -> Fit:
    return Fit(address, 0, 0, False)


def _leading(hits: Iterator[Fit], limit: int) -> list[Fit]:
    """Enough hits that no later one can be among the best."""
    taken = list(islice(hits, limit))
    for hit in islice(hits, _RANKED):
        taken.append(hit)
        if hit.rank != taken[-2].rank:
            break
    return taken


def _by_cost(hit: Fit) -> tuple[object, ...]:
    a = hit.address
    *along_street, _status, _id = in_street_order(a)
    return hit.rank, hit.misfit + hit.untyped, a.street, along_street, a.postcode or ""


def _by_relevance(addresses: list[Address], text: str, words: Terms) -> list[Address]:
    if len(addresses) < 2:
        return addresses
    typed, ranks = text.lower(), _ranks(addresses, words)
    keys = [(-rank, _by_text(a, typed), a) for a, rank in zip(addresses, ranks, strict=True)]
    return [address for _, _, address in sorted(keys)]


def _ranks(addresses: list[Address], words: Terms) -> Iterator[float]:
    """DAWA's text rank: the weight of the words that were typed, against how many there are."""
    needles = [needle for word in words for needle in word.needles]
    initials = {needle[1] for needle in needles}

    weights: dict[frozenset[str], int] = {}

    def weight(own: frozenset[str]) -> int:
        if own not in weights:
            weights[own] = sum([w.fits(f" {e} ") for e in own if e[:1] in initials for w in words])
        return weights[own]

    places: dict[Any, tuple[float, frozenset[str]]] = {}
    for a in addresses:
        if not (place := places.get(key := _place(a))):
            street, locality, town = synonyms(a.street), synonyms(a.locality), synonyms(*key[2:])
            score = weight(street) + 0.2 * weight(locality) + 0.1 * weight(town)
            place = places[key] = score, street | locality | town
        score, around = place
        number, unit, own, its_initials = _in_house(a.number, a.floor, a.door)
        if not initials.isdisjoint(its_initials):
            score += weight(number) + 0.4 * weight(unit)
        yield _share(score, len(around) + len(own - around))


@lru_cache(maxsize=1024)
def _share(score: float, words: int) -> float:
    return round(score / math.log2(words + 1.001), 6)


@lru_cache(maxsize=8192)
def _in_house(number: str | None, *unit: str | None) -> tuple[frozenset[str], ...]:
    """The words of a number, the further ones of its floor and door, all, and their initials."""
    first, own = _whole(number), _whole(number, *unit)
    return first, own - first, own, frozenset(word[:1] for word in own)


@lru_cache(maxsize=4096)
def _whole(*parts: str | None) -> frozenset[str]:
    each = (synonyms(part) if part.isalpha() else {joined(part)} for part in parts if part)
    return frozenset().union(*each)


def _by_text(a: Address, typed: str) -> tuple[Any, ...]:
    """By the edits from label to text, where to leave a letter out costs less than to add one."""
    text = (a.label or "").lower()
    is_begun = text.startswith(typed)
    edits = (
        len(text) - len(typed) if is_begun else Levenshtein.distance(text, typed, weights=(2, 1, 3))
    )
    return edits, *natural(a.number), a.floor or "~", a.door or "~"
