"""DAGI's areas, such as `/kommuner` and `/sogne`, with `/postnumre` and the localities."""

from typing import Any

from daemon.api.parameters import Parameters, boolean, code, digits, many
from daemon.api.routes.filters import NAMES, RETIRED, capitals
from daemon.api.routes.members import BOX, CENTRE, CHANGES, Member, coded, href, link, structure
from daemon.api.routes.resource import Resource
from daemon.api.routes.structures import position
from store.dawa import areas
from store.dawa.catalogue import Kind

_CODES = {"kode": many(code("Codes."))}
_NUMBERS = {"nummer": many(digits("Numbers."))}
_IDS = {"dagi_id": many(digits("DAGI's ids."))}
_REGIONS = {"regionskode": many(code("Regions."))}
_MUNICIPALITIES = {"kommunekode": many(code("Municipalities."))}
_POSTCODES = {"postnr": many(code("Postcodes."))}
_LETTERS = {"valglandsdelsbogstav": many(capitals("Electoral provinces."))}
_REGION = "regionskode regionsnavn"
_ELECTORAL = "storkredsnummer storkredsnavn valglandsdelsbogstav valglandsdelsnavn"


def _layer(
    url: str,
    noun: str,
    kind: Kind,
    singular: str,
    filters: Parameters = _CODES,
    nested: str = "dagi_id kode navn href",
    flat: str = "dagi_id kode navn",
    mini: str | None = None,
    **others: Any,
) -> Resource:
    """What DAGI's layers have in common. `nested`, `flat` and `mini` are their own members."""
    nested = f"ændret geo_version geo_ændret bbox visueltcenter {nested}"
    members = {"short_href": href(url.replace("{", "{+").replace("++", "+"))}
    return Resource(
        url,
        noun,
        kind,
        filters={**filters, **NAMES},
        nested=nested,
        flat=f"{flat} {CHANGES} {BOX} {CENTRE}",
        mini=f"{mini or flat} {BOX} {CENTRE} href=short_href betegnelse",
        members=members | others.pop("members", {}),
        completion=f"tekst {singular}{{{nested}}}",
        suggestion="{kode} {navn}" if kind.key == ("kode",) else "{navn}",
        label=others.pop("label", f"{{navn}} ({{{kind.key[0]}}})"),
        at_point="inside",
        has_reverse=True,
        has_large_shapes=True,
        **others,
    )


def _of_polling_place(place: int) -> Member:
    return lambda call, item: (found := _POLLING_PLACE["koordinater"](call, item)) and found[place]


_POLLING_PLACE: dict[str, Member] = {
    "label": lambda _, item: item["entrance"] and item["entrance"].label,
    "koordinater": lambda call, item: item["entrance"] and position(call, item["entrance"]),
}
_POSTCODE = f"nr navn stormodtager {CENTRE} href"

RESOURCES = (
    _layer(
        *("/regioner/{kode}", "region", areas.REGIONS, "region"),
        filters={**_CODES, "nuts2": many(capitals("NUTS codes."))},
        nested="dagi_id kode navn nuts2 href",
        flat="dagi_id kode navn nuts2",
        mini="dagi_id kode navn",
    ),
    _layer(
        *("/kommuner/{kode}", "municipality", areas.MUNICIPALITIES, "kommune"),
        filters={
            **_CODES,
            **_IDS,
            **_REGIONS,
            "udenforkommuneinddeling": boolean("Only Christiansø, or all but that."),
        },
        nested="href dagi_id kode navn udenforkommuneinddeling regionskode region",
        flat="dagi_id kode navn regionskode udenforkommuneinddeling regionsnavn",
    ),
    _layer("/sogne/{kode}", "parish", areas.PARISHES, "sogn"),
    _layer("/politikredse/{kode}", "police district", areas.POLICE_DISTRICTS, "politikreds"),
    _layer("/retskredse/{kode}", "court district", areas.COURT_DISTRICTS, "retskreds"),
    _layer(
        *("/landsdele/{nuts3}", "province", areas.PROVINCES, "landsdel"),
        filters={"nuts3": many(capitals("NUTS codes.")), **_IDS},
        nested="href dagi_id navn nuts3 region",
        flat=f"dagi_id navn nuts3 {_REGION}",
    ),
    _layer(
        *("/valglandsdele/{bogstav}", "electoral province", areas.ELECTORAL_PROVINCES),
        singular="valglandsdel",
        filters={"bogstav": many(capitals("Letters."))},
        nested="bogstav navn href",
        flat="bogstav navn",
    ),
    _layer(
        *("/storkredse/{nummer}", "constituency", areas.CONSTITUENCIES, "storkreds"),
        filters={**_NUMBERS, **_REGIONS, **_LETTERS},
        nested="href nummer navn region valglandsdel",
        flat=f"nummer navn {_REGION} valglandsdelsbogstav valglandsdelsnavn",
        mini="nummer navn valglandsdelsbogstav valglandsdelsnavn",
    ),
    _layer(
        *("/opstillingskredse/{+kode}", "nomination district", areas.NOMINATION_DISTRICTS),
        singular="opstillingskreds",
        filters={
            **(_CODES | _NUMBERS | _IDS | _MUNICIPALITIES | _REGIONS | _LETTERS),
            "kredskommunekode": many(code("The municipalities that are their seats.")),
            "storkredsnummer": many(digits("Constituencies.")),
        },
        nested="href dagi_id nummer kode navn valgkredsnummer kredskommune region storkreds"
        " valglandsdel kommuner",
        flat=f"dagi_id nummer kode navn {_REGION} kredskommunekode kredskommunenavn {_ELECTORAL}"
        " valgkredsnummer",
        mini="dagi_id nummer navn kredskommunekode kredskommunenavn storkredsnummer storkredsnavn",
        label="{navn} ({nummer})",
        members={"kredskommune": coded("/kommuner", "kredskommune")},
    ),
    _layer(
        *("/afstemningsomraader/{+kommunekode}/{nummer}", "polling district"),
        *(areas.POLLING_DISTRICTS, "afstemningsområde"),
        filters={
            **(_MUNICIPALITIES | _NUMBERS | _IDS | _REGIONS),
            "opstillingskredsnummer": many(digits("Nomination districts.")),
        },
        nested="href dagi_id nummer navn afstemningssted kommune region opstillingskreds storkreds"
        " valglandsdel",
        flat="dagi_id nummer navn afstemningsstednavn"
        " afstemningsstedadresseid=afstemningsstedadresse afstemningsstedadressebetegnelse"
        " afstemningssted_adgangspunkt_x"
        f" afstemningssted_adgangspunkt_y kommunekode kommunenavn {_REGION} opstillingskredsnummer"
        f" opstillingskredsnavn {_ELECTORAL}",
        mini="dagi_id nummer navn afstemningsstednavn kommunekode kommunenavn"
        " opstillingskredsnummer opstillingskredsnavn",
        label="{navn}, {kommunenavn} ({afstemningsstednavn})",
        members={
            "afstemningsstedadressebetegnelse": _POLLING_PLACE["label"],
            "afstemningssted_adgangspunkt_x": _of_polling_place(0),
            "afstemningssted_adgangspunkt_y": _of_polling_place(1),
            "afstemningssted": structure(
                "navn=afstemningsstednavn adgangsadresse",
                {
                    "adgangsadresse": link(
                        "/adgangsadresser/{afstemningsstedadresse}",
                        "id=afstemningsstedadresse adressebetegnelse=label koordinater",
                        **_POLLING_PLACE,
                    )
                },
            ),
            "opstillingskreds": link(
                "/opstillingskredse/{opstillingskredsnummer}",
                "nummer=opstillingskredsnummer navn=opstillingskredsnavn",
            ),
        },
    ),
    _layer(
        *("/supplerendebynavne2/{dagi_id}", "locality", areas.LOCALITIES, "supplerendebynavn"),
        filters={**_IDS, **_MUNICIPALITIES, **_POSTCODES},
        nested="href dagi_id navn darstatus kommune postnumre",
        flat="dagi_id navn darstatus kommunekode kommunenavn",
        label="{navn}, {kommunenavn} Kommune",
        options=RETIRED,
        implied=lambda values: {} if values.get("medtagnedlagte") else {"darstatus": [2, 3]},
    ),
    Resource(
        *("/supplerendebynavne/{navn}", "locality name", areas.LOCALITY_NAMES),
        filters={**NAMES, **_POSTCODES, **_MUNICIPALITIES},
        nested="href navn postnumre kommuner",
        flat="navn",
        mini="navn href betegnelse",
        completion="tekst supplerendebynavn{navn href}",
    ),
    Resource(
        *("/postnumre/{+nr}", "postcode", areas.POSTCODES),
        filters={"nr": many(code("Postcodes.")), **NAMES, **_MUNICIPALITIES},
        options={
            "stormodtagere": boolean("Include firms' own postcodes, if the source has them."),
            "landpostnumre": boolean("Cut the shapes at the coast."),
        },
        nested=f"href nr navn stormodtageradresser bbox visueltcenter kommuner {CHANGES} dagi_id",
        flat=f"nr navn stormodtager {BOX} {CENTRE} {CHANGES} dagi_id",
        mini=f"{_POSTCODE} betegnelse",
        completion=f"tekst postnummer{{{_POSTCODE}}}",
        label="{nr} {navn}",
        has_reverse=True,
        has_large_shapes=True,
        # One that is asked for by its path is given in any case.
        implied=lambda values: (
            {}
            if values.get("stormodtagere") or isinstance(values.get("nr"), str)
            else {"stormodtager": [False]}
        ),
        kind_for=lambda values: areas.LAND_POSTCODES if values.get("landpostnumre") else None,
    ),
)
