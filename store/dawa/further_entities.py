"""DAWA's entities besides the four of addresses: named roads, areas, and links to those."""

import re
from typing import Any

from store.dawa.entities import ADDRESS_ENTITIES, PARCEL, DawaEntity
from store.dawa.layers import LAYERS, Layer, code
from store.geodata.tables import GEOMETRY, ID, IN_FORCE
from store.register.dar import through_husnummer, utc_dates
from store.register.origin import ITSELF, Input
from store.register.periods import EARLIER
from store.register.reader import in_utc
from store.register.status import DAR_LIVE
from store.tables import Row

STATUS_WORDS = {"2": "foreløbig", "3": "gældende", "4": "nedlagt", "5": "henlagt"}
NAMED_ROAD = {
    "navn": "vejnavn",
    "adresseringsnavn": "vejadresseringsnavn",
    "administrerendekommune": "administreresAfKommune",
    "beskrivelse": "beskrivelse",
    "retskrivningskontrol": "retskrivningskontrol",
    "udtaltvejnavn": "udtaltVejnavn",
    **{
        f"beliggenhed_oprindelse_{name.lower()}": f"vejnavnebeliggenhed_oprindelse_{name}"
        for name in ("kilde", "nøjagtighedsklasse", "registrering", "tekniskStandard")
    },
}
"""A named road's attributes that are DAR's columns under another name."""
_MEASURED = "beliggenhed_oprindelse_registrering"
_SHAPED = "visueltcenter:geometry bbox:geometry geometri:geometry"


def _named_road(id_: str, status: str, since: str, earlier: str, *own: Any) -> Row:
    created, changed, *_ = map(in_utc, utc_dates(status, since, earlier))
    row = dict(zip(NAMED_ROAD, own, strict=True))
    row |= {"id": id_, "darstatus": STATUS_WORDS.get(status), _MEASURED: in_utc(row[_MEASURED])}
    return row | {"oprettet": created, "ændret": changed}


def _geometries(wkt: str | None) -> Row:
    # Every command loads this module, and few need Shapely, which is slow to import.
    import shapely

    from store.dawa.geojson import as_geojson, as_multi
    from store.geodata.shapes import outline_of, parse

    if not (shape := parse(wkt)):
        return {}
    *box, x, y = outline_of(shape)
    own = {"visueltcenter": shapely.Point(x, y), "bbox": shapely.box(*box, ccw=False)}
    return {
        n: as_geojson(s, in_metres=True) for n, s in (own | {GEOMETRY: as_multi(shape)}).items()
    }


def _of_layer(layer: Layer) -> DawaEntity:
    names = [*dict.fromkeys(["dagi_id", *layer.key, "navn", *layer.columns])]
    if layer.entity in ("storkreds", "valglandsdel"):
        names.remove("dagi_id")
    by = " || '-' || ".join(layer.columns[name] for name in layer.key)
    sql = ", ".join(layer.columns[name] for name in names)
    own = (*re.findall(r"\bt\.(\w+)", sql), GEOMETRY, *(layer.parent or ())[1:])
    every = f"SELECT {by} FROM {layer.joined()}"
    sources = {layer.table: Input(own, (ID,), f"{every} WHERE t.{ID} IN (SELECT a FROM changed)")}
    if layer.parent:
        of_parent = f"{every} WHERE t.{layer.parent[1]} IN (SELECT a FROM changed)"
        sources[layer.parent[0]] = Input((*re.findall(r"\bp\.(\w+)", sql),), (ID,), of_parent)

    def finish(_: str, updated: str, wkt: str | None, *values: Any) -> Row:
        row = dict(zip(names, values, strict=True))
        if "udenforkommuneinddeling" in row:
            row["udenforkommuneinddeling"] = bool(row["udenforkommuneinddeling"])
        times = dict.fromkeys(("ændret", "geo_ændret"), in_utc(updated))
        return row | times | {"geo_version": 1} | _geometries(wkt)

    attributes = (
        f"{n}{':boolean' * n.startswith('udenfor')}{'!' * (n in layer.key)}" for n in names
    )
    return DawaEntity(
        layer.entity,
        layer.key,
        f"ændret geo_ændret geo_version:integer {_SHAPED} {' '.join(attributes)}",
        sources,
        by,
        f"t.datafordelerOpdateringstid, t.{GEOMETRY}, {sql} FROM {layer.joined('{{{}}}')}"
        " WHERE {where} ORDER BY 1",
        finish,
        page_size=2,
    )


def _links(name: str, attributes: str, sql: str, table: str, needs: Input) -> DawaEntity:
    """Ties each entrance to the row `r` of the table that it refers to."""
    key = ("adgangsadresseid", *(each.partition(":")[0] for each in attributes.split()))
    column = needs.referrer[1]
    return DawaEntity(
        name,
        key,
        f"adgangsadresseid:uuid! {attributes.replace(' ', '! ')}!",
        {"dar_husnummer": Input(("status", column), (ID,), ITSELF), table: needs},
        f"h.{ID}",
        f"{sql} FROM {{dar_husnummer}} AS h CROSS JOIN {{{table}}} AS r ON r.{ID} = h.{column}"
        + (f" AND r.status = '{IN_FORCE}'" if "status" in needs.reads else "")
        + f" WHERE h.status IN {DAR_LIVE} AND {{where}} ORDER BY 1",
        lambda *values: dict(zip(key, values, strict=True)),
    )


ENTITIES = (
    *ADDRESS_ENTITIES,
    DawaEntity(
        "navngivenvej",
        ("id",),
        "id:uuid! darstatus! oprettet:timestamp! ændret:timestamp! "
        + " ".join(NAMED_ROAD).replace(_MEASURED, f"{_MEASURED}:timestamp"),
        {
            "dar_navngivenvej": Input(
                ("status", "virkningFra", EARLIER, *NAMED_ROAD.values()), (ID,), ITSELF
            )
        },
        f"v.{ID}",
        f"v.status, v.virkningFra, v.earlier, v.{', v.'.join(NAMED_ROAD.values())}"
        f" FROM {{dar_navngivenvej}} AS v WHERE v.status IN {DAR_LIVE} AND {{where}} ORDER BY 1",
        _named_road,
    ),
    DawaEntity(
        "dar_navngivenvejkommunedel_aktuel",
        ("id",),
        "id:uuid! status:integer! kommune navngivenvej_id:uuid! vejkode",
        {
            "dar_navngivenvejkommunedel": Input(
                ("status", "kommune", "vejkode", "navngivenVej"), (ID,), ITSELF
            )
        },
        f"d.{ID}",
        "d.status + 0, d.kommune, d.navngivenVej, d.vejkode"
        " FROM {dar_navngivenvejkommunedel} AS d WHERE {where} ORDER BY 1",
        lambda *values: dict(
            zip(("id", "status", "kommune", "navngivenvej_id", "vejkode"), values, strict=True)
        ),
    ),
    *map(_of_layer, LAYERS.values()),
    DawaEntity(
        "ejerlav",
        ("kode",),
        f"kode:integer! navn! geo_version:integer geo_ændret:timestamp ændret:timestamp {_SHAPED}",
        {
            "mat_ejerlav": Input(
                ("status", "ejerlavsnavn", "registreringFra", GEOMETRY),
                ("ejerlavskode",),
                "SELECT printf('%07d', a) FROM changed",
            )
        },
        "printf('%07d', e.ejerlavskode)",
        f"e.ejerlavsnavn, e.registreringFra, e.{GEOMETRY} FROM {{mat_ejerlav}} AS e"
        f" WHERE e.status = '{IN_FORCE}' AND {{where}} ORDER BY 1",
        lambda number, name, updated, wkt: {
            "kode": int(number),
            "navn": name,
            "geo_version": 1,
            **_geometries(wkt),
            **dict.fromkeys(("ændret", "geo_ændret"), in_utc(updated)),
        },
        page_size=50,
    ),
    _links(
        "jordstykketilknytning",
        "ejerlavkode:integer matrikelnr",
        "r.ejerlavLokalId + 0, r.matrikelnummer",
        "mat_jordstykke",
        PARCEL,
    ),
    _links(
        "sognetilknytning",
        "sognekode",
        code("r.sognekode"),
        "dagi_sogneinddeling",
        through_husnummer("sogneinddeling", "sognekode"),
    ),
)
"""Each comes after those that it refers to."""
