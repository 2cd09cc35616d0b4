"""The areas, parcel and settlements that an entrance lies in, and the filters on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from store.dawa import areas, cadastre, place_names
from store.dawa.catalogue import Catalogue, Field, Filters, Item, Kind, Source, look_up, related
from store.dawa.connection import NotLoaded, RegisterConnection
from store.dawa.listing import AddressDetails, Filter, Shape
from store.geodata.tables import BY_MUNICIPALITY, IN_FORCE, OVERLAPS

# DAR's references and the shapes are kept apart, so an entrance may lie a little outside its area.
_PARISH_MARGIN, _PARCEL_MARGIN = 2000, 200
_LINKS = {
    areas.PARISHES: ("sognetilknytning", "sognekode"),
    areas.PROVINCES: ("landsdelstilknytning", "nuts3"),
    areas.POLICE_DISTRICTS: ("politikredstilknytning", "politikredskode"),
    areas.COURT_DISTRICTS: ("retskredstilknytning", "retskredskode"),
    areas.POLLING_DISTRICTS: (
        "afstemningsområdetilknytning",
        "kommunekode, afstemningsområdenummer",
    ),
}
"""The tables, and their columns, by which DAWA as the source ties entrances to areas."""


def _is_dawa(register: RegisterConnection) -> bool:
    return register.reader.origin.source == "dawa"


def _overlaps(register: RegisterConnection) -> Mapping[tuple[str, str], list[str]]:
    """The areas of each layer that a municipality lies in, the largest share first."""

    def read() -> Mapping[tuple[str, str], list[str]]:
        found = defaultdict(list)
        if any(map(register.has, BY_MUNICIPALITY)):
            query = f"SELECT layer, municipality_code, id FROM {OVERLAPS} ORDER BY share DESC"
            for layer, code, id_ in register.store.execute(query):
                found[layer, code].append(id_)
        return found

    return register.cached(_overlaps, read)


def _area(kind: Kind, reference: str | None = None) -> Field:
    """The area that DAR refers to, or else the nearest. Most municipalities lie in only one."""

    def find(here: Item) -> Item | None:
        register = here.register
        if _is_dawa(register):
            table, columns = _LINKS[kind]
            query = f"SELECT {columns} FROM {table} WHERE adgangsadresseid = ?"
            rows = (
                register.store.execute(query, [here["id"]]).fetchall()
                if register.has(table)
                else []
            )
            return (
                look_up(register, kind, **dict(zip(kind.key, rows[0], strict=True)))
                if rows
                else None
            )
        if reference:
            return look_up(register, kind, dagi_id=getattr(here["entrance"], reference))
        ids = _overlaps(register).get((kind.dar.table, here["kommunekode"]), [])
        if len(ids) > 1 and here["point"] and kind.dar.shapes:
            ids = kind.dar.shapes.nearest(register, here["point"], 1)
        return look_up(register, kind, dagi_id=ids[0]) if ids else None

    return find


def _parcel(here: Item) -> tuple[int | None, str | None]:
    register = here.register
    if _is_dawa(register):
        id_, query = (
            here["id"],
            "SELECT h.ejerlavkode, h.matrikelnr FROM adgangsadresse AS h WHERE id = ?",
        )
    elif (id_ := here["entrance"].parcel_id) and register.has("mat_jordstykke"):
        query = (
            "SELECT ejerlavLokalId + 0, matrikelnummer FROM mat_jordstykke"
            f" WHERE id_lokalId = ? AND status = '{IN_FORCE}'"
        )
    else:
        return None, None
    rows = register.store.execute(register.reader.fit(query), [id_]).fetchall()
    return rows[0] if rows else (None, None)


def _settlements(here: Item) -> list[Item]:
    register, kind = here.register, place_names.SETTLEMENTS
    source = kind.source(register)
    if here["point"] and source.shapes and register.has(source.table):
        with suppress(NotLoaded):
            keys = source.shapes.containing(register, here["point"])
            return list(filter(None, (look_up(register, kind, shape=key) for key in keys)))
    return []


def _identity(here: Item) -> tuple[Any, ...]:
    """A value that is the same only for entrances that lie in the same areas."""
    register, code, entrance = here.register, here["kommunekode"], here["entrance"]

    def varying() -> list[str]:
        if _is_dawa(register):
            return [name for name, kind in _KINDS.items() if register.has(_LINKS[kind][0])]
        overlaps = _overlaps(register)
        return [
            n for n, kind in _KINDS.items() if len(overlaps.get((kind.dar.table, code), ())) > 1
        ]

    own = [
        (area := here[name]) and area["shape"]
        for name in register.cached((_identity, code), varying)
    ]
    return code, entrance.parish_id, entrance.polling_district_id, *own


def _of(area: str, name: str) -> Field:
    return lambda here: (found := here[area]) and found[name]


_KINDS = {
    "sogn": areas.PARISHES,
    "afstemningsområde": areas.POLLING_DISTRICTS,
    "landsdel": areas.PROVINCES,
    "politikreds": areas.POLICE_DISTRICTS,
    "retskreds": areas.COURT_DISTRICTS,
}
_REFERENCES = {"sogn": "parish_id", "afstemningsområde": "polling_district_id"}
_ELECTORAL = """opstillingskredskode opstillingskredsnavn storkredsnummer storkredsnavn
    valglandsdelsbogstav valglandsdelsnavn"""
_AREA_FIELDS = {
    "sogn": {"sognekode": "kode", "sognenavn": "navn"},
    "landsdel": {"landsdelsnuts3": "nuts3", "landsdelsnavn": "navn"},
    "politikreds": {"politikredskode": "kode", "politikredsnavn": "navn"},
    "retskreds": {"retskredskode": "kode", "retskredsnavn": "navn"},
    "kommune": {name: name for name in ("regionskode", "regionsnavn")},
    "afstemningsområde": {
        "afstemningsområdenummer": "nummer",
        "afstemningsområdenavn": "navn",
        "afstemningsområdekommune": "kommunekode",
        **{name: name for name in _ELECTORAL.split()},
    },
}
"""The fields that an entrance takes from each of its areas, and their names there."""
_NOWHERE = Source("", ())
_SURROUNDINGS = Kind(
    ("id",),
    _NOWHERE,
    _NOWHERE,
    {
        **{name: _area(kind, _REFERENCES.get(name)) for name, kind in _KINDS.items()},
        "kommune": related(areas.MUNICIPALITIES, kode="kommunekode"),
        "areas": _identity,
        **{ours: _of(a, theirs) for a, own in _AREA_FIELDS.items() for ours, theirs in own.items()},
        "zone": lambda _: "Udfaset",  # "phased out", as DAWA said of every address in the end
        "parcel": _parcel,
        "ejerlavkode": lambda here: here["parcel"][0],
        "matrikelnr": lambda here: here["parcel"][1],
        "ejerlavnavn": related(cadastre.DISTRICTS, "navn", kode="ejerlavkode"),
        "bebyggelser": _settlements,
        "bebyggelsesid": lambda here: [each["id"] for each in here["bebyggelser"]],
        "bebyggelsestype": lambda here: [each["type"] for each in here["bebyggelser"]],
    },
)


def surroundings(register: RegisterConnection, found: AddressDetails) -> Item:
    """What lies around an entrance, by the names of DAWA's flat fields."""
    a = found.address
    row = {"id": a.access_id, "kommunekode": a.municipality_code, "entrance": found.entrance}
    return Item.of({**row, "point": None if a.x is None else (a.x, a.y)}, _SURROUNDINGS, register)


_FILTERS = {
    "regionskode": (areas.MUNICIPALITIES, "regionskode", areas.REGIONS),
    "sognekode": (areas.PARISHES, "kode", areas.PARISHES),
    "landsdelsnuts3": (areas.PROVINCES, "nuts3", areas.PROVINCES),
    "politikredskode": (areas.POLICE_DISTRICTS, "kode", areas.POLICE_DISTRICTS),
    "retskredskode": (areas.COURT_DISTRICTS, "kode", areas.COURT_DISTRICTS),
    "afstemningsområdenummer": (areas.POLLING_DISTRICTS, "nummer", areas.POLLING_DISTRICTS),
    **{
        name: (areas.POLLING_DISTRICTS, name, needed)
        for name, needed in {
            "opstillingskredskode": areas.NOMINATION_DISTRICTS,
            "storkredsnummer": areas.CONSTITUENCIES,
            "valglandsdelsbogstav": areas.CONSTITUENCIES,
        }.items()
    },
    "ejerlavkode": (cadastre.DISTRICTS, "kode", cadastre.DISTRICTS),
    "matrikelnr": (cadastre.PARCELS, "matrikelnr", cadastre.PARCELS),
    "bebyggelsesid": (place_names.SETTLEMENTS, "id", place_names.SETTLEMENTS),
    "bebyggelsestype": (place_names.SETTLEMENTS, "type", place_names.SETTLEMENTS),
}
"""For each filter: the list in which it chooses areas, by which field, and the list it needs."""


def confine(register: RegisterConnection, wanted: Filter, filters: Filters) -> None:
    """Have a filter on addresses keep only those with these surroundings."""
    for name, values in filters.items():
        kind, field, needed = _FILTERS[name]
        if not (_is_dawa(register) and needed in (cadastre.DISTRICTS, cadastre.PARCELS)):
            Catalogue(register, needed).require()
        elif not register.has("adgangsadresse", "matrikelnr"):
            raise NotLoaded("This needs the parcel numbers that the source's entrances lack")
        if _is_dawa(register) and kind in _LINKS and not register.has(_LINKS[kind][0]):
            raise register.not_loaded(_LINKS[kind][0])
        chosen: dict[str, Collection[Any]] = {field: values}
        if kind is cadastre.PARCELS and "ejerlavkode" in filters:
            chosen["ejerlavkode"] = filters["ejerlavkode"]
        elif name in ("matrikelnr", "bebyggelsestype"):  # they are all over the country
            continue
        _narrow(register, wanted, kind, list(Catalogue(register, kind).select(chosen)))
    passing = Catalogue(register, _SURROUNDINGS).passing
    wanted.tests.append(lambda found: any(passing([surroundings(register, found)], filters)))


def confine_to_place(register: RegisterConnection, wanted: Filter, id_: str, reach: float) -> None:
    """Have a filter keep only the addresses within `reach` metres of a named place."""
    place = Catalogue(register, place_names.PLACES).require().one(id=id_)
    if place and (shape := place["geometry"]):
        wanted.shapes = [*wanted.shapes, Shape(shape, reach)]
    else:
        wanted.columns["id"] = []


def _narrow(register: RegisterConnection, wanted: Filter, kind: Kind, chosen: list[Item]) -> None:
    """Tell the filter where to look: in the areas' municipalities, or within their box."""
    codes: Iterable[str]
    if kind in (areas.MUNICIPALITIES, areas.POLLING_DISTRICTS):
        codes = [each[kind.key[0]] for each in chosen]
    elif kind in _LINKS and kind is not areas.PARISHES and not _is_dawa(register):
        ids = {each["dagi_id"] for each in chosen}
        overlaps = _overlaps(register).items()
        codes = [
            code for (layer, code), own in overlaps if layer == kind.dar.table and ids & {*own}
        ]
    elif not chosen and register.has(kind.source(register).table):
        wanted.columns["id"] = []
        return
    else:
        if chosen and all(outlines := [each["outline"] for each in chosen]):
            margin = _PARISH_MARGIN if kind is areas.PARISHES else _PARCEL_MARGIN
            west, south, east, north, *_ = zip(*outlines, strict=True)
            wanted.boxes.append(
                (min(west) - margin, min(south) - margin, max(east) + margin, max(north) + margin)
            )
        return
    asked = wanted.columns.get("municipality_code", codes)
    wanted.columns["municipality_code"] = sorted({*codes} & {*asked})
