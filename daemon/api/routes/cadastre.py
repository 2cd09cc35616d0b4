"""`/ejerlav` and `/jordstykker`: the cadastre's districts and parcels."""

from daemon.api.parameters import code, digits, integer, many
from daemon.api.routes.filters import NAMES, OF_PARCELS, WITHOUT_TAX_NUMBERS
from daemon.api.routes.members import BOX, CENTRE, CHANGES
from daemon.api.routes.resource import Resource
from store.dawa import cadastre

_NUMBERS = "esrejendomsnr udvidet_esrejendomsnr sfeejendomsnr bfenummer"
_SIZE = """fælleslod moderjordstykke registreretareal arealberegningsmetode vejareal
    vejarealberegningsmetode vandarealberegningsmetode"""
_START = "matrikelnr bbox visueltcenter href ejerlav kommune"

RESOURCES = (
    Resource(
        *("/ejerlav/{kode}", "cadastral district", cadastre.DISTRICTS),
        filters={"kode": many(integer("Codes.")), **NAMES},
        nested="href kode navn bbox visueltcenter",
        flat=f"kode navn {BOX} {CENTRE}",
        mini=f"kode navn {CENTRE} href betegnelse",
        completion="tekst ejerlav{href kode navn}",
        label="{navn} ({kode})",
        suggestion="{kode} {navn}",
        at_point="inside",
        has_large_shapes=True,
    ),
    Resource(
        *("/jordstykker/{ejerlavkode}/{matrikelnr}", "parcel", cadastre.PARCELS),
        filters={
            **OF_PARCELS,
            **WITHOUT_TAX_NUMBERS,
            "kommunekode": many(code("Municipalities.")),
            "sognekode": many(code("Parishes.")),
            "regionskode": many(code("Regions.")),
            "retskredskode": many(code("Court districts, which only DAWA as the source has.")),
            "bfenummer": many(integer("The properties' BFE numbers.")),
            "sfeejendomsnr": many(digits("The same.")),
            "featureid": many(digits("The cadastre's ids.")),
            "moderjordstykke": many(integer("The parcels that they were split from.")),
        },
        nested=f"{_START} {_NUMBERS} ændret geo_version geo_ændret {_SIZE} featureid region sogn"
        " retskreds",
        flat=f"{CHANGES} {BOX} {CENTRE} ejerlavkode matrikelnr kommunekode kommunenavn sognekode"
        " sognenavn regionskode regionsnavn retskredskode retskredsnavn udvidet_esrejendomsnr"
        f" esrejendomsnr sfeejendomsnr bfenummer ejerlavnavn featureid {_SIZE}",
        mini=f"{CENTRE} ejerlavkode matrikelnr kommunekode ejerlavnavn featureid href betegnelse",
        completion=f"tekst jordstykke{{{_START} {_NUMBERS}}}",
        label="{matrikelnr} {ejerlavnavn} ({ejerlavkode})",
        at_point="inside",
        has_reverse=True,
        keeps_single_shapes=True,
    ),
)
