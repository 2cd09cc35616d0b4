"""The cadastre's districts and parcels, as DAWA lists them."""

from collections.abc import Collection, Iterator
from itertools import chain

from store.addresses.search.words import Terms
from store.dawa.areas import (
    CHANGES,
    COURT_DISTRICTS,
    IN_MUNICIPALITY,
    PARISHES,
    STORED,
    stored_shapes,
)
from store.dawa.catalogue import Catalogue, Filters, Item, Kind, Source, related
from store.dawa.connection import NotLoaded, RegisterConnection
from store.dawa.shapes import Indexed, ParcelShapes
from store.geodata.tables import IN_FORCE

DISTRICTS = Kind(
    ("kode",),
    Source(
        "mat_ejerlav",
        [
            "SELECT ejerlavskode AS kode, ejerlavsnavn AS navn, id_lokalId AS shape"
            f" FROM mat_ejerlav WHERE status = '{IN_FORCE}'"
        ],
        Indexed("mat_ejerlav"),
    ),
    Source("ejerlav", [f"SELECT kode, navn, {STORED} FROM ejerlav AS t"], stored_shapes("ejerlav")),
    is_small=True,
    searched=("navn", "kode"),
)

_OF_MAT = f"""
SELECT j.ejerlavLokalId AS ejerlavkode, j.matrikelnummer AS matrikelnr, j.id_lokalId AS shape,
    j.id_lokalId AS featureid, j.kommuneLokalId AS kommunekode, j.sognLokalId AS sognekode,
    j.regionLokalId AS regionskode, f.BFEnummer AS bfenummer, j.faelleslod AS is_shared,
    j.stammerFraJordstykkeLokalId + 0 AS moderjordstykke, j.registreretAreal AS registreretareal,
    substr(j.arealberegningsmetode, -1) AS arealberegningsmetode, j.vejareal AS vejareal,
    CASE WHEN j.vejarealberegningsstatus LIKE '%ikke%' THEN 'u'
        WHEN j.vejarealberegningsstatus LIKE '%beregnet%' THEN 'b' END AS vejarealberegningsmetode,
    j.vandarealinkludering AS vandarealberegningsmetode, j.registreringFra AS updated
FROM mat_jordstykke AS j
LEFT JOIN mat_samletfastejendom AS f ON f.id_lokalId = j.samletFastEjendomLokalId
WHERE j.status = '{IN_FORCE}'"""
_OF_DAWA = """ejerlavkode matrikelnr featureid kommunekode sognekode regionskode retskredskode
    esrejendomsnr udvidet_esrejendomsnr sfeejendomsnr bfenummer moderjordstykke registreretareal
    arealberegningsmetode vejareal vejarealberegningsmetode vandarealberegningsmetode"""


def _search(parcels: Catalogue, words: Terms, filters: Filters) -> Iterator[Item]:
    """One word may be the parcel's number. The others must be in its district's name or code."""
    register = parcels.register
    districts = Catalogue(register, DISTRICTS).names()
    rests: dict[int, Terms] = {}
    for skipped in range(len(words)):
        others = [*words[:skipped], *words[skipped + 1 :]]
        for place in districts.fitting(others) if others else range(len(districts.rows)):
            rests.setdefault(place, words[skipped : skipped + 1])
    rests |= dict.fromkeys(districts.fitting(words), ())
    if codes := filters.get("ejerlavkode"):
        rests = {
            place: rest for place, rest in rests.items() if districts.rows[place]["kode"] in codes
        }

    def exact(place: int, rest: Terms) -> Iterator[Item]:
        number = {"matrikelnr": [rest[0].typed]} if rest else {}
        return parcels.select({**filters, "ejerlavkode": [districts.rows[place]["kode"]], **number})

    def begun(place: int, rest: Terms) -> Iterator[Item]:
        if rest and rest[0].is_prefix and (rest[0].typed[0].isdigit() or len(rest[0].typed) < 4):
            for parcel in exact(place, ()):
                number = parcel["matrikelnr"]
                if number.startswith(rest[0].typed) and number != rest[0].typed:
                    yield parcel

    found = sorted(rests.items(), key=lambda pair: (bool(pair[1]), pair[0]))
    return chain.from_iterable(
        way(*each) for way in (exact, begun) for each in register.timed(found)
    )


def _by_bfe_number(_: RegisterConnection, filters: Filters) -> Filters:
    numbers = filters.get("sfeejendomsnr")
    return {"bfenummer": list(map(int, numbers))} if numbers else {}


def _in_court_district(parcel: Item, codes: Collection[str]) -> bool:
    if "retskredskode" not in parcel:
        raise NotLoaded("retskredskode needs parcels' court districts, which MAT does not have")
    return parcel["retskredskode"] in codes


PARCELS = Kind(
    ("ejerlavkode", "matrikelnr"),
    Source("mat_jordstykke", [_OF_MAT], ParcelShapes("mat_lodflade")),
    Source(
        "jordstykke",
        [
            f"SELECT {', '.join(f't.{name} AS {name}' for name in _OF_DAWA.split())},"
            f" t.fælleslod AS is_shared, {STORED} FROM jordstykke AS t"
        ],
        stored_shapes("jordstykke"),
    ),
    {
        **CHANGES,
        **IN_MUNICIPALITY,
        "ejerlavnavn": related(DISTRICTS, "navn", kode="ejerlavkode"),
        "sognenavn": related(PARISHES, "navn", kode="sognekode"),
        "retskredsnavn": related(COURT_DISTRICTS, "navn", kode="retskredskode"),
        "sfeejendomsnr": lambda parcel: parcel["bfenummer"] and str(parcel["bfenummer"]),
        "fælleslod": lambda parcel: bool(parcel["is_shared"]),
        # The tax register's numbers were abolished, and DAWA then gave 0 for every parcel.
        **dict.fromkeys(("esrejendomsnr", "udvidet_esrejendomsnr"), lambda _: "0"),
    },
    {"retskredskode": _in_court_district},
    narrow=_by_bfe_number,
    search=_search,
    guess=lambda *_: (),
)
