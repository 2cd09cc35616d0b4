"""Which landsdel, police district and court district each municipality lies in.

DAR does not say, and storing it for each address would rewrite them all when a border moves. Nearly
every municipality lies whole in one area. For the others, the edges that split them are kept.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from store.geodata.shapes import parse
from store.geodata.tables import BY_MUNICIPALITY, GEOMETRY, ID, MUNICIPALITIES
from store.sqlite.connection import Database

_GRID = 64
"""A municipality is probed at this many points each way."""
_MARGIN = 1000
"""Addresses on piers and houseboats lie outside their municipality."""

_Rows = list[tuple[Any, ...]]


def compute(
    store: Database, layers: Collection[str], name_of: Callable[[str], str]
) -> tuple[_Rows, _Rows]:
    """The rows of `dagi_overlaps`, and those of `dagi_overlaps_edges`."""

    def shapes(layer: str, key: str) -> Iterator[tuple[str, Geometry]]:
        query = f"SELECT {key}, {GEOMETRY} FROM {name_of(layer)} WHERE {key} NOTNULL ORDER BY 1"
        rows = store.execute(query) if layer in layers else ()
        return ((name, shape) for name, wkt in rows if (shape := parse(wkt)) and shape.area)

    wanted = [layer for layer in BY_MUNICIPALITY if layer in layers]
    municipalities = shapes(MUNICIPALITIES.name, "kommunekode") if wanted else ()
    probes = {code: (shape.envelope, _probes(shape)) for code, shape in municipalities}
    shares: _Rows = []
    edges: _Rows = []
    for layer in wanted:
        for key, area in shapes(layer, ID):
            store.check_stop()
            shapely.prepare(area)
            for code, (box, points) in probes.items():
                if share := float(shapely.contains_xy(area, points).mean()):
                    shares.append((code, layer, key, share))
                    if share < 1:
                        edges += _edges(area, box, (code, layer, key))
    # The largest share needs no edges: it is what is left.
    main = {row[:2]: row[2] for row in sorted(shares, key=lambda row: (row[3], row[2]))}
    return shares, [edge for edge in edges if main[edge[5:7]] != edge[7]]


def _probes(municipality: Geometry) -> Any:
    """Points that are spread evenly over it."""
    xmin, ymin, xmax, ymax = municipality.bounds
    axes = (np.linspace(*ends, _GRID + 2)[1:-1] for ends in ((xmin, xmax), (ymin, ymax)))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    shapely.prepare(municipality)
    inside = grid[shapely.contains_xy(municipality, grid)]
    return inside if len(inside) else shapely.get_coordinates(municipality.point_on_surface())


def _edges(area: Geometry, box: Geometry, owner: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    near = shapely.clip_by_rect(area, *box.buffer(_MARGIN).bounds)
    for ring in shapely.get_rings(shapely.get_parts(near)):
        for (x1, y1), (x2, y2) in pairwise(shapely.get_coordinates(ring).tolist()):
            if y1 != y2:
                yield None, *sorted((x1, x2)), *sorted((y1, y2)), *owner, x1, y1, x2, y2
