"""Where the shapes of a list's rows come from, and how they are searched by place."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy
import shapely
from shapely import Geometry

from store.dawa.connection import NotLoaded, RegisterConnection
from store.dawa.geojson import of_one_kind
from store.geodata import shapes as indexed
from store.geodata.shapes import Outline, outline_of
from store.geodata.tables import GEOMETRY, ID, IN_FORCE
from store.register.geometry import Point
from store.tables import Row, as_json

_VERTICES_KEPT = 2_000_000  # 50 MB
_scanning = threading.Lock()
_lot = lru_cache(maxsize=16)(indexed.parse)


class Shapes(ABC):
    """The shapes of one list. A search gives the values that rows have in their field `shape`."""

    table: str
    """The table without which there are none."""
    is_exact = True
    """If not, a search gives too many, and each row's own shape must be tested."""

    def exist(self, register: RegisterConnection) -> bool:
        return register.has(self.table)

    @abstractmethod
    def shape(self, register: RegisterConnection, row: Row) -> Geometry | None: ...

    @abstractmethod
    def touching(self, register: RegisterConnection, shape: Geometry, reach: float) -> list[Any]:
        """Those within `reach` metres of a shape."""

    @abstractmethod
    def containing(self, register: RegisterConnection, point: Point) -> list[Any]:
        """A point on the edge is not inside."""

    @abstractmethod
    def nearest(self, register: RegisterConnection, point: Point, count: int) -> list[Any]:
        """The nearest comes first."""

    def outline(self, register: RegisterConnection, row: Row) -> Outline | None:
        return outline_of(shape) if (shape := self.shape(register, row)) else None


class Indexed(Shapes):
    """A layer of a register's spatial index, or all its layers if each row names its `layer`."""

    def __init__(self, layer: str, table: str | None = None) -> None:
        self._layer, self.table = layer, table or layer

    def exist(self, register: RegisterConnection) -> bool:
        return register.has(self.table, GEOMETRY if self.table == self._layer else None)

    def shape(self, register: RegisterConnection, row: Row) -> Geometry | None:
        return indexed.shape(register.store, row.get("layer", self._layer), row["shape"])

    def outline(self, register: RegisterConnection, row: Row) -> Outline | None:
        return indexed.outline(register.store, row.get("layer", self._layer), row["shape"])

    def touching(self, register: RegisterConnection, shape: Geometry, reach: float) -> list[Any]:
        return self._keys(register, indexed.touching(register.store, self._layer, shape, reach))

    def containing(self, register: RegisterConnection, point: Point) -> list[Any]:
        return self._keys(register, indexed.containing(register.store, self._layer, *point))

    def nearest(self, register: RegisterConnection, point: Point, count: int) -> list[Any]:
        return self._keys(register, indexed.nearest(register.store, self._layer, *point, count))

    def _keys(self, register: RegisterConnection, found: list[indexed.Found]) -> list[Any]:
        return [each.id for each in found]


class ParcelShapes(Indexed):
    """A parcel's shape is its lots in force, of which it nearly always has one."""

    def outline(self, register: RegisterConnection, row: Row) -> Outline | None:
        """Most parcels are so near a rectangle that the centroid will do, which spares a search."""
        if not (shape := self.shape(register, row)):
            return None
        frame, centre = shapely.oriented_envelope(shape), shapely.centroid(shape)
        if len(points := shapely.get_coordinates([centre, frame]).tolist()) > 3:
            middle, a, b, c, *_ = points
            most = min(math.dist(a, b), math.dist(b, c)) / 2  # that any point can be from the edge
            if shape.boundary.distance(centre) > most - 1 and shapely.contains(shape, centre):
                return Outline._make((*shape.bounds, *middle))
        return outline_of(shape)

    def shape(self, register: RegisterConnection, row: Row) -> Geometry | None:
        query = f"SELECT {GEOMETRY} FROM mat_lodflade WHERE jordstykkeLokalId = ? AND status = ?"
        lots = register.store.execute(query, [row["shape"], IN_FORCE])
        return united([_lot(wkt) for (wkt,) in lots])

    def containing(self, register: RegisterConnection, point: Point) -> list[Any]:
        """The reply needs the whole shape anyway, so it is read here, once, instead of a tile."""
        query = (
            f"SELECT jordstykkeLokalId, {GEOMETRY} FROM {indexed.searchable(self.table)}"
            f" CROSS JOIN mat_lodflade ON {ID} = key AND status = ?3"
            " WHERE xmin <= ?1 AND xmax >= ?1 AND ymin <= ?2 AND ymax >= ?2 AND layer = ?4"
        )
        lots = register.store.execute(query, [*point, IN_FORCE, self.table]).fetchall()
        return [id_ for id_, wkt in lots if shapely.contains_xy(_lot(wkt), *point)]

    def _keys(self, register: RegisterConnection, found: list[indexed.Found]) -> list[Any]:
        query = (
            "SELECT jordstykkeLokalId FROM json_each(?)"
            f" CROSS JOIN mat_lodflade ON {ID} = value AND status = ?"
        )
        lots = as_json([each.id for each in found])
        return [id_ for (id_,) in register.store.execute(query, [lots, IN_FORCE])]


class Scanned(Shapes):
    """Shapes that have no index in the file, as WKT or GeoJSON. Their boxes are kept in memory.

    `key` and `column` are SQL on the table `t`. `box` is a stand-in that is quicker to read.
    """

    def __init__(self, table: str, key: str, column: str, box: str | None = None) -> None:
        self.table, self._key, self._column, self._box = table, key, column, box or column

    def shape(self, register: RegisterConnection, row: Row) -> Geometry | None:
        query = f"SELECT {self._column} FROM {self.table} AS t WHERE {self._key} = ?"
        return parse(register.store.value(register.reader.fit(query), [row["shape"]]))

    def outline(self, register: RegisterConnection, row: Row) -> Outline | None:
        if centre := parse(row.get("stored_centre")):
            return Outline._make(
                (*(parse(row["stored_box"]) or centre).bounds, *centre.coords[0][:2])
            )
        with suppress(NotLoaded):
            return super().outline(register, row)
        return None

    def touching(self, register: RegisterConnection, shape: Geometry, reach: float) -> list[Any]:
        near = self._near(register, shape.bounds, reach)
        return [key for key, own in near if shapely.dwithin(shape, own, reach)]

    def containing(self, register: RegisterConnection, point: Point) -> list[Any]:
        near = self._near(register, (*point, *point), 0)
        return [key for key, own in near if shapely.contains_xy(own, *point)]

    def nearest(self, register: RegisterConnection, point: Point, count: int) -> list[Any]:
        reach, centre = 50.0, shapely.Point(point)
        while True:
            near = self._near(register, (*point, *point), reach)
            found = sorted((far, key) for key, own in near if (far := centre.distance(own)) < reach)
            if len(found) >= count or reach > 1e7:
                return [key for _, key in found[:count]]
            reach *= 2

    def _near(
        self, register: RegisterConnection, box: Sequence[float], reach: float
    ) -> list[tuple[Any, Geometry]]:
        if self not in register.memory:
            register.take_time()
            with _scanning:
                register.cached(self, lambda: self._boxes(register))
        keys, (west, south, east, north) = register.memory[self]
        meets = (east >= box[0] - reach) & (north >= box[1] - reach)
        meets &= (west <= box[2] + reach) & (south <= box[3] + reach)
        found = register.timed(keys[place] for place in numpy.flatnonzero(meets))
        return [(key, own) for key in found if (own := self.shape(register, {"shape": key}))]

    def _boxes(self, register: RegisterConnection) -> tuple[list[Any], Any]:
        keys, boxes = [], [numpy.empty((0, 4))]
        query = register.reader.fit(f"SELECT {self._key}, {self._box} FROM {self.table} AS t")
        cursor = register.store.execute(query)
        while rows := cursor.fetchmany(200):
            keys += [key for key, _ in rows]
            boxes.append(shapely.bounds([parse(text) for _, text in rows]))
        return keys, numpy.concatenate(boxes).T.copy()


class Cut(Shapes):
    """Shapes that are cut from those of another list, whose searches they borrow."""

    is_exact = False

    def __init__(self, whole: Shapes, cut: Callable[[Any], Geometry | None]) -> None:
        self._whole, self._cut, self.table = whole, cut, whole.table

    def exist(self, register: RegisterConnection) -> bool:
        return self._whole.exist(register)

    def shape(self, register: RegisterConnection, row: Row) -> Geometry | None:
        return self._cut(row)

    def touching(self, register: RegisterConnection, shape: Geometry, reach: float) -> list[Any]:
        return self._whole.touching(register, shape, reach)

    def containing(self, register: RegisterConnection, point: Point) -> list[Any]:
        return self._whole.containing(register, point)

    def nearest(self, register: RegisterConnection, point: Point, count: int) -> list[Any]:
        return self._whole.nearest(register, point, count)


def parse(text: str | None) -> Geometry | None:
    """A geometry from the WKT of Datafordeleren's registers, or the GeoJSON of DAWA's."""
    if not (text and text.startswith("{")):
        return indexed.parse(text)
    if '"$url"' in text[:200]:
        raise NotLoaded("This needs a shape of which the source sent only a link")
    return shapely.from_geojson(text, on_invalid="ignore")


def united(shapes: Sequence[Geometry | None]) -> Geometry | None:
    """The shapes as one. Of areas, lines and points, only the first kind that there is counts."""
    if len(present := [shape for shape in shapes if shape is not None]) < 2:
        return next(iter(present), None)
    return of_one_kind(shapely.union_all(shapely.make_valid(present)))


def within(register: RegisterConnection, shape: Geometry, area: Any) -> Geometry | None:
    """The part of a shape that lies in an area, which is an `Item`. All, if that has no shape.

    The areas are kept for a while, since they are large and neighbours need the same ones.
    """
    kept = register.cached(within, dict[Any, Geometry | None])
    if (outer := kept.get(key := (area.kind, area["shape"]))) is None:
        shapes = area.kind.source(register).shapes
        if not shapes.exist(register):
            return shape
        register.take_time()
        if shapely.get_num_coordinates([*kept.values()]).sum() > _VERTICES_KEPT:
            kept.clear()
        with suppress(NotLoaded):
            outer = kept[key] = shapes.shape(register, area)
    if not outer:
        return shape
    try:
        part = shapely.intersection(shape, outer)
    except shapely.GEOSException:  # a border that crosses itself
        part = shapely.intersection(*shapely.make_valid([shape, outer]))
    is_same_kind = shapely.get_dimensions(part) == shapely.get_dimensions(shape)
    return of_one_kind(part) if part and is_same_kind else None
