"""The registers, as declarations: their entities, and the rules by which each is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from store.geodata import tables
from store.geodata.tables import ID as ID
from store.geodata.tables import PERIOD as PERIOD
from store.register.periods import EARLIER, KEPT
from store.tables import Table

_DAR_COMMON = (
    "status id_namespace registreringsaktør virkningsaktør forretningshændelse forretningsområde "
    "forretningsproces datafordelerOpdateringstid"
)
OF_THE_OLD_DAGI = {"NUTS2vaerdi", "NUTS3vaerdi"}
"""Fields that DAGI's model V1 has, and V4 lacks."""
_PROVENANCE = ("kilde", "nøjagtighedsklasse", "registrering", "tekniskStandard")


class ByCode(NamedTuple):
    """A row is in the area if this field has the code of one of its municipalities."""

    field: str


class ByReference(NamedTuple):
    """A row is in the area if `field` equals `theirs` in a kept row of an earlier entity."""

    field: str
    entity: str
    theirs: str


class ByShape(NamedTuple):
    """A row is in the area if its shape touches it. One that `stays` outside loses its shape."""

    stays: bool


@dataclass(frozen=True)
class Entity:
    """One kind of object in a register, such as Husnummer, and the table that it becomes."""

    name: str
    table: Table
    required: tuple[str, ...]
    """Fields that some row of a total must have. Any single row may lack them."""
    keeps_unknown_fields: bool
    area_rule: ByCode | ByReference | ByShape | None = None
    """What `municipalities` keeps of it. DAR's rules are in `MunicipalityFilter`."""
    may_be_empty: bool = False

    @cached_property
    def kept(self) -> tuple[str, ...] | None:
        """The fields of which earlier values are kept. None if its ended periods are dropped."""
        return KEPT.get(self.table.name)

    @cached_property
    def own(self) -> tuple[str, ...]:
        """The fields that are about the object, and not about its registration."""
        labels = "adressebetegnelse", "adgangsadressebetegnelse"  # they follow from other objects
        others = {ID, EARLIER, *labels, *PERIOD, *_DAR_COMMON.split()} - {"status"}
        return tuple(name for name in self.table.columns if name not in others)


@dataclass(frozen=True, eq=False)
class Register:
    """One of Datafordeleren's registers, with the entities that are loaded from it."""

    name: str
    entities: tuple[Entity, ...]
    total_kinds: tuple[str, ...]
    """The kinds of total that will do, best first."""
    takes_every_total: bool = False
    """Compare with each new total, and not only when a reconcile is due."""

    def only(self, *entities: Entity) -> "Register":
        """The same register with fewer entities."""
        return replace(self, entities=entities)

    @property
    def pending(self) -> Table:
        """Objects that will change when the clock passes `due`, with their other periods."""
        columns = ("entity", ID, "due", "periods")
        return Table(f"{self.name.lower()}_pending", columns[:2], dict.fromkeys(columns, "TEXT"))


def _table(name: str, fields: str) -> Table:
    columns = ID, *fields.split(), *PERIOD, *([EARLIER] if name.lower() in KEPT else [])
    return Table(name.lower(), (ID,), dict.fromkeys(columns, "TEXT"))


def _dar(name: str, required: str, others: str = "") -> Entity:
    """`required` are the fields that `addresses` reads, and that no real total lacks."""
    own = f"{required.removeprefix('status')} {others}"
    periods = ("registreringFra", "virkningFra") if required else ()
    table = _table(f"dar_{name}", f"{own} {_DAR_COMMON}")
    return Entity(name, table, (*required.split(), *periods), keeps_unknown_fields=True)


DAR = Register(
    "DAR",
    (
        # Each comes after those that decide whether its rows are in an area.
        _dar(
            "Husnummer",
            "husnummertekst navngivenVej postnummer adgangspunkt",
            "supplerendeBynavn kommuneinddeling vejmidte vejpunkt adgangsadressebetegnelse "
            "husnummerretning sogneinddeling afstemningsområde menighedsrådsafstemningsområde "
            "jordstykke placeretPåForeløbigtJordstykke geoDanmarkBygning adgangTilBygning "
            "adgangTilTekniskAnlæg",
        ),
        # The largest comes second, so that one of the two reading processes has it to itself.
        _dar("Adressepunkt", "position", " ".join(f"oprindelse_{part}" for part in _PROVENANCE)),
        _dar(
            "Adresse",
            "status husnummer",
            "etagebetegnelse dørbetegnelse adressebetegnelse dørpunkt bygning",
        ),
        _dar(
            "NavngivenVej",
            "vejnavn",
            "vejadresseringsnavn udtaltVejnavn beskrivelse administreresAfKommune "
            + " ".join(
                f"vejnavnebeliggenhed_{part}"
                for part in (
                    *(f"oprindelse_{part}" for part in _PROVENANCE),
                    *("vejnavnelinje", "vejnavneområde", "vejtilslutningspunkter"),
                )
            ),
        ),
        _dar("NavngivenVejKommunedel", "status navngivenVej kommune vejkode"),
        _dar("NavngivenVejPostnummer", "", "navngivenVej postnummer"),
        _dar("NavngivenVejSupplerendeBynavn", "", "navngivenVej supplerendeBynavn"),
        _dar("Postnummer", "postnr navn", "postnummerinddeling"),
        _dar("SupplerendeBynavn", "navn", "supplerendeBynavn"),
    ),
    # A Current total lacks future-dated rows, and no later delta need repeat them.
    total_kinds=("Temporal", "Bitemporal"),
)


def _register(
    name: str,
    required: Mapping[str, str],
    area_rules: Mapping[str, ByCode | ByReference | ByShape | None],
) -> Register:
    """One of the other registers. `*` stands for the entities that a mapping does not name."""
    entities = (
        Entity(
            entity,
            table,
            tuple(required.get(entity, required.get("*", "")).split()),
            keeps_unknown_fields=name == "BBR",
            area_rule=area_rules.get(entity, area_rules.get("*")),
            may_be_empty=table in tables.PLACES.values(),
        )
        for entity, table in tables.REGISTERS[name].items()
    )
    # Their other totals are many times as large, and have only history to add.
    return Register(name, tuple(entities), ("Current", "Temporal", "Bitemporal"))


DAGI = replace(
    _register(
        "DAGI",
        {"Kommuneinddeling": "kommunekode", "*": "navn"},
        {"Kommuneinddeling": None, "*": ByShape(stays=True)},
    ),
    takes_every_total=True,  # areas change on set dates, of which a Current total gives no notice
)
MUNICIPALITY_LIST = DAGI.only(DAGI.entities[0])
"""The part of DAGI that addresses need, and that is loaded even if DAGI is turned off."""
MAT = _register(
    "MAT",
    {
        "Ejerlav": "status ejerlavskode",
        "Jordstykke": "status matrikelnummer ejerlavLokalId",
        "Lodflade": "jordstykkeLokalId geometri",
        "SamletFastEjendom": "BFEnummer",
    },
    {
        "Ejerlav": ByShape(stays=True),
        "Jordstykke": ByCode("kommuneLokalId"),
        "Lodflade": ByReference("jordstykkeLokalId", "Jordstykke", ID),
        "SamletFastEjendom": ByReference(ID, "Jordstykke", "samletFastEjendomLokalId"),
    },
)
DS = _register(
    "DS",
    {"Stednavn": "skrivemaade navngivetSted_objectid", "*": "objectid"},
    {"Stednavn": None, "*": ByShape(stays=False)},
)
BBR = _register("BBR", {"*": "status"}, {"*": ByCode("kommunekode")})

REGISTERS = {register.name: register for register in (DAGI, DAR, MAT, DS, BBR)}
"""In the order in which they are synced."""


def chosen(names: tuple[str, ...]) -> list[Register]:
    """The registers to sync when the settings name these."""
    always = {DAGI.name: MUNICIPALITY_LIST, DAR.name: DAR}
    found = (each if name in names else always.get(name) for name, each in REGISTERS.items())
    return list(filter(None, found))
