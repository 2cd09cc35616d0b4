"""Rows as GeoJSON points, lines and areas, for QGIS and other map programs."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import IO, Any

import msgspec

from daemon.common.errors import Failure
from daemon.output.json import objects
from store.register.geometry import to_degrees
from store.tables import Row, Rows

_Point = Sequence[float] | None
_Geometry = dict[str, Any] | None
_WKT = re.compile(
    r"(?is)\s*(?:SRID=25832;)?((?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)"
    r"\s*Z?\s*\(.*)"
)
_USUAL_NAMES = "geometri", "geometry", "position", "wkt"
_NO_POINT = (
    "the query has no point or shape: select lat and lon, or x and y in EPSG:25832, "
    "or a column of WKT in EPSG:25832"
)


def feature_collection(rows: Rows, file: IO[bytes]) -> None:
    """A FeatureCollection. A row that lacks its point or shape gets a null geometry."""
    features = objects(rows)
    first: list[Row] = []
    for row in islice(features, 10_000):
        first.append(row)
        if any(map(_wkt, row.values())):
            break
    take_geometry = _geometry_reader(rows.columns, first)
    file.write(b'{"type":"FeatureCollection","features":[')
    for number, row in enumerate(chain(first, features)):
        try:
            feature = {"type": "Feature", "geometry": take_geometry(row), "properties": row}
        except ValueError as error:
            raise Failure(str(error).format(f"row {number + 1:,}")) from None
        file.write((b",\n" if number else b"\n") + msgspec.json.encode(feature))
    file.write(b"\n]}\n")


def _geometry_reader(columns: Sequence[str], sample: list[Row]) -> Callable[[Row], _Geometry]:
    names = {name.lower(): name for name in reversed(columns)}
    for lon, lat in ("lon", "lat"), ("lng", "lat"), ("longitude", "latitude"):
        if lon in names and lat in names:
            return lambda row: _point(_numbers(row[names[lon]], row[names[lat]]))

    def from_metres(row: Row) -> _Geometry:
        point = _numbers(row[names["x"]], row[names["y"]])
        return _point(point and to_degrees(*point))

    if "x" in names and "y" in names:
        return from_metres
    found = (name for row in sample for name, value in row.items() if _wkt(value))
    blank = (names[n] for n in _USUAL_NAMES if n in names and not any(r[names[n]] for r in sample))
    if (column := next(chain(found, blank), None)) is None:
        raise Failure(_NO_POINT)
    return lambda row: _take_shape(row, column)


def _point(degrees: _Point) -> _Geometry:
    if degrees and not (abs(degrees[0]) <= 180 and abs(degrees[1]) <= 90):
        raise ValueError("the point of {} is not on the globe")
    return {"type": "Point", "coordinates": [round(n, 8) for n in degrees]} if degrees else None


def _wkt(value: Any) -> str | None:
    found = _WKT.match(value) if isinstance(value, str) else None
    return found[1] if found else None


def _take_shape(row: Row, column: str) -> _Geometry:
    """A line or an area is taken out of the row, since as a property it would double the file."""
    import shapely  # slow to import, and most commands never need it

    if not (text := _wkt(row[column])):
        return None
    if (shape := shapely.from_wkt(text, on_invalid="ignore")) is None:
        raise ValueError("the shape of {} is not valid WKT")
    if shape.geom_type == "Point":
        return _point(to_degrees(shape.x, shape.y))
    del row[column]
    shape = shapely.transform(shape, to_degrees, interleaved=False)
    if not all(abs(edge) <= 180 for edge in shape.bounds):
        raise ValueError("the shape of {} is not on the globe")
    rounded = shapely.transform(shapely.orient_polygons(shape), lambda points: points.round(8))
    geometry: _Geometry = msgspec.json.decode(shapely.to_geojson(rounded))
    return geometry


def _numbers(*values: Any) -> _Point:
    if any(value in (None, "") for value in values):
        return None
    try:
        return [float(value) for value in values]
    except ValueError:
        raise Failure(f"{values!r:.80} is not a pair of coordinates") from None
