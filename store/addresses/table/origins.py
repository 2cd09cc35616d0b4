"""How each source's tables join into addresses, and which source feeds the table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from store.log import Stream
from store.sqlite.connection import Database
from store.tables import fold, quote


@dataclass(frozen=True)
class Input:
    reads: tuple[str, ...]
    """The columns that matter. A change to any other touches no address."""
    found_by: tuple[str, ...]
    """The columns by which an address's other rows refer to a row of this table."""
    affects: str
    """SQL for the ids of the addresses that depend on the rows in `changed (a, b)`."""
    referrer: tuple[str, ...] = ()
    """The table that refers to this one, then its columns that match `found_by`."""
    indexes: tuple[str, ...] = ()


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

    @property
    def root(self) -> str:
        return next(iter(self.inputs))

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


_ITSELF = "SELECT a FROM changed"
_BY_ENTRANCE = "SELECT id FROM addresses WHERE access_id IN (SELECT a FROM changed)"

DAWA = Origin(
    "dawa",
    {
        "adresse": Input(("status", "adgangsadresseid", "etage", "dør"), ("id",), _ITSELF),
        "adgangsadresse": Input(
            (
                *("husnr", "supplerendebynavn", "postnr", "kommunekode", "vejkode"),
                *("etrs89koordinat_øst", "etrs89koordinat_nord"),
            ),
            ("id",),
            _BY_ENTRANCE,
            ("adresse", "adgangsadresseid"),
        ),
        "vejstykke": Input(
            ("navn",),
            ("kommunekode", "kode"),
            "SELECT id FROM (SELECT DISTINCT a, b FROM changed)"
            " CROSS JOIN addresses ON municipality_code = a AND road_code = b",
            ("adgangsadresse", "kommunekode", "vejkode"),
        ),
        "postnummer": Input(
            ("navn",),
            ("nr",),
            "SELECT id FROM addresses WHERE postcode IN (SELECT a FROM changed)",
            ("adgangsadresse", "postnr"),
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
)


def _through_husnummer(reference: str, *reads: str, found_by: str = "id_lokalId") -> Input:
    affects = (
        "SELECT id FROM addresses WHERE access_id IN"
        f" (SELECT id_lokalId FROM dar_husnummer WHERE {reference} IN (SELECT a FROM changed))"
    )
    indexes = () if found_by == "id_lokalId" else (found_by,)
    return Input(reads, (found_by,), affects, ("dar_husnummer", reference), indexes)


# vejmidte stands in where the references give no codes. In older rows it is a map's id instead.
_CODES = "iif(h.vejmidte GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9]', h.vejmidte, NULL)"

DATAFORDELER = Origin(
    "datafordeler",
    {
        "dar_adresse": Input(
            ("status", "husnummer", "etagebetegnelse", "dørbetegnelse"), ("id_lokalId",), _ITSELF
        ),
        "dar_husnummer": Input(
            (
                *("husnummertekst", "vejmidte", "adgangspunkt", "navngivenVej"),
                *("postnummer", "supplerendeBynavn", "kommuneinddeling"),
            ),
            ("id_lokalId",),
            _BY_ENTRANCE,
            ("dar_adresse", "husnummer"),
            # Postcodes and municipalities change so seldom that a scan is the better bargain.
            ("adgangspunkt", "navngivenVej", "supplerendeBynavn"),
        ),
        "dar_adressepunkt": _through_husnummer("adgangspunkt", "position"),
        "dar_navngivenvej": _through_husnummer("navngivenVej", "vejnavn"),
        "dar_navngivenvejkommunedel": _through_husnummer(
            "navngivenVej", "status", "kommune", "vejkode", found_by="navngivenVej"
        ),
        "dar_postnummer": _through_husnummer("postnummer", "postnr", "navn"),
        "dar_supplerendebynavn": _through_husnummer("supplerendeBynavn", "navn"),
        "dagi_kommuneinddeling": _through_husnummer("kommuneinddeling", "kommunekode"),
    },
    f"""
    SELECT a.id_lokalId, a.husnummer, a.status = '3', v.vejnavn, h.husnummertekst,
        a.etagebetegnelse, a.dørbetegnelse, s.navn, p.postnr, p.navn,
        coalesce(k.kommunekode, substr({_CODES}, 1, 4)),
        coalesce(
            (
                SELECT min(d.vejkode) FROM {{dar_navngivenvejkommunedel}} AS d
                WHERE d.navngivenVej = h.navngivenVej AND d.status IN ('2', '3')
                    AND d.kommune = coalesce(k.kommunekode, substr({_CODES}, 1, 4))
            ),
            substr({_CODES}, 6)
        ),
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
