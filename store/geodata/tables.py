"""The tables of DAGI, MAT, DS and BBR, under the registers' own names for entities and fields."""

from collections.abc import Mapping

from store.sqlite.connection import Database
from store.tables import Table, quote, typed

ID = "id_lokalId"
PERIOD = ("registreringFra", "registreringTil", "virkningFra", "virkningTil")
GEOMETRY = "geometri"
"""Two-dimensional WKT in EPSG:25832."""
IN_FORCE = "Gældende"
"""The `status` of the cadastre's rows that count."""


def _tables(register: str, common: str, entities: Mapping[str, str]) -> dict[str, Table]:
    """Each entity's table, from its fields' names. Those after a `|` are whole numbers."""
    tables = {}
    for entity, fields in entities.items():
        texts, _, numbers = fields.partition("|")
        # SQLite reads past a long value only by reading all of it, so the geometry comes last.
        names = [ID, *f"{texts} {numbers} {common}".split(), *PERIOD]
        columns = typed("TEXT", " ".join(sorted(names, key=GEOMETRY.__eq__)))
        name = f"{register}_{entity.lower()}"
        tables[entity] = Table(name, (ID,), columns | typed("INTEGER", numbers))
    return tables


DAGI = _tables(
    "dagi",
    "navn datafordelerOpdateringstid geometri",
    {
        "Kommuneinddeling": "kommunekode regionLokalid | udenforKommuneinddeling",
        "Regionsinddeling": "regionskode NUTS2vaerdi",
        "Landsdel": "NUTS3vaerdi",
        "Sogneinddeling": "sognekode",
        "Politikreds": "myndighedskode politikredsnummer",
        "Retskreds": "myndighedskode retskredsnummer",
        "Afstemningsomraade": "afstemningsomraadenummer afstemningsstedNavn kommuneLokalid "
        "afstemningsstedHusnummerLokalid afstemningsstedAdresseLokalid opstillingskredsLokalid",
        "Opstillingskreds": "opstillingskredsnummer valgkredsnummer kredskommunenummer "
        "kredskommunenavn storkredsLokalid",
        "Storkreds": "storkredsnummer valglandsdelLokalid",
        "Valglandsdel": "valglandsdelsbogstav",
        "Postnummerinddeling": "postnummer | erGadepostnummer",
        "SupplerendeBynavn": "kommuneLokalid",
        "MRafstemningsomraade": "MRafstemningsomraadenummer kommuneLokalid sognLokalid",
    },
)
MUNICIPALITIES = DAGI["Kommuneinddeling"]

MAT = _tables(
    "mat",
    "status",
    {
        "Ejerlav": "ejerlavsnavn geometri | ejerlavskode",
        "Jordstykke": "matrikelnummer samletFastEjendomLokalId kommuneLokalId "
        "sognLokalId regionLokalId arealberegningsmetode vejarealberegningsstatus "
        "vandarealinkludering stammerFraJordstykkeLokalId "
        "| ejerlavLokalId registreretAreal vejareal faelleslod",
        "Lodflade": "jordstykkeLokalId geometri",
        "SamletFastEjendom": "landbrugsnotering | BFEnummer",
    },
)

_PLACE_KINDS = """AndenTopografiFlade AndenTopografiPunkt Bebyggelse Begravelsesplads Bygning
    Campingplads FaergeruteLinje FaergerutePunkt Farvand Fortidsminde Friluftsbad Havnebassin
    Idraetsanlaeg Jernbane Landskabsform Lufthavn Naturareal Navigationsanlaeg Restriktionsareal
    Rute Sevaerdighed Soe Standsningssted Terraenkontur UrentFarvand Vandloeb Vej"""
PLACES = _tables(
    "ds",
    "objectid type datafordelerOpdateringstid geometri",
    dict.fromkeys(_PLACE_KINDS.split(), "") | {"Bebyggelse": "| bebyggelseskode indbyggertal"},
)
DS = PLACES | _tables(
    "ds",
    "objectid navngivetSted_objectid skrivemaade brugsprioritet navnestatus aktualitet sprog",
    {"Stednavn": "| navnefoelgenummer"},
)

BBR = _tables(
    "bbr",
    "kommunekode status",
    {
        "Bygning": "husnummer jordstykke grund byg021BygningensAnvendelse "
        "byg032YdervæggensMateriale byg033Tagdækningsmateriale byg056Varmeinstallation "
        "byg057Opvarmningsmiddel byg404Koordinat | byg007Bygningsnummer byg026Opførelsesår "
        "byg027OmTilbygningsår byg038SamletBygningsareal byg039BygningensSamledeBoligAreal "
        "byg041BebyggetAreal byg054AntalEtager",
        "Enhed": "adresseIdentificerer opgang etage bygning enh020EnhedensAnvendelse "
        "enh023Boligtype enh045Udlejningsforhold | enh026EnhedensSamledeAreal "
        "enh027ArealTilBeboelse enh031AntalVærelser",
        "Opgang": "adgangFraHusnummer bygning opg020Elevator",
        "Grund": "husnummer bestemtFastEjendom",
    },
)

REGISTERS = {"DAGI": DAGI, "MAT": MAT, "DS": DS, "BBR": BBR}

INDEXES = {
    "mat_ejerlav": ["ejerlavskode"],
    "mat_jordstykke": [
        "ejerlavLokalId, matrikelnummer",
        "kommuneLokalId, ejerlavLokalId, matrikelnummer",
        "samletFastEjendomLokalId",
    ],
    "mat_lodflade": ["jordstykkeLokalId"],
    "mat_samletfastejendom": ["BFEnummer"],
    "ds_stednavn": ["navngivetSted_objectid"],
    **{table.name: ["objectid"] for table in PLACES.values()},
    "bbr_bygning": ["husnummer"],
    "bbr_enhed": ["adresseIdentificerer"],
    "bbr_opgang": ["adgangFraHusnummer"],
}

BY_MUNICIPALITY = "dagi_landsdel", "dagi_politikreds", "dagi_retskreds"
"""The layers to which neither DAR nor another layer refers. They mostly follow municipalities."""
OVERLAPS = "dagi_overlaps"
"""Which of those areas each municipality lies in, and by what share."""
EDGES = "dagi_overlaps_edges"
"""The edges of the areas that split a municipality, so that plain SQL can tell a point's side."""


def is_loaded(store: Database, table: str) -> bool:
    """Whether the table has rows. It may exist without, if its entity was not listed."""
    return store.exists(table) and bool(store.value(f"SELECT 1 FROM {quote(table)} LIMIT 1"))


def tree_of(layer: str) -> str:
    """The name of the R-tree that has a table's shapes. Each register has one."""
    return f"{layer.partition('_')[0]}_shapes_tree"


def outlines_of(layer: str) -> str:
    """The name of the table with the boxes and centres of its large shapes."""
    return f"{layer.partition('_')[0]}_shapes_outlines"
