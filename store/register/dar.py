"""The register as Datafordeleren gives it, and the one place where DAR's values become DAWA's.

Both the address API, through `DarReader`, and replication use `dates` and `entrance`.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

from store.register.geometry import coordinates
from store.register.origin import ITSELF, Input, Origin
from store.register.periods import decoded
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
from store.register.status import DAR_LIVE, FROM_DAR, TO_DAR, Status
from store.register.versions import Version, VersionReader

_CODES = {status: str(TO_DAR[status]) for status in Status}
_CURRENT, _RETIRED, _ABANDONED = (
    _CODES[s] for s in (Status.CURRENT, Status.RETIRED, Status.ABANDONED)
)
_POINT_SOURCES = {"Grundkort": 1, "Matrikelkort": 2, "Ekstern": 4, "Adressemyn": 5}


def through_husnummer(reference: str, *reads: str, found_by: str = "id_lokalId") -> Input:
    """A table that entrances refer to by their column `reference`."""
    affects = (
        f"SELECT id_lokalId FROM {{dar_husnummer}} WHERE {reference} IN (SELECT a FROM changed)"
    )
    indexes = () if found_by == "id_lokalId" else (found_by,)
    return Input(reads, (found_by,), affects, ("dar_husnummer", reference), indexes)


def _named(reference: str, *reads: str, optional: tuple[str, ...] = ()) -> Input:
    """Like `through_husnummer`, for a table whose columns are parts of an address's name."""
    return replace(through_husnummer(reference, *reads), naming=reads, optional=optional)


# vejmidte stands in where the references give no codes. In older rows it is a map's id instead.
_MIDLINE = "iif(h.vejmidte GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9]', h.vejmidte, NULL)"
ROAD_CODES = f"""
    coalesce(k.kommunekode, substr({_MIDLINE}, 1, 4)),
    coalesce(
        (
            SELECT min(d.vejkode) FROM {{dar_navngivenvejkommunedel}} AS d
            WHERE d.navngivenVej = h.navngivenVej AND d.status IN {DAR_LIVE}
                AND d.kommune = coalesce(k.kommunekode, substr({_MIDLINE}, 1, 4))
        ),
        iif(k.kommunekode != substr(h.vejmidte, 1, 4), NULL, substr({_MIDLINE}, 6))
    )
"""
"""SQL for the municipality and road code of the entrance `h`, whose municipality is `k`."""

DATAFORDELER = Origin(
    "datafordeler",
    {
        "dar_adresse": Input(
            ("status", "husnummer", "etagebetegnelse", "dørbetegnelse"),
            ("id_lokalId",),
            ITSELF,
            naming=("husnummer", "etagebetegnelse", "dørbetegnelse"),
        ),
        "dar_husnummer": Input(
            (
                *("husnummertekst", "vejmidte", "adgangspunkt", "navngivenVej"),
                *("postnummer", "supplerendeBynavn", "kommuneinddeling"),
            ),
            ("id_lokalId",),
            ITSELF,
            ("dar_adresse", "husnummer"),
            # Postcodes and municipalities change so seldom that a scan is the better bargain.
            ("adgangspunkt", "navngivenVej", "supplerendeBynavn"),
            optional=("status",),
            naming=("husnummertekst", "navngivenVej", "postnummer", "supplerendeBynavn"),
        ),
        "dar_adressepunkt": through_husnummer("adgangspunkt", "position"),
        "dar_navngivenvej": replace(
            _named("navngivenVej", "vejnavn", optional=("vejadresseringsnavn",)),
            indexes=("vejnavn",),
        ),
        "dar_navngivenvejkommunedel": through_husnummer(
            "navngivenVej", "status", "kommune", "vejkode", found_by="navngivenVej"
        ),
        "dar_postnummer": _named("postnummer", "postnr", "navn"),
        "dar_supplerendebynavn": _named("supplerendeBynavn", "navn"),
        "dagi_kommuneinddeling": through_husnummer("kommuneinddeling", "kommunekode"),
    },
    f"""
    SELECT a.id_lokalId, a.husnummer, a.status = '{_CURRENT}', v.vejnavn, h.husnummertekst,
        a.etagebetegnelse, a.dørbetegnelse, s.navn, p.postnr, p.navn,
        {ROAD_CODES},
        NULL, NULL, q.position
    FROM {{dar_adresse}} AS a
    LEFT JOIN {{dar_husnummer}} AS h ON h.id_lokalId = a.husnummer
    LEFT JOIN {{dar_adressepunkt}} AS q ON q.id_lokalId = h.adgangspunkt
    LEFT JOIN {{dar_navngivenvej}} AS v ON v.id_lokalId = h.navngivenVej
    LEFT JOIN {{dar_postnummer}} AS p ON p.id_lokalId = h.postnummer
    LEFT JOIN {{dar_supplerendebynavn}} AS s ON s.id_lokalId = h.supplerendeBynavn
    LEFT JOIN {{dagi_kommuneinddeling}} AS k ON k.id_lokalId = h.kommuneinddeling
    WHERE a.status IN {DAR_LIVE}
    """,
    ("dar_navngivenvej", "vejnavn", "vejadresseringsnavn"),
    "SELECT v.vejadresseringsnavn FROM {dar_husnummer} AS h JOIN {dar_navngivenvej} AS v"
    " ON v.id_lokalId = h.navngivenVej WHERE h.id_lokalId = ?",
    "SELECT id_lokalId, id_lokalId AS husnummer, {status} AS status,"
    " NULL AS etagebetegnelse, NULL AS dørbetegnelse",
    status_codes={status: f"'{code}'" for status, code in _CODES.items()},
    references={"road_id": "navngivenVej", "point_id": "adgangspunkt", "road_point_id": "vejpunkt"},
    postcodes=("dar_postnummer", "postnr"),
    has_periods=True,
)

PROVENANCE = "nøjagtighedsklasse", "kilde", "tekniskStandard", "registrering"
"""The columns of a point, after `oprindelse_`, that tell how it was measured."""
ENTRANCE = f"""h.status, h.virkningFra, h.earlier, q.virkningFra, q.earlier,
    h.navngivenVej, s.supplerendeBynavn, h.husnummerretning,
    h.adgangspunkt, {", ".join(f"q.oprindelse_{name}" for name in PROVENANCE)}"""
"""SQL for what `entrance` takes, from the entrance `h`, its point `q` and its locality `s`."""
_WITH_POINTS = """dar_husnummer AS h ON h.id_lokalId = value
    LEFT JOIN dar_navngivenvej AS v ON v.id_lokalId = h.navngivenVej
    LEFT JOIN dar_supplerendebynavn AS s ON s.id_lokalId = h.supplerendeBynavn
    LEFT JOIN dar_adressepunkt AS q ON q.id_lokalId = h.adgangspunkt
    LEFT JOIN dar_adressepunkt AS r ON r.id_lokalId = h.vejpunkt"""
_IN_FULL = f"""v.vejadresseringsnavn, h.vejpunkt, r.position,
    {", ".join(f"r.oprindelse_{name}" for name in PROVENANCE)}, {ENTRANCE},
    h.sogneinddeling, h.afstemningsområde, h.jordstykke"""


class DarReader(Reader):
    """Reads DAR's tables, and DAGI's municipalities."""

    origin = DATAFORDELER

    def entrances(self, ids: Collection[str | None]) -> dict[Any, EntranceDetails]:
        found = {}
        for row in self._by_id(_IN_FULL, _WITH_POINTS, ids):
            id_, short_name, point_id, position, accuracy, source, standard, measured, *own = row
            found[id_] = details = entrance(*own[:-3])
            details.parish_id, details.polling_district_id, details.parcel_id = own[-3:]
            details.short_name = short_name
            details.road_point = PointDetails(
                point_id, accuracy, source, standard, local_time(measured), *coordinates(position)
            )
        return found

    def address_dates(self, ids: Collection[str]) -> dict[str, Dates]:
        tables = "dar_adresse AS a ON a.id_lokalId = value"
        rows = self._by_id("a.status, a.virkningFra, a.earlier", tables, ids)
        return {id_: dates(*period) for id_, *period in rows}

    def municipalities(self) -> list[Municipality]:
        rows = self._rows(
            "SELECT printf('%04d', kommunekode), k.navn, id_lokalId, k.virkningFra"
            " FROM dagi_kommuneinddeling AS k WHERE kommunekode NOTNULL ORDER BY 1, 4"
        )
        return list(map(Municipality._make, rows))

    def postcodes(self) -> list[Postcode]:
        sql = f"SELECT postnr, navn FROM dar_postnummer WHERE status IN {DAR_LIVE} ORDER BY 1"
        return [Postcode(number, name, False) for number, name in self._rows(sql)]

    def roads(self) -> list[Road]:
        # A named road's row holds its whole line, so a join would read a page for each.
        names = dict(self._rows("SELECT id_lokalId, vejnavn FROM dar_navngivenvej"))
        parts = self._rows(
            f"SELECT kommune, vejkode, id_lokalId, navngivenVej, status IN {DAR_LIVE}"
            " FROM dar_navngivenvejkommunedel WHERE kommune NOTNULL AND vejkode NOTNULL"
            " ORDER BY 1, 2, 5 DESC, 3"
        )
        return [
            Road(municipality, code, names.get(road_id), id_, road_id, is_live)
            for municipality, code, id_, road_id, is_live in parts
        ]

    def roads_named(self, name: str) -> list[Road]:
        rows = self._rows(
            "SELECT kommune, vejkode, vejnavn, d.id_lokalId, navngivenVej, 1"
            " FROM dar_navngivenvej AS v"
            " CROSS JOIN dar_navngivenvejkommunedel AS d ON navngivenVej = v.id_lokalId"
            f" WHERE vejnavn = ? AND d.status IN {DAR_LIVE} AND kommune NOTNULL AND vejkode NOTNULL"
            " ORDER BY 1, 2, 4",
            name,
        )
        return list(map(Road._make, rows))

    def road_details(self, road: Road) -> RoadDetails:
        [(short_name, road_status, status, since, earlier)] = self._rows(
            "SELECT v.vejadresseringsnavn, v.status + 0, d.status, d.virkningFra, d.earlier"
            " FROM dar_navngivenvejkommunedel AS d"
            " LEFT JOIN dar_navngivenvej AS v ON v.id_lokalId = d.navngivenVej"
            " WHERE d.id_lokalId = ?",
            road.id,
        )
        code = int(status) if str(status).isdecimal() else None
        return RoadDetails(short_name, dates(status, since, earlier), code, road_status)

    def road_code(self, road_id: str, municipality: str | None) -> str | None:
        code: str | None = self._store.value(
            "SELECT vejkode FROM dar_navngivenvejkommunedel WHERE navngivenVej = ? AND kommune = ?"
            f" ORDER BY status NOT IN {DAR_LIVE}, vejkode",
            [road_id, municipality],
        )
        return code

    def versions(self, id_: str, is_entrance: bool) -> list[Version]:
        return (self._versions.of_entrance if is_entrance else self._versions.of_address)(id_)

    @cached_property
    def _versions(self) -> VersionReader:
        return VersionReader(self._store)


def entrance(*row: Any) -> EntranceDetails:
    """An entrance as DAWA has it, from the columns of `ENTRANCE`, without its road's details."""
    code, since, earlier, moved, point_earlier, road_id, locality_id, direction, *of_point = row
    point_id, accuracy, source, standard, measured = of_point
    if point_earlier:
        _, moved, _, _ = utc_dates(None, moved, point_earlier)
    point = PointDetails(
        point_id, accuracy or "U", _POINT_SOURCES.get(source), standard, local_time(measured)
    )
    times, gon = dates(code, since, earlier, moved), _text_direction(direction)
    return EntranceDetails(FROM_DAR.get(code), None, road_id, locality_id, gon, times, point)


def dates(
    status: str | None, since: str | None, earlier: str | None, moved: str | None = None
) -> Dates:
    """From a row's `status`, `virkningFra` and `earlier`. A point that has `moved` is a change."""
    created, changed, in_force, retired = utc_dates(status, since, earlier)
    if moved and moved[:-1] > (changed or "")[:-1]:  # a Z would sort after a fraction
        changed = moved
    return Dates(
        local_time(created), local_time(changed), local_time(in_force), local_time(retired)
    )


def utc_dates(status: str | None, since: str | None, earlier: str | None) -> tuple[str | None, ...]:
    """When a row was created, changed, put in force and retired, as DAR writes times."""
    first = {status: since}
    created = changed = since
    for start, other in reversed(decoded(earlier).items()) if earlier else ():
        if other is True:
            created = changed = first[status] = start or None
        elif other is not None:
            created = first[other.get("status", status)] = start or None
    return created, changed, first.get(_CURRENT), first.get(_RETIRED) or first.get(_ABANDONED)


def _text_direction(wkt: str | None) -> float | None:
    """How a house number is turned on a map, in gon, from a direction vector."""
    x, y = coordinates(wkt)
    if x is None or y is None:
        return None
    gon = round((200 - math.atan2(y, x) * 200 / math.pi) % 400, 2) % 400
    return int(gon) if gon.is_integer() else gon
