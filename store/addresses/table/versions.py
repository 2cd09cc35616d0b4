"""What an address or an entrance has been called over time, from DAR's ended periods."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from store.addresses.periods import ALWAYS, EARLIER, KEPT, NEVER, Period, periods_of
from store.sqlite.connection import Database
from store.tables import Row, quote, quote_all

LIVE, RETIRED = ("2", "3"), ("4", "5")

_OF_ENTRANCE = {
    "navngivenVej": (
        "dar_navngivenvej",
        {"street": "vejnavn", "short_name": "vejadresseringsnavn"},
    ),
    "postnummer": ("dar_postnummer", {"postcode": "postnr", "city": "navn"}),
    "supplerendeBynavn": ("dar_supplerendebynavn", {"locality": "navn"}),
}


class Version(NamedTuple):
    id: str
    access_id: str | None
    street: str | None
    number: str | None
    floor: str | None
    door: str | None
    locality: str | None
    postcode: str | None
    city: str | None
    short_name: str | None
    status: str | None
    """DAR's: 2 is provisional, 3 in force, 4 retired and 5 abandoned."""
    entrance_status: str | None
    road_id: str | None
    municipality_id: str | None
    start: str | None = None
    end: str | None = None


class Versions:
    """It remembers roads and towns, so make a new one when the register may have changed."""

    def __init__(self, store: Database, name_of: Callable[[str], str] = quote) -> None:
        self._store = store
        self._name_of = name_of
        self._remembered = lru_cache(maxsize=20_000)(self._periods)
        self._query_of = cache(self._query)

    def of_address(self, id_: str) -> list[Version]:
        """Oldest first."""
        periods = (
            Period(start, end, entrance | _of_address(id_, own))
            for first, last, own, _ in self._periods("dar_adresse", id_)
            for start, end, entrance, _ in self._entrance(own["husnummer"], first, last)
        )
        return _merged(periods)

    def of_entrance(self, id_: str) -> list[Version]:
        own = self._periods("dar_husnummer", id_)
        return _merged(self._entrance(id_, own[0].start, own[-1].end)) if own else []

    def _entrance(self, id_: str | None, start: str, end: str) -> Iterator[Period]:
        for first, last, own, _ in _within(self._remembered("dar_husnummer", id_), start, end):
            parts = [Period(first, last, _of_entrance(id_, own))]
            for reference, (table, names) in _OF_ENTRANCE.items():
                periods = self._remembered(table, own.get(reference))
                parts = [
                    Period(a, b, part.fields | {ours: row.get(its) for ours, its in names.items()})
                    for part in parts
                    for a, b, row, _ in _within(periods, part.start, part.end)
                ]
            yield from parts

    def _periods(self, table: str, id_: str | None) -> list[Period]:
        names, query = self._query_of(table)
        found = (dict(zip(names, row, strict=True)) for row in self._store.execute(query, [id_]))
        return [period for row in found for period in periods_of(row, KEPT[table])]

    def _query(self, table: str) -> tuple[list[str], str]:
        """Of the columns that matter, those that the table has."""
        source, wanted = self._name_of(table), {*KEPT[table], "virkningFra", "virkningTil", EARLIER}
        present = self._store.execute(f"SELECT * FROM {source} LIMIT 0").description
        names = [name for name, *_ in present if name in wanted]
        return names, f"SELECT {quote_all(names)} FROM {source} WHERE id_lokalId = ?"


def _of_address(id_: str, own: Row) -> Row:
    floor, door = (own[name] and own[name].lower() for name in KEPT["dar_adresse"][2:])
    return {"id": id_, "status": own["status"], "floor": floor, "door": door}


def _of_entrance(id_: str | None, own: Row) -> Row:
    return {
        **dict.fromkeys(("id", "access_id"), id_),
        **dict.fromkeys(("status", "entrance_status"), own.get("status")),
        **dict.fromkeys(("floor", "door")),
        "number": own.get("husnummertekst"),
        "road_id": own.get("navngivenVej"),
        "municipality_id": own.get("kommuneinddeling"),
    }


def _within(periods: list[Period], start: str, end: str) -> Iterator[Period]:
    """Cover a span with what is referred to, whose nearest period stands in for any gap."""
    starts = [ALWAYS, *(period.start for period in periods[1:]), NEVER]
    for place, fields in enumerate([period.fields for period in periods] or [{}]):
        if (first := max(start, starts[place])) < (last := min(end, starts[place + 1])):
            yield Period(first, last, fields)


def _merged(periods: Iterator[Period]) -> list[Version]:
    merged: list[Period] = []
    for period in periods:
        if merged and merged[-1].end == period.start and merged[-1].fields == period.fields:
            period = period._replace(start=merged.pop().start)
        merged.append(period)
    return [
        Version(
            **fields, start=f"{start}Z" if start else None, end=None if end == NEVER else f"{end}Z"
        )
        for start, end, fields, _ in merged
    ]
