"""A row of `addresses`: its columns, the parts that SQL cannot make, and its order in a street."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from store.errors import StoreError
from store.sqlite.connection import Database
from store.tables import Table

if TYPE_CHECKING:
    from pyproj import Transformer

PAGE = 10_000


class Address(NamedTuple):
    id: str
    access_id: str | None
    status: str
    label: str | None
    street: str | None
    number: str | None
    floor: str | None
    door: str | None
    locality: str | None
    postcode: str | None
    city: str | None
    municipality_code: str | None
    road_code: str | None
    x: float | None
    y: float | None
    lat: float | None
    lon: float | None


ADDRESSES = Table(
    "addresses",
    ("id",),
    {name: "REAL" if name in ("x", "y", "lat", "lon") else "TEXT" for name in Address._fields},
)
BARE = "address_bare_entrances"
"""The entrances that have no address, each as a row of `addresses` with its own id."""
DANGLING = " OR ".join(
    f"{name} IS NULL" for name in ("street", "city", "municipality_code", "road_code", "x")
)

_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:E[-+]?\d+)?)"
_POINT = re.compile(rf"POINT\s*Z?\s*\(\s*{_NUMBER}\s+{_NUMBER}", re.IGNORECASE)


def label(
    street: str | None,
    number: str | None,
    floor: str | None,
    door: str | None,
    locality: str | None,
    postcode: str | None,
    city: str | None,
) -> str | None:
    """DAWA's rule: `street number[, floor. door][, locality], postcode city`."""
    if street is None:
        return None
    parts = (
        f"{street} {number or ''}".rstrip(),
        f"{f'{floor}.' if floor else ''} {door or ''}".strip(),
        locality,
        f"{postcode or ''} {city or ''}".strip(),
    )
    return ", ".join(filter(None, parts))


def finish(joined: Sequence[Sequence[Any]]) -> Iterator[Address]:
    """Addresses from the rows of an origin's join."""
    points = [point(*row[-3:]) for row in joined]
    lons, lats = _to_degrees().transform([x for x, _ in points], [y for _, y in points])
    for row, (x, y), lat, lon in zip(joined, points, lats, lons, strict=True):
        id_, access_id, current, street, number, floor, door, locality, postcode, city = row[:10]
        floor, door = floor.lower() if floor else None, door.lower() if door else None
        words = street or None, number or None, floor, door, locality or None, postcode, city
        place = (x, y, round(lat, 8), round(lon, 8)) if math.isfinite(lat) else (None,) * 4
        status = "current" if current else "provisional"
        yield Address._make((id_, access_id, status, label(*words), *words, *row[10:12], *place))


def point(x: Any, y: Any, wkt: str | None) -> tuple[float, float]:
    if wkt and (found := _POINT.search(wkt)):
        x, y = float(found[1]), float(found[2])
    elif not (isinstance(x, float | int) and isinstance(y, float | int)):
        return math.inf, math.inf
    return (x, y) if x or y else (math.inf, math.inf)  # 0, 0 is a placeholder, on the equator


@cache
def _to_degrees() -> "Transformer":
    from pyproj import Transformer  # slow to import, and most commands never need it

    return Transformer.from_crs("EPSG:25832", "EPSG:4258", always_xy=True)


_DOORS = {"tv": 1, "mf": 2, "th": 3}
_DIGITS = re.compile(r"[0-9]{0,9}")


def natural(text: str | None) -> tuple[int, str]:
    digits = _DIGITS.match(text or "")
    return int(digits[0]) if digits and digits[0] else 0, text or ""


def in_street_order(address: Address) -> tuple[Any, ...]:
    floor = address.floor or ""
    level = -max(natural(floor[1:])[0], 1) if floor.startswith("k") else natural(floor)[0]
    door = _DOORS.get(address.door or "", 0), natural(address.door)
    return natural(address.number), bool(floor), level, door, address.status, address.id


def require_addresses(store: Database) -> None:
    if not store.exists("addresses"):
        raise StoreError("there are no addresses yet; `spejl sync` loads the register")
