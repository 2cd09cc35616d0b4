"""Points, circles and polygons in the register's EPSG:25832, and the way to and from degrees."""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyproj import Transformer

_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:E[-+]?\d+)?)"
_POINT = re.compile(rf"POINT\s*Z?\s*\(\s*{_NUMBER}\s+{_NUMBER}", re.IGNORECASE)

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""The least x and y, and the greatest."""


def parse_point(x: Any, y: Any, wkt: str | None) -> Point:
    """The point of a WKT text, or else `x` and `y`. It is infinite if there is none."""
    if wkt and (found := _POINT.search(wkt)):
        x, y = float(found[1]), float(found[2])
    elif not (isinstance(x, float | int) and isinstance(y, float | int)):
        return math.inf, math.inf
    return (x, y) if x or y else (math.inf, math.inf)  # 0, 0 is a placeholder, on the equator


def coordinates(wkt: str | None) -> tuple[float | None, float | None]:
    """The point of a WKT text, or two Nones."""
    x, y = parse_point(None, None, wkt)
    return (x, y) if math.isfinite(x) else (None, None)


def to_metres(lon: float, lat: float) -> Point:
    """A point in degrees, as EPSG:25832."""
    point: Point = _transformer().transform(lon, lat, direction="INVERSE")
    return point


def to_degrees(x: Any, y: Any) -> Any:
    """Longitude and latitude from EPSG:25832, of one point or of two lists of coordinates."""
    return _transformer().transform(x, y)


def in_degrees(box: Box, margin: float) -> tuple[float, float, float, float]:
    """South, north, west and east of a box, widened by some metres."""
    x1, y1, x2, y2 = box
    west, south, east, north = _transformer().transform_bounds(
        x1 - margin, y1 - margin, x2 + margin, y2 + margin
    )
    return south, north, west, east


@cache
def _transformer() -> "Transformer":
    from pyproj import Transformer  # slow to import, and most commands never need it

    return Transformer.from_crs("EPSG:25832", "EPSG:4258", always_xy=True)
