"""Named places, such as towns, lakes and churches, as DAWA lists them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from store.dawa.areas import CHANGES, MUNICIPALITIES, STORED, stored_shapes
from store.dawa.catalogue import Catalogue, Field, Filters, Item, Kind, Source, look_up
from store.dawa.connection import NotLoaded, RegisterConnection
from store.dawa.shapes import Indexed
from store.geodata import tables
from store.tables import Row

SETTLEMENT = "Bebyggelse"
_SPELLINGS = {
    "AndenTopografiFlade": "Andentopografi flade",
    "AndenTopografiPunkt": "Andentopografi punkt",
    "FaergeruteLinje": "Færgerute linje",
    "FaergerutePunkt": "Færgerute punkt",
    "Idraetsanlaeg": "Idraetsanlæg",
    "Navigationsanlaeg": "Navigationsanlaeg",
    "UrentFarvand": "Urentfarvand",
}
"""DAWA's `hovedtype` for an entity, unless that is its name with æ and ø. Two keep an ae."""
_IN_USE = "coalesce(n.aktualitet, '') != 'historisk'"
_NAMES = {
    "ds_stednavn": "SELECT skrivemaade, navnestatus, brugsprioritet FROM ds_stednavn AS n"
    f" WHERE navngivetSted_objectid = ? AND {_IN_USE} ORDER BY 1",
    "stednavn": "SELECT navn, navnestatus, brugsprioritet FROM stednavn WHERE stedid = ?"
    " ORDER BY 1",
}


def _sources(by_name: bool, *entities: str) -> tuple[Source, Source]:
    """A row for each name, or else one for each place under its first primary name."""

    def query(name: str, owner: str, id_: str, own: str, tables: str, where: str = "1") -> str:
        names = tables.split()[-3]
        first = (
            f"(SELECT min({name}) FROM {names} AS n"
            f" WHERE {owner} AND brugsprioritet = 'primær' AND {where})"
        )
        return (
            f"SELECT {id_} AS id, n.{name} AS navn, n.navnestatus AS navnestatus,"
            f" n.brugsprioritet AS brugsprioritet, {own} FROM {tables} ON {owner} AND {where}"
            f" WHERE {f'{first} NOTNULL' if by_name else f'n.{name} = {first}'}"
        )

    def of_ds(entity: str) -> str:
        layer = tables.PLACES[entity].name
        type_ = _SPELLINGS.get(entity) or entity.replace("ae", "æ").replace("oe", "ø")
        own = (
            f"'{type_}' AS hovedtype, t.type AS undertype, t.bebyggelseskode AS bebyggelseskode,"
            " t.indbyggertal AS indbyggerantal, t.datafordelerOpdateringstid AS updated,"
            f" t.objectid AS owner, '{layer}' AS layer, t.id_lokalId AS shape"
        )
        joined, owner = f"{layer} AS t CROSS JOIN ds_stednavn AS n", "navngivetSted_objectid"
        return query("skrivemaade", f"n.{owner} = t.objectid", "t.id_lokalId", own, joined, _IN_USE)

    own = f"hovedtype, undertype, bebyggelseskode, indbyggerantal, t.id AS owner, {STORED}"
    only = f"hovedtype = '{entities[0]}'" if entities else "1"
    of_dawa = query(
        "navn", "n.stedid = t.id", "t.id", own, "sted AS t CROSS JOIN stednavn AS n", only
    )
    shapes = Indexed(tables.PLACES[entities[0]].name if entities else "ds", "ds_stednavn")
    return (
        Source("ds_stednavn", list(map(of_ds, entities or tables.PLACES)), shapes),
        Source("sted stednavn", [of_dawa], stored_shapes("sted")),
    )


def _names(place: Item) -> list[Row]:
    query = _NAMES[place.kind.source(place.register).table.split()[-1]]
    rows = place.register.store.execute(query, [place["owner"]]).fetchall()
    rows.sort(key=lambda row: row[2] != "primær")
    return [{"navn": name, "navnestatus": status} for name, status, _ in rows]


def _municipalities(place: Item) -> list[str]:
    with suppress(NotLoaded):
        if shape := place["geometry"]:
            found = Catalogue(place.register, MUNICIPALITIES).touching(shape, 0, {})
            return [each["kode"] for each in found]
    return []


def _only_municipality(place: Item) -> str | None:
    codes = place["kommunekode"]
    only = look_up(place.register, MUNICIPALITIES, kode=codes[0]) if len(codes) == 1 else None
    return only["navn"] if only else None


def _narrow(register: RegisterConnection, filters: Filters) -> Filters:
    found = {ours: filters[theirs] for theirs, ours in _ALIASES.items() if theirs in filters}
    if "kommunekode" in filters and not {"shape", "id"} & {*filters, *found}:
        register.take_time()
        municipalities = Catalogue(register, MUNICIPALITIES)
        municipalities.require_shapes()
        shapes = Catalogue(register, PLACES).require_shapes()
        wanted = municipalities.select({"kode": filters["kommunekode"]})
        areas = filter(None, (each["geometry"] for each in wanted))
        found["shape"] = {key for area in areas for key in shapes.touching(register, area, 0)}
    return found


_ALIASES = {"sted_id": "id", "type": "undertype", "primærtnavn": "navn"}
_FIELDS: dict[str, Field] = {
    **CHANGES,
    "sted_id": lambda place: place["id"],
    "type": lambda place: place["undertype"],
    "names": _names,
    "primærtnavn": lambda place: place["names"][0]["navn"],
    "primærnavnestatus": lambda place: place["names"][0]["navnestatus"],
    "sekundærenavne": lambda place: place["names"][1:],
    "kommunekode": _municipalities,
    "kommunenavn": _only_municipality,
}
PLACES: Kind = Kind(
    ("id",),
    *_sources(False),
    _FIELDS,
    narrow=_narrow,
    searched=("navn", "undertype"),
    searched_last="kommunenavn",
    ranks_by_name=True,
)
NAMES = replace(PLACES, key=("id", "navn"), dar=_sources(True)[0], dawa=_sources(True)[1])
SETTLEMENTS = replace(
    PLACES, dar=_sources(False, SETTLEMENT)[0], dawa=_sources(False, SETTLEMENT)[1]
)


def _types(register: RegisterConnection, _: Filters) -> Iterator[Row]:
    found = defaultdict(set)
    for place in Catalogue(register, PLACES).select():
        found[place["hovedtype"]].add(place["undertype"])
    return ({"hovedtype": n, "undertyper": sorted(own - {None})} for n, own in found.items())


TYPES = Kind(
    ("hovedtype",),
    Source(PLACES.dar.table, _types),
    Source(PLACES.dawa.table, _types),
    is_small=True,
)
