"""Keeping only some municipalities of the register.

Entrances, addresses and points are kept if they are in the area. Roads, postcodes and towns are
few, and are all kept, so that a delta can refer to any; but roads elsewhere lose their geometry.
"""

from collections.abc import Iterable, Sequence

from daemon.common.errors import ConfigError
from daemon.sources.base import SourceError
from daemon.sources.datafordeler.model import ID
from store.addresses.search.area import municipality_code
from store.register.reader import Municipality
from store.tables import Row

_GEOMETRY = "vejnavnebeliggenhed_"


class MunicipalityFilter:
    """Decides which of DAR's rows belong to the wanted municipalities.

    It learns from the rows that it is shown, so show it the entities in DAR's order.
    """

    def __init__(self, wanted: Sequence[str | int], municipalities: Sequence[Row]) -> None:
        if not municipalities:
            raise SourceError("`municipalities` needs DAGI's list of them, which is not usable yet")
        known = [Municipality(row["kommunekode"], row["navn"]) for row in municipalities]
        self.codes = tuple(sorted({municipality_code(str(n), known, ConfigError) for n in wanted}))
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


def points_of(entrance: Row) -> set[str]:
    return set(filter(None, map(entrance.get, ("adgangspunkt", "vejpunkt"))))
