"""Small maps of an address, drawn from the stored boundaries. `address.html` has the SVG."""

from collections.abc import Iterable
from typing import NamedTuple

import shapely

from store.addresses.search.near import houses_in
from store.geodata import address_facts
from store.register.geometry import Box
from store.sqlite.connection import Database

WIDTH, HEIGHT = 320, 240
_CLOSE = 120  # metres across
_MOST_NUMBERS = 40


class Map(NamedTuple):
    """A map with north up, in a frame of `WIDTH` by `HEIGHT`."""

    title: str
    metres: float
    """How far it is across."""
    paths: list[tuple[str, str]]
    """Each shape's class and outline."""
    here: tuple[float, float]
    houses: list[tuple[float, float, str | None]]


class _Frame:
    """Turns metres into places in a map that shows all of a box."""

    def __init__(self, box: Box) -> None:
        west, south, east, north = box
        self._scale = 0.94 / max((east - west) / WIDTH, (north - south) / HEIGHT, 0.01)
        self._x, self._y = (west + east) / 2, (south + north) / 2
        self.metres = WIDTH / self._scale
        across, up = self.metres / 2, HEIGHT / self._scale / 2
        self.box = self._x - across, self._y - up, self._x + across, self._y + up

    def place(self, x: float, y: float) -> tuple[float, float]:
        across, down = (x - self._x) * self._scale, (self._y - y) * self._scale
        return round(WIDTH / 2 + across, 1), round(HEIGHT / 2 + down, 1)

    def path(self, shapes: Iterable[shapely.Geometry]) -> str:
        simple = [shapely.simplify(s, 0.5 / self._scale, preserve_topology=False) for s in shapes]
        rings = shapely.get_rings(shapely.get_parts(simple)) if simple else ()
        return "".join(
            "M" + " ".join("{},{}".format(*self.place(*corner[:2])) for corner in ring.coords) + "Z"
            for ring in rings
        )


def around(store: Database, x: float, y: float, access_id: str | None) -> list[Map]:
    """The neighbouring houses and parcels, and then the municipality with the parish, if known."""
    point, half = shapely.Point(x, y), _CLOSE / 2
    own = address_facts.meeting(store, address_facts.PARCELS, point)
    least = shapely.box(x - half, y - half * HEIGHT / WIDTH, x + half, y + half * HEIGHT / WIDTH)
    # All of a garden is shown, but not all of a forest.
    parcel = (shapely.box(*shape.bounds) & point.buffer(3 * _CLOSE) for shape in own)
    frame = _Frame(shapely.union_all([least, *parcel]).bounds)
    parcels = address_facts.meeting(store, address_facts.PARCELS, shapely.box(*frame.box))
    others = [house for house in houses_in(store, frame.box) if house[0] != access_id]
    is_crowded = len(others) > _MOST_NUMBERS
    houses = [(*frame.place(e, n), None if is_crowded else number) for _, number, e, n in others]
    paths = [("land", frame.path(parcels)), ("own", frame.path(own))]
    title = "The parcel and its neighbours" if own else "The neighbours"
    found = [Map(title, frame.metres, paths, frame.place(x, y), houses)]
    if municipality := address_facts.meeting(store, "dagi_kommuneinddeling", point)[:1]:
        frame = _Frame(municipality[0].bounds)
        parish = address_facts.meeting(store, "dagi_sogneinddeling", point)
        paths = [("land", frame.path(municipality)), ("own", frame.path(parish))]
        title = "The municipality and the parish" if parish else "The municipality"
        found.append(Map(title, frame.metres, paths, frame.place(x, y), []))
    return found
