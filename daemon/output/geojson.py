"""Rows as GeoJSON points, for QGIS and other map programs."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import IO, Any

import msgspec

from daemon.common.errors import Failure
from daemon.output.json import objects
from store.register.geometry import to_degrees
from store.tables import Rows

_Point = Sequence[float] | None
_NUMBER = r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)"
_WKT_POINT = re.compile(rf"(?i)\s*(?:SRID=25832;)?POINT\s*Z?\s*\({_NUMBER}\s{_NUMBER}[^)]*\)\s*")
_NO_POINT = (
    "the query has no point: select lat and lon, or x and y in EPSG:25832, "
    "or a column of WKT points in EPSG:25832"
)


def feature_collection(rows: Rows, file: IO[bytes]) -> None:
    """A FeatureCollection of points. A row that lacks its point gets a null geometry."""
    features = objects(rows)
    first = list(islice(features, 10_000))
    point_of = _point_reader(rows.columns, first)
    file.write(b'{"type":"FeatureCollection","features":[')
    for number, row in enumerate(chain(first, features)):
        point = point_of(row)
        if point and not (abs(point[0]) <= 180 and abs(point[1]) <= 90):
            raise Failure(f"the point of row {number + 1:,} is not on the globe")
        geometry = point and {"type": "Point", "coordinates": [round(n, 8) for n in point]}
        feature = {"type": "Feature", "geometry": geometry, "properties": row}
        file.write((b",\n" if number else b"\n") + msgspec.json.encode(feature))
    file.write(b"\n]}\n")


def _point_reader(
    columns: Sequence[str], sample: list[dict[str, Any]]
) -> Callable[[dict[str, Any]], _Point]:
    names = {name.lower(): name for name in reversed(columns)}
    for lon, lat in ("lon", "lat"), ("lng", "lat"), ("longitude", "latitude"):
        if lon in names and lat in names:
            return lambda row: _numbers(row[names[lon]], row[names[lat]])

    def in_degrees(point: _Point) -> _Point:
        return point and to_degrees(*point)

    if "x" in names and "y" in names:
        return lambda row: in_degrees(_numbers(row[names["x"]], row[names["y"]]))
    wkt = next((name for row in sample for name, value in row.items() if _wkt_point(value)), None)
    if wkt is None and (sample or not names.keys() & {"position", "wkt", "geometry"}):
        raise Failure(_NO_POINT)
    return lambda row: in_degrees(_wkt_point(row[wkt or ""]))


def _wkt_point(value: Any) -> _Point:
    found = _WKT_POINT.fullmatch(value) if isinstance(value, str) else None
    return _numbers(*found.groups()) if found else None


def _numbers(*values: Any) -> _Point:
    if any(value in (None, "") for value in values):
        return None
    try:
        return [float(value) for value in values]
    except ValueError:
        raise Failure(f"{values!r:.80} is not a pair of coordinates") from None
