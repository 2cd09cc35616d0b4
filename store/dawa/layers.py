"""DAGI's layers under the names that DAWA gave them and their fields.

Both the address API and replication read them through these declarations.
"""

from collections.abc import Mapping
from typing import NamedTuple

# Model V4 has no NUTS codes.
_NUTS2 = {"1084": "DK01", "1085": "DK02", "1083": "DK03", "1082": "DK04", "1081": "DK05"}
_NUTS3 = {
    "Byen København": "DK011",
    "Københavns omegn": "DK012",
    "Nordsjælland": "DK013",
    "Bornholm": "DK014",
    "Østsjælland": "DK021",
    "Vest- og Sydsjælland": "DK022",
    "Fyn": "DK031",
    "Sydjylland": "DK032",
    "Vestjylland": "DK041",
    "Østjylland": "DK042",
    "Nordjylland": "DK050",
}


class Layer(NamedTuple):
    """One of DAWA's entities that is one of DAGI's tables."""

    entity: str
    table: str
    key: tuple[str, ...]
    columns: Mapping[str, str]
    """SQL for each field, on the table `t` and its parent `p`. The key comes first."""
    parent: tuple[str, str] | None = None
    """The table that it refers to, and its column that does."""

    def joined(self, name: str = "{}") -> str:
        """The tables as a FROM clause, each spelled by the pattern `name`."""
        tables = f"{name.format(self.table)} AS t"
        if not self.parent:
            return tables
        parent, column = self.parent
        return f"{tables} LEFT JOIN {name.format(parent)} AS p ON p.id_lokalId = t.{column}"


def code(column: str) -> str:
    """SQL for a code with four digits."""
    return f"iif({column} ISNULL, NULL, printf('%04d', {column}))"


def _number(column: str) -> str:
    return f"(({column} + 0) || '')"


def _by_table(column: str, table: Mapping[str, str]) -> str:
    cases = " ".join(f"WHEN lower('{name}') THEN '{value}'" for name, value in table.items())
    return f"CASE lower({column}) {cases} END"


def _layer(
    entity: str, table: str, key: str, parent: tuple[str, str] | None = None, **columns: str
) -> tuple[str, Layer]:
    own = {**columns, "dagi_id": "t.id_lokalId", "navn": "t.navn"}
    keys = tuple(key.split())
    return entity, Layer(entity, f"dagi_{table}", keys, {n: own[n] for n in keys} | own, parent)


_IN_MUNICIPALITY = "dagi_kommuneinddeling", "kommuneLokalid"
LAYERS = dict(
    [
        _layer(
            *("region", "regionsinddeling", "kode"),
            kode=code("t.regionskode"),
            nuts2=f"coalesce(t.NUTS2vaerdi, {_by_table('t.regionskode', _NUTS2)})",
        ),
        _layer(
            *("kommune", "kommuneinddeling", "kode", ("dagi_regionsinddeling", "regionLokalid")),
            kode=code("t.kommunekode"),
            regionskode=code("p.regionskode"),
            udenforkommuneinddeling="t.udenforKommuneinddeling",
        ),
        _layer("sogn", "sogneinddeling", "kode", kode=code("t.sognekode")),
        _layer("politikreds", "politikreds", "kode", kode=code("t.myndighedskode")),
        _layer("retskreds", "retskreds", "kode", kode=code("t.myndighedskode")),
        _layer(
            *("landsdel", "landsdel", "nuts3"),
            nuts3=f"coalesce(t.NUTS3vaerdi, {_by_table('t.navn', _NUTS3)})",
        ),
        _layer("valglandsdel", "valglandsdel", "bogstav", bogstav="t.valglandsdelsbogstav"),
        _layer(
            *("storkreds", "storkreds", "nummer", ("dagi_valglandsdel", "valglandsdelLokalid")),
            nummer=_number("t.storkredsnummer"),
            valglandsdelsbogstav="p.valglandsdelsbogstav",
        ),
        _layer(
            *("opstillingskreds", "opstillingskreds", "kode"),
            ("dagi_storkreds", "storkredsLokalid"),
            nummer=_number("t.opstillingskredsnummer"),
            kode=code("t.opstillingskredsnummer"),
            valgkredsnummer=_number("t.valgkredsnummer"),
            storkredsnummer=_number("p.storkredsnummer"),
            kredskommunekode=code("t.kredskommunenummer"),
        ),
        _layer(
            *("afstemningsområde", "afstemningsomraade", "kommunekode nummer", _IN_MUNICIPALITY),
            nummer=_number("t.afstemningsomraadenummer"),
            afstemningsstednavn="t.afstemningsstedNavn",
            afstemningsstedadresse="t.afstemningsstedHusnummerLokalid",
            kommunekode=code("p.kommunekode"),
            opstillingskreds_dagi_id="t.opstillingskredsLokalid",
        ),
        _layer("dagi_postnummer", "postnummerinddeling", "nr", nr=code("t.postnummer")),
        _layer(
            *("supplerendebynavn", "supplerendebynavn", "dagi_id", _IN_MUNICIPALITY),
            kommunekode=code("p.kommunekode"),
        ),
    ]
)
