"""Geometries as DAWA writes them in GeoJSON."""

from typing import Any

import shapely
from shapely import Geometry


def of_one_kind(shape: Geometry) -> Geometry:
    """Of a mixed collection, only its areas, or else only its lines."""
    if shape.geom_type != "GeometryCollection":
        return shape
    parts = shapely.get_parts(shape)
    return shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)])


def as_multi(shape: Geometry) -> Geometry:
    """A single area or line as a collection of one, as DAWA has it."""
    collect = {"Polygon": shapely.multipolygons, "LineString": shapely.multilinestrings}
    return collect[shape.geom_type]([shape]) if shape.geom_type in collect else shape


def as_geojson(shape: Geometry, in_metres: bool) -> dict[str, Any]:
    """A geometry as GeoJSON's members, in two dimensions. One `in_metres` says that it is."""

    def coordinates(part: Geometry) -> Any:
        if part.geom_type.startswith("Multi"):
            return list(map(coordinates, shapely.get_parts(part)))
        if part.geom_type == "Polygon":
            return list(map(coordinates, shapely.get_rings(part)))
        points = shapely.get_coordinates(part).tolist()
        return points[0] if part.geom_type == "Point" else points

    shape = of_one_kind(shape)
    crs = {"crs": {"type": "name", "properties": {"name": "EPSG:25832"}}} if in_metres else {}
    return {"type": shape.geom_type, **crs, "coordinates": coordinates(shape)}
