"""Completing an address as it is typed: find the streets by full text, then walk their numbers.

Everything is lazy, so a search costs what its caller takes of it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, groupby, islice, tee
from typing import Any, TypeVar

from store.addresses.match.result import Hit
from store.addresses.rows import Address
from store.addresses.search import past
from store.addresses.search.area import EVERYWHERE, Area
from store.addresses.search.houses import Fit, House, HouseSearch
from store.addresses.search.streets import BATCH, Street, Streets, alphabetical, closeness
from store.addresses.search.words import (
    LONGEST_DOOR,
    MOST_WORDS,
    Terms,
    loosely,
    name_spans,
    with_house_letter,
)
from store.addresses.text.spelling import tokens
from store.sqlite.connection import Database

T = TypeVar("T")

_FEW_STREETS = 10
_PAST_SHARE = 4  # a quarter of a full page is open to former and retired names
_MOST_BATCHES = 10


def search(store: Database, text: str, limit: int, area: Area = EVERYWHERE) -> list[Address]:
    """The addresses of `find`."""
    return [hit.address for hit in find(store, text, limit, area)]


def find(store: Database, text: str, limit: int, area: Area = EVERYWHERE) -> list[Hit]:
    """The best completions of a text. Every word must begin a word of the address, in any order.

    Today's names come first, and then former and retired ones. An id finds its address.
    """

    def best(hits: Iterable[Hit], most: int = limit) -> list[Hit]:
        return list(islice((hit for hit in hits if area.has(hit.address)), most))

    def ranked(hits: Iterable[Fit]) -> list[Hit]:
        found = sorted(islice(hits, limit), key=lambda hit: hit.rank)
        return [Hit(hit.address, hit.address, "current") for hit in found]

    if id_ := past.UUID.search(text):
        return best(past.by_id(store, id_[0].lower()))
    searcher, typed = Searcher(store, area, spread=True), text[:1000]
    if today := ranked(searcher.loose(typed)):
        words = loosely(typed, False)
        words = with_house_letter(words) or words
        if not (others := past.beside(store, words, today[0].name, is_common=len(today) == limit)):
            return today
        others = best(others, max(limit - len(today), limit // _PAST_SHARE, 1))
        if others and tokens(typed) == tokens(others[0].name.label or ""):  # its exact text
            is_in_use = others[0].name.label == today[0].name.label
            today.insert(1 if is_in_use else 0, others.pop(0))
        return [*today[: max(limit - len(others), 1)], *others][:limit]
    readings = _readings(loosely(typed, plain_letters=True))
    ways = past.by_id(store, typed.strip()), *(past.by_name(store, words) for words in readings)
    if others := best(first_of(ways)):
        return others
    from store.addresses.match.matcher import Matcher  # slow to import, and seldom needed

    # A whole address among other words is still worth finding.
    meant = Matcher(store).match(text)
    sure = [meant.hit] if meant.hit and (meant.is_sure or meant.is_beyond_doubt) else []
    return best(sure) or ranked(searcher.misspelt(typed))


class Searcher:
    """The ways to search, from `exact` to `nearest`. Each yields its best hits first.

    With `entrances` it finds those, as rows of `addresses` with the entrance's id. With `spread`,
    streets take turns while no number has been typed. `memory` is a cache that may be shared for as
    long as the register is unchanged.
    """

    def __init__(
        self,
        store: Database,
        area: Area = EVERYWHERE,
        memory: dict[Any, Any] | None = None,
        *,
        entrances: bool = False,
        spread: bool = False,
    ) -> None:
        self._store, self._area, self.entrances, self._spread = store, area, entrances, spread
        self.streets = Streets(store, area, {} if memory is None else memory)
        self._ranks = count()
        self.streets_tried = 0

    def exact(self, words: Terms, every_reading: bool, *, shortest: bool = False) -> Iterator[Fit]:
        """The addresses that have all the words.

        The number may also be taken for a floor, a door or a postcode: always if `every_reading`,
        and otherwise if no house has it. Where no number is typed, the addresses come along the
        street, or else with the `shortest` labels first.
        """
        return _unique(self._found(words, every_reading, shortest))

    def loose(self, text: str) -> Iterator[Fit]:
        """Like `exact`, but words may be cut short or lack Danish letters, and floors vary."""
        spellings = (words for words, _ in groupby(loosely(text, plain) for plain in (False, True)))
        return _unique(
            hit for words in spellings for hit in first_of(map(self._found, _readings(words)))
        )

    def misspelt(self, text: str) -> Iterator[Fit]:
        """Like `loose`, but the street's words may also be run together, or have a typo."""
        for groups, rest in self._guesses(text):
            each = (self._on(groups, words, every_reading=False) for words in _readings(rest))
            hits = _unique(first_of(each))
            if first := next(hits, None):
                yield first
                yield from hits
                return

    def nearest(self, text: str) -> Iterator[Fit]:
        """Whatever comes closest on the likeliest streets, although it may have another number."""
        from rapidfuzz.distance import Levenshtein

        for groups, rest in chain(self._guesses(text), self._guesses(text, however_far=True)):
            houses = HouseSearch(self._store, rest, self.entrances)
            for group in groups:
                group = sorted(group, key=lambda s: -sum(word.fits(s.place) for word in rest))
                for street in group[:_FEW_STREETS]:
                    word = houses.number_word(street)
                    typed = word.text.upper() if word else ""
                    edits = {
                        (street, number): Levenshtein.distance(typed, number or "") if typed else 0
                        for _, number in houses.numbered([street])
                    }
                    for _, some in groupby(sorted(edits, key=edits.__getitem__), edits.get):
                        yield from self._hits(houses.at(some, any_unit=True))
            return

    def names(self, words: Terms) -> Iterator[str]:
        """The names of streets that have all the words."""
        if not 0 < len(words) <= MOST_WORDS:
            return
        for batch in self.streets.fitting(words, names=True):
            yield from (street.name for _, street in _ranked(batch, words))

    def misspelt_names(self, text: str) -> Iterator[str]:
        """The names that the whole text comes closest to."""
        words = loosely(text, plain_letters=True)
        groups = (self.streets.resembling(words, however_far=far) for far in (False, True))
        guesses = (street.name for g in first_of(groups) for street in g)
        return iter(dict.fromkeys(islice(first_of([self.names(words), guesses]), BATCH * 5)))

    def _found(
        self, words: Terms, every_reading: bool = False, shortest: bool = False
    ) -> Iterator[Fit]:
        if not 0 < len(words) <= MOST_WORDS:
            return iter(())
        size = BATCH * 10 if self._spread else BATCH
        is_whole_street = shortest and not any(word.is_unit for word in words)

        def having(required: Terms) -> Iterator[Fit]:
            batches = self.streets.fitting(required, size, few_will_do=is_whole_street)
            if not required and self._area.is_everywhere:
                batches = islice(batches, _MOST_BATCHES)
            elif len(required) < len(words) and not any(word.is_number for word in words):
                # Each of their addresses must be read.
                batches = (batch[:_FEW_STREETS] for batch in islice(batches, 1))
            return self._on(batches, words, every_reading, shortest)

        return first_of(map(having, _required(words)))

    def _on(
        self,
        batches: Iterable[list[Street]],
        words: Terms,
        every_reading: bool,
        shortest: bool = False,
    ) -> Iterator[Fit]:
        houses, is_found = HouseSearch(self._store, words, self.entrances), False
        first, again = tee(_ranked([*filter(houses.may_be_on, b)], words) for b in batches)
        for ranked in first:
            self.streets_tried += len(ranked)
            hits = self._by_number(houses, ranked, shortest)
            if hit := next(hits, None):
                is_found = True
                yield hit
                yield from hits
        if every_reading or not is_found:
            for ranked in again:
                yield from self._by_other_parts(houses, [s for _, s in ranked], is_found)

    def _by_number(
        self, houses: HouseSearch, ranked: list[tuple[int, Street]], shortest: bool
    ) -> Iterator[Fit]:
        numbers = {street: houses.number_word(street) for _, street in ranked}
        whole = [street for rank, street in ranked if not rank and not numbers[street]]
        others = [street for rank, street in ranked if rank and not numbers[street]]
        if shortest and 0 < len(whole) + len(others) <= _FEW_STREETS:
            yield from self._hits(houses.shortest(whole + others))
        else:
            yield from self._whole_streets(houses, whole)
            yield from self._whole_streets(houses, others)
        # Number 1 in every town comes before 10 in any.
        numbered = [(rank, s, word) for rank, s in ranked if (word := numbers[s])]
        for _, group in groupby(numbered, key=lambda each: each[0]):
            yield from self._hits(houses.at((s, word.text.upper()) for _, s, word in group))
        for (_, word), group in groupby(numbered, key=lambda each: (each[1].name, each[2])):
            if word.is_prefix:
                typed = word.text.upper()
                longer: Iterable[House] = houses.numbered([s for _, s, _ in group], typed)
                yield from self._hits(houses.at((s, n) for s, n in longer if n != typed))

    def _by_other_parts(
        self, houses: HouseSearch, streets: list[Street], is_found: bool
    ) -> Iterator[Fit]:
        """Hits in which the typed number is no house number, but a floor, a door or a postcode."""
        numbered = [(street, word) for street in streets if (word := houses.number_word(street))]
        if not self.entrances and len(numbered) <= _FEW_STREETS:
            for street, word in numbered:
                if not is_found or len(houses.unexplained(street)) < 2:
                    yield from self._hits(houses.at(houses.with_unit([street], word)))
        in_town = [street for street, word in numbered if word.fits(street.place)]
        yield from self._whole_streets(houses, in_town)

    def _whole_streets(self, houses: HouseSearch, streets: list[Street]) -> Iterator[Fit]:
        named = [list(group) for _, group in groupby(streets, key=lambda street: street.name)]
        turns = len(named) if self._spread else 1
        each = [self._hits(houses.at(houses.numbered(some), turns=turns)) for some in named]
        return _in_turn(each) if self._spread else chain.from_iterable(each)

    def _hits(self, houses: Iterable[list[Fit]]) -> Iterator[Fit]:
        rank, area = next(self._ranks), None if self._area.is_everywhere else self._area

        def ranked() -> Iterator[Fit]:
            for fits in houses:
                for fit in fits:
                    if not area or area.has(fit.address):
                        fit.rank = rank
                        yield fit

        return ranked()

    def _guesses(
        self, text: str, however_far: bool = False
    ) -> Iterator[tuple[list[list[Street]], Terms]]:
        """Streets that a run of the words resembles, each time with the other words."""
        words = loosely(text, plain_letters=True)
        for start, end in name_spans(words) if len(words) <= MOST_WORDS else ():
            if groups := self.streets.resembling(words[start:end], however_far=however_far):
                yield groups, [*words[:start], *words[end:]]


def first_of(choices: Iterable[Iterable[T]]) -> Iterator[T]:
    """The items of the first choice that has any. Later choices are not started."""
    for choice in choices:
        items = iter(choice)
        for item in items:
            yield item
            yield from items
            return


def _readings(words: Terms) -> list[Terms]:
    lettered = with_house_letter(words)
    return [lettered, words] if lettered else [words]


def _required(words: Terms) -> Iterator[Terms]:
    """The words that a street or its town must have, by the likeliest reading first."""
    long = [word for word in words if not word.is_unit]
    number = next((place for place, word in enumerate(words) if word.is_number), len(words))
    if any(word.is_unit for word in words[:number]):  # as the A of "A-Vej 2"
        yield [word for place, word in enumerate(words) if place < number or not word.is_unit]
    yield long or [word for word in words if not word.is_number][:1]
    # A door can look like a word or a postcode.
    sure = [w for w in long if len(w.text) > LONGEST_DOOR or w in words[:number]]
    if sure != long and sure:
        yield sure
    if all(word.is_number for word in words):
        yield words[:1]


def _ranked(streets: Sequence[Street], words: Terms) -> list[tuple[int, Street]]:
    names = {street.name: street.words for street in streets}
    # A word that is in the street's name counts for more than one that is in its town's.
    long = [word for word in words if not word.is_unit] if len(words) > 1 < len(names) else []
    own = {name: sum(word.fits(bag) for word in long) for name, bag in names.items()}
    most = max(own.values(), default=0)
    ranks = {n: closeness(n, bag, words) + 1000 * (most - own[n]) for n, bag in names.items()}
    order = sorted(streets, key=lambda s: (ranks[s.name], alphabetical(s.name), s.postcode or ""))
    return [(ranks[street.name], street) for street in order]


def _in_turn(sources: list[Iterator[T]]) -> Iterator[T]:
    while sources:
        unfinished = []
        for source in sources:
            for item in islice(source, 1):
                yield item
                unfinished.append(source)
        sources = unfinished


def _unique(hits: Iterable[Fit]) -> Iterator[Fit]:
    seen: set[str] = set()
    for hit in hits:
        if hit.address.id not in seen:
            seen.add(hit.address.id)
            yield hit
