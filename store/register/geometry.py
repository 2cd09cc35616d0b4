"""Circles and polygons, which DAWA measures in EPSG:25832."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from pyproj import Transformer
from pyproj.enums import TransformDirection

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""The least x and y, and the greatest."""


class Circle(NamedTuple):
    centre: Point
    radius: float

    @property
    def box(self) -> Box:
        (x, y), reach = self.centre, min(self.radius, 3e6)
        return x - reach, y - reach, x + reach, y + reach

    def has(self, x: float, y: float) -> bool:
        return math.dist(self.centre, (x, y)) <= self.radius


class Polygon(NamedTuple):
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


def to_metres(lon: float, lat: float) -> Point:
    point: Point = _transformer().transform(lon, lat)
    return point


def to_degrees(x: float, y: float) -> Point:
    """Longitude first."""
    point: Point = _transformer().transform(x, y, direction=TransformDirection.INVERSE)
    return point


def in_degrees(box: Box, margin: float) -> tuple[float, float, float, float]:
    """South, north, west and east of a box, widened by some metres."""
    x1, y1, x2, y2 = box
    west, south, east, north = _transformer().transform_bounds(
        x1 - margin, y1 - margin, x2 + margin, y2 + margin, direction="INVERSE"
    )
    return south, north, west, east


@cache
def _transformer() -> Transformer:
    return Transformer.from_crs("EPSG:4258", "EPSG:25832", always_xy=True)
