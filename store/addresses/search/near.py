"""The addresses nearest to a point, through the R*Tree of entrances."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from store.addresses.rows import Address, in_street_order
from store.addresses.search.area import EVERYWHERE, Area
from store.register.geometry import Box, in_degrees
from store.sqlite.connection import Database
from store.tables import as_json

IN_BOX = "max_lat >= ? AND min_lat <= ? AND max_lon >= ? AND min_lon <= ?"
"""A condition on `address_entrances`, given south, north, west and east."""
_FIRST_REACH = 0.0008  # degrees of latitude; some 90 m
_SMALLEST_BOX = 0.00002
_FLAT_REACH = 10_000  # metres, within which a flat map is right to the centimetre
_DEGREE_OF_EQUATOR, _ECCENTRICITY_SQUARED = 111_319.4908, 0.006_694_380_02  # of GRS80
_MOST_IN_BOX = 24
_ENTRANCES_TRIED = 500
_ENTRANCE, _BOX, _BEYOND = range(3)


def near(
    store: Database, lat: float, lon: float, limit: int, area: Area = EVERYWHERE
) -> list[tuple[Address, float]]:
    """Each address with its distance in metres, the nearest first."""
    found: list[Address] = []
    enough = math.inf
    for tried, (metres, entry) in enumerate(entrances_around(store, lat, lon)):
        if metres > enough:
            break
        access_id = entrance_of(store, entry)
        rows = store.execute("SELECT * FROM addresses WHERE access_id = ?", [access_id])
        found += filter(area.has, map(Address._make, rows))
        if len(found) >= limit:
            enough = min(enough, with_margin(metres))
        elif tried > _ENTRANCES_TRIED + 2 * limit and not area.is_everywhere:
            found = _nearest_in(store, lat, lon, limit, area)
            break
    lats, lons = [a.lat or 0 for a in found], [a.lon or 0 for a in found]
    exact = list(map(_ruler(lat, lon), lats, lons))
    if max(exact, default=0) > _FLAT_REACH:
        from pyproj import Geod  # slow to import, and seldom needed

        *_, exact = Geod(ellps="GRS80").inv([lon] * len(found), [lat] * len(found), lons, lats)
    measured = zip(found, (round(metres, 1) for metres in exact), strict=True)
    return sorted(measured, key=lambda pair: (pair[1], in_street_order(pair[0])))[:limit]


def houses_in(store: Database, box: Box) -> list[tuple[str, str | None, float, float]]:
    """The id, number, `x` and `y` of each entrance with addresses in a box of EPSG:25832."""
    query = f"""SELECT DISTINCT access_id, number, x, y
        FROM address_entrances CROSS JOIN addresses USING (access_id) WHERE {IN_BOX}"""
    return store.execute(query, in_degrees(box, 1)).fetchall()


def with_margin(metres: float) -> float:
    """A distance widened by the error of the index, which holds 32-bit floats."""
    return metres * 1.0001 + 1.5


def entrance_of(store: Database, entry: int) -> str:
    """The id of the entrance that has this entry in the spatial index."""
    return str(store.value("SELECT access_id FROM address_entrances WHERE id = ?", [entry]))


def entrances_around(store: Database, lat: float, lon: float) -> Iterator[tuple[float, int]]:
    """Every entrance's rough distance in metres and its entry in the index, the nearest first.

    Boxes are opened nearest first, and a full one is split, so a point at sea costs no more than
    a few dozen small queries.
    """
    metres_to, seen, is_sparse = _ruler(lat, lon), set(), True
    query = f"SELECT min_lat, min_lon, id FROM address_entrances WHERE {IN_BOX}"
    waiting: list[tuple[float, int, Any]] = [(0, _BEYOND, 0)]

    def add_box(south: float, north: float, west: float, east: float) -> None:
        metres = metres_to(min(max(lat, south), north), min(max(lon, west), east))
        heapq.heappush(waiting, (metres, _BOX, (south, north, west, east)))

    def take(box: tuple[float, float, float, float]) -> bool:
        """Put its entrances in the queue, unless it is full."""
        most = None if box[1] - box[0] < _SMALLEST_BOX else _MOST_IN_BOX
        if len(rows := list(islice(store.execute(query, box), most))) == most:
            return False
        for its_lat, its_lon, entry in rows:
            if entry not in seen:
                seen.add(entry)
                heapq.heappush(waiting, (metres_to(its_lat, its_lon), _ENTRANCE, entry))
        return True

    while waiting:
        metres, kind, item = heapq.heappop(waiting)
        if kind == _ENTRANCE:
            yield metres, item
        elif kind == _BEYOND:
            inner, outer = item, item * 3 or _FIRST_REACH
            west, east = lon - 2 * outer, lon + 2 * outer
            # While there are few, one query for the whole square beats four for the new ring.
            is_sparse = is_sparse and take((lat - outer, lat + outer, west, east))
            if not is_sparse:
                add_box(lat + inner, lat + outer, west, east)
                add_box(lat - outer, lat - inner, west, east)
                if inner:
                    add_box(lat - inner, lat + inner, west, lon - 2 * inner)
                    add_box(lat - inner, lat + inner, lon + 2 * inner, east)
            if outer < 180:
                metres = min(outer * 110_500, metres_to(lat, east))
                heapq.heappush(waiting, (metres, _BEYOND, outer))
        elif not take(item):
            south, north, west, east = item
            middle, centre = (south + north) / 2, (west + east) / 2
            for rise in (south, middle), (middle, north):
                add_box(*rise, west, centre)
                add_box(*rise, centre, east)


def _ruler(lat: float, lon: float) -> Callable[[float, float], float]:
    """A function for the metres from this point to another, on a flat map scaled for halfway."""
    (north, east), (higher_north, higher_east) = _degree(lat), _degree(lat + 0.01)
    north_slope, east_slope = (higher_north - north) * 50, (higher_east - east) * 50

    def metres_to(its_lat: float, its_lon: float) -> float:
        if -0.5 < (rise := its_lat - lat) < 0.5:  # so close, the scale changes evenly
            return math.hypot(
                (north + north_slope * rise) * rise, (east + east_slope * rise) * (its_lon - lon)
            )
        up, across = _degree(lat + rise / 2)
        return math.hypot(up * rise, across * (its_lon - lon))

    return metres_to


def _degree(lat: float) -> tuple[float, float]:
    """The metres in one degree northward and eastward."""
    cos = math.cos(math.radians(lat))
    squeeze = 1 - _ECCENTRICITY_SQUARED * (1 - cos * cos)
    across = _DEGREE_OF_EQUATOR / math.sqrt(squeeze)
    return across * (1 - _ECCENTRICITY_SQUARED) / squeeze, across * cos


def _nearest_in(store: Database, lat: float, lon: float, limit: int, area: Area) -> list[Address]:
    """The nearest addresses of a far area, found by reading its own rather than all between."""
    column = "postcode" if area.postcodes else "municipality_code"
    inside = (
        f"FROM addresses WHERE {column} IN (SELECT value FROM json_each(?1)) AND lat IS NOT NULL"
        " AND (?2 = '[]' OR +municipality_code IN (SELECT value FROM json_each(?2)))"
    )
    codes = [as_json([*(area.postcodes or area.municipalities)]), as_json([*area.municipalities])]
    north, east = _degree((lat + (store.value(f"SELECT lat {inside}", codes) or lat)) / 2)
    rows = store.execute(
        f"SELECT * FROM addresses WHERE rowid IN (SELECT rowid {inside}"
        " ORDER BY (lat - ?3) * (lat - ?3) + ?5 * (lon - ?4) * (lon - ?4) LIMIT ?6)",
        [*codes, lat, lon, (east / north) ** 2, limit + _ENTRANCES_TRIED],
    )
    return list(map(Address._make, rows))
