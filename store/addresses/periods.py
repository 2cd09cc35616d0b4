"""The `earlier` column of a DAR row: what is kept of the object's periods that have ended.

It is a JSON object from each period's start to the fields that differed from the row's own, or
to null while the object did not exist. A period lasts until the next one, or the row's, begins:

    {"2000-02-05T21:32:02Z": {"husnummertekst": "73"}, "2013-10-15T14:43:08.613Z": {}}
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from store.tables import Row

EARLIER = "earlier"
KEPT = {
    "dar_adresse": ("status", "husnummer", "etagebetegnelse", "dørbetegnelse"),
    "dar_husnummer": (
        *("status", "husnummertekst", "navngivenVej"),
        *("postnummer", "supplerendeBynavn", "kommuneinddeling"),
    ),
    "dar_navngivenvej": ("status", "vejnavn", "vejadresseringsnavn"),
    "dar_navngivenvejkommunedel": ("status",),
    "dar_postnummer": ("postnr", "navn"),
    "dar_supplerendebynavn": ("navn",),
}
"""The fields of which earlier values are kept."""
ALWAYS, NEVER = "", "~"


class Period(NamedTuple):
    start: str
    """UTC with no Z and no trailing zeros, so that times sort as text."""
    end: str
    fields: Row


def sortable(time: str | None, default: str) -> str:
    return time.removesuffix("Z") if time else default


def decoded(earlier: Any) -> dict[str, Row | None]:
    """The log has it nested, and a table as text."""
    return msgspec.json.decode(earlier) if isinstance(earlier, str) else earlier or {}


def periods_of(row: Row, names: Iterable[str]) -> list[Period]:
    """Oldest first, and ending with the row's own."""
    own = {name: row.get(name) for name in names}
    earlier = decoded(row.get(EARLIER))
    starts = [sortable(start, ALWAYS) for start in (*earlier, row.get("virkningFra"))]
    ends = [*starts[1:], sortable(row.get("virkningTil"), NEVER)]
    spans = zip(starts, ends, [*earlier.values(), {}], strict=True)
    return [Period(start, end, own | other) for start, end, other in spans if other is not None]


def encoded(periods: Sequence[Period], row: Row) -> dict[str, Row | None] | None:
    """The column for `row`, from periods that are in order and do not overlap."""
    until, earlier = sortable(row["virkningFra"], ALWAYS), dict[str, Row | None]()
    last: Period | None = None
    for period in (period for period in periods if period.start < min(until, period.end)):
        if last and last.end < period.start:
            earlier[f"{last.end}Z"], last = None, None
        if not last or last.fields != period.fields:
            other = {name: value for name, value in period.fields.items() if value != row.get(name)}
            earlier[period.start and f"{period.start}Z"] = other
        last = period
    if last and last.end < until:
        earlier[f"{last.end}Z"] = None
    return earlier or None


def without(periods: Iterable[Period], start: str, end: str) -> list[Period]:
    parts = (
        Period(first, last, period.fields)
        for period in periods
        for first, last in (
            (period.start, min(period.end, start)),
            (max(period.start, end), period.end),
        )
    )
    return [part for part in parts if part.start < part.end]
