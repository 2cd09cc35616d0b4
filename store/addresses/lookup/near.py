"""The addresses nearest to a point, through the R*Tree of entrances."""

import math
from functools import cache
from typing import TYPE_CHECKING

from store.addresses.rows import Address, in_street_order
from store.sqlite.connection import Database

if TYPE_CHECKING:
    from pyproj import Geod

FIRST_RADIUS = 50  # metres
HALF_THE_EARTH = 21_000_000
_METRES_PER_DEGREE = 110_500  # the least that a degree of latitude has
# The index ranks on a flat map in 32-bit floats, so a few more are measured properly.
_SPARE_ENTRANCES = 10

_QUERY = """
    SELECT * FROM addresses WHERE access_id IN (
        SELECT access_id FROM address_entrances
        WHERE max_lat >= ?1 - ?3 AND min_lat <= ?1 + ?3
            AND max_lon >= ?2 - ?4 AND min_lon <= ?2 + ?4
            AND access_id NOT IN (SELECT id FROM address_bare_entrances)
        ORDER BY (min_lat - ?1) * (min_lat - ?1) + ?5 * (min_lon - ?2) * (min_lon - ?2) LIMIT ?6
    )
"""


def near(store: Database, lat: float, lon: float, limit: int) -> list[tuple[Address, float]]:
    """Each address with its distance in metres, the nearest first."""
    radius: float = FIRST_RADIUS
    while True:
        found = _within(store, lat, lon, radius, limit)
        # A corner of the box can hold an address that is farther than one just outside it.
        if radius > HALF_THE_EARTH or (len(found) == limit and found[-1][1] <= radius):
            return found
        radius = found[-1][1] + 1 if len(found) == limit else radius * 2


def _within(
    store: Database, lat: float, lon: float, radius: float, limit: int
) -> list[tuple[Address, float]]:
    reach = radius / _METRES_PER_DEGREE
    narrowest = math.cos(math.radians(min(abs(lat) + reach, 89.99)))
    squeeze = math.cos(math.radians(lat)) ** 2
    bounds = [lat, lon, reach, reach / narrowest, squeeze, limit + _SPARE_ENTRANCES]
    addresses = list(map(Address._make, store.execute(_QUERY, bounds)))
    count = len(addresses)
    *_, metres = _earth().inv(
        [lon] * count, [lat] * count, [a.lon for a in addresses], [a.lat for a in addresses]
    )
    measured = zip(addresses, (round(distance, 1) for distance in metres), strict=True)
    return sorted(measured, key=lambda pair: (pair[1], in_street_order(pair[0])))[:limit]


@cache
def _earth() -> "Geod":
    from pyproj import Geod

    return Geod(ellps="GRS80")
