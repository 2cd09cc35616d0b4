"""The `earlier` column of a DAR row: what is kept of the object's periods that have ended.

It is a JSON object from each period's start to the kept fields that differed from the row's own.
The value is null while the object did not exist, and true for a last period that differed in no
field at all. A period lasts until the next one, or the row's, begins:

    {"2000-02-05T21:32:02Z": {"husnummertekst": "73"}, "2013-10-15T14:43:08.613Z": {}}
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from store.tables import Row, as_json

EARLIER = "earlier"
KEPT = {
    "dar_adresse": ("status", "husnummer", "etagebetegnelse", "dørbetegnelse"),
    "dar_husnummer": (
        *("status", "husnummertekst", "navngivenVej"),
        *("postnummer", "supplerendeBynavn", "kommuneinddeling"),
    ),
    "dar_adressepunkt": (),
    "dar_navngivenvej": ("status", "vejnavn", "vejadresseringsnavn"),
    "dar_navngivenvejkommunedel": ("status",),
    "dar_postnummer": ("postnr", "navn"),
    "dar_supplerendebynavn": ("navn",),
}
"""The fields of which earlier values are kept."""
ALWAYS, NEVER = "", "~"


class Period(msgspec.Struct, gc=False):
    """A stretch of time, and the kept fields that an object had during it."""

    start: str
    """UTC with no Z and no trailing zeros, so that times sort as text."""
    end: str
    fields: Row
    digest: int | None = None
    """Of all its fields, if they are known."""


def sortable(time: str | None, default: str) -> str:
    """A UTC time without its Z, so that times sort as text."""
    return time.removesuffix("Z") if time else default


def decoded(earlier: str | None) -> dict[str, Any]:
    """The JSON of an `earlier` column, which may be null."""
    return msgspec.json.decode(earlier) if earlier else {}


def periods_of(row: Row, names: Iterable[str], digest: int | None = None) -> list[Period]:
    """A row's periods, oldest first and ending with its own. `names` are the kept fields."""
    own = {name: row.get(name) for name in names}
    earlier = decoded(row.get(EARLIER))
    starts = [sortable(start, ALWAYS) for start in (*earlier, row.get("virkningFra"))]
    ends = [*starts[1:], sortable(row.get("virkningTil"), NEVER)]
    others: list[Any] = [*earlier.values(), True]
    return [
        Period(start, end, own, digest) if other is True else Period(start, end, own | other)
        for start, end, other in zip(starts, ends, others, strict=True)
        if other is not None
    ]


def encoded(periods: Iterable[Period], own: Period) -> str | None:
    """The column for the row whose period is `own`. The others are in order, and do not overlap."""
    same_since = own.start
    ended = [period for period in periods if period.end > period.start < same_since]
    while ended and ended[-1].digest == own.digest and ended[-1].end >= same_since:
        same_since = ended.pop().start
    earlier: dict[str, Any] = {}
    last: Period | None = None
    for period in ended if own.fields else ():
        if last and last.end < period.start:
            earlier[f"{last.end}Z"], last = None, None
        if not last or last.fields != period.fields:
            other = {n: value for n, value in period.fields.items() if value != own.fields[n]}
            earlier[period.start and f"{period.start}Z"] = other
        last = period
    if last and last.end < same_since:
        earlier[f"{last.end}Z"] = None
    if same_since < own.start:
        earlier[same_since and f"{same_since}Z"] = True
    return as_json(earlier) if earlier else None


def without(periods: Iterable[Period], span: Period) -> list[Period]:
    """The periods with a span of time cut out of them."""
    parts = (
        Period(first, last, p.fields, p.digest)
        for p in periods
        for first, last in ((p.start, min(p.end, span.start)), (max(p.start, span.end), p.end))
    )
    return [part for part in parts if part.start < part.end]
