"""DAGI's areas, and postcodes and localities, as DAWA lists them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from shapely import Geometry

from store.addresses.rows import BARE, Address
from store.addresses.table.indexes import LOCALITY_SEPARATOR
from store.dawa import places
from store.dawa.catalogue import Catalogue, Field, Filters, Item, Kind, Source, look_up, related
from store.dawa.connection import RegisterConnection
from store.dawa.layers import LAYERS, Layer
from store.dawa.listing import Filter, by_id
from store.dawa.shapes import Cut, Indexed, Scanned, united, within
from store.register.reader import in_utc
from store.register.status import DAR_LIVE
from store.tables import Row

STORED = 't."rowid" AS shape, t.bbox AS stored_box, t.visueltcenter AS stored_centre'
"""SQL for what `stored_shapes` needs of a row of one of DAWA's entities."""
CHANGES: dict[str, Field] = {
    "ændret": lambda item: in_utc(item["updated"]),
    "geo_ændret": lambda item: item["ændret"],
    "geo_version": lambda item: item["ændret"] and 1,
}
"""DAWA counted its own imports. The register tells only when a row was last updated."""
_CHANGED = "t.ændret AS updated, t.geo_version AS geo_version"
# V4 does not say which region a landsdel is in, so each is known by one of its municipalities.
_SEATS = {
    "DK011": "0101",
    "DK012": "0157",
    "DK013": "0219",
    "DK014": "0400",
    "DK021": "0265",
    "DK022": "0330",
    "DK031": "0461",
    "DK032": "0630",
    "DK041": "0657",
    "DK042": "0751",
    "DK050": "0851",
}


def stored_shapes(entity: str) -> Scanned:
    """The shapes of one of DAWA's entities."""
    return Scanned(entity, "rowid", "t.geometri", "coalesce(t.bbox, t.geometri)")


def _sources(layer: Layer) -> tuple[Source, Source]:
    own = ", ".join(f"{sql} AS {name}" for name, sql in layer.columns.items())
    dagi = f"{own}, t.datafordelerOpdateringstid AS updated, t.id_lokalId AS shape"
    dawa = ", ".join(f"t.{name} AS {name}" for name in layer.columns)
    entity = layer.entity
    return (
        Source(layer.table, [f"SELECT {dagi} FROM {layer.joined()}"], Indexed(layer.table)),
        Source(
            entity,
            [f"SELECT {dawa}, {_CHANGED}, {STORED} FROM {entity} AS t"],
            stored_shapes(entity),
        ),
    )


def _layer(entity: str, fields: Mapping[str, Field] = {}, searched: str = "navn kode") -> Kind:
    layer, every = LAYERS[entity], {**CHANGES, **fields}
    return Kind(layer.key, *_sources(layer), every, is_small=True, searched=searched.split())


REGIONS = _layer("region")
_IN_REGION = {"regionsnavn": related(REGIONS, "navn", kode="regionskode")}
_MUNICIPALITY_SHAPES = _layer("kommune")


def _municipalities(register: RegisterConnection, _: Filters) -> Iterator[Row]:
    """Every source has their codes, even without DAGI's layers."""
    layer = {}
    if register.reader.origin.source == "dawa" or register.has("dagi_regionsinddeling"):
        layer = {row["kode"]: row for row in Catalogue(register, _MUNICIPALITY_SHAPES).select()}
    for code, known in places.municipalities(register).items():
        row = {"kode": code, "navn": known.name, "dagi_id": known.dagi_id, "shape": known.dagi_id}
        row |= {"updated": known.changed, "regionskode": None, **layer.get(code, {})}
        yield row | {
            "udenforkommuneinddeling": bool(row.get("udenforkommuneinddeling", code == "0411"))
        }


MUNICIPALITIES = replace(
    _MUNICIPALITY_SHAPES,
    dar=_MUNICIPALITY_SHAPES.dar._replace(rows=_municipalities),
    dawa=_MUNICIPALITY_SHAPES.dawa._replace(table="vejstykke", rows=_municipalities),
    fields=CHANGES | _IN_REGION,
)
IN_MUNICIPALITY = {
    "kommunenavn": related(MUNICIPALITIES, "navn", kode="kommunekode"),
    "regionskode": related(MUNICIPALITIES, "regionskode", kode="kommunekode"),
    **_IN_REGION,
}
PARISHES = _layer("sogn")
POLICE_DISTRICTS = _layer("politikreds")
COURT_DISTRICTS = _layer("retskreds")
PROVINCES = _layer(
    "landsdel", {**IN_MUNICIPALITY, "kommunekode": lambda item: _SEATS.get(item["nuts3"])}, "navn"
)
ELECTORAL_PROVINCES = _layer("valglandsdel", searched="navn bogstav")


def _seat(constituency: Item) -> str | None:
    number = constituency["nummer"]
    district = look_up(constituency.register, NOMINATION_DISTRICTS, storkredsnummer=number)
    return district["kredskommunekode"] if district else None


CONSTITUENCIES = _layer(
    "storkreds",
    {
        **IN_MUNICIPALITY,
        "kommunekode": _seat,
        "valglandsdelsnavn": related(ELECTORAL_PROVINCES, "navn", bogstav="valglandsdelsbogstav"),
    },
    "navn nummer",
)
_IN_CONSTITUENCY = {
    "storkredsnavn": related(CONSTITUENCIES, "navn", nummer="storkredsnummer"),
    **{
        name: related(CONSTITUENCIES, name, nummer="storkredsnummer")
        for name in ("valglandsdelsbogstav", "valglandsdelsnavn")
    },
}


def _municipalities_of(district: Item) -> list[str]:
    wanted = {"opstillingskreds_dagi_id": [district["dagi_id"]]}
    found = Catalogue(district.register, POLLING_DISTRICTS).select(wanted)
    return sorted({each["kommunekode"] for each in found})


NOMINATION_DISTRICTS: Kind = _layer(
    "opstillingskreds",
    {
        "kredskommunenavn": related(MUNICIPALITIES, "navn", kode="kredskommunekode"),
        "regionskode": related(MUNICIPALITIES, "regionskode", kode="kredskommunekode"),
        "kommunekode": _municipalities_of,
        **_IN_REGION,
        **_IN_CONSTITUENCY,
    },
)


def _polling_place(district: Item) -> Address | None:
    if not (id_ := district["afstemningsstedadresse"]):
        return None
    wanted = Filter(True, {"id": [id_]}, with_retired=True, with_incomplete=True)
    found = by_id(district.register, wanted, id_, False)
    return found.address if found else None


POLLING_DISTRICTS: Kind = _layer(
    "afstemningsområde",
    {
        **IN_MUNICIPALITY,
        **_IN_CONSTITUENCY,
        **{
            ours: related(NOMINATION_DISTRICTS, theirs, dagi_id="opstillingskreds_dagi_id")
            for ours, theirs in {
                "opstillingskredskode": "kode",
                "opstillingskredsnummer": "nummer",
                "opstillingskredsnavn": "navn",
                "storkredsnummer": "storkredsnummer",
            }.items()
        },
        "entrance": _polling_place,
    },
    "navn nummer kommunenavn afstemningsstednavn",
)

POSTCODE_SHAPES = _layer("dagi_postnummer")


def _postcodes(register: RegisterConnection, _: Filters) -> Iterator[Row]:
    layer = {row["nr"]: row for row in Catalogue(register, POSTCODE_SHAPES).select()}
    for number, name, is_a_firms in places.postcodes(register).values():
        own = {"nr": number, "navn": name, "stormodtager": is_a_firms}
        yield {"shape": None, **layer.get(number, {}), **own}


def _on_land(postcode: Item) -> Geometry | None:
    register, regions = postcode.register, Catalogue(postcode.register, REGIONS)
    if not (whole := Item.of(postcode, POSTCODES, register)["geometry"]):
        return None
    register.take_time()
    return united([within(register, whole, region) for region in regions.touching(whole, 0, {})])


POSTCODES: Kind = replace(
    POSTCODE_SHAPES,
    dar=POSTCODE_SHAPES.dar._replace(table="dar_postnummer", rows=_postcodes),
    dawa=POSTCODE_SHAPES.dawa._replace(table="postnummer", rows=_postcodes),
    fields={
        **CHANGES,
        "kommunekode": lambda item: places.municipalities_in(item.register, item["nr"]),
    },
    searched=("navn", "nr"),
)
LAND_POSTCODES = replace(
    POSTCODES,
    dar=POSTCODES.dar._replace(shapes=Cut(Indexed("dagi_postnummerinddeling"), _on_land)),
    dawa=POSTCODES.dawa._replace(shapes=Cut(stored_shapes("dagi_postnummer"), _on_land)),
)
"""Real postcodes reach far out to sea. These stop at the coast."""


def _streets_by_locality(register: RegisterConnection) -> Mapping[str, list[Any]]:
    def read() -> Mapping[str, list[Any]]:
        found = defaultdict(list)
        query = "SELECT localities, street, postcode FROM address_streets WHERE localities != ''"
        for names, *street in register.store.execute(query):
            for name in names.split(LOCALITY_SEPARATOR):
                found[name].append(tuple(street))
        return found

    return register.cached(_streets_by_locality, read)


def _places_named(locality: Item) -> set[tuple[str, str]]:
    """The postcode and municipality of the entrances that have the locality's name."""
    register, name = locality.register, locality["navn"]
    query = " UNION ALL ".join(
        f"SELECT postcode, municipality_code FROM {table}"
        " WHERE street = ?1 AND postcode = ?2 AND locality = ?3"
        for table in ("addresses", BARE)
    )

    def read() -> set[tuple[str, str]]:
        streets, run = _streets_by_locality(register).get(name, ()), register.store.execute
        return {row for each in streets for row in run(f"{query} LIMIT 1", [*each, name])}

    return register.cached((_places_named, name), read)


def _postcodes_of(locality: Item) -> list[str]:
    own = locality["kommunekode"]
    if locality["darstatus"] not in (2, 3):
        return []
    return sorted({number for number, code in _places_named(locality) if own in (None, code)})


_LOCALITY_SHAPES = _layer("supplerendebynavn")


def _localities(register: RegisterConnection, _: Filters) -> Iterator[Row]:
    """DAR's, with the municipality and shape that DAGI has for each."""
    layer = {row["dagi_id"]: row for row in Catalogue(register, _LOCALITY_SHAPES).select()}
    query = (
        "SELECT supplerendeBynavn || '', navn, status + 0 FROM dar_supplerendebynavn"
        f" WHERE supplerendeBynavn NOTNULL ORDER BY status IN {DAR_LIVE}"
    )
    for id_, name, status in {row[0]: row for row in register.store.execute(query)}.values():
        own = {"dagi_id": id_, "navn": name, "darstatus": status, "shape": id_}
        yield {**layer.get(id_, {}), **own}


LOCALITIES = replace(
    _LOCALITY_SHAPES,
    dar=_LOCALITY_SHAPES.dar._replace(table="dar_husnummer", rows=_localities),
    fields={**CHANGES, **IN_MUNICIPALITY, "darstatus": lambda _: 3, "postnr": _postcodes_of},
    searched=("navn", "kommunenavn"),
)


def _locality_names(register: RegisterConnection, _: Filters) -> list[Row]:
    names = {*_streets_by_locality(register)}
    if register.has("dar_supplerendebynavn"):
        names |= {
            name for (name,) in register.store.execute("SELECT navn FROM dar_supplerendebynavn")
        }
    return [{"navn": name} for name in names if name]


LOCALITY_NAMES = Kind(
    ("navn",),
    Source("dar_husnummer", _locality_names),
    Source("adgangsadresse", _locality_names),
    {
        "postnr": lambda item: sorted({number for number, _ in _places_named(item) if number}),
        "kommunekode": lambda item: sorted({code for _, code in _places_named(item) if code}),
    },
    is_small=True,
)
