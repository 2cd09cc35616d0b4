"""Completing an address as it is typed: find the streets by full text, then walk their numbers."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from typing import NamedTuple

from store.addresses.lookup.match import Matcher
from store.addresses.lookup.units import FILLERS, canonical, is_unit_word
from store.addresses.rows import Address, in_street_order, natural
from store.addresses.spelling import ABBREVIATIONS, tokens
from store.sqlite.connection import Database

MOST_WORDS = 20
_STREETS_RANKED = 40  # at a time; ranking all that match "s" would take too long
_COMMON = {word for short, full in ABBREVIATIONS.items() for word in (short, *full)}


class _Street(NamedTuple):
    street: str
    postcode: str | None
    street_words: str
    place_words: str

    @property
    def words(self) -> list[str]:
        return f"{self.street_words} {self.place_words}".split()


class _Query(NamedTuple):
    required: list[str]
    """Words that the street, its locality or its town must have."""
    number: str | None
    others: list[str]
    """Short words, which may also be a house letter, a floor or a door."""
    in_place: list[str]
    """Those of them that follow the town's name, as the C of Odense C does."""
    last: str
    """The word that is still being typed."""


def search(store: Database, text: str, limit: int) -> list[Address]:
    """The best first. Every word must begin a word of the address, in any order."""
    found: dict[str, Address] = {}
    words = tokens(text[:1000])
    if len(words) <= MOST_WORDS:
        for query in _queries(words):
            for address in _addresses(store, query):
                found[address.id] = address
                if len(found) == limit:
                    return list(found.values())
            if found:
                return list(found.values())
    # A whole address that is misspelt, or has its words run together, is still worth finding.
    meant = Matcher(store).match(text)
    return [meant.address] if meant.is_sure and meant.address else []


def _queries(words: list[str]) -> Iterator[_Query]:
    """Each short number in turn as the house number, and then none."""
    numbers = [place for place, word in enumerate(words) if word.isdecimal() and len(word) <= 3]
    for place in numbers:
        rest = words[:place] + words[place + 1 :]
        others = [word for word in rest if is_unit_word(word)]
        after_unit = dropwhile(is_unit_word, words[place + 1 :])
        in_place = [word for word in after_unit if word in others]
        if required := [word for word in rest if word not in others] or others[:1]:
            yield _Query(required, words[place], canonical(others), in_place, words[-1])
    if words:
        yield _Query(words, None, [], [], words[-1])
    if numbers and (place := numbers[0]):  # a door can look like a word or a postcode
        yield _Query(words[:place], words[place], words[place + 1 :], [], words[-1])


def _addresses(store: Database, query: _Query) -> Iterator[Address]:
    for streets in _streets(store, query):
        if not query.number:
            for street in streets:
                yield from _at(store, street, _numbers(store, street, query), query)
            continue
        # Number 1 in every town comes before 10 in any.
        for is_whole in (True, False) if query.number == query.last else (True,):
            for street in streets:
                present = _numbers(store, street, query)
                chosen = [n for n in present if (natural(n)[0] == int(query.number)) == is_whole]
                yield from _at(store, street, chosen, query)


def _streets(store: Database, query: _Query) -> Iterator[list[_Street]]:
    """First those whose name begins with a whole typed word, then with a part, then the rest."""
    # A word like Gammel is slow to look up, and the rarer ones often leave few streets anyway.
    rare = sorted((word for word in query.required if word not in _COMMON), key=_rarity)[-2:]
    if rare and len(rare) < len(query.required):
        streets = list(islice(_matching(store, _all_of(rare), query), _STREETS_RANKED + 1))
        if len(streets) <= _STREETS_RANKED:
            yield sorted(streets, key=lambda street: _rank(street, query))
            return
    forms = [form for word in query.required for form in _forms(word)]
    whole, part = (" OR ".join(f'^"{form}"{star}' for form in forms) for star in ("", "*"))
    whole, part, every = (
        f"street_words: ({whole})",
        f"street_words: ({part})",
        _all_of(query.required),
    )
    for match in f"{whole} AND {every}", f"({part} AND {every}) NOT {whole}", f"{every} NOT {part}":
        found = _matching(store, match, query)
        while streets := list(islice(found, _STREETS_RANKED)):
            yield sorted(streets, key=lambda street: _rank(street, query))


def _all_of(words: list[str]) -> str:
    # A token has only letters or digits, so in quotes it can never be query syntax.
    each = (" OR ".join(f'"{form}"*' for form in _forms(word)) for word in words)
    return f"{{street_words place_words}}: (({') AND ('.join(each)}))"


def _matching(store: Database, match: str, query: _Query) -> Iterator[_Street]:
    rows = store.execute(
        "SELECT street, postcode, street_words, place_words FROM address_streets_fts(?1) AS w"
        " CROSS JOIN address_streets AS s ON s.id = w.rowid WHERE ?2 IS NULL OR EXISTS ("
        " SELECT 1 FROM addresses WHERE street = s.street AND postcode IS s.postcode"
        " AND number >= ?2 AND number < ?2 || char(0xffff))",
        [match, query.number],
    )
    return (s for s in map(_Street._make, rows) if all(_begins(w, s.words) for w in query.required))


def _rarity(word: str) -> int:
    return 3 * len(word) if word.isdecimal() else len(word)


def _rank(street: _Street, query: _Query) -> tuple[object, ...]:
    required = tuple(form for word in query.required for form in _forms(word))
    first = street.words[0] if street.words else ""
    whole_words = {*required, *query.others}.intersection(street.words)
    tier = first not in required, not first.startswith(required)
    return tier, -len(whole_words), len(street.street), street.street, street.postcode or ""


def _numbers(store: Database, street: _Street, query: _Query) -> list[str | None]:
    where = "AND number >= ?3 AND number < ?3 || char(0xffff)" if query.number else ""
    rows = store.execute(
        f"SELECT DISTINCT number FROM addresses WHERE street = ?1 AND postcode IS ?2 {where}",
        [*street[:2], *filter(None, [query.number])],
    )
    return sorted((number for (number,) in rows), key=natural)


def _at(
    store: Database, street: _Street, numbers: Sequence[str | None], query: _Query
) -> Iterator[Address]:
    at_number = "SELECT * FROM addresses WHERE street = ? AND postcode IS ? AND number IS ?"
    scored = (
        (score, address)
        for number in numbers
        for address in sorted(
            map(Address._make, store.execute(at_number, [*street[:2], number])), key=in_street_order
        )
        if (score := _score(address, street, query)) is not None
    )
    # With short words to place, those that take them as letter, floor and door come first.
    ranked = sorted(scored, key=lambda pair: -pair[0]) if query.others else scored
    return (address for _, address in ranked)


def _score(address: Address, street: _Street, query: _Query) -> int | None:
    """How many short words its own letter, floor and door account for. None if it does not fit."""
    place = tokens(f"{address.locality or ''} {address.postcode or ''} {address.city or ''}")
    around = [*street.street_words.split(), *(form for word in place for form in _forms(word))]
    own = tokens(f"{address.number} {address.floor or ''} {address.door or ''}")[1:]
    score, others = 0, query.others[::-1]
    for word in query.in_place:
        if word in place and word in others:
            others.remove(word)
    for word in reversed(others):
        begun = [part for part in own if word == query.last and part.startswith(word)]
        if word in own or begun:
            score += 2 + (own[0] == word) if word in own else 1
            own.remove(word if word in own else begun[0])
        elif word not in FILLERS and not _begins(word, around):
            return None
    return score if all(_begins(word, around) for word in query.required) else None


def _begins(word: str, words: list[str]) -> bool:
    return any(known.startswith(_forms(word)) for known in words)


def _forms(word: str) -> tuple[str, ...]:
    return word, *ABBREVIATIONS.get(word, ())
