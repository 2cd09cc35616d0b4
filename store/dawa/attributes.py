"""DAR's values as DAWA spells them."""

import math
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from store.addresses.rows import point
from store.register.periods import decoded

STATUS = {"3": 1, "2": 3, "4": 2, "5": 4}
POINT_SOURCES = {"Grundkort": 1, "Matrikelkort": 2, "Ekstern": 4, "Adressemyn": 5}

_COPENHAGEN = ZoneInfo("Europe/Copenhagen")


class Dates(NamedTuple):
    """In UTC."""

    created: str | None
    changed: str | None
    in_force: str | None
    retired: str | None


def dates(status: str | None, since: str | None, earlier: str | None) -> Dates:
    """From a DAR row's `status`, `virkningFra` and `earlier`."""
    first = {status: since}
    created = changed = since
    for start, other in reversed(decoded(earlier).items()) if earlier else ():
        if other is True:
            created = changed = first[status] = start or None
        elif other is not None:
            created = first[other.get("status", status)] = start or None
    return Dates(created, changed, first.get("3"), first.get("4") or first.get("5"))


@lru_cache(maxsize=256)  # a row's times are often the same
def local_time(utc: str | None, zone: tzinfo = _COPENHAGEN) -> str | None:
    """To the millisecond, and with no offset."""
    try:
        moment = datetime.fromisoformat(utc or "").astimezone(zone)
    except (ValueError, OverflowError):
        return None
    text: str = msgspec.to_builtins(moment)  # seven times as quick as `isoformat`
    return text[:23] if moment.microsecond else f"{text[:19]}.000"


def later(one: str | None, other: str | None) -> str | None:
    if one and other:
        return other if other[:-1] > one[:-1] else one  # a Z would sort after a fraction
    return one or other or None


def coordinates(wkt: str | None) -> tuple[float | None, float | None]:
    x, y = point(None, None, wkt)
    return (x, y) if math.isfinite(x) else (None, None)


def text_direction(wkt: str | None) -> float | None:
    """How a house number is turned on a map, in gon, from a direction vector."""
    x, y = coordinates(wkt)
    if x is None or y is None:
        return None
    gon = round((200 - math.atan2(y, x) * 200 / math.pi) % 400, 2) % 400
    return int(gon) if gon.is_integer() else gon
