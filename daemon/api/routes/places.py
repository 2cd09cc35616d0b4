"""`/postnumre`, `/kommuner`, `/vejnavne` and `/vejstykker`."""

from collections.abc import Iterable, Sequence
from datetime import UTC
from itertools import chain
from typing import ClassVar, TypeVar

from daemon.api.parameters import Parameter, boolean, code, lacking, many, nullable, uuid
from daemon.api.routes.resource import Resource, routes_of
from daemon.api.routes.structures import (
    Json,
    municipality_link,
    postcode_link,
    road_href,
    street_href,
)
from daemon.api.routing import Routes
from store.addresses.search import Searcher
from store.addresses.search.area import Area
from store.addresses.search.streets import alphabetical
from store.dawa import places
from store.register.reader import Municipality, Postcode, Road, local_time

T = TypeVar("T")

_BOX = dict.fromkeys(("bbox_xmin", "bbox_ymin", "bbox_xmax", "bbox_ymax"))
_CENTRE = dict.fromkeys(("visueltcenter_x", "visueltcenter_y"))
_CHANGES = dict.fromkeys(("ændret", "geo_ændret", "geo_version"))
_SHAPES = dict.fromkeys(("bbox", "visueltcenter"))
_CHRISTIANSOE = "0411"


class Postcodes(Resource[Postcode]):
    """`/postnumre`."""

    path, noun, singular = "/postnumre", "postcode", "postnummer"
    keys: ClassVar = {"nr": code("The postcode.")}
    known: ClassVar = {
        "nr": many(code("Postcodes.")),
        "navn": many(nullable("Towns, exactly.")),
        "kommunekode": many(code("Municipalities.")),
        "stormodtagere": boolean("Include firms' own postcodes, if the source has them."),
        "landpostnumre": boolean("Ignored: it chooses between boundaries."),
    }
    flat_columns = ("nr", "navn", "stormodtager", *_BOX, *_CENTRE, *_CHANGES, "dagi_id")
    mini_columns = ("nr", "navn", "stormodtager", *_CENTRE, "href", "betegnelse")

    def every(self) -> Iterable[Postcode]:
        return places.postcodes(self.register).values()

    def by_key(self) -> Postcode | None:
        return places.postcodes(self.register).get(self.values["nr"])

    def passes(self, item: Postcode) -> bool:
        codes = self.values.get("kommunekode")
        return (
            self.is_among(nr=item.number, navn=item.name)
            and (not item.is_a_firms or self.values.get("stormodtagere", False))
            and (not codes or bool({*codes} & {*self._municipalities(item)}))
        )

    def searchable(self, item: Postcode) -> Sequence[str | None]:
        return item.number, item.name

    def nested(self, item: Postcode) -> Json:
        codes = self._municipalities(item)
        return {
            **postcode_link(self.base, item.number, item.name),
            "stormodtageradresser": None,
            **_SHAPES,
            "kommuner": [municipality_link(self.call, each) for each in codes],
            **_CHANGES,
            "dagi_id": None,
        }

    def fields(self, item: Postcode) -> Json:
        own = {"stormodtager": item.is_a_firms, "betegnelse": f"{item.number} {item.name}"}
        return postcode_link(self.base, item.number, item.name) | own

    def completion(self, item: Postcode) -> tuple[str, Json]:
        return f"{item.number} {item.name}", self.picked(item, self.mini_columns[:-1])

    def _municipalities(self, item: Postcode) -> list[str]:
        return places.municipalities_in(self.register, item.number)


class Municipalities(Resource[Municipality]):
    """`/kommuner`."""

    path, noun, singular = "/kommuner", "municipality", "kommune"
    keys: ClassVar = {"kode": code("Its code.")}
    known: ClassVar = {
        "kode": many(code("Codes.")),
        "navn": many(nullable("Names, exactly.")),
        "dagi_id": many(nullable("DAGI's ids.")),
        "udenforkommuneinddeling": boolean("Only Christiansø, or all but that."),
        **lacking("DAGI's other areas", "regionskode"),
    }
    flat_columns = (
        *("dagi_id", "kode", "navn", "regionskode", "udenforkommuneinddeling", "regionsnavn"),
        *(*_CHANGES, *_BOX, *_CENTRE),
    )
    mini_columns = (*flat_columns, "href", "betegnelse")

    def every(self) -> Iterable[Municipality]:
        return places.municipalities(self.register).values()

    def by_key(self) -> Municipality | None:
        return places.municipalities(self.register).get(self.values["kode"])

    def passes(self, item: Municipality) -> bool:
        is_outside = item.code == _CHRISTIANSOE
        is_wanted = self.values.get("udenforkommuneinddeling", is_outside) == is_outside
        return is_wanted and self.is_among(kode=item.code, navn=item.name, dagi_id=item.dagi_id)

    def searchable(self, item: Municipality) -> Sequence[str | None]:
        return item.code, item.name

    def nested(self, item: Municipality) -> Json:
        names = "ændret", "geo_version", "geo_ændret", *_SHAPES, "href", "dagi_id", "kode", "navn"
        return self.picked(item, [*names, "udenforkommuneinddeling", "regionskode", "region"])

    def fields(self, item: Municipality) -> Json:
        changed = local_time(item.changed, UTC)
        return municipality_link(self.call, item.code) | {
            "dagi_id": item.dagi_id,
            "udenforkommuneinddeling": item.code == _CHRISTIANSOE,
            "ændret": changed and f"{changed}Z",
            "betegnelse": item.name,
        }

    def completion(self, item: Municipality) -> tuple[str, Json]:
        return f"{item.code} {item.name or ''}".strip(), self.nested(item)


class _OfRoads(Resource[T]):
    def is_within(self, road: Road) -> bool:
        postcodes, key = self.values.get("postnr"), (road.municipality, road.code)
        return self.is_among(kommunekode=road.municipality, navn=road.name) and (
            not postcodes or any(key in places.roads_in(self.register, p) for p in postcodes)
        )

    def narrowed(self) -> list[Road] | None:
        """At least the roads that are within, if the filters tell which."""
        register, values = self.register, self.values
        if "navn" in values and not values.get("medtagnedlagte"):
            some = (places.roads_by_name(register).get(name, ()) for name in {*values["navn"]})
        elif "postnr" in values:
            keys = {key for nr in values["postnr"] for key in places.roads_in(register, nr)}
            some = (places.roads_from(register, *key) for key in keys if all(key))
        elif "kommunekode" in values:
            some = (places.roads_from(register, code) for code in {*values["kommunekode"]})
        else:
            return None
        return sorted(chain.from_iterable(some), key=lambda road: (road.municipality, road.code))

    def postcode_links(self, numbers: Iterable[str]) -> list[Json]:
        known = places.postcodes(self.register)
        return [postcode_link(self.base, n, known[n].name if n in known else None) for n in numbers]

    def guessed_names(self, text: str) -> Iterable[str]:
        area = Area(self.values.get("kommunekode", ()), self.values.get("postnr", ()))
        names = Searcher(self.register.store, area, self.register.memory).misspelt_names(text)
        return filter(places.roads_by_name(self.register).__contains__, names)


_OF_ROADS = {
    "navn": many(nullable("Names, exactly.")),
    "postnr": many(code("Postcodes in which it has a house number.")),
    "kommunekode": many(code("Municipalities.")),
}


class Streets(_OfRoads[str]):
    """`/vejnavne`: the distinct names of streets."""

    path, noun, singular = "/vejnavne", "street name", "vejnavn"
    keys: ClassVar = {"navn": Parameter("The name.")}
    known = _OF_ROADS
    flat_columns, mini_columns = ("navn",), ("navn", "href", "betegnelse")

    def every(self) -> Iterable[str]:
        return places.roads_by_name(self.register)

    def candidates(self) -> Iterable[str]:
        if (roads := self.narrowed()) is None:
            return self.every()
        names = {road.name for road in roads if road.name and road.is_live}
        return sorted(names, key=lambda name: (alphabetical(name), name))

    def by_key(self) -> str | None:
        name: str = self.values["navn"]
        return name if name in places.roads_by_name(self.register) else None

    def passes(self, item: str) -> bool:
        return any(map(self.is_within, places.roads_by_name(self.register)[item]))

    def searchable(self, item: str) -> Sequence[str]:
        return [item]

    def guesses(self, text: str) -> Iterable[str]:
        return self.guessed_names(text)

    def nested(self, item: str) -> Json:
        roads = places.roads_by_name(self.register)[item]
        codes = sorted({road.municipality for road in roads})
        return {
            **self.picked(item, ["href", "navn"]),
            "postnumre": self.postcode_links(places.postcodes_named(self.register, item)),
            "kommuner": [municipality_link(self.call, each) for each in codes],
        }

    def fields(self, item: str) -> Json:
        return {"navn": item, "href": street_href(self.base, item), "betegnelse": item}

    def completion(self, item: str) -> tuple[str, Json]:
        return item, self.picked(item, ["navn", "href"])


class Roads(_OfRoads[Road]):
    """`/vejstykker`: the parts of named roads that lie in one municipality."""

    path, noun, singular = "/vejstykker", "road section", "vejstykke"
    keys: ClassVar = {"kommunekode": code("The municipality."), "kode": code("The road's code.")}
    known: ClassVar = {
        **_OF_ROADS,
        "kode": many(code("Road codes.")),
        "id": many(uuid("Ids.")),
        "navngivenvej_id": many(uuid("Named roads.")),
        "medtagnedlagte": boolean("Include the retired."),
        **lacking("PostgreSQL's regular expressions", "regex"),
    }
    flat_columns = (
        *("kode", "kommunekode", "oprettet", "ændret", "kommunenavn", "navn", "adresseringsnavn"),
        *("navngivenvej_id", "navngivenvej_darstatus", "id", "darstatus", "nedlagt"),
        *(*_BOX, *_CENTRE),
    )
    mini_columns = (
        *("kode", "kommunekode", "kommunenavn", "navn", "adresseringsnavn", "navngivenvej_id"),
        *(*_CENTRE, "href", "betegnelse"),
    )

    def every(self) -> Iterable[Road]:
        return places.roads(self.register)

    def candidates(self) -> Iterable[Road]:
        return self.every() if (roads := self.narrowed()) is None else roads

    def by_key(self) -> Road | None:
        found = places.roads_from(self.register, self.values["kommunekode"], self.values["kode"])
        return next(filter(self._is_shown, found), None)

    def passes(self, item: Road) -> bool:
        is_wanted = self.is_within(item) and self._is_shown(item)
        return is_wanted and self.is_among(kode=item.code, id=item.id, navngivenvej_id=item.road_id)

    def searchable(self, item: Road) -> Sequence[str | None]:
        return [item.name]

    def guesses(self, text: str) -> Iterable[Road]:
        by_name = places.roads_by_name(self.register)
        return (road for name in self.guessed_names(text) for road in by_name[name])

    def nested(self, item: Road) -> Json:
        own, id_ = self.fields(item), item.road_id
        road = {"href": f"{self.base}/navngivneveje/{id_}", "id": id_}
        return {
            **{n: own[n] for n in ("id", "darstatus", "href", "kode", "navn", "adresseringsnavn")},
            "navngivenvej": id_ and road | {"darstatus": own["navngivenvej_darstatus"]},
            "kommune": municipality_link(self.call, item.municipality),
            "postnumre": self.postcode_links(places.postcodes_of(self.register, item)),
            "historik": {name: own.get(name) for name in ("oprettet", "ændret", "nedlagt")},
            **_SHAPES,
        }

    def fields(self, item: Road) -> Json:
        details = self.register.reader.road_details(item)
        municipality = municipality_link(self.call, item.municipality)["navn"]
        return self.completion(item)[1] | {
            "id": item.id,
            "darstatus": details.status,
            "oprettet": details.dates.created,
            "nedlagt": details.dates.retired,
            "kommunenavn": municipality,
            "adresseringsnavn": details.short_name,
            "navngivenvej_id": item.road_id,
            "navngivenvej_darstatus": details.road_status,
            "betegnelse": f"{item.name}, {municipality or item.municipality} Kommune ({item.code})",
        }

    def completion(self, item: Road) -> tuple[str | None, Json]:
        href = road_href(self.base, item.municipality, item.code)
        own = {"kommunekode": item.municipality, "kode": item.code, "navn": item.name}
        return item.name, {"href": href, **own}

    def _is_shown(self, road: Road) -> bool:
        return bool(road.is_live or self.values.get("medtagnedlagte"))


routes = Routes(
    [*routes_of(Postcodes), *routes_of(Municipalities), *routes_of(Streets), *routes_of(Roads)]
)
