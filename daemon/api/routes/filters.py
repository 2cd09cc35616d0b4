"""The parameters that narrow a list of addresses, and the filter that they make."""

import re
from dataclasses import replace
from typing import Any

import msgspec
import shapely

from daemon.api import wire
from daemon.api.parameters import (
    Parameter,
    Values,
    boolean,
    choice,
    code,
    decimal,
    digits,
    integer,
    lacking,
    many,
    nullable,
    pattern,
    uuid,
)
from store.dawa import surroundings
from store.dawa.connection import RegisterConnection
from store.dawa.listing import Filter, Shape
from store.register.geometry import Point, to_metres

_BOUNDS = {4326: ((0, 25), (45, 65)), 25832: ((0, 1_500_000), (5_000_000, 7_500_000))}
_NUMBER = r"((\+|\-)?[0-9]+(\.[0-9]*)?)"
_COLUMNS = {
    "id": "id",
    "adgangsadresseid": "access_id",
    "vejnavn": "street",
    "husnr": "number",
    "etage": "floor",
    "dør": "door",
    "supplerendebynavn": "locality",
    "postnr": "postcode",
    "kommunekode": "municipality_code",
    "vejkode": "road_code",
}
_REFERENCES = {
    "navngivenvej_id": "road_id",
    "adgangspunktid": "point_id",
    "vejpunkt_id": "road_point_id",
}


def _house_number(text: str) -> str | None:
    if text and not re.fullmatch(r"[0-9]{1,3}[A-Z]?", text.upper()):
        raise ValueError(f"Ugyldigt husnr: {text.upper()}")
    return re.sub(r"^0+(?=[0-9])", "", text.upper()) or None


def _key(about: str, length: int) -> Parameter:
    def convert(text: str) -> dict[str, str | None]:
        if len(text) != length:
            raise ValueError(
                f"KVH key must be a string of length {length}, but supplied value was '{text}' "
                f"with a length of {len(text)}"
            )
        parts = text[:4], text[4:8], text[8:12].upper(), text[12:15], text[15:]
        names = ("kommunekode", "vejkode", "husnr", "etage", "dør")[: 3 if length == 12 else 5]
        return {name: part.strip("_") or None for name, part in zip(names, parts, strict=False)}

    return Parameter(about, convert)


def _rings(text: str) -> list[Any]:
    def shown(value: Any) -> str:
        return msgspec.json.encode(value).decode()

    try:
        rings = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("notJson") from None
    if not isinstance(rings, list) or not rings:
        raise ValueError(f"Polygon must be an array of arrays of coordinate pairs: {shown(rings)}")
    for ring in rings:
        if not isinstance(ring, list) or len(ring) < 4:
            raise ValueError(
                "Every LinearRing in polygon coordinates must contain at least four coordinate "
                f"pairs: {shown(ring)}"
            )
        for pair in ring:
            if not isinstance(pair, list) or [type(n) in (int, float) for n in pair] != [True] * 2:
                raise ValueError(
                    f"A point must consist of coordinate pairs of numbers: {shown(pair)}"
                )
        if ring[0] != ring[-1]:
            raise ValueError(
                f"Polygon cannot be open, first and last element must be equal: {shown(ring)}"
            )
    return rings


def capitals(about: str) -> Parameter:
    return Parameter(about, str.upper)


NAMES = {"navn": many(nullable("Names, exactly."))}
RETIRED = {"medtagnedlagte": boolean("Include the retired.")}
SHAPES = {
    "cirkel": pattern("x,y,metres", f"^{_NUMBER},{_NUMBER},{_NUMBER}$"),
    "polygon": Parameter("Closed rings, as [[[x,y],…]].", _rings, longest=2000),
}
OF_PARCELS = {
    "ejerlavkode": many(integer("Cadastral districts.")),
    "matrikelnr": many(Parameter("Parcel numbers.", lambda text: text.lower() or None)),
}
WITHOUT_TAX_NUMBERS = lacking("the abolished tax numbers", "esrejendomsnr udvidet_esrejendomsnr")
_SURROUNDINGS = {
    "regionskode": many(code("Regions.")),
    "sognekode": many(code("Parishes.")),
    "politikredskode": many(code("Police districts.")),
    "retskredskode": many(code("Court districts.")),
    "opstillingskredskode": many(code("Nomination districts.")),
    "storkredsnummer": many(digits("Constituencies.")),
    "afstemningsområdenummer": many(digits("Polling districts, within their municipalities.")),
    "valglandsdelsbogstav": many(capitals("Electoral provinces.")),
    "landsdelsnuts3": many(capitals("Provinces.")),
    "bebyggelsesid": many(uuid("Settlements.")),
    "bebyggelsestype": many(Parameter("Types of settlement, such as by.")),
    **OF_PARCELS,
}
SRID = {"srid": choice("Of coordinates, both in and out.", 4326, 25832)}
STRUCTURE = {"struktur": choice("The shape of each object.", "nestet", "flad", "mini")}
GEOMETRY = {"geometri": choice("Which point counts.", "adgangspunkt", "vejpunkt")}
HIDDEN = {
    **RETIRED,
    "medtagugyldige": boolean("Include those that lack a street, number, postcode or point."),
}
WITHIN = {
    "postnr": many(code("Postcodes.")),
    "kommunekode": many(code("Municipalities.")),
    **SHAPES,
    **_SURROUNDINGS,
    **dict.fromkeys(("stedid", "stednavnid"), uuid("A named place that it lies in.")),
    **dict.fromkeys(("stedafstand", "stednavnafstand"), decimal("Metres from that place.")),
    **WITHOUT_TAX_NUMBERS,
    **lacking("the parish-council districts' numbers", "menighedsrådsafstemningsområdenummer"),
    **lacking("the planning register", "zone zonekode"),
    **lacking("a list of the islands that have bridges", "brofast"),
    **lacking("the register of properties' locations", "bfenummer"),
}
OF_ENTRANCES = {
    "id": many(uuid("Ids.")),
    "status": many(integer("1 is in force, 2 retired, 3 provisional and 4 abandoned.")),
    "vejnavn": many(nullable("Street names, exactly.")),
    "vejkode": many(code("Road codes.")),
    "husnr": many(Parameter("House numbers.", _house_number)),
    "husnrfra": Parameter("The lowest house number.", _house_number),
    "husnrtil": Parameter("The highest house number.", _house_number),
    "supplerendebynavn": many(nullable("Localities. An empty one selects none.")),
    "nøjagtighed": many(choice("The point's accuracy.", "A", "B", "U")),
    "navngivenvej_id": many(uuid("Named roads.")),
    "adgangspunktid": many(uuid("Entrance points.")),
    "vejpunkt_id": many(uuid("Road points.")),
    "kvh": _key("Municipality, road and number as one key.", 12),
    **WITHIN,
    **HIDDEN,
    **GEOMETRY,
    **SRID,
}
OF_DWELLINGS = {
    **OF_ENTRANCES,
    "adgangsadresseid": many(uuid("Entrances.")),
    "etage": many(replace(nullable("Floors."), convert=lambda text: text.lower() or None)),
    "dør": many(replace(nullable("Doors."), convert=lambda text: text.lower() or None)),
    "kvhx": _key("Municipality, road, number, floor and door as one key.", 19),
}


def filter_of(register: RegisterConnection, values: Values, entrances: bool) -> Filter:
    """The filter that a request's parameters make, for entrances or for dwellings."""

    def listed(name: str) -> list[Any]:
        return value if isinstance(value := values[name], list) else [value]

    columns = {column: listed(name) for name, column in _COLUMNS.items() if name in values}
    for key in "kvh", "kvhx":
        for name, part in values.get(key, {}).items():
            columns[_COLUMNS[name]] = [part] if part in columns.get(_COLUMNS[name], [part]) else []
    wanted = Filter(
        entrances,
        dict(columns),
        {field: values[name] for name, field in _REFERENCES.items() if name in values},
        values.get("status", ()),
        values.get("nøjagtighed", ()),
        values.get("husnrfra"),
        values.get("husnrtil"),
        shapes_of(values),
        values.get("geometri") == "vejpunkt",
        values.get("medtagnedlagte", False),
        values.get("medtagugyldige", False),
    )
    if around := {name: values[name] for name in values if name in _SURROUNDINGS}:
        surroundings.confine(register, wanted, around)
    if place := values.get("stedid") or values.get("stednavnid"):
        reach = values.get("stedafstand") or values.get("stednavnafstand", 0)
        surroundings.confine_to_place(register, wanted, place, max(reach, 0))
    return wanted


def point_of(x: float, y: float, values: Values, *names: str) -> Point:
    """In EPSG:25832. `names` are the parameters to blame for x and for y."""
    srid = values.get("srid", 4326)
    faults: dict[str, str] = {}
    for axis, number, (least, most), name in zip("xy", (x, y), _BOUNDS[srid], names, strict=True):
        if not least <= number <= most:
            shown = int(number) if number == int(number) else number
            facts = f'"{axis}":{shown},"{axis}min":{least},"{axis}max":{most},"srid":"{srid}"'
            fault = f"{axis.upper()} coordinate not within allowed bounds: {{{facts}}}"
            faults.setdefault(name, fault)
    if faults:
        raise wire.bad_parameters(list(faults.items()))
    return to_metres(x, y) if srid == 4326 else (x, y)


def shapes_of(values: Values) -> list[Shape]:
    """The request's circle and polygon, in EPSG:25832."""
    shapes: list[Shape] = []
    if "cirkel" in values:
        x, y, radius = map(float, values["cirkel"].split(","))
        shapes.append(Shape(shapely.Point(point_of(x, y, values, "cirkel", "cirkel")), radius))
        if radius <= 0:
            raise wire.bad_parameters([("cirkel", "Cirkel radius skal være større end 0")])
    if rings := values.get("polygon"):
        names = "polygon", "polygon"
        outline, *holes = ([point_of(x, y, values, *names) for x, y in ring] for ring in rings)
        shapes.append(Shape(shapely.make_valid(shapely.Polygon(outline, holes))))
    return shapes
