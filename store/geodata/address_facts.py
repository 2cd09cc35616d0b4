"""What the other registers say of one address, and the shapes around it."""

import shapely

from store.geodata import shapes
from store.geodata.tables import tree_of
from store.sqlite.connection import Database
from store.tables import Row

PARCELS = "mat_lodflade"


def areas(store: Database, access_id: str | None) -> Row:
    """An entrance's row of `address_areas`, which is empty without DAGI."""
    return next(iter(_of_view(store, "address_areas", "access_id = ? LIMIT 1", access_id)), {})


def buildings(store: Database, address_id: str) -> list[Row]:
    """An address's rows of `address_buildings`, of which there are none without BBR."""
    return _of_view(store, "address_buildings", "id = ? ORDER BY building_number", address_id)


def _of_view(store: Database, view: str, where: str, value: str | None) -> list[Row]:
    # A table of that name is the user's own.
    if not store.value("SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ?", [view]):
        return []
    return list(store.rows(f"SELECT * FROM {view} WHERE {where}", [value]))


def meeting(store: Database, layer: str, geometry: shapely.Geometry) -> list[shapely.Geometry]:
    """The whole shapes of a layer that meet a geometry, or none if the layer is not loaded."""
    found = shapes.touching(store, layer, geometry) if store.exists(tree_of(layer)) else ()
    return [shape for each in found if (shape := shapes.shape(store, *each))]
