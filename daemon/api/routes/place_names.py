"""`/steder`, `/stednavne`, `/stednavne2`, `/bebyggelser` and `/stednavntyper`: named places."""

from daemon.api.parameters import code, many, nullable, uuid
from daemon.api.routes.filters import NAMES
from daemon.api.routes.members import BOX, CENTRE, CHANGES, Member, href, structure
from daemon.api.routes.resource import Resource
from daemon.api.routing import Call
from store.dawa import place_names
from store.dawa.catalogue import Item


def _properties(of_settlement: str) -> Member:
    write, of_island = structure(of_settlement), structure("brofast")
    return lambda call, place: (
        write(call, place)
        if place["hovedtype"] == place_names.SETTLEMENT
        else of_island(call, place)
        if place["undertype"] == "ø"
        else {}
    )


def _label(_: Call, name: Item) -> str:
    """A name, its place's municipality if there is only one, and its subtype."""
    municipality = f", {name['kommunenavn']} Kommune" if name["kommunenavn"] else ""
    return f"{name['navn']}{municipality} ({name['undertype']})"


_IDS = {"id": many(uuid("Ids."))}
_TYPES = {"hovedtype": many(nullable("Types, such as Bebyggelse."))}
_OF_PLACES = {
    **_TYPES,
    "undertype": many(nullable("Subtypes, such as by.")),
    "kommunekode": many(code("Municipalities that it touches.")),
}
_STATUSES = many(nullable("officielt, uofficielt or suAutoriseret."))
_PLACE = f"""id hovedtype undertype primærtnavn primærnavnestatus {CHANGES} href egenskaber
    visueltcenter bbox kommuner sekundærenavne"""
_FLAT_PLACE = f"""id hovedtype undertype indbyggerantal bebyggelseskode {CHANGES} primærtnavn
    primærnavnestatus {BOX} {CENTRE} brofast"""
_OF_PLACE = {
    "href": href("/steder/{id}"),
    "egenskaber": _properties("bebyggelseskode indbyggerantal"),
}
_NAME = "navn navnestatus brugsprioritet href sted"
_NAMED = f"id hovedtype undertype navn navnestatus {CHANGES}"
_NESTED_NAMED = f"{_NAMED} href egenskaber visueltcenter kommuner"
_SETTLEMENT = f"id type navn kode=bebyggelseskode {CHANGES}"

RESOURCES = (
    Resource(
        *("/steder/{id}", "place", place_names.PLACES),
        filters={
            **_IDS,
            **_OF_PLACES,
            "primærtnavn": NAMES["navn"],
            "primærnavnestatus": _STATUSES,
        },
        nested=_PLACE,
        flat=_FLAT_PLACE,
        members=_OF_PLACE,
        at_point="inside",
        has_large_shapes=True,
    ),
    Resource(
        *("/stednavne2/{sted_id}/{navn}", "name of a place", place_names.NAMES),
        filters={
            **(NAMES | _OF_PLACES),
            "sted_id": _IDS["id"],
            "navnestatus": _STATUSES,
            "brugsprioritet": many(nullable("primær or sekundær.")),
        },
        nested=_NAME,
        flat=" ".join(f"sted_{name}={name}" for name in _FLAT_PLACE.split())
        + " navn brugsprioritet navnestatus",
        mini="sted_id sted_hovedtype=hovedtype sted_undertype=undertype navn brugsprioritet"
        " navnestatus href betegnelse",
        completion=_NAME,
        members={"sted": structure(_PLACE, _OF_PLACE), "betegnelse": _label},
        at_point="inside",
        has_large_shapes=True,
    ),
    Resource(
        *("/stednavne/{id}", "place, under its primary name,", place_names.PLACES),
        filters={**_IDS, **NAMES, **_OF_PLACES, "navnestatus": _STATUSES},
        nested=_NESTED_NAMED,
        flat=f"{_NAMED} bebyggelseskode {CENTRE}",
        mini=f"id hovedtype undertype navn navnestatus {CENTRE} href betegnelse",
        completion=_NESTED_NAMED,
        members={"egenskaber": _properties("bebyggelseskode")},
        at_point="inside",
        has_large_shapes=True,
    ),
    Resource(
        *("/bebyggelser/{id}", "settlement", place_names.SETTLEMENTS),
        filters={**_IDS, **NAMES, "type": _OF_PLACES["undertype"]},
        nested=f"{_SETTLEMENT} href",
        flat=_SETTLEMENT,
        at_point="inside",
        has_large_shapes=True,
    ),
    Resource(
        *("/stednavntyper/{hovedtype}", "type of place", place_names.TYPES),
        filters=_TYPES,
        nested="href hovedtype undertyper",
        flat="hovedtype undertyper",
    ),
)
