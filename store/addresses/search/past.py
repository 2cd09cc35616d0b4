"""Finding addresses by what the index of streets lacks: a former or retired name, or an id."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, product
from operator import itemgetter
from typing import Any

from store.addresses.match.result import Hit
from store.addresses.rows import Address, from_name, in_street_order
from store.addresses.search.houses import HouseSearch
from store.addresses.search.streets import Street
from store.addresses.search.words import LONGEST_DOOR, MOST_WORDS, Terms, bag, name_spans
from store.addresses.table.former import NAME, FormerName
from store.addresses.text.spelling import key_of
from store.sqlite.connection import Database

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SHORTEST_START, _SHORTEST_COMMON_START = 3, 6
_MOST_SPELLINGS, _MOST_ROWS = 40, 5000
_LAST = "\uffff"
_place = itemgetter(*map(NAME.index, ("street", "locality", "postcode", "city")))
_NAMED = f"""
    SELECT {", ".join(f"f.{name}" for name in NAME)} FROM (
        SELECT DISTINCT key, postcode FROM address_former
        WHERE key BETWEEN :low AND :high AND {{number}} AND (:code IS NULL OR +postcode = :code)
    ) AS p CROSS JOIN address_former AS f ON f.key = p.key AND f.postcode IS p.postcode
    WHERE {{number}} AND NOT (:gone AND EXISTS (
        SELECT 1 FROM address_streets AS s WHERE s.key = p.key AND +s.postcode IS p.postcode
    )) LIMIT {_MOST_ROWS}
"""
_ON_STREETS, _AT_NUMBER = (
    _NAMED.format(number=test) for test in ("1", "number BETWEEN :number AND :last")
)


def by_id(store: Database, id_: str) -> list[Hit]:
    """The address with this id, also if it is retired, or the addresses of that entrance."""
    for column in "id", "access_id":
        rows = store.execute(f"SELECT * FROM addresses WHERE {column} = ?", [id_])
        if live := sorted(map(Address._make, rows), key=in_street_order):
            return [Hit(address, address, "current") for address in live]
        rows = store.execute(
            f"SELECT {', '.join(NAME)} FROM address_former WHERE {column} = ? ORDER BY rowid", [id_]
        )
        if last := {row[0]: from_name(FormerName._make(row), "retired") for row in rows}:
            return [_hit(store, name) for name in last.values()]
    return []


def by_name(store: Database, words: Terms) -> Iterator[Hit]:
    """The addresses that had all the words in a name that they no longer have, or when retired.

    Some of the words must begin the street's name.
    """
    spellings = (
        product(*([needle.strip() for needle in word.needles] for word in words[start:end]))
        for start, end in name_spans(words)
    )
    keys = {key_of(each): None for some in spellings for each in islice(some, _MOST_SPELLINGS)}
    rows = (row for key in keys for row in _names(store, words, key, is_common=False))
    return _fitting(store, words, rows if len(words) <= MOST_WORDS else ())


def beside(store: Database, words: Terms, best: Address, *, is_common: bool) -> Iterable[Hit]:
    """Like `by_name`, for words that today's addresses have too. So it must be quick.

    The street is taken to be the words that are in that of the `best` of those. If the words are so
    common as to fill a page, streets that are still there are left out, unless a postcode is typed.
    """
    street = bag(best.street)
    runs = groupby(words, lambda word: not word.is_number and word.fits(street))
    name = next(([word.text for word in run] for fits, run in runs if fits), None)
    most = street.count(" ") - 1  # a further word begins the town's name too
    rows = _names(store, words, key_of(name[:most]), is_common) if name else []
    return _fitting(store, words, rows) if rows else ()


def _names(store: Database, words: Terms, key: str, is_common: bool) -> list[Any]:
    """The rows of `address_former` on the streets that have or begin with this key."""
    number = last = code = None
    for word in reversed(words):
        if word.is_number:
            number = word.text.upper()
            last = number + _LAST * word.is_prefix
        elif len(word.text) == 4 and word.text.isdecimal():
            code = word.text
    is_start = len(key) >= (_SHORTEST_COMMON_START if is_common else _SHORTEST_START)
    bounds = {"low": key, "high": key + _LAST * is_start, "number": number, "last": last}
    query = _AT_NUMBER if number else _ON_STREETS
    return store.connection.execute(
        query, bounds | {"code": code, "gone": is_common and not code}
    ).fetchall()


def _fitting(store: Database, words: Terms, rows: Iterable[Any]) -> Iterator[Hit]:
    houses, seen = HouseSearch(store, words, False), set()
    long = [word for word in words if len(word.text) > LONGEST_DOOR]
    # A first word such as Gammel finds thousands, which the next one rules out a street at a time.
    likely = (
        FormerName._make(row)
        for place, some in groupby(rows, _place)
        if all(word.fits(bag(*place)) for word in long)
        for row in some
    )
    for (name, code), group in groupby(likely, lambda n: (n.street, n.postcode)):
        street = Street(name or "", code, bag(name), "")
        fits = filter(None, (houses.fit(from_name(each, "retired"), street) for each in group))
        for fit in sorted(fits, key=lambda fit: (fit.misfit, in_street_order(fit.address))):
            if fit.address.id not in seen:
                seen.add(fit.address.id)
                hit = _hit(store, fit.address)
                today = street._replace(words=bag(hit.address.street))
                if hit.state == "retired" or not houses.fit(hit.address, today):
                    yield hit


def _hit(store: Database, name: Address) -> Hit:
    today = store.execute("SELECT * FROM addresses WHERE id = ?", [name.id]).fetchone()
    return Hit(Address._make(today), name, "former") if today else Hit(name, name, "retired")
