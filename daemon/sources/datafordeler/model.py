"""The two registers, their entities, and the tables that these become."""

from dataclasses import dataclass
from functools import cached_property

from store.register.periods import EARLIER, KEPT
from store.tables import Table

ID = "id_lokalId"
PERIOD = ("registreringFra", "registreringTil", "virkningFra", "virkningTil")

_DAR_COMMON = (
    "status id_namespace registreringsaktør virkningsaktør forretningshændelse forretningsområde "
    "forretningsproces datafordelerOpdateringstid"
)
_PROVENANCE = ("kilde", "nøjagtighedsklasse", "registrering", "tekniskStandard")


@dataclass(frozen=True)
class Entity:
    """One kind of object in a register, such as Husnummer, and the table that it becomes."""

    name: str
    table: Table
    required: tuple[str, ...]
    """Fields that some row of a total must have. Any single row may lack them."""
    keeps_unknown_fields: bool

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
        _dar(
            "Adresse",
            "status husnummer",
            "etagebetegnelse dørbetegnelse adressebetegnelse dørpunkt bygning",
        ),
        _dar("Adressepunkt", "position", " ".join(f"oprindelse_{part}" for part in _PROVENANCE)),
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

# Only the codes are wanted. The boundaries are large, and repeated at each map scale.
DAGI = Register(
    "DAGI",
    (
        Entity(
            "Kommuneinddeling",
            _table("dagi_kommuneinddeling", "kommunekode navn"),
            ("kommunekode",),
            keeps_unknown_fields=False,
        ),
    ),
    total_kinds=("Temporal", "Bitemporal", "Current"),
)

REGISTERS = DAGI, DAR
