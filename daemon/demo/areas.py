"""The made-up town's region, municipality and two parishes, in DAWA's shapes."""

from daemon.demo import town
from daemon.demo.register import Json, MemoryRegister

_WEST, _BORDER, _EAST = 639_900, 640_130, 640_400
_SOUTH, _NORTH = 6_309_900, 6_310_900
_AREAS = [
    ("region", {"kode": "1099", "navn": "Region Kattegat"}, _WEST, _EAST),
    ("kommune", {"kode": "0999", "navn": "Spejlby", "regionskode": "1099"}, _WEST, _EAST),
    ("sogn", {"kode": "9901", "navn": "Vester Spejlby"}, _WEST, _BORDER),
    ("sogn", {"kode": "9902", "navn": "Øster Spejlby"}, _BORDER, _EAST),
]


def add_to(register: MemoryRegister) -> None:
    """Add the areas' entities to the register's model, and their rows as one transaction."""
    changes: list[town.Change] = []
    for entity, row, west, east in _AREAS:
        attributes = [{"name": name, "type": "string"} for name in row]
        attributes.append({"name": "geometri", "type": "geometry"})
        register.model[entity] = {"key": ["kode"], "attributes": attributes}
        changes.append((entity, "insert", {**row, "geometri": _box(west, east)}))
    register.commit(changes)


def _box(west: int, east: int) -> Json:
    ring = [[west, _SOUTH], [east, _SOUTH], [east, _NORTH], [west, _NORTH], [west, _SOUTH]]
    return {"type": "MultiPolygon", "coordinates": [[ring]]}
