"""How each source's tables join into addresses, and which source feeds the table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from store.addresses.rows import BARE, PAGE
from store.log import Stream
from store.sqlite.connection import Database
from store.tables import as_json, fold, quote


@dataclass(frozen=True)
class Input:
    reads: tuple[str, ...]
    """The columns that matter. A change to any other touches no address."""
    found_by: tuple[str, ...]
    """The columns by which an address's other rows refer to a row of this table."""
    affects: str
    """SQL for the ids that depend on the rows in `changed (a, b)`: addresses' ids for the address
    table, and entrances' for the others. `{places}` is a table with the columns of `addresses`."""
    referrer: tuple[str, ...] = ()
    """The table that refers to this one, then its columns that match `found_by`."""
    indexes: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Further columns that matter, and that not every server has."""
    naming: tuple[str, ...] = ()
    """The columns in which a change can give an address another name."""


@dataclass(frozen=True)
class Origin:
    source: str
    inputs: Mapping[str, Input]
    """The address table comes first, and every table after its referrer."""
    join: str
    """Gives what `rows.finish` takes. The address table is `a`."""
    short_name: tuple[str, str]
    """The table and column of a road's short name, which not every server has."""
    road_of_entrance: str
    """SQL that joins that table, as `v`, to the entrance whose id is the parameter."""
    as_addresses: str
    """SQL that makes the entrance table look like the address table, given its `{status}`."""

    @property
    def root(self) -> str:
        return next(iter(self.inputs))

    @property
    def entrances(self) -> str:
        return list(self.inputs)[1]

    def for_entrances(
        self, streams: Mapping[str, Stream], name_of: Callable[[str], str] = quote
    ) -> Callable[[str], str]:
        """Table names with which the join gives each entrance as if it were an address."""
        status = "status" if "status" in streams[self.entrances].table.columns else "1"
        root = f"({self.as_addresses.format(status=status)} FROM {name_of(self.entrances)})"
        return lambda name: root if name == self.root else name_of(name)

    def short_name_query(self, store: Database, name_of: Callable[[str], str]) -> str | None:
        table, column = self.short_name
        tables = {name: name_of(name) for name in self.inputs}
        present = store.execute(f"SELECT * FROM {tables[table]} LIMIT 0").description
        if column not in (name for name, *_ in present):
            return None
        return f"SELECT v.{column} FROM {self.road_of_entrance.format(**tables)}"

    def select(self, where: str, name_of: Callable[[str], str] = quote) -> str:
        """`{id}` in `where` stands for the address's id."""
        sql = f"{self.join} AND {where}"
        tables = {name: name_of(name) for name in self.inputs}
        return sql.format(id=f"a.{self.inputs[self.root].found_by[0]}", **tables)


ITSELF = "SELECT a FROM changed"

DAWA = Origin(
    "dawa",
    {
        "adresse": Input(
            ("status", "adgangsadresseid", "etage", "dør"),
            ("id",),
            ITSELF,
            naming=("adgangsadresseid", "etage", "dør"),
        ),
        "adgangsadresse": Input(
            (
                *("husnr", "supplerendebynavn", "postnr", "kommunekode", "vejkode"),
                *("etrs89koordinat_øst", "etrs89koordinat_nord"),
            ),
            ("id",),
            ITSELF,
            ("adresse", "adgangsadresseid"),
            optional=("status",),
            naming=("husnr", "supplerendebynavn", "postnr", "kommunekode", "vejkode"),
        ),
        "vejstykke": Input(
            ("navn",),
            ("kommunekode", "kode"),
            "SELECT access_id FROM (SELECT DISTINCT a, b FROM changed)"
            " CROSS JOIN {places} ON municipality_code = a AND road_code = b",
            ("adgangsadresse", "kommunekode", "vejkode"),
            optional=("adresseringsnavn",),
            naming=("navn",),
        ),
        "postnummer": Input(
            ("navn",),
            ("nr",),
            "SELECT access_id FROM {places} WHERE postcode IN (SELECT a FROM changed)",
            ("adgangsadresse", "postnr"),
            naming=("navn",),
        ),
    },
    """
    SELECT a.id, a.adgangsadresseid, a.status = 1, v.navn, h.husnr, a.etage, a.dør,
        h.supplerendebynavn, h.postnr, p.navn, h.kommunekode, h.vejkode,
        h.etrs89koordinat_øst, h.etrs89koordinat_nord, NULL
    FROM {adresse} AS a
    LEFT JOIN {adgangsadresse} AS h ON h.id = a.adgangsadresseid
    LEFT JOIN {vejstykke} AS v ON v.kommunekode = h.kommunekode AND v.kode = h.vejkode
    LEFT JOIN {postnummer} AS p ON p.nr = h.postnr
    WHERE a.status IN (1, 3)
    """,
    ("vejstykke", "adresseringsnavn"),
    "{adgangsadresse} AS h JOIN {vejstykke} AS v"
    " ON v.kommunekode = h.kommunekode AND v.kode = h.vejkode WHERE h.id = ?",
    "SELECT id, id AS adgangsadresseid, {status} AS status, NULL AS etage, NULL AS dør",
)


def through_husnummer(reference: str, *reads: str, found_by: str = "id_lokalId") -> Input:
    affects = (
        f"SELECT id_lokalId FROM {{dar_husnummer}} WHERE {reference} IN (SELECT a FROM changed)"
    )
    indexes = () if found_by == "id_lokalId" else (found_by,)
    return Input(reads, (found_by,), affects, ("dar_husnummer", reference), indexes)


def _named(reference: str, *reads: str, optional: tuple[str, ...] = ()) -> Input:
    return replace(through_husnummer(reference, *reads), naming=reads, optional=optional)


# vejmidte stands in where the references give no codes. In older rows it is a map's id instead.
_MIDLINE = "iif(h.vejmidte GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9]', h.vejmidte, NULL)"
ROAD_CODES = f"""
    coalesce(k.kommunekode, substr({_MIDLINE}, 1, 4)),
    coalesce(
        (
            SELECT min(d.vejkode) FROM {{dar_navngivenvejkommunedel}} AS d
            WHERE d.navngivenVej = h.navngivenVej AND d.status IN ('2', '3')
                AND d.kommune = coalesce(k.kommunekode, substr({_MIDLINE}, 1, 4))
        ),
        iif(k.kommunekode != substr(h.vejmidte, 1, 4), NULL, substr({_MIDLINE}, 6))
    )
"""
"""SQL for the municipality and road code of the entrance `h`, whose municipality is `k`."""

DATAFORDELER = Origin(
    "datafordeler",
    {
        "dar_adresse": Input(
            ("status", "husnummer", "etagebetegnelse", "dørbetegnelse"),
            ("id_lokalId",),
            ITSELF,
            naming=("husnummer", "etagebetegnelse", "dørbetegnelse"),
        ),
        "dar_husnummer": Input(
            (
                *("husnummertekst", "vejmidte", "adgangspunkt", "navngivenVej"),
                *("postnummer", "supplerendeBynavn", "kommuneinddeling"),
            ),
            ("id_lokalId",),
            ITSELF,
            ("dar_adresse", "husnummer"),
            # Postcodes and municipalities change so seldom that a scan is the better bargain.
            ("adgangspunkt", "navngivenVej", "supplerendeBynavn"),
            optional=("status",),
            naming=("husnummertekst", "navngivenVej", "postnummer", "supplerendeBynavn"),
        ),
        "dar_adressepunkt": through_husnummer("adgangspunkt", "position"),
        "dar_navngivenvej": _named("navngivenVej", "vejnavn", optional=("vejadresseringsnavn",)),
        "dar_navngivenvejkommunedel": through_husnummer(
            "navngivenVej", "status", "kommune", "vejkode", found_by="navngivenVej"
        ),
        "dar_postnummer": _named("postnummer", "postnr", "navn"),
        "dar_supplerendebynavn": _named("supplerendeBynavn", "navn"),
        "dagi_kommuneinddeling": through_husnummer("kommuneinddeling", "kommunekode"),
    },
    f"""
    SELECT a.id_lokalId, a.husnummer, a.status = '3', v.vejnavn, h.husnummertekst,
        a.etagebetegnelse, a.dørbetegnelse, s.navn, p.postnr, p.navn,
        {ROAD_CODES},
        NULL, NULL, q.position
    FROM {{dar_adresse}} AS a
    LEFT JOIN {{dar_husnummer}} AS h ON h.id_lokalId = a.husnummer
    LEFT JOIN {{dar_adressepunkt}} AS q ON q.id_lokalId = h.adgangspunkt
    LEFT JOIN {{dar_navngivenvej}} AS v ON v.id_lokalId = h.navngivenVej
    LEFT JOIN {{dar_postnummer}} AS p ON p.id_lokalId = h.postnummer
    LEFT JOIN {{dar_supplerendebynavn}} AS s ON s.id_lokalId = h.supplerendeBynavn
    LEFT JOIN {{dagi_kommuneinddeling}} AS k ON k.id_lokalId = h.kommuneinddeling
    WHERE a.status IN ('2', '3')
    """,
    ("dar_navngivenvej", "vejadresseringsnavn"),
    "{dar_husnummer} AS h JOIN {dar_navngivenvej} AS v"
    " ON v.id_lokalId = h.navngivenVej WHERE h.id_lokalId = ?",
    "SELECT id_lokalId, id_lokalId AS husnummer, {status} AS status,"
    " NULL AS etagebetegnelse, NULL AS dørbetegnelse",
)

ORIGINS = DATAFORDELER, DAWA  # in order of preference


def active_origin(streams: Mapping[str, Stream]) -> Origin | None:
    """The log alone decides: the first origin whose every input it declares."""
    return next((origin for origin in ORIGINS if _is_complete(origin, streams)), None)


def _is_complete(origin: Origin, streams: Mapping[str, Stream]) -> bool:
    return all(
        name in streams
        and streams[name].owner == origin.source
        and {*map(fold, needs.reads + needs.found_by)} <= {*map(fold, streams[name].table.columns)}
        for name, needs in origin.inputs.items()
    )


def affected(
    store: Database,
    needs: Input,
    changed: Iterable[Sequence[Any]],
    name_of: Callable[[str], str] = quote,
) -> Iterator[str]:
    """The ids that depend on the rows with these values of `found_by`. Some may be repeated."""
    tables = {"dar_husnummer": name_of("dar_husnummer")}
    queries = {needs.affects.format(places=name_of(p), **tables) for p in ("addresses", BARE)}
    values = "WITH changed (a, b) AS (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
    rest = iter(changed)
    while page := list(islice(rest, PAGE)):
        found = store.execute(f"{values} {' UNION ALL '.join(queries)}", [as_json(page)])
        yield from (id_ for (id_,) in found.fetchall() if id_ is not None)
