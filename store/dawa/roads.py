"""Named roads, their sections, street names, and the streets of each postcode."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from shapely import Geometry

from store.addresses.search import Searcher
from store.addresses.search.area import Area
from store.addresses.search.streets import alphabetical, in_danish_order
from store.addresses.search.words import Terms, bag
from store.dawa import places
from store.dawa.areas import IN_MUNICIPALITY, MUNICIPALITIES, POSTCODES
from store.dawa.catalogue import Catalogue, Field, Filters, Item, Kind, Source, look_up, related
from store.dawa.connection import NotLoaded, RegisterConnection
from store.dawa.further_entities import NAMED_ROAD, STATUS_WORDS
from store.dawa.shapes import Cut, Scanned, parse, united, within
from store.geodata.shapes import Outline, outline_of
from store.register.dar import utc_dates
from store.register.reader import Road, in_utc
from store.tables import Row

LEAST_OVERLAP = 7
"""A road is in a postcode where it has no entrance only by more metres, or square metres."""
_LINE, _AREA = "t.vejnavnebeliggenhed_vejnavnelinje", "t.vejnavnebeliggenhed_vejnavneområde"
_JUNCTIONS = "t.vejnavnebeliggenhed_vejtilslutningspunkter"


class _RoadShapes(Scanned):
    def outline(self, register: RegisterConnection, row: Row) -> Outline | None:
        """Even a square's centre is its point nearest to its centroid."""
        if (found := super().outline(register, row)) and (shape := row["geometry"]).area:
            centre = outline_of(shape.centroid if shape.covers(shape.centroid) else shape.boundary)
            return found._replace(x=centre.x, y=centre.y)
        return found


_OF_DAR = _RoadShapes("dar_navngivenvej", "id_lokalId", f"coalesce({_LINE}, {_AREA})")
_OF_DAWA = _RoadShapes("dar_navngivenvej_aktuel", "id", f"coalesce({_LINE}, {_AREA})")


def _by_named_road(register: RegisterConnection) -> Mapping[str | None, list[Road]]:
    def read() -> Mapping[str | None, list[Road]]:
        found = defaultdict(list)
        for road in register.timed(places.roads(register)):
            found[road.road_id].append(road)
        return found

    return register.cached(_by_named_road, read)


def _row(road: Road) -> Row:
    return {
        "kommunekode": road.municipality,
        "kode": road.code,
        "navn": road.name,
        "id": road.id,
        "navngivenvej_id": road.road_id,
        "is_live": bool(road.is_live),
        "road": road,
    }


def _near(register: RegisterConnection, postcode: str) -> set[Road]:
    """The sections that have an entrance in a postcode, or whose named road touches it."""

    def read() -> set[Road]:
        keys = filter(all, places.roads_in(register, postcode))
        found = {road for key in keys for road in places.roads_from(register, *key)}
        with suppress(NotLoaded):
            if (area := Catalogue(register, POSTCODES).one(nr=postcode)) and area["geometry"]:
                ids = (
                    Catalogue(register, NAMED_ROADS)
                    .require_shapes()
                    .touching(register, area["geometry"], 0)
                )
                found.update(*(_by_named_road(register).get(id_, ()) for id_ in ids))
        return found

    return register.cached((_near, postcode), read)


def _narrowed(register: RegisterConnection, filters: Filters) -> Iterable[Road] | None:
    """At least the sections that pass, if the filters tell which."""
    some: Iterable[Iterable[Road]]
    if ids := [filters[name] for name in ("shape", "navngivenvej_id") if name in filters]:
        some = (_by_named_road(register).get(id_, ()) for id_ in ids[0])
    elif "kommunekode" in filters and "kode" in filters:
        codes, numbers = filters["kommunekode"], filters["kode"]
        some = (places.roads_from(register, code, number) for code in codes for number in numbers)
    elif "navn" in filters and "is_live" in filters:
        some = (places.roads_named(register, name) for name in filters["navn"])
    elif "postnr" in filters:
        some = (_near(register, postcode) for postcode in filters["postnr"])
    elif "kommunekode" in filters:
        some = (places.roads_from(register, code) for code in filters["kommunekode"])
    else:
        return None
    return sorted(
        {*chain(*some)}, key=lambda r: (r.municipality, r.code, not r.is_live, r.id or "")
    )


def _sections(register: RegisterConnection, filters: Filters) -> Iterable[Row]:
    narrowed = _narrowed(register, filters)
    return map(_row, places.roads(register) if narrowed is None else narrowed)


def _sections_named(register: RegisterConnection, names: Iterable[str]) -> Iterator[Item]:
    roads = (road for name in names for road in places.roads_named(register, name))
    return Catalogue(register, SECTIONS).items(map(_row, roads))


def _named_road(register: RegisterConnection, id_: str | None) -> Item:
    """Enough of one to give its shape."""
    return Item.of({"shape": id_}, NAMED_ROADS, register)


def _section_shape(section: Item) -> Geometry | None:
    """The named road's shape, cut at the municipal border if the road has several sections."""
    register, id_ = section.register, section["navngivenvej_id"]
    whole = _named_road(register, id_)["geometry"]
    if not whole or sum(road.is_live for road in _by_named_road(register)[id_]) < 2:
        return whole
    municipality = look_up(register, MUNICIPALITIES, kode=section["kommunekode"])
    return within(register, whole, municipality) if municipality else whole


def _postcodes_of(section: Item) -> list[str]:
    """Those of its entrances, and those that it overlaps. Street postcodes need an entrance."""
    register = section.register
    found = set(places.postcodes_of(register, section["road"]))
    with suppress(NotLoaded):
        if section["is_live"] and (shape := section["geometry"]):
            for postcode in Catalogue(register, POSTCODES).touching(shape, 0, {}):
                if postcode["nr"] not in found and not postcode["nr"].startswith("1"):
                    part = within(register, shape, postcode)
                    if part and (part.area or part.length) > LEAST_OVERLAP:
                        found.add(postcode["nr"])
    return sorted(found)


def _guessed_names(register: RegisterConnection, text: str, filters: Filters) -> Iterable[str]:
    area = Area(list(filters.get("kommunekode", ())), list(filters.get("postnr", ())))
    names = Searcher(register.store, area, register.memory).misspelt_names(text)
    return (name for name in names if places.roads_named(register, name))


def _has_entrance_in(street: Item, postcodes: Collection[str]) -> bool:
    register = street.register
    return any(street["navn"] in _names_in(register, number) for number in postcodes)


def _names_in(register: RegisterConnection, postcode: str) -> set[str | None]:
    def read() -> set[str | None]:
        keys = filter(all, places.roads_in(register, postcode))
        return {
            road.name for key in keys for road in places.roads_from(register, *key) if road.is_live
        }

    return register.cached((_names_in, postcode), read)


def _street_names(register: RegisterConnection, filters: Filters) -> Iterable[Row]:
    if "navn" in filters:
        some = {*filters["navn"]}
    elif "postnr" in filters:
        some = {name for number in filters["postnr"] for name in _names_in(register, number)}
    elif (roads := _narrowed(register, filters)) is not None:
        some = {road.name for road in roads}
    else:
        return ({"navn": name} for name in places.road_names(register))
    names = in_danish_order(sorted(filter(None, some)))
    return ({"navn": name} for name in names if places.roads_named(register, name))


STREETS = Kind(
    ("navn",),
    Source("dar_navngivenvej", _street_names),
    Source("vejstykke", _street_names),
    {
        "postnr": lambda item: places.postcodes_named(item.register, item["navn"]),
        "kommunekode": lambda item: sorted(
            {road.municipality for road in places.roads_named(item.register, item["navn"])}
        ),
    },
    {"postnr": _has_entrance_in},
    compact=("navn", lambda name: {"navn": name}),
    guess=lambda streets, text, filters: streets.items(
        {"navn": name} for name in _guessed_names(streets.register, text, filters)
    ),
)

SECTIONS: Kind = Kind(
    ("kommunekode", "kode"),
    Source("dar_navngivenvejkommunedel", _sections, Cut(_OF_DAR, _section_shape)),
    Source("vejstykke", _sections, Cut(_OF_DAWA, _section_shape)),
    {
        **IN_MUNICIPALITY,
        "details": lambda item: item.register.reader.road_details(item["road"]),
        "darstatus": lambda item: item["details"].status,
        "oprettet": lambda item: item["details"].dates.created,
        "nedlagt": lambda item: item["details"].dates.retired,
        "adresseringsnavn": lambda item: item["details"].short_name,
        "navngivenvej_darstatus": lambda item: item["details"].road_status,
        "postnr": _postcodes_of,
    },
    {
        "postnr": lambda item, numbers: any(
            item["road"][:2] in places.roads_in(item.register, number)
            or (item["road"] in _near(item.register, number) and number in item["postnr"])
            for number in numbers
        )
    },
    searched=("navn", "kommunenavn", "kode"),
    compact=("road", _row),
    ranks_by_name=True,
    guess=lambda sections, text, filters: _sections_named(
        sections.register, _guessed_names(sections.register, text, filters)
    ),
)


def _sections_of(road: Item) -> list[Item]:
    own = _by_named_road(road.register).get(road["id"], ())
    shown = (each for each in own if each.is_live or not road["is_live"])
    return list(Catalogue(road.register, SECTIONS).items(map(_row, shown)))


def _ids(register: RegisterConnection, filters: Filters) -> Filters:
    if "id" in filters or "shape" in filters:
        return {}
    if "vejstykkeid" in filters:
        wanted = {*filters["vejstykkeid"]}
        return {"id": {road.road_id for road in places.roads(register) if road.id in wanted}}
    roads = _narrowed(register, filters)
    return {} if roads is None else {"id": {road.road_id for road in roads} - {None}}


def _location(column: str) -> Field:
    """A field with one of a named road's three geometries."""

    def read(road: Item) -> Geometry | None:
        is_dar = road.kind.source(road.register) is NAMED_ROADS.dar
        shapes, key = (_OF_DAR, "id_lokalId") if is_dar else (_OF_DAWA, "id")
        if not shapes.exist(road.register):
            return None
        query = road.register.reader.fit(
            f"SELECT {column} FROM {shapes.table} AS t WHERE {key} = ?"
        )
        with suppress(NotLoaded):
            return parse(road.register.store.value(query, [road["id"]]))
        return None

    return read


def _time(place: int) -> Field:
    return lambda road: in_utc(utc_dates(road["status"], road["since"], road["earlier"])[place])


def _of_sections(name: str) -> Field:
    return lambda road: sorted({section[name] for section in road["sections"]})


NAMED_ROADS: Kind = Kind(
    ("id",),
    Source(
        "dar_navngivenvej",
        [
            "SELECT t.id_lokalId AS id, t.id_lokalId AS shape, t.status AS status,"
            " t.virkningFra AS since, t.earlier AS earlier, "
            + ", ".join(f"t.{column} AS {name}" for name, column in NAMED_ROAD.items())
            + " FROM dar_navngivenvej AS t"
        ],
        _OF_DAR,
    ),
    Source("navngivenvej", ["SELECT id, id AS shape, * FROM navngivenvej"], _OF_DAWA),
    {
        **{n: _time(i) for i, n in enumerate(["oprettet", "ændret", "ikrafttrædelse", "nedlagt"])},
        "darstatus": lambda road: STATUS_WORDS.get(road["status"]),
        "is_live": lambda road: road["darstatus"] in ("gældende", "foreløbig"),
        "administrerendekommunekode": lambda road: road["administrerendekommune"],
        "administrerendekommunenavn": related(
            MUNICIPALITIES, "navn", kode="administrerendekommune"
        ),
        "registrering": lambda road: in_utc(road["beliggenhed_oprindelse_registrering"]),
        "vejnavnelinje": _location(_LINE),
        "vejnavneområde": _location(_AREA),
        "vejtilslutningspunkter": _location(_JUNCTIONS),
        "geometritype": lambda road: next(
            (name for name in ("vejnavnelinje", "vejnavneområde") if road[name]), None
        ),
        "sections": _sections_of,
        "kommunekode": _of_sections("kommunekode"),
        "vejstykkeid": _of_sections("id"),
        "postnr": lambda road: sorted({nr for each in road["sections"] for nr in each["postnr"]}),
    },
    narrow=_ids,
    searched=("navn", "administrerendekommunenavn"),
    ranks_by_name=True,
)


def _in_postcodes(register: RegisterConnection, filters: Filters) -> Iterator[Row]:
    """The sections of one name within one postcode make a row."""
    wanted: dict[str, Any] = {"is_live": [True]}
    if "shape" in filters:
        roads = _narrowed(register, {"shape": filters["shape"]}) or ()
        wanted["navn"] = {road.name for road in roads}
    elif "vejnavn" in filters:
        wanted["navn"] = filters["vejnavn"]
    numbers = filters.get("postnr")
    if "navn" in wanted:
        each = [wanted]
    else:
        if numbers is None and "kommunekode" in filters:
            inside = Catalogue(register, SECTIONS).select({"kommunekode": filters["kommunekode"]})
            numbers = {number for section in inside for number in section["postnr"]}
        listed = places.postcodes(register) if numbers is None else numbers
        each = [{**wanted, "postnr": [number]} for number in sorted({*listed})]
    for some in each:
        rows = defaultdict(list)
        for section in Catalogue(register, SECTIONS).select(some):
            for number in some.get("postnr") or section["postnr"] if section["navn"] else ():
                rows[number, alphabetical(section["navn"]), section["navn"]].append(section)
        for (number, _, name), sections in sorted(rows.items()):
            yield {"postnr": number, "vejnavn": name, "sections": sections}


def _part_in_postcode(street: Item) -> Geometry | None:
    register, ids = street.register, {each["navngivenvej_id"] for each in street["sections"]}
    whole = united([_named_road(register, id_)["geometry"] for id_ in sorted(ids)])
    postcode = look_up(register, POSTCODES, nr=street["postnr"])
    return within(register, whole, postcode) if whole and postcode else whole


def _streets_named(streets: Catalogue, names: Iterable[str]) -> Iterator[Item]:
    return chain.from_iterable(streets.select({"vejnavn": [name]}) for name in names)


def _search_in_postcodes(streets: Catalogue, words: Terms, _: Filters) -> Iterator[Item]:
    """Words that fit no postcode must be in the name. If there are none, any may be."""
    register = streets.register
    towns, names = Catalogue(register, POSTCODES), Catalogue(register, STREETS)
    own = [word for word in words if not towns.names().fitting([word])]
    found = _streets_named(streets, (each["navn"] for each in names.fitting(own or words[:1])))
    if not own:
        numbers = [town["nr"] for town in towns.fitting(words)]
        found = chain(found, streets.select({"postnr": numbers}))
    seen = set()
    for street in found:
        label = bag(street["vejnavn"], street["postnr"], street["postnrnavn"])
        if label not in seen and all(word.fits(label) for word in words):
            seen.add(label)
            yield street


STREETS_IN_POSTCODES = Kind(
    ("postnr", "vejnavn"),
    Source("dar_navngivenvej", _in_postcodes, Cut(_OF_DAR, _part_in_postcode)),
    Source("vejstykke", _in_postcodes, Cut(_OF_DAWA, _part_in_postcode)),
    {
        "postnrnavn": related(POSTCODES, "navn", nr="postnr"),
        "kommunekode": _of_sections("kommunekode"),
    },
    search=_search_in_postcodes,
    guess=lambda streets, text, filters: _streets_named(
        streets, _guessed_names(streets.register, text, filters)
    ),
)
