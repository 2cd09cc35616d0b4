"""The register as a DAWA server's replication API gives it. Most of its columns are optional."""

from collections.abc import Collection
from typing import Any

from store.register.origin import ITSELF, Input, Origin
from store.register.reader import (
    Dates,
    EntranceDetails,
    Municipality,
    PointDetails,
    Postcode,
    Reader,
    Road,
    RoadDetails,
    local_time,
)
from store.register.status import Status

DAWA = Origin(
    "dawa",
    {
        "adresse": Input(
            ("status", "adgangsadresseid", "etage", "dør"),
            ("id",),
            ITSELF,
            naming=("adgangsadresseid", "etage", "dør"),
        ),
        "adgangsadresse": Input(
            (
                *("husnr", "supplerendebynavn", "postnr", "kommunekode", "vejkode"),
                *("etrs89koordinat_øst", "etrs89koordinat_nord"),
            ),
            ("id",),
            ITSELF,
            ("adresse", "adgangsadresseid"),
            optional=("status",),
            naming=("husnr", "supplerendebynavn", "postnr", "kommunekode", "vejkode"),
        ),
        "vejstykke": Input(
            ("navn",),
            ("kommunekode", "kode"),
            "SELECT access_id FROM (SELECT DISTINCT a, b FROM changed)"
            " CROSS JOIN {places} ON municipality_code = a AND road_code = b",
            ("adgangsadresse", "kommunekode", "vejkode"),
            indexes=("navn",),
            optional=("adresseringsnavn",),
            naming=("navn",),
        ),
        "postnummer": Input(
            ("navn",),
            ("nr",),
            "SELECT access_id FROM {places} WHERE postcode IN (SELECT a FROM changed)",
            ("adgangsadresse", "postnr"),
            naming=("navn",),
        ),
    },
    f"""
    SELECT a.id, a.adgangsadresseid, a.status = {Status.CURRENT}, v.navn, h.husnr, a.etage, a.dør,
        h.supplerendebynavn, h.postnr, p.navn, h.kommunekode, h.vejkode,
        h.etrs89koordinat_øst, h.etrs89koordinat_nord, NULL
    FROM {{adresse}} AS a
    LEFT JOIN {{adgangsadresse}} AS h ON h.id = a.adgangsadresseid
    LEFT JOIN {{vejstykke}} AS v ON v.kommunekode = h.kommunekode AND v.kode = h.vejkode
    LEFT JOIN {{postnummer}} AS p ON p.nr = h.postnr
    WHERE a.status IN ({Status.CURRENT}, {Status.PROVISIONAL})
    """,
    ("vejstykke", "navn", "adresseringsnavn"),
    "SELECT v.adresseringsnavn FROM {adgangsadresse} AS h JOIN {vejstykke} AS v"
    " ON v.kommunekode = h.kommunekode AND v.kode = h.vejkode WHERE h.id = ?",
    "SELECT id, id AS adgangsadresseid, {status} AS status, NULL AS etage, NULL AS dør",
    status_codes={status: str(status) for status in Status},
    references={
        "road_id": "navngivenvej_id",
        "point_id": "adgangspunktid",
        "road_point_id": "vejpunkt_id",
    },
    postcodes=("postnummer", "printf('%04d', nr)"),
    has_periods=False,
)

_ENTRANCES = """adgangsadresse AS h ON h.id = value
    LEFT JOIN vejstykke AS v ON v.kommunekode = h.kommunekode AND v.kode = h.vejkode"""
_ROADS = "SELECT kommunekode, kode, navn, v.id, v.navngivenvej_id, 1 FROM vejstykke AS v"
_IN_FULL = """h.status, v.adresseringsnavn, h.navngivenvej_id, h.supplerendebynavn_dagi_id,
    h.tekstretning, h.oprettet, h.ændret, h.ikrafttrædelsesdato, h.nedlagt,
    h.adgangspunktid, h.nøjagtighed, h.kilde, h.tekniskstandard, h.adressepunktændringsdato,
    h.vejpunkt_id, r.nøjagtighedsklasse, r.kilde, r.tekniskstandard, NULL,
    r.position ->> '$.coordinates[0]', r.position ->> '$.coordinates[1]'"""


class DawaReader(Reader):
    """Reads DAWA's tables, whose values need no converting."""

    origin = DAWA

    def entrances(self, ids: Collection[str | None]) -> dict[Any, EntranceDetails]:
        tables = _ENTRANCES
        if self._has("vejpunkt"):
            tables += " LEFT JOIN vejpunkt AS r ON r.id = h.vejpunkt_id"
        return {id_: _entrance(*values) for id_, *values in self._by_id(_IN_FULL, tables, ids)}

    def address_dates(self, ids: Collection[str]) -> dict[str, Dates]:
        columns = "a.oprettet, a.ændret, a.ikrafttrædelsesdato, a.nedlagt"
        rows = self._by_id(columns, "adresse AS a ON a.id = value", ids)
        return {id_: Dates(*times) for id_, *times in rows}

    def municipalities(self) -> list[Municipality]:
        rows = [*self._rows("SELECT DISTINCT kommunekode FROM vejstykke")]
        if self._has("kommune"):
            rows += self._rows(
                "SELECT printf('%04d', k.kode), k.navn, k.dagi_id, k.ændret FROM kommune AS k"
                " WHERE k.kode NOTNULL ORDER BY 1, 4"
            )
        return [Municipality(*row) for row in rows]

    def postcodes(self) -> list[Postcode]:
        rows = self._rows("SELECT nr, navn, p.stormodtager FROM postnummer AS p ORDER BY 1")
        return [Postcode(number, name, bool(is_a_firms)) for number, name, is_a_firms in rows]

    def roads(self) -> list[Road]:
        return list(map(Road._make, self._rows(f"{_ROADS} ORDER BY 1, 2")))

    def roads_named(self, name: str) -> list[Road]:
        return list(map(Road._make, self._rows(f"{_ROADS} WHERE navn = ? ORDER BY 1, 2", name)))

    def road_details(self, road: Road) -> RoadDetails:
        sql = (
            "v.adresseringsnavn, v.oprettet FROM vejstykke AS v WHERE (kommunekode, kode) = (?, ?)"
        )
        [(short_name, created)] = self._rows(f"SELECT {sql}", road.municipality, road.code)
        return RoadDetails(short_name, Dates(local_time(f"{created}Z")))  # it comes in UTC

    def _has(self, table: str) -> bool:
        return table in self._streams and self._streams[table].owner == DAWA.source


def _entrance(*row: Any) -> EntranceDetails:
    """From the columns of `_IN_FULL`."""
    status, short_name, road_id, locality_id, direction, *rest = row
    created, changed, in_force, retired, point_id, accuracy, source, standard, moved, *on_road = (
        rest
    )
    dates = Dates(created, changed, in_force, retired)
    points = PointDetails(point_id, accuracy, source, standard, moved), PointDetails(*on_road)
    return EntranceDetails(status, short_name, road_id, locality_id, direction, dates, *points)
