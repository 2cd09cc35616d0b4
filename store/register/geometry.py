"""Points, circles and polygons in the register's EPSG:25832, and the way to and from degrees."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pyproj import Transformer

_NUMBER = r"([-+]?\d+(?:\.\d*)?(?:E[-+]?\d+)?)"
_POINT = re.compile(rf"POINT\s*Z?\s*\(\s*{_NUMBER}\s+{_NUMBER}", re.IGNORECASE)

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""The least x and y, and the greatest."""


class Circle(NamedTuple):
    """A centre and a radius, in metres."""

    centre: Point
    radius: float

    @property
    def box(self) -> Box:
        (x, y), reach = self.centre, min(self.radius, 3e6)
        return x - reach, y - reach, x + reach, y + reach

    def has(self, x: float, y: float) -> bool:
        return math.dist(self.centre, (x, y)) <= self.radius


class Polygon(NamedTuple):
    """An area with straight edges, and perhaps with holes."""

    rings: Sequence[Sequence[Point]]
    """Closed. The first is the outline, and the others are holes."""

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.rings[0], strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def has(self, x: float, y: float) -> bool:
        """A point on an edge is inside."""
        is_inside = False
        for ring in self.rings:
            for (x1, y1), (x2, y2) in pairwise(ring):
                if (y < y1 and y < y2) or (y > y1 and y > y2):
                    continue
                side = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)
                if side == 0 and min(x1, x2) <= x <= max(x1, x2):
                    return True
                is_inside ^= (y1 > y) != (y2 > y) and (side > 0) == (y2 > y1)
        return is_inside


Shape = Circle | Polygon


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
