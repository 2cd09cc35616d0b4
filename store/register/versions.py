"""What an address or an entrance has been called over time, from DAR's ended periods."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from store.register.periods import ALWAYS, EARLIER, KEPT, NEVER, Period, periods_of
from store.register.status import FROM_DAR, Status
from store.sqlite.connection import Database
from store.tables import Row, quote, quote_all

_REFERENCES = {
    "navngivenVej": "dar_navngivenvej",
    "postnummer": "dar_postnummer",
    "supplerendeBynavn": "dar_supplerendebynavn",
}
_NAMES = {
    "dar_navngivenvej": {"street": "vejnavn", "short_name": "vejadresseringsnavn"},
    "dar_postnummer": {"postcode": "postnr", "city": "navn"},
    "dar_supplerendebynavn": {"locality": "navn"},
}

Span = tuple[str, str, Row]
"""A start, an end, and the fields that held between them."""


class Version(NamedTuple):
    """The name and status that an address or an entrance had from `start` until `end`."""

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
    status: Status | None
    entrance_status: Status | None
    road_id: str | None = None
    municipality_id: str | None = None
    start: str | None = None
    end: str | None = None


class VersionReader:
    """Works out versions by laying an address's periods over those of its road and town.

    It caches roads and towns, so make a new one when the register may have changed.
    """

    def __init__(self, store: Database, name_of: Callable[[str], str] = quote) -> None:
        self._store = store
        self._name_of = name_of
        self._spans_of = lru_cache(maxsize=20_000)(self._read_spans)
        self._entrance = lru_cache(maxsize=16)(self._read_entrance)
        self._query_of = cache(self._query)

    def of_address(self, id_: str) -> list[Version]:
        """Oldest first."""
        return _merged(
            (start, end, entrance | _of_address(id_, p.fields))
            for p in self._periods("dar_adresse", id_)
            for start, end, entrance in _within(
                self._entrance(p.fields["husnummer"]), p.start, p.end
            )
        )

    def of_entrance(self, id_: str) -> list[Version]:
        own = self._periods("dar_husnummer", id_)
        return _merged(_within(self._entrance(id_), own[0].start, own[-1].end)) if own else []

    def _read_entrance(self, id_: str | None) -> list[Span]:
        """An entrance's number and names over all time."""
        spans = []
        for first, last, own in self._read_spans("dar_husnummer", id_):
            parts = [(first, last, _of_entrance(id_, own))]
            for reference, table in _REFERENCES.items():
                named = self._spans_of(table, own.get(reference))
                parts = [
                    (a, b, fields | names)
                    for since, until, fields in parts
                    for a, b, names in _within(named, since, until)
                ]
            spans += parts
        return spans

    def _read_spans(self, table: str, id_: str | None) -> list[Span]:
        """An object's fields over all time. The nearest period stands in for any gap."""
        periods = self._periods(table, id_)
        starts = [ALWAYS, *(period.start for period in periods[1:]), NEVER]
        rows = [period.fields for period in periods] or [{}]
        if names := _NAMES.get(table):
            rows = [{ours: row.get(its) for ours, its in names.items()} for row in rows]
        return list(zip(starts, starts[1:], rows, strict=False))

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
    floor, door = own["etagebetegnelse"], own["dørbetegnelse"]
    return {
        "id": id_,
        "status": FROM_DAR.get(own["status"]),
        "floor": floor and floor.lower(),
        "door": door and door.lower(),
    }


def _of_entrance(id_: str | None, own: Row) -> Row:
    return {
        "id": id_,
        "access_id": id_,
        "status": FROM_DAR.get(own.get("status")),
        "entrance_status": FROM_DAR.get(own.get("status")),
        "floor": None,
        "door": None,
        "number": own.get("husnummertekst"),
        "road_id": own.get("navngivenVej"),
        "municipality_id": own.get("kommuneinddeling"),
    }


def _within(spans: list[Span], start: str, end: str) -> list[Span]:
    if len(spans) == 1 and start < end:  # as most are
        return [(start, end, spans[0][2])]
    return [
        (start if start > first else first, end if end < last else last, fields)
        for first, last, fields in spans
        if first < end and start < last and first < last and start < end
    ]


def _merged(spans: Iterable[Span]) -> list[Version]:
    merged: list[Span] = []
    for start, end, fields in spans:
        goes_on = merged and merged[-1][1:] == (start, fields)
        merged.append((merged.pop()[0] if goes_on else start, end, fields))
    return [
        Version(
            **fields, start=f"{start}Z" if start else None, end=None if end == NEVER else f"{end}Z"
        )
        for start, end, fields in merged
    ]
