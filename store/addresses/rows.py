"""A row of `addresses`: its columns, the parts that SQL cannot make, and its order in a street."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

from store.errors import StoreError
from store.register.geometry import parse_point, to_degrees
from store.sqlite.connection import Database
from store.tables import Row, Table, as_json

PAGE = 10_000
LABEL_PARTS = "street", "number", "floor", "door", "locality", "postcode", "city"
JOINED = (
    "id",
    "access_id",
    "status",
    *LABEL_PARTS,
    "municipality_code",
    "road_code",
    "x",
    "y",
    "wkt",
)
"""The columns of an origin's join. There, `status` is whether the address is in force."""


class Address(NamedTuple):
    """A row of `addresses`. `access_id` is its entrance's id, and `x` and `y` are in EPSG:25832."""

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
    municipality_code: str | None = None
    road_code: str | None = None
    x: float | None = None
    y: float | None = None
    lat: float | None = None
    lon: float | None = None


as_address: Callable[[Sequence[Any]], Address] = partial(tuple.__new__, Address)
"""Like `Address._make`, in less than half the time."""

ADDRESSES = Table(
    "addresses",
    ("id",),
    {name: "REAL" if name in ("x", "y", "lat", "lon") else "TEXT" for name in Address._fields},
)
BARE = "address_bare_entrances"
"""The entrances that have no address, each as a row of `addresses` with its own id."""
ON_STREET = (
    *("number", "floor", "door", "locality", "city", "municipality_code", "road_code"),
    *("x", "y", "lat", "lon", "status", "access_id", "id"),
)
"""With the street and postcode, all but the label. The index on those two has them all."""
DANGLING = " OR ".join(
    f"{name} IS NULL" for name in ("street", "city", "municipality_code", "road_code", "x")
)

label_parts: Callable[[Any], tuple[Any, ...]] = attrgetter(*LABEL_PARTS)
"""The arguments for `label`, from an address or from anything else that has those fields."""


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
    text = f"{street} {number or ''}".rstrip()
    if (floor or door) and (unit := f"{f'{floor}.' if floor else ''} {door or ''}".strip()):
        text = f"{text}, {unit}"
    if locality:
        text = f"{text}, {locality}"
    town = f"{postcode or ''} {city or ''}".strip()
    return (f"{text}, {town}" if town else text).removeprefix(", ")


def on_street(street: str, postcode: str | None, row: Sequence[Any]) -> Address:
    """An address from the columns of `ON_STREET`."""
    number, floor, door, locality, city, code, road, x, y, lat, lon, status, access_id, id_ = row
    name = label(street, number, floor, door, locality, postcode, city)
    return as_address(
        (id_, access_id, status, name, street, number, floor, door, locality, postcode, city,
         code, road, x, y, lat, lon)
    )  # fmt: skip


def finish(joined: Sequence[Sequence[Any]]) -> Iterator[Address]:
    """Addresses from the rows of an origin's join: cleaned, labelled, and placed in degrees."""
    points = [parse_point(*row[-3:]) for row in joined]
    lons, lats = to_degrees([x for x, _ in points], [y for _, y in points])
    for row, (x, y), lat, lon in zip(joined, points, lats, lons, strict=True):
        id_, access_id, current, street, number, floor, door, locality, postcode, city = row[:10]
        floor, door = floor.lower() if floor else None, door.lower() if door else None
        parts = street or None, number or None, floor, door, locality or None, postcode, city
        place = (x, y, round(lat, 8), round(lon, 8)) if math.isfinite(lat) else (None,) * 4
        status = "current" if current else "provisional"
        yield as_address((id_, access_id, status, label(*parts), *parts, *row[10:12], *place))


def from_name(name: Any, status: str) -> Address:
    """An address with no codes or position, from the ids and the name of a past version."""
    parts = dict(zip(LABEL_PARTS, label_parts(name), strict=True))
    return Address(name.id, name.access_id, status, label(**parts), **parts)


def as_entrance(a: Address) -> Address:
    """An address's entrance, as a row of `addresses` with the entrance's id."""
    name = label(a.street, a.number, None, None, a.locality, a.postcode, a.city)
    return as_address((a.access_id or "", a.access_id, a.status, name, *a[4:6], None, None, *a[8:]))


_DOORS = {"tv": 1, "mf": 2, "th": 3}
_DIGITS = re.compile(r"[0-9]{0,9}")


@lru_cache(maxsize=8192)
def natural(text: str | None) -> tuple[int, str]:
    """A key that sorts house numbers by their digits: 2, 2A, 10."""
    digits = _DIGITS.match(text or "")
    return int(digits[0]) if digits and digits[0] else 0, text or ""


def in_street_order(address: Address) -> tuple[Any, ...]:
    """A key that sorts by house number, then from the cellar up, then from left to right."""
    return (
        natural(address.number),
        _in_house(address.floor, address.door),
        address.status,
        address.id,
    )


@lru_cache(maxsize=4096)
def _in_house(floor: str | None, door: str | None) -> tuple[Any, ...]:
    floor = floor or ""
    level = -max(natural(floor[1:])[0], 1) if floor.startswith("k") else natural(floor)[0]
    return bool(floor), level, _DOORS.get(door or "", 0), *natural(door)


def require_addresses(store: Database) -> None:
    """Raise StoreError if the register has not been loaded."""
    if not store.exists("addresses"):
        raise StoreError("there are no addresses yet; `spejl sync` loads the register")


def addresses_by_id(store: Database, ids: list[str]) -> dict[str, Row]:
    """The rows of `addresses` that have these ids."""
    query = "SELECT * FROM addresses WHERE id IN (SELECT value FROM json_each(?))"
    found = store.rows(query, [as_json(ids)]) if store.exists("addresses") else ()
    return {row["id"]: row for row in found}
