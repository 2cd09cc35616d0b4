"""Finding shapes by place, through a register's spatial index, and measuring them.

A `layer` is the name of a table with geometry. A search also takes `dagi`, `mat` or `ds`, for all
of that register's layers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import shapely
from shapely import Geometry

from store.geodata.tables import GEOMETRY, ID, outlines_of, tree_of
from store.sqlite.connection import Database
from store.tables import quote

LARGE = 256
"""A shape with more vertices is cut into tiles of at most this many, and measured in advance."""
# Tiles overlap, so that a point on a cut is inside one of them, and one on a real edge is not.
_OVERLAP = 0.5
_SMALLEST_TILE = 8.0
_FARTHEST = 2e7


class Found(NamedTuple):
    """A row that has a shape: its table and its key."""

    layer: str
    id: str


class Outline(NamedTuple):
    """A shape's bounding box, and the point `x`, `y` at which a map would put its name."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float
    x: float
    y: float


def parse(wkt: Any) -> Any:
    """The geometry of a WKT text, or an array of them for a list. What is unreadable is None."""
    return shapely.from_wkt(wkt, on_invalid="ignore")


def shape(store: Database, layer: str, id_: str) -> Geometry | None:
    """A row's whole geometry."""
    return parse(store.value(f"SELECT {GEOMETRY} FROM {quote(layer)} WHERE {ID} = ?", [id_]))


def outline(store: Database, layer: str, id_: str) -> Outline | None:
    """A row's outline, without reading its geometry if that is large."""
    query = f"SELECT * FROM {outlines_of(layer)} WHERE layer = ? AND id = ?"
    if stored := store.execute(query, [layer, id_]).fetchone():
        return Outline(*stored[2:])
    return outline_of(geometry) if (geometry := shape(store, layer, id_)) else None


def outline_of(geometry: Geometry) -> Outline:
    """The centre of an area is the point farthest from the edge of its largest part, to 1 m.

    That of anything else is its point nearest to its centroid.
    """
    largest = max(shapely.get_parts(geometry), key=shapely.area)
    if largest.geom_type == "Polygon" and largest.area:
        radius = shapely.maximum_inscribed_circle(largest, tolerance=1)
    else:
        radius = shapely.shortest_line(geometry, geometry.centroid)
    return Outline(*geometry.bounds, *radius.coords[0])


def containing(store: Database, layer: str, x: float, y: float) -> list[Found]:
    """The shapes that have this point inside them, and not on their edge."""
    parts = _parts(store, layer, x, y, x, y)
    return sorted({found for found, part in parts if shapely.contains_xy(part, x, y)})


def touching(store: Database, layer: str, geometry: Geometry, distance: float = 0) -> list[Found]:
    """The shapes that come within `distance` metres of a geometry."""
    shapely.prepare(geometry)
    parts = _parts(store, layer, *_widened(geometry, distance))
    return sorted({found for found, part in parts if shapely.dwithin(geometry, part, distance)})


def nearest(store: Database, layer: str, x: float, y: float, count: int = 1) -> list[Found]:
    """The `count` shapes that are nearest to a point, in that order."""
    point, reach = shapely.Point(x, y), 0.0
    while True:
        distances: dict[Found, float] = {}
        for found, part in _parts(store, layer, x - reach, y - reach, x + reach, y + reach):
            distances[found] = min(shapely.distance(point, part), distances.get(found, _FARTHEST))
        within = sorted((far, found) for found, far in distances.items() if far <= reach)
        if len(within) >= count or reach >= _FARTHEST:
            return [found for _, found in within[:count]]
        reach = max(50, 3 * reach)


def tiles(geometry: Geometry) -> Iterator[Geometry]:
    """Small overlapping pieces that together cover a geometry, found by halving it."""
    return _halves(shapely.make_valid(geometry))  # a ring that crosses itself cannot be clipped


def _halves(geometry: Geometry) -> Iterator[Geometry]:
    xmin, ymin, xmax, ymax = geometry.bounds
    width, height = xmax - xmin, ymax - ymin
    if shapely.get_num_coordinates(geometry) <= LARGE or max(width, height) < _SMALLEST_TILE:
        yield geometry
        return
    for side in 0, 2:
        box, axis = list(_widened(geometry, 1)), int(height > width)
        box[side + axis] = (box[axis] + box[axis + 2]) / 2 + _OVERLAP * (side - 1)
        if not (half := _clipped(geometry, box)).is_empty:
            yield from _halves(half)


def _clipped(geometry: Geometry, box: list[float]) -> Geometry:
    try:
        return shapely.clip_by_rect(geometry, *box)
    except shapely.GEOSException:  # the quick way fails on some slivers
        valid = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
        return shapely.intersection(valid, shapely.box(*box))


def _widened(geometry: Geometry, margin: float) -> tuple[float, float, float, float]:
    xmin, ymin, xmax, ymax = geometry.bounds
    return xmin - margin, ymin - margin, xmax + margin, ymax + margin


def searchable(layer: str) -> str:
    """SQL for the rows of a layer's R*Tree.

    It takes the tree's own columns from the table in which SQLite stores them. Asked for them, the
    tree compiles a query on each search, which takes longer than the search.
    """
    tree = tree_of(layer)
    return f"""(SELECT xmin, xmax, ymin, ymax, a0 AS layer, a1 AS key, a2 AS tile
        FROM {tree} AS box CROSS JOIN {tree}_rowid AS own ON own.rowid = box.id)"""


def _parts(store: Database, layer: str, *box: float) -> Iterator[tuple[Found, Geometry]]:
    """The tiles, and the small shapes, whose boxes meet this one."""
    query = (
        f"SELECT layer, key, tile FROM {searchable(layer)}"
        " WHERE xmax >= ? AND ymax >= ? AND xmin <= ? AND ymin <= ? AND layer = ifnull(?, layer)"
    )  # not GLOB, for whose parameter SQLite would compile the query anew each time
    for name, key, tile in store.execute(query, [*box, layer if "_" in layer else None]):
        if part := shapely.from_wkb(tile) if tile else shape(store, name, key):
            yield Found(name, key), part
