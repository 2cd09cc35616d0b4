"""`/vejnavne`, `/vejstykker`, `/navngivneveje` and `/vejnavnpostnummerrelationer`."""

import re

from daemon.api.parameters import Parameter, Values, choice, code, many, nullable, uuid
from daemon.api.routes.filters import NAMES, RETIRED
from daemon.api.routes.members import BOX, CENTRE, Member, coded, each, geometry, link, structure
from daemon.api.routes.resource import Resource
from store.dawa import roads
from store.dawa.catalogue import Filters
from store.dawa.further_entities import STATUS_WORDS


def _expression(text: str) -> re.Pattern[str]:
    """A match cannot be interrupted, so what could take very long is refused."""
    repeats = len(re.findall(r"[*+{]", text))
    if re.search(r"\)[*+{]", text) or repeats > 3 or text.count("|") + text.count("?") > 8:
        raise ValueError("It may have 3 repetitions, none of a group, and 8 of | and ?")
    try:
        return re.compile(text)
    except (re.error, OverflowError) as fault:
        raise ValueError(f"Not a regular expression: {fault}") from None


def _live(values: Values) -> Filters:
    return {} if values.get("medtagnedlagte") else {"is_live": [True]}


_WITHIN = {"postnr": many(code("Postcodes.")), "kommunekode": many(code("Municipalities."))}
_OF_ROADS = {
    **NAMES,
    **_WITHIN,
    "id": many(uuid("Ids.")),
    "regex": Parameter("A regular expression that is found in the name.", _expression),
}
_ORIGIN = "beliggenhed_oprindelse_"
_ADMINISTERED = "administrerendekommunekode administrerendekommunenavn"
_NAMED_ROAD = f"id darstatus navn adresseringsnavn {_ADMINISTERED} {CENTRE} href"
_STREET = f"vejnavn postnr postnrnavn {CENTRE} href"
_LOCATION: dict[str, Member] = {
    "oprindelse": structure(
        f"kilde={_ORIGIN}kilde tekniskstandard={_ORIGIN}tekniskstandard registrering"
        f" nøjagtighedsklasse={_ORIGIN}nøjagtighedsklasse"
    ),
    "vejtilslutningspunkter": lambda call, road: (
        (points := geometry(road["vejtilslutningspunkter"], call.format.srid))
        and points["coordinates"]
    ),
}

RESOURCES = (
    Resource(
        *("/vejnavne/{navn}", "street name", roads.STREETS),
        filters={**NAMES, **_WITHIN},
        nested="href navn postnumre kommuner",
        flat="navn",
        mini="navn href betegnelse",
        completion="tekst vejnavn{navn href}",
    ),
    Resource(
        *("/vejstykker/{+kommunekode}/{+kode}", "road section", roads.SECTIONS),
        filters={
            **_OF_ROADS,
            "kode": many(code("Road codes.")),
            "navngivenvej_id": many(uuid("Named roads.")),
        },
        options=RETIRED,
        implied=_live,
        nested="id darstatus href kode navn adresseringsnavn navngivenvej kommune postnumre"
        " historik bbox visueltcenter",
        flat="kode kommunekode oprettet ændret kommunenavn navn adresseringsnavn navngivenvej_id"
        f" navngivenvej_darstatus id darstatus nedlagt {BOX} {CENTRE}",
        mini="kode kommunekode kommunenavn navn adresseringsnavn navngivenvej_id"
        f" {CENTRE} href betegnelse",
        completion="tekst vejstykke{href kommunekode kode navn}",
        label="{navn}, {kommunenavn} Kommune ({kode})",
        suggestion="{navn}",
        members={
            "navngivenvej": link(
                "/navngivneveje/{navngivenvej_id}",
                "id=navngivenvej_id darstatus=navngivenvej_darstatus",
            ),
            "historik": structure("oprettet ændret nedlagt"),
        },
        at_point="nearest",
        has_reverse=True,
        has_neighbours=True,
    ),
    Resource(
        *("/navngivneveje/{id}", "named road", roads.NAMED_ROADS),
        filters={
            **_OF_ROADS,
            "adresseringsnavn": many(nullable("Short names, exactly.")),
            "darstatus": many(choice("Statuses.", *STATUS_WORDS.values())),
            "administrerendekommunekode": many(code("The municipalities in charge.")),
            "vejstykkeid": many(uuid("Sections.")),
        },
        options={
            **RETIRED,
            "geometri": choice("A feature's shape.", "vejnavnelinje", "vejnavneområde", "begge"),
        },
        implied=_live,
        shape_field=lambda values: values.get("geometri", "vejnavnelinje").replace(
            "begge", "geometry"
        ),
        nested="id href darstatus navn adresseringsnavn administrerendekommune=in_charge"
        " retskrivningskontrol udtaltvejnavn visueltcenter bbox historik vejstykker postnumre"
        " beliggenhed",
        flat=f"id darstatus oprettet ændret navn adresseringsnavn {_ADMINISTERED}"
        f" retskrivningskontrol udtaltvejnavn {_ORIGIN}kilde {_ORIGIN}nøjagtighedsklasse"
        f" {_ORIGIN}registrering=registrering {_ORIGIN}tekniskstandard"
        f" beliggenhed_geometritype=geometritype {BOX} {CENTRE} ikrafttrædelse nedlagt",
        mini=f"{_NAMED_ROAD} betegnelse",
        completion=f"tekst navngivenvej{{{_NAMED_ROAD}}}",
        label="{navn}, {administrerendekommunenavn} Kommune",
        members={
            "in_charge": coded("/kommuner", "administrerendekommune"),
            "historik": structure("oprettet ændret ikrafttrædelse nedlagt"),
            "vejstykker": each(
                "sections",
                link("/vejstykker/{kommunekode}/{kode}", "kommunekode kode id darstatus"),
            ),
            "beliggenhed": structure("oprindelse vejtilslutningspunkter geometritype", _LOCATION),
        },
        at_point="nearest",
        has_neighbours=True,
    ),
    Resource(
        "/vejnavnpostnummerrelationer/{postnr}/{vejnavn}",
        *("street in a postcode", roads.STREETS_IN_POSTCODES),
        filters={**_WITHIN, "vejnavn": NAMES["navn"]},
        nested="betegnelse href vejnavn postnummer bbox visueltcenter kommuner",
        flat=f"vejnavn postnr postnrnavn {BOX} {CENTRE}",
        mini=f"{_STREET} betegnelse",
        completion=f"tekst vejnavnpostnummerrelation{{{_STREET}}}",
        label="{vejnavn}, {postnr} {postnrnavn}",
        members={"postnummer": link("/postnumre/{postnr}", "nr=postnr navn=postnrnavn")},
        at_point="nearest",
    ),
)
