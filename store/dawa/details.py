"""What DAWA says of an address beyond its row in `addresses`, from either source."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from store.addresses.rows import Address
from store.addresses.table.origins import DATAFORDELER
from store.dawa.attributes import (
    POINT_SOURCES,
    STATUS,
    Dates,
    coordinates,
    dates,
    later,
    local_time,
    text_direction,
)
from store.dawa.register import Register
from store.tables import as_json

STATUSES = {"current": 1, "retired": 2, "provisional": 3, "abandoned": 4}
LIVE = 1, 3
NO_DATES = Dates(None, None, None, None)
_PER_QUERY = 200
_REFERENCES = {  # DAR's column, and DAWA's
    "road_id": ("navngivenVej", "navngivenvej_id"),
    "point_id": ("adgangspunkt", "adgangspunktid"),
    "road_point_id": ("vejpunkt", "vejpunkt_id"),
}


class Point(NamedTuple):
    id: str | None = None
    accuracy: str | None = None
    source: str | int | None = None
    standard: str | None = None
    changed: str | None = None
    x: float | None = None
    """Only of a road point. The entrance's own position is in its address."""
    y: float | None = None


class Entrance(NamedTuple):
    """Times are Copenhagen's. Unless it is asked for in full, a dwelling's has only `short_name`,
    and an entrance's own has `status` too.
    """

    status: int | None = None
    short_name: str | None = None
    road_id: str | None = None
    locality_id: str | None = None
    direction: float | None = None
    dates: Dates = NO_DATES
    point: Point = Point()
    road_point: Point = Point()


class Described(NamedTuple):
    address: Address
    """An entrance has its own id here, and no floor or door."""
    status: int
    entrance: Entrance
    dates: Dates = NO_DATES
    """A dwelling's own."""


def described(
    register: Register, addresses: Iterable[Address], *, entrances: bool, in_full: bool
) -> Iterator[Described]:
    rest, unknown = iter(addresses), Entrance()
    reader = _Dar(register) if register.origin is DATAFORDELER else _Dawa(register)
    size = 20  # small at first, since most callers want one page
    while some := list(islice(rest, size)):
        size = _PER_QUERY
        ids = [address.access_id for address in some]
        if not (entrances or in_full):  # only the road's short name is wanted
            roads = [(a.street, a.municipality_code, a.road_code) for a in some]
            ids = list(map(dict(zip(roads, ids, strict=True)).__getitem__, roads))
        found = reader.entrances(set(ids), in_full)
        own = reader.dwellings([a.id for a in some]) if in_full and not entrances else {}
        for address, id_ in zip(some, ids, strict=True):
            entrance = found.get(id_, unknown)
            status = (entrances and entrance.status) or STATUSES[address.status]
            yield Described(address, status, entrance, own.get(address.id, NO_DATES))


def entrances_by(register: Register, field: str) -> str:
    """SQL for the ids of the entrances that refer to one of the ids in the JSON array `{}`."""
    origin = register.origin
    assert origin
    table, key = origin.entrances, origin.inputs[origin.entrances].found_by[0]
    column = register.column(table, _REFERENCES[field][origin is not DATAFORDELER])
    return f"SELECT {key} FROM {table} WHERE {column} IN (SELECT value FROM json_each({{}}))"


def _by_id(register: Register, sql: str, ids: Collection[str | None]) -> Iterable[Any]:
    return register.store.execute(sql, [as_json(ids)]).fetchall()


class _Dar:
    def __init__(self, register: Register) -> None:
        self._register = register
        self._earlier = register.column("dar_husnummer", "earlier") != "NULL"

    def entrances(self, ids: Collection[str | None], in_full: bool) -> dict[Any, Entrance]:
        if not in_full:
            rows = _by_id(self._register, _DAR_BRIEF, ids)
            return {id_: Entrance(STATUS.get(status), short) for id_, status, short in rows}
        rows = _by_id(self._register, self._sql(_DAR_FULL), ids)
        return {row[0]: self._entrance(row) for row in rows}

    def dwellings(self, ids: Sequence[str]) -> dict[str, Dates]:
        rows = _by_id(self._register, self._sql(_DAR_DWELLINGS), ids)
        return {id_: Dates(*map(local_time, dates(*own))) for id_, *own in rows}

    def _sql(self, sql: str) -> str:
        if not self._earlier:  # the file has not been reconciled since it was migrated
            for alias in "ahq":
                sql = sql.replace(f"{alias}.earlier", "NULL")
        return sql

    @staticmethod
    def _entrance(row: Sequence[Any]) -> Entrance:
        _, status, short_name, road, locality, direction, since, earlier = row[:8]
        created, changed, in_force, retired = dates(status, since, earlier)
        changed = later(changed, dates(None, row[8], row[9]).changed)
        id_, accuracy, source, standard, measured = row[10:15]
        return Entrance(
            *(STATUS.get(status), short_name, road, locality, text_direction(direction)),
            Dates._make(map(local_time, (created, changed, in_force, retired))),
            Point(id_, accuracy or "U", POINT_SOURCES.get(source), standard, local_time(measured)),
            Point._make((*row[15:19], local_time(row[19]), *coordinates(row[20]))),
        )


_DAR_ENTRANCES = """
    FROM json_each(?) CROSS JOIN dar_husnummer AS h ON h.id_lokalId = value
    LEFT JOIN dar_navngivenvej AS v ON v.id_lokalId = h.navngivenVej
"""
_DAR_BRIEF = f"SELECT value, h.status, v.vejadresseringsnavn {_DAR_ENTRANCES}"
_DAR_POINT = (
    "{0}.oprindelse_nøjagtighedsklasse, {0}.oprindelse_kilde,"
    " {0}.oprindelse_tekniskStandard, {0}.oprindelse_registrering"
)
_DAR_FULL = f"""
    SELECT value, h.status, v.vejadresseringsnavn, h.navngivenVej, s.supplerendeBynavn,
        h.husnummerretning, h.virkningFra, h.earlier, q.virkningFra, q.earlier,
        h.adgangspunkt, {_DAR_POINT.format("q")}, h.vejpunkt, {_DAR_POINT.format("r")}, r.position
    {_DAR_ENTRANCES}
    LEFT JOIN dar_supplerendebynavn AS s ON s.id_lokalId = h.supplerendeBynavn
    LEFT JOIN dar_adressepunkt AS q ON q.id_lokalId = h.adgangspunkt
    LEFT JOIN dar_adressepunkt AS r ON r.id_lokalId = h.vejpunkt
"""
_DAR_DWELLINGS = """
    SELECT value, a.status, a.virkningFra, a.earlier
    FROM json_each(?) CROSS JOIN dar_adresse AS a ON a.id_lokalId = value
"""


class _Dawa:
    """A server may lack any column that `addresses` does not need."""

    TABLE = "adgangsadresse"
    _DATES = "oprettet ændret ikrafttrædelsesdato nedlagt"

    def __init__(self, register: Register) -> None:
        self._register = register

    def entrances(self, ids: Collection[str | None], in_full: bool) -> dict[Any, Entrance]:
        sql = self._register.remember((_Dawa, in_full), lambda: self._entrance_sql(in_full))
        rows = _by_id(self._register, sql, ids)
        if not in_full:
            return {row[0]: Entrance(*row[1:]) for row in rows}
        return {
            row[0]: Entrance._make(
                (*row[1:6], Dates(*row[6:10]), Point(*row[10:15]), Point(*row[15:]))
            )
            for row in rows
        }

    def dwellings(self, ids: Sequence[str]) -> dict[str, Dates]:
        columns = self._columns("adresse", self._DATES)
        sql = f"SELECT value, {columns} FROM json_each(?) CROSS JOIN adresse ON adresse.id = value"
        rows = _by_id(self._register, sql, ids)
        return {id_: Dates(*times) for id_, *times in rows}

    def _entrance_sql(self, in_full: bool) -> str:
        columns = [
            self._columns(self.TABLE, "status"),
            self._columns("vejstykke", "adresseringsnavn"),
        ]
        tables = (
            "json_each(?) CROSS JOIN adgangsadresse ON adgangsadresse.id = value"
            " LEFT JOIN vejstykke ON vejstykke.kommunekode = adgangsadresse.kommunekode"
            " AND kode = vejkode"
        )
        if in_full:
            own = (
                f"navngivenvej_id supplerendebynavn_dagi_id tekstretning {self._DATES}"
                " adgangspunktid nøjagtighed kilde tekniskstandard adressepunktændringsdato"
                " vejpunkt_id"
            )
            columns.append(self._columns(self.TABLE, own))
        reference = self._register.column(self.TABLE, "vejpunkt_id")
        if in_full and self._register.column("vejpunkt", "position") != "NULL":
            tables += f" LEFT JOIN vejpunkt ON vejpunkt.id = {reference}"
            columns.append(self._columns("vejpunkt", "nøjagtighedsklasse kilde tekniskstandard"))
            columns += "NULL", *(f"position ->> '$.coordinates[{axis}]'" for axis in (0, 1))
        return f"SELECT value, {', '.join(columns)} FROM {tables}"

    def _columns(self, table: str, names: str) -> str:
        return ", ".join(self._register.column(table, name) for name in names.split())
