"""Finding addresses by what the index of streets lacks: a former or retired name, or an id."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, product

from store.addresses.match.result import Hit
from store.addresses.rows import Address, from_name, in_street_order
from store.addresses.search.houses import HouseSearch
from store.addresses.search.streets import Street
from store.addresses.search.words import MOST_WORDS, Terms, bag, name_spans
from store.addresses.table.former import NAME, FormerName
from store.addresses.text.spelling import key_of
from store.sqlite.connection import Database
from store.tables import as_json

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SHORTEST_START, _SHORTEST_COMMON_START = 3, 6
_MOST_SPELLINGS, _MOST_ROWS = 40, 5000
_NAMED = f"""
    SELECT {", ".join(f"f.{name}" for name in NAME)} FROM (
        SELECT DISTINCT f.key, postcode FROM json_each(?1) AS k
        CROSS JOIN address_former AS f ON f.key BETWEEN k.value ->> 0 AND k.value ->> 1
        WHERE {{number}} AND (?3 IS NULL OR +postcode = ?3)
    ) AS p CROSS JOIN address_former AS f ON f.key = p.key AND f.postcode IS p.postcode
    WHERE {{number}} AND NOT (?4 AND EXISTS (
        SELECT 1 FROM address_streets AS s WHERE s.key = p.key AND +s.postcode IS p.postcode
    )) LIMIT {_MOST_ROWS}
"""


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


def by_name(store: Database, words: Terms, *, only_gone_streets: bool = False) -> Iterator[Hit]:
    """The addresses that had all the words in a name that they no longer have, or when retired.

    The words must begin the street's name. `only_gone_streets` is for a text that fits a great many
    addresses of today, and leaves out the streets that are still there.
    """
    shortest = _SHORTEST_COMMON_START if only_gone_streets else _SHORTEST_START
    if len(words) > MOST_WORDS or not (keys := list(_key_ranges(words, shortest))):
        return
    number = next((word for word in words if word.is_number), None)
    postcode = next((w.text for w in words if len(w.text) == 4 and w.text.isdecimal()), None)
    rows = store.execute(
        _NAMED.format(number="number GLOB ?2" if number else "1"),
        [
            as_json(keys),
            number and number.text.upper() + "*" * number.is_prefix,
            postcode,
            only_gone_streets and not postcode,
        ],
    )
    houses, seen = HouseSearch(store, words, False), set()
    for (name, code), group in groupby(
        map(FormerName._make, rows), lambda n: (n.street, n.postcode)
    ):
        street = Street(name or "", code, bag(name), "")
        fits = filter(None, (houses.fit(from_name(each, "retired"), street) for each in group))
        for fit in sorted(fits, key=lambda fit: (fit.misfit, in_street_order(fit.address))):
            if fit.address.id not in seen:
                seen.add(fit.address.id)
                hit = _hit(store, fit.address)
                today = street._replace(words=bag(hit.address.street))
                if hit.state == "retired" or not houses.fit(hit.address, today):
                    yield hit


def _key_ranges(words: Terms, shortest: int) -> Iterable[tuple[str, str]]:
    """The lowest and highest key of the streets that each run of the words can mean."""
    ranges = {}
    for start, end in name_spans(words):
        spellings = product(*([n.strip() for n in word.needles] for word in words[start:end]))
        for key in map(key_of, islice(spellings, _MOST_SPELLINGS)):
            ranges[key] = key + "\uffff" * (words[end - 1].is_prefix and len(key) >= shortest)
    return ranges.items()


def _hit(store: Database, name: Address) -> Hit:
    today = store.execute("SELECT * FROM addresses WHERE id = ?", [name.id]).fetchone()
    return Hit(Address._make(today), name, "former") if today else Hit(name, name, "retired")
