"""The addresses nearest to a point, through the R*Tree of entrances."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from store.addresses.rows import Address, in_street_order
from store.addresses.search.area import EVERYWHERE, Area
from store.register.geometry import Box, in_degrees
from store.sqlite.connection import Database
from store.tables import as_json

IN_BOX = "max_lat >= ? AND min_lat <= ? AND max_lon >= ? AND min_lon <= ?"
"""A condition on `address_entrances`, given south, north, west and east."""
_FIRST_REACH = 0.0016  # degrees of latitude; some 180 m
_SMALLEST_BOX = 0.00002
_FLAT_REACH = 10_000  # metres, within which a flat map is right to the centimetre
_DEGREE_OF_EQUATOR, _ECCENTRICITY_SQUARED = 111_319.4908, 0.006_694_380_02  # of GRS80
_MOST_IN_BOX, _TAKEN_FIRST, _SAMPLED = 300, 3, 24
_ENTRANCES_TRIED = 500
_HAIR = 1e-9  # degrees; less than the index can tell apart
_ENTRANCE, _PILE, _REST, _BOX, _BEYOND = range(5)
_FROM_BOX = f"FROM address_entrances WHERE {IN_BOX}"
_COUNT = f"SELECT count(*) FROM (SELECT 1 {_FROM_BOX} LIMIT {_MOST_IN_BOX})"
_SAMPLE = f"SELECT min_lat, max_lat, min_lon, max_lon {_FROM_BOX} LIMIT {_SAMPLED}"
_NEAREST = f"""SELECT min_lat, min_lon, id {_FROM_BOX}
    ORDER BY (min_lat - ?5) * (min_lat - ?5) + ?7 * (min_lon - ?6) * (min_lon - ?6) LIMIT ?8"""
_FLAT_ERROR = 1 / 4e6  # times the squared metres, it is more than that order can be wrong by
# Asked for its own column `access_id`, the tree would compile a query each time.
_ENTRANCE_OF = "SELECT a0 FROM address_entrances_rowid WHERE rowid = ?"
_IN_PILE = f"SELECT access_id {_FROM_BOX} ORDER BY id"

Cell = tuple[float, float, float, float]
"""South, north, west and east."""


def near(
    store: Database, lat: float, lon: float, limit: int, area: Area = EVERYWHERE
) -> list[tuple[Address, float]]:
    """Each address with its distance in metres, the nearest first."""
    found: list[Address] = []
    enough = math.inf
    around = entrances_around(store, lat, lon, lambda: enough)
    for tried, (metres, access_id) in enumerate(around):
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


def piled(store: Database, cell: Cell) -> list[str]:
    """The ids of the entrances in a cell of the index, which is less than a metre across."""
    return [access_id for (access_id,) in store.execute(_IN_PILE, cell)]


def entrances_around(
    store: Database,
    lat: float,
    lon: float,
    reach: Callable[[], float],
    of_pile: Callable[[Database, Cell], Iterable[str]] = piled,
) -> Iterator[tuple[float, str]]:
    """Entrances' rough distances in metres and their ids, the nearest first, up to `reach()`.

    Boxes are opened nearest first, and a full one is split, so a point at sea costs no more than
    a few dozen small queries. SQLite picks a box's nearest few, which are mostly all that is
    wanted. Entrances with no known position may be piled on one spot by the thousand. Such a pile
    is stepped around, and `of_pile` says which of its entrances to give.
    """
    metres_to, seen, given, is_sparse = _ruler(lat, lon), set(), set(), True
    up, across = _degree(lat)
    origin = lat, lon, (across / up) ** 2
    waiting: list[tuple[float, int, Any]] = [(0, _BEYOND, 0)]

    def add_box(south: float, north: float, west: float, east: float, kind: int = _BOX) -> None:
        metres = metres_to(min(max(lat, south), north), min(max(lon, west), east))
        heapq.heappush(waiting, (metres, kind, (south, north, west, east)))

    def queue(box: Cell, most: int) -> float:
        """Put its nearest entrances in the queue, and return the distance of the last."""
        metres = 0.0
        for its_lat, its_lon, entry in store.execute(_NEAREST, (*box, *origin, most)):
            metres = metres_to(its_lat, its_lon)
            if entry not in seen:
                seen.add(entry)
                heapq.heappush(waiting, (metres, _ENTRANCE, entry))
        return metres

    def take(box: Cell) -> bool:
        """Queue its nearest entrances, and the box for the rest. False if it has too many."""
        if (count := store.value(_COUNT, box)) == _MOST_IN_BOX:
            return False
        metres = queue(box, _TAKEN_FIRST) if count else 0
        if count > _TAKEN_FIRST:
            heapq.heappush(waiting, (metres - _FLAT_ERROR * metres**2, _REST, box))
        return True

    def split(full: Cell) -> None:
        """Queue all of its entrances if they are few, or else its quarters, or its pile apart."""
        south, north, west, east = full
        sample = Counter(store.execute(_SAMPLE, full))
        [((low, high, left, right), count)] = sample.most_common(1)
        if sample.total() < _SAMPLED or (count < _SAMPLED // 2 and north - south < _SMALLEST_BOX):
            queue(full, -1)
            return
        if count < _SAMPLED // 2:
            middle, centre = (south + north) / 2, (west + east) / 2
            for rise in (south, middle), (middle, north):
                add_box(*rise, west, centre)
                add_box(*rise, centre, east)
            return
        add_box(low, high, left, right, _PILE)
        for box in (
            (south, low - _HAIR, west, east),
            (high + _HAIR, north, west, east),
            (low, high, west, left - _HAIR),
            (low, high, right + _HAIR, east),
        ):
            if box[0] <= box[1] and box[2] <= box[3]:
                add_box(*box)

    while waiting and waiting[0][0] <= reach():
        metres, kind, item = heapq.heappop(waiting)
        if kind == _BEYOND:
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
        elif kind in (_BOX, _REST):
            if kind == _REST or not take(item):
                split(item)
        else:
            for id_ in (
                of_pile(store, item) if kind == _PILE else [store.value(_ENTRANCE_OF, [item])]
            ):
                if id_ not in given:
                    given.add(id_)
                    yield metres, id_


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
