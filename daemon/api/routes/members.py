"""How a row of a list becomes JSON: the members that replies share, and the way to name them.

A structure is declared as text, such as `kode navn=kommunenavn region`. Each word is a member. Its
value is the row's field of that name, or of the name after `=`, unless `MEMBERS` has a function.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import numpy
import shapely

from daemon.api.routing import Call
from store.dawa import areas
from store.dawa.catalogue import Item, Kind, look_up
from store.dawa.geojson import as_geojson
from store.geodata.shapes import Outline
from store.register.geometry import to_degrees

Json = dict[str, Any]
Member = Callable[[Call, Item], Any]

BOX = "bbox_xmin bbox_ymin bbox_xmax bbox_ymax"
CENTRE = "visueltcenter_x visueltcenter_y"
CHANGES = "ændret geo_ændret geo_version"


def structure(names: str, own: Mapping[str, Member] = {}) -> Member:
    """An object with these members. `own` has functions besides those of `MEMBERS`."""
    pairs = [(word.partition("=")[0], word.rpartition("=")[2]) for word in names.split()]
    members = [(name, field, own.get(field) or MEMBERS.get(field)) for name, field in pairs]
    return lambda call, item: {
        name: compute(call, item) if compute else item[field] for name, field, compute in members
    }


def href(pattern: str) -> Member:
    """A URL such as `/kommuner/{kode}`. A field written `{+kode}` loses its leading zeros."""
    path, fields = pattern.partition("/{")[0], re.findall(r"{(\+?)(\w+)}", pattern)

    def write(call: Call, item: Item) -> str:
        url = call.base + path
        for is_number, name in fields:
            url += segment(item[name], is_number)
        return url

    return write


@lru_cache(maxsize=8192)
def segment(value: Any, is_number: object = False) -> str:
    """A slash, and then a value as part of a path."""
    return "/" + quote(str(value).lstrip("0") or "0" if is_number else str(value), safe="!*()'")


def link(pattern: str, names: str, **own: Member) -> Member:
    """A reference to another resource, or null. `href` comes first unless `names` places it."""
    names = names if "href" in names else f"href {names}"
    write, key = structure(names, {"href": href(pattern), **own}), re.findall(r"\w+", pattern)[-1]
    return lambda call, item: None if item[key] is None else write(call, item)


def each(field: str, write: Member) -> Member:
    """A list, from a field that is a list of rows."""
    return lambda call, item: [write(call, one) for one in item[field]]


def text(pattern: str) -> Member:
    """A label such as `{navn} ({kode})`, where a null field is left empty, or a single field."""
    first, *others = re.findall(r"{(\w+)}", pattern)
    if not others:
        return lambda _, item: item[first]
    fields, write = (first, *others), re.sub(r"{\w+}", "{}", pattern).format
    return lambda _, item: write(*[item[name] or "" for name in fields]).strip()


def plain(number: float | None) -> float | None:
    """To three decimals, and as JavaScript writes it: 305, not 305.0."""
    if number is None:
        return None
    return int(number) if number == int(number) else round(number, 3)


def geometry(shape: shapely.Geometry | None, srid: int) -> Json | None:
    """A shape as GeoJSON, in degrees or in metres."""
    if not shape:
        return None
    project = _in_degrees if srid == 4326 else lambda points: points.round(3)
    return as_geojson(shapely.transform(shape, project), in_metres=srid != 4326)


def _in_degrees(points: Any) -> Any:
    return numpy.column_stack(to_degrees(points[:, 0], points[:, 1])).round(8)


@lru_cache(maxsize=4096)
def _projected(outline: Outline, srid: int) -> tuple[list[Any] | None, list[Any]]:
    """A box and a centre. The box in degrees is the one around the box in metres."""
    west, south, east, north, x, y = outline
    box, centre = list(map(plain, outline[:4])), [plain(x), plain(y)]
    if srid == 4326:
        (*xs, x), (*ys, y) = to_degrees([west, west, east, east, x], [south, north] * 2 + [y])
        box = [round(degrees, 8) for degrees in (min(xs), min(ys), max(xs), max(ys))]
        centre = [round(x, 8), round(y, 8)]
    return None if (west, south) == (east, north) else box, centre


def _of_outline(part: int, place: int | None = None) -> Member:
    def read(call: Call, item: Item) -> Any:
        found = (outline := item["outline"]) and _projected(outline, call.format.srid)[part]
        return found[place] if found and place is not None else found

    return read


def _links(path: str, kind: Kind, field: str) -> Member:
    """References to municipalities or postcodes, from a field that lists their codes."""
    (key,) = kind.key

    def one(call: Call, code: str) -> Json:
        known = look_up(call.register, kind, **{key: code})
        return {"href": f"{call.base}{path}/{code}", key: code, "navn": known and known["navn"]}

    return lambda call, item: [one(call, code) for code in item[field]]


def coded(path: str, prefix: str) -> Member:
    """A reference to an area, from the fields `<prefix>kode` and `<prefix>navn`."""
    return link(f"{path}/{{{prefix}kode}}", f"kode={prefix}kode navn={prefix}navn")


MEMBERS: dict[str, Member] = {
    "bbox": _of_outline(0),
    "visueltcenter": _of_outline(1),
    **{name: _of_outline(0, place) for place, name in enumerate(BOX.split())},
    **{name: _of_outline(1, place) for place, name in enumerate(CENTRE.split())},
    "kommuner": _links("/kommuner", areas.MUNICIPALITIES, "kommunekode"),
    "postnumre": _links("/postnumre", areas.POSTCODES, "postnr"),
}
MEMBERS |= {
    "kommune": coded("/kommuner", "kommune"),
    "region": coded("/regioner", "regions"),
    "sogn": coded("/sogne", "sogne"),
    "retskreds": coded("/retskredse", "retskreds"),
    "storkreds": link("/storkredse/{storkredsnummer}", "nummer=storkredsnummer navn=storkredsnavn"),
    "valglandsdel": link(
        "/valglandsdele/{valglandsdelsbogstav}",
        "bogstav=valglandsdelsbogstav navn=valglandsdelsnavn",
    ),
    "ejerlav": link("/ejerlav/{ejerlavkode}", "kode=ejerlavkode navn=ejerlavnavn href"),
}
