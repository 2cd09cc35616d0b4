"""The views that join addresses to the other registers, in SQL that any SQLite client can run.

They store nothing, so a change in an area or a building rewrites no address.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from store.geodata import bbr_codes
from store.geodata.tables import EDGES, IN_FORCE, OVERLAPS, PLACES, REGISTERS
from store.projection.derived import Streams
from store.sqlite.connection import Database

_MARK = "/* made by spejl */"
_TABLES = {table.name: table for tables in REGISTERS.values() for table in tables.values()}
_OWNER = "datafordeler"
_VIEWS = {"dagi": "address_areas", "ds": "ds_places", "bbr": "address_buildings"}
_NEEDS = {"dagi": "dagi_sogneinddeling", "ds": "ds_stednavn", "bbr": "bbr_bygning"}


def is_declared(streams: Streams, name: str) -> bool:
    """Whether the log has this table of a register's, and not a namesake or an older form."""
    stream = streams.get(name)
    columns = _TABLES[name].columns.keys() if name in _TABLES else set()
    return bool(stream and stream.owner == _OWNER and columns <= stream.table.columns.keys())


def refresh(store: Database, streams: Streams) -> None:
    """Make or renew each view that the declared tables allow, unless the user has its name."""
    for name, sql in _wanted(streams).items():
        if (present := _definition(store, name)) != sql and (not present or _MARK in present):
            store.execute(f"DROP VIEW IF EXISTS {name}")
            store.execute(sql)


def faults(store: Database, streams: Streams, register: str) -> Iterator[str]:
    """A line if the register's view has gone."""
    if (name := _VIEWS.get(register, "")) in _wanted(streams) and not _definition(store, name):
        yield f"{name}: the view is missing"


def _definition(store: Database, name: str) -> str | None:
    query = "SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type != 'trigger'"
    sql: str | None = store.value(query, [name])
    return sql


def _wanted(streams: Streams) -> dict[str, str]:
    has = {register for register, name in _NEEDS.items() if is_declared(streams, name)}
    queries = {"ds": _places()} if "ds" in has else {}
    if is_declared(streams, "dar_husnummer"):
        queries |= {"dagi": _areas(is_declared(streams, "mat_jordstykke")), "bbr": _buildings()}
    return {
        _VIEWS[register]: f"CREATE VIEW {_VIEWS[register]} AS {_MARK} {query}"
        for register, query in queries.items()
        if register in has
    }


@cache
def _places() -> str:
    return "\nUNION ALL ".join(
        f"SELECT '{entity}' AS entity, '{table.name}' AS layer, id_lokalId, objectid, type, "
        + "".join(
            f"{name if name in table.columns else 'NULL'} AS {name}, "
            for name in ("bebyggelseskode", "indbyggertal")
        )
        + f"datafordelerOpdateringstid, geometri FROM {table.name}"
        for entity, table in PLACES.items()
    )


def _by_place(layer: str) -> str:
    """SQL for the id of the area that the address `a` lies in.

    A point is inside an area if a line going east from it crosses an odd number of its edges.
    """
    ours = f"municipality_code = a.municipality_code AND layer = '{layer}'"
    return f"""coalesce(
    CASE WHEN (SELECT count(*) FROM {OVERLAPS} WHERE {ours}) > 1 THEN (
      SELECT key FROM {EDGES} WHERE ymin <= a.y AND ymax >= a.y AND xmax >= a.x AND {ours}
        AND (y1 > a.y) != (y2 > a.y) AND a.x < x1 + (a.y - y1) * (x2 - x1) / (y2 - y1)
      GROUP BY key HAVING count(*) % 2
    ) END,
    (SELECT id FROM {OVERLAPS} WHERE {ours} ORDER BY share DESC, id DESC)
  )"""


@cache
def _areas(with_parcels: bool) -> str:
    parcel = {
        "cadastral_district_code": "e.ejerlavskode",
        "cadastral_district": "e.ejerlavsnavn",
        "parcel_number": "j.matrikelnummer",
        "bfe_number": "f.BFEnummer",
    }
    columns = (f"{sql if with_parcels else 'NULL'} AS {name}" for name, sql in parcel.items())
    parcels = f"""
LEFT JOIN mat_jordstykke AS j ON j.id_lokalId = h.jordstykke AND j.status = '{IN_FORCE}'
LEFT JOIN mat_ejerlav AS e ON e.id_lokalId = (
  SELECT id_lokalId FROM mat_ejerlav WHERE ejerlavskode = j.ejerlavLokalId
  ORDER BY status != '{IN_FORCE}'
)
LEFT JOIN mat_samletfastejendom AS f ON f.id_lokalId = j.samletFastEjendomLokalId"""
    return f"""
SELECT a.id, a.access_id, a.label, a.municipality_code, k.navn AS municipality,
  r.regionskode AS region_code, r.navn AS region, l.navn AS province,
  s.sognekode AS parish_code, s.navn AS parish,
  p.myndighedskode AS police_district_code, p.navn AS police_district,
  c.myndighedskode AS court_district_code, c.navn AS court_district,
  d.afstemningsomraadenummer AS polling_district_number, d.navn AS polling_district,
  o.opstillingskredsnummer AS nomination_district_number, o.navn AS nomination_district,
  m.storkredsnummer AS constituency_number, m.navn AS constituency,
  v.valglandsdelsbogstav AS electoral_province_letter, v.navn AS electoral_province,
  {", ".join(columns)}
FROM addresses AS a
LEFT JOIN dar_husnummer AS h ON h.id_lokalId = a.access_id
LEFT JOIN dagi_kommuneinddeling AS k ON k.id_lokalId = h.kommuneinddeling
LEFT JOIN dagi_regionsinddeling AS r ON r.id_lokalId = k.regionLokalid
LEFT JOIN dagi_sogneinddeling AS s ON s.id_lokalId = h.sogneinddeling
LEFT JOIN dagi_afstemningsomraade AS d ON d.id_lokalId = h.afstemningsområde
LEFT JOIN dagi_opstillingskreds AS o ON o.id_lokalId = d.opstillingskredsLokalid
LEFT JOIN dagi_storkreds AS m ON m.id_lokalId = o.storkredsLokalid
LEFT JOIN dagi_valglandsdel AS v ON v.id_lokalId = m.valglandsdelLokalid
LEFT JOIN dagi_landsdel AS l ON l.id_lokalId = {_by_place("dagi_landsdel")}
LEFT JOIN dagi_politikreds AS p ON p.id_lokalId = {_by_place("dagi_politikreds")}
LEFT JOIN dagi_retskreds AS c ON c.id_lokalId = {_by_place("dagi_retskreds")}\
{parcels if with_parcels else ""}"""


def _in_words(column: str, words: Mapping[int, str]) -> str:
    """SQL for a code's meaning. A code that is not in the list is shown as it is."""
    cases = " ".join(f"WHEN '{code}' THEN '{word}'" for code, word in words.items())
    return f"CASE {column} {cases} ELSE {column} END"


@cache
def _buildings() -> str:
    """An address's buildings are those of its entrance, its stairways and its units."""
    stands = f"status IN {bbr_codes.STANDING}"
    units = f"bbr_enhed AS u WHERE u.adresseIdentificerer = a.id AND u.{stands}"
    home = "coalesce(u.bygning, (SELECT bygning FROM bbr_opgang WHERE id_lokalId = u.opgang))"
    return f"""
SELECT a.id, a.access_id, a.label, b.id_lokalId AS building_id,
  b.byg007Bygningsnummer AS building_number, b.byg021BygningensAnvendelse AS use_code,
  {_in_words("b.byg021BygningensAnvendelse", bbr_codes.USES)} AS use,
  nullif(nullif(b.byg026Opførelsesår, 0), 1000) AS year_built,
  nullif(b.byg027OmTilbygningsår, 0) AS year_altered,
  {_in_words("b.byg032YdervæggensMateriale", bbr_codes.WALLS)} AS walls,
  {_in_words("b.byg033Tagdækningsmateriale", bbr_codes.ROOFS)} AS roof,
  {_in_words("b.byg056Varmeinstallation", bbr_codes.HEATING)} AS heating,
  {_in_words("b.byg057Opvarmningsmiddel", bbr_codes.FUELS)} AS fuel,
  b.byg054AntalEtager AS floors, b.byg041BebyggetAreal AS footprint,
  b.byg038SamletBygningsareal AS building_area,
  b.byg039BygningensSamledeBoligAreal AS building_living_area,
  u.id_lokalId AS unit_id, u.enh020EnhedensAnvendelse AS unit_use_code,
  {_in_words("u.enh020EnhedensAnvendelse", bbr_codes.USES)} AS unit_use,
  u.enh026EnhedensSamledeAreal AS unit_area, u.enh027ArealTilBeboelse AS unit_living_area,
  u.enh031AntalVærelser AS rooms
FROM addresses AS a
CROSS JOIN bbr_bygning AS b ON b.{stands} AND b.id_lokalId IN (
  SELECT id_lokalId FROM bbr_bygning WHERE husnummer = a.access_id
  UNION SELECT bygning FROM bbr_opgang WHERE adgangFraHusnummer = a.access_id AND {stands}
  UNION SELECT {home} FROM {units}
)
LEFT JOIN bbr_enhed AS u
  ON u.adresseIdentificerer = a.id AND u.{stands} AND {home} = b.id_lokalId"""
