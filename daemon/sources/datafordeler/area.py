"""Keeping only some municipalities of the registers.

Entrances, addresses and points are kept if they are in the area. Roads, postcodes and towns are
few, and are all kept, so that a delta can refer to any; but roads elsewhere lose their geometry.
The other registers' entities each declare a rule, which `RuleFilter` applies.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from daemon.common.errors import ConfigError
from daemon.sources.base import SourceError
from daemon.sources.datafordeler.model import ID, ByCode, ByReference, ByShape, Register
from store.addresses.search.area import municipality_code
from store.geodata.tables import GEOMETRY, MUNICIPALITIES
from store.register.reader import Municipality
from store.tables import Row, Table

_GEOMETRY = "vejnavnebeliggenhed_"


def codes_of(wanted: Sequence[str | int], municipalities: Sequence[Row]) -> tuple[str, ...]:
    """The codes of the municipalities that the settings name, given DAGI's rows."""
    if wanted and not municipalities:
        raise SourceError("`municipalities` needs DAGI's list of them, which is not usable yet")
    known = [Municipality(row["kommunekode"], row["navn"]) for row in municipalities]
    return tuple(sorted({municipality_code(str(name), known, ConfigError) for name in wanted}))


class MunicipalityFilter:
    """Decides which of DAR's rows belong to the wanted municipalities.

    It learns from the rows that it is shown, so show it the entities in DAR's order.
    """

    def __init__(self, wanted: Sequence[str | int], municipalities: Sequence[Row]) -> None:
        self.codes = codes_of(wanted, municipalities)
        self._ids = {row[ID] for row in municipalities if row["kommunekode"] in self.codes}
        self._known = {row[ID] for row in municipalities}
        self._entrances: set[str] = set()
        self._points: set[str] = set()
        self._coming: set[str] = set()
        self._roads: set[str] = set()

    def kept(self, entity: str, row: Row) -> Row | None:
        """A current row as it is to be stored, or None if it lies outside."""
        if entity == "NavngivenVej" and row.get("administreresAfKommune") not in self.codes:
            return {n: None if n.startswith(_GEOMETRY) else value for n, value in row.items()}
        if not self._has(entity, row, self._entrances):
            return None
        if entity == "Husnummer":
            self._entrances.add(row[ID])
        self._learn(entity, row)
        return row

    def awaits(self, entity: str, periods: Iterable[Row]) -> bool:
        """Whether one of an object's later periods may be in the area."""
        inside = [row for row in periods if self._has(entity, row, self._entrances, self._coming)]
        for row in inside:
            self._learn(entity, row)
            if entity == "Husnummer":
                self._coming.add(row[ID])
        return bool(inside)

    def _has(self, entity: str, row: Row, *entrances: set[str]) -> bool:
        match entity:
            case "Husnummer" if row.get("kommuneinddeling") in self._known:
                return row["kommuneinddeling"] in self._ids
            case "Husnummer":
                return str(row.get("vejmidte")).partition("-")[0] in self.codes
            case "Adresse":
                return any(row.get("husnummer") in ids for ids in entrances)
            case "Adressepunkt":
                return row[ID] in self._points
            case "NavngivenVejKommunedel":
                return row.get("kommune") in self.codes
            case "NavngivenVejPostnummer" | "NavngivenVejSupplerendeBynavn":
                return row.get("navngivenVej") in self._roads
        return True

    def _learn(self, entity: str, row: Row) -> None:
        if entity == "Husnummer":
            self._points |= points_of(row)
        elif entity == "NavngivenVejKommunedel":
            self._roads.add(row["navngivenVej"])


class RuleFilter:
    """Decides which rows of another register belong to the municipalities with these codes.

    `rows_of` gives a table's rows as they stand in the batch.
    """

    def __init__(
        self, register: Register, codes: Sequence[str], rows_of: Callable[[Table], Iterable[Row]]
    ) -> None:
        self._codes = codes
        self._entities = {entity.name: entity for entity in register.entities}
        self._rows_of = rows_of
        self._referred: dict[ByReference, set[Any]] = {}

    def kept(self, entity: str, row: Row) -> Row | None:
        """A current row as it is to be stored, or None if it lies outside."""
        match rule := self._entities[entity].area_rule:
            case ByCode(field):
                return row if row.get(field) in self._codes else None
            case ByReference(field, other, theirs):
                if rule not in self._referred:
                    rows = self._rows_of(self._entities[other].table)
                    self._referred[rule] = {str(each.get(theirs)) for each in rows}
                return row if str(row.get(field)) in self._referred[rule] else None
            case ByShape(stays) if row.get(GEOMETRY) and not self._touches(row[GEOMETRY]):
                return row | {GEOMETRY: None} if stays else None
        return row

    @cached_property
    def _touches(self) -> Callable[[str], bool]:
        """If a municipality has no boundary, nothing can be said to lie outside it."""
        import shapely  # slow to import, and most syncs never need it

        ours = (row for row in self._rows_of(MUNICIPALITIES) if row["kommunekode"] in self._codes)
        shapes = shapely.from_wkt([row.get(GEOMETRY) for row in ours])
        shapely.prepare(shapes)
        if not (len(shapes) and all(shapes)):
            return bool
        return lambda wkt: bool(shapely.intersects(shapes, shapely.from_wkt(wkt)).any())


Area = MunicipalityFilter | RuleFilter


def points_of(entrance: Row) -> set[str]:
    return set(filter(None, map(entrance.get, ("adgangspunkt", "vejpunkt"))))
