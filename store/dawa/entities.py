"""DAWA's four address entities, derived from DAR. Only their changes are stored, as events."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC
from typing import Any

import msgspec

from store import log
from store.addresses.rows import PAGE
from store.addresses.table.indexes import affected
from store.geodata.tables import IN_FORCE
from store.geodata.views import is_declared
from store.log import feed
from store.log.feed import Event
from store.projection.derived import Streams, Update
from store.projection.projector import pending_changes
from store.projection.staging import StagingTables
from store.register import dar
from store.register.dar import DATAFORDELER, ROAD_CODES, through_husnummer
from store.register.geometry import coordinates
from store.register.origin import ITSELF, Input, NameOf
from store.register.periods import EARLIER
from store.register.reader import local_time
from store.register.status import DAR_LIVE, FROM_DAR, Status
from store.sqlite.connection import Database
from store.sqlite.id_set import id_set
from store.tables import ColumnType, Row, Table, as_json, quote

_TYPES: dict[str, ColumnType] = {"integer": "INTEGER", "boolean": "INTEGER", "real": "REAL"}
EXTRACT_PAGE = 500  # rows, which then stay in the processor's cache until they are sent
_COPIES_KIB = 12 << 10
_CACHE_KIB = 32 << 10  # so that the upper levels of the points' table and index stay in it
_INPUTS = DATAFORDELER.inputs
_PARCELS = "mat_jordstykke"
_NO_PARCELS = "(SELECT 1 WHERE 0)"
PARCEL = through_husnummer("jordstykke", "status", "ejerlavLokalId", "matrikelnummer")
_DATED = "status", "virkningFra", EARLIER


@dataclass(eq=False)
class DawaEntity:
    """One of DAWA's entities, computed from DAR's tables. It is a `Derived` with no table."""

    name: str
    key: tuple[str, ...]
    model: str
    """Its attributes, as `name:type`. The type is `string` unless given, and `!` forbids null."""
    sources: Mapping[str, Input]
    """Each `affects` gives values of `by`."""
    by: str
    """The SQL value by which rows are fetched and ordered. Rows with one key have the same."""
    sql: str
    """`by`, and then what `finish` takes. Of two rows with one key, the later counts."""
    finish: Callable[..., Row]
    """Makes a row of DAWA's from one of that query. Attributes that it leaves out are null."""
    looked_up: Sequence[str] = ()
    """Small sources, in which every row looks something up."""
    page_size: int = 0
    """Of an extract, if not `EXTRACT_PAGE`. -1 has it read whole."""
    is_stored: bool = False
    indexes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parts = re.findall(r"(\w+):?(\w*)(!?)", self.model)
        self.attributes = [
            {"name": n, "type": t or "string", "nullable": not x} for n, t, x in parts
        ]
        columns = {name: _TYPES.get(kind, "TEXT") for name, kind, _ in parts}
        self.table = Table(f"dawa_{self.name}", self.key, columns)
        self.has_shapes = "geometri" in columns
        self._blank: Row = dict.fromkeys(columns)

    def inputs(self, streams: Streams) -> frozenset[str]:
        present = {name for name in self.sources if name in _INPUTS or is_declared(streams, name)}
        optional = {_PARCELS} if self.name == "adgangsadresse" else set()
        is_fed = DATAFORDELER.is_loaded(streams) and self.sources.keys() <= present | optional
        return frozenset(present if is_fed else ())

    def build(self, store: Database, streams: Streams, inputs: StagingTables, *_: object) -> None:
        """It has no table, but it needs indexes to find its rows and those that a parcel has."""
        if self.name in ("vejstykke", "ejerlav"):
            expression = re.sub(r"\b\w\.", "", self.by)
            inputs.index(next(iter(self.sources)), f"as_{self.name}", f"({expression})")
        elif self.name == "adgangsadresse" and _PARCELS in self.inputs(streams):
            inputs.index("dar_husnummer", "by_jordstykke", "(jordstykke)")

    @contextmanager
    def updating(self, store: Database, update: Update) -> Iterator[None]:
        with (
            id_set(store, f"stale_{self.name}") as stale,
            store.temporary(f"before_{self.name}", "CREATE TABLE {} (page, rows)") as before,
        ):
            known, inputs = log.streams(store), self.inputs(update.streams)
            changed = {name: self._changed(store, update, name) for name in inputs & known.keys()}
            # An area's key is not its row's id, so a new key shows only once the change is made.
            again = {name: list(changed[name]) for name in changed if self.has_shapes}
            for name, values in (changed | again).items():
                stale.add(affected(store, self.sources[name], values))
            if self.name == "adgangsadresse" and inputs - known.keys() == {_PARCELS}:
                self._record_first_parcels(store, update)
            for page in stale.pages(self.page_size if self.has_shapes else PAGE):
                rows = self.among(store, update.streams, page)
                store.execute(f"INSERT INTO {before} VALUES (?, ?)", [as_json(page), as_json(rows)])
            yield
            for [stored] in store.pages(before, 1):
                page, rows = map(msgspec.json.decode, stored)
                old, new = self._by_key(rows), self._by_key(self.among(store, update.streams, page))
                for key in sorted({*old, *new}):
                    if old.get(key) != new.get(key):
                        update.record(old.get(key), new.get(key))
            now = {
                by for n, values in again.items() for by in affected(store, self.sources[n], values)
            }
            for by in sorted(now.difference(*stale.pages(PAGE)) if now else ()):
                for row in self.among(store, update.streams, [by]):
                    update.record(None, row)

    def rows(
        self, store: Database, streams: Streams, name_of: NameOf
    ) -> Iterator[list[tuple[Any, ...]]]:
        after = ""
        while page := self.after(store, streams, after, name_of):
            after, rows = page
            yield [tuple(as_json(v) if type(v) is dict else v for v in r.values()) for r in rows]

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]:
        return iter(())

    def history(self, store: Database, key: str) -> list[Event]:
        return feed.history(store, self.table.name, key.split())

    def after(
        self, store: Database, streams: Streams, after: str, name_of: NameOf = quote
    ) -> tuple[str, list[Row]] | None:
        """The next page of rows with its last value of `by`."""
        found = self._select(
            store, streams, "> ?1", [after], name_of, self.page_size or EXTRACT_PAGE
        )
        return (found[-1][0], self._finished(found)) if found else None

    @contextmanager
    def copies(self, store: Database) -> Iterator[NameOf]:
        """Names for `after`, with narrow copies of the small sources as they are now.

        Those stay in a cache of their own, where the large tables' pages cannot push them out.
        """
        if self.looked_up:
            store.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            store.execute(f"PRAGMA temp.cache_size = -{_COPIES_KIB}")
        names = {}
        with ExitStack() as held:
            for name in self.looked_up:
                needs = self.sources[name]
                # `status` comes last, since SQLite would seek once for each value that is wanted.
                columns = ", ".join([*needs.found_by, *sorted(needs.reads, key="status".__eq__)])
                definition = f"CREATE TABLE {{}} AS SELECT {columns} FROM {name}"
                names[name] = copy = held.enter_context(store.temporary(name, definition))
                table = copy.removeprefix("temp.")
                store.execute(f"CREATE INDEX temp.covering_{name} ON {table} ({columns})")
            yield lambda name: names.get(name) or quote(name)

    def among(self, store: Database, streams: Streams, values: Sequence[str]) -> list[Row]:
        """The rows with these values of `by`."""
        condition = "IN (SELECT value FROM json_each(?1))"
        return self._finished(self._select(store, streams, condition, [as_json(values)], quote, -1))

    def _select(
        self,
        store: Database,
        streams: Streams,
        condition: str,
        parameters: Sequence[str],
        name_of: NameOf,
        limit: int,
    ) -> list[Any]:
        tables = {name: name_of(name) for name in self.sources if name != _PARCELS}
        tables[_PARCELS] = name_of(_PARCELS) if is_declared(streams, _PARCELS) else _NO_PARCELS
        sql = DATAFORDELER.fit(self.sql, streams).format(where=f"{self.by} {condition}", **tables)
        return store.execute(f"SELECT {self.by}, {sql} LIMIT {limit}", parameters).fetchall()

    def _record_first_parcels(self, store: Database, update: Update) -> None:
        """The cadastre's first load has no changes to follow, yet replicas must be told of it."""
        after, blank = "", dict.fromkeys(("ejerlavkode", "matrikelnr", "esrejendomsnr"))
        while page := self.after(store, update.streams, after):
            after, rows = page
            store.check_stop()
            for row in rows:
                if row["matrikelnr"]:
                    update.record(row | blank, row)

    def _finished(self, found: list[Any]) -> list[Row]:
        rows = [self._blank | self.finish(*values) for values in found]
        return rows if self.key == ("id",) else list(self._by_key(rows).values())

    def _by_key(self, rows: list[Row]) -> dict[str, Row]:
        return {str(self.table.key_of(row)): row for row in rows}

    def _changed(self, store: Database, update: Update, name: str) -> Iterable[list[Any]]:
        """The values of `found_by` that a source's changed rows have, before and after."""
        needs, stream = self.sources[name], update.streams[name]
        columns = [
            c for c in dict.fromkeys(needs.found_by + needs.reads) if c in stream.table.columns
        ]
        changes = pending_changes(store, stream, update.drafts, columns)
        return ([row[c] for c in needs.found_by] for pair in changes for row in pair if row)


def _dated(table: str, *more: str) -> Input:
    """One of the inputs of `addresses`, where its dates and some more columns matter too."""
    return replace(_INPUTS[table], reads=(*_DATED, *_INPUTS[table].reads, *more))


def _adresse(id_: str, entrance: str, floor: str, door: str, status: str, *period: Any) -> Row:
    times = dar.dates(status, *period)
    return {
        "id": id_,
        "status": FROM_DAR[status],
        "oprettet": times.created,
        "ændret": times.changed,
        "ikrafttrædelsesdato": times.in_force,
        "adgangsadresseid": entrance,
        "etage": floor and floor.lower(),
        "dør": door and door.lower(),
    }


def _adgangsadresse(*row: Any) -> Row:
    id_, municipality, road_code, number, locality, postcode, position, road_point_id, *own = row
    *own, district, parcel = own
    entrance, (x, y) = dar.entrance(*own), coordinates(position)
    return {
        "id": id_,
        "status": entrance.status,
        "oprettet": entrance.dates.created,
        "ændret": entrance.dates.changed,
        "ikrafttrædelsesdato": entrance.dates.in_force,
        "kommunekode": municipality,
        "vejkode": road_code,
        "husnr": number,
        "supplerendebynavn": locality,
        "postnr": postcode,
        "ejerlavkode": district,
        "matrikelnr": parcel,
        "esrejendomsnr": parcel and "0",
        "etrs89koordinat_øst": x,
        "etrs89koordinat_nord": y,
        "nøjagtighed": entrance.point.accuracy,
        "kilde": entrance.point.source,
        "tekniskstandard": entrance.point.standard,
        "tekstretning": entrance.direction,
        "adressepunktændringsdato": entrance.point.changed,
        "adgangspunktid": entrance.point.id,
        "supplerendebynavn_dagi_id": entrance.locality_id,
        "vejpunkt_id": road_point_id,
        "navngivenvej_id": entrance.road_id,
    }


def _vejstykke(*row: Any) -> Row:
    _, id_, municipality, code, name, short_name, road_id, *period = row
    created, *_ = dar.utc_dates(*period)
    return {
        "id": id_,
        "kommunekode": municipality,
        "kode": code,
        "oprettet": local_time(created, UTC),  # DAWA gives this one time in UTC
        "navn": name,
        "adresseringsnavn": short_name,
        "navngivenvej_id": road_id,
    }


_PARTS = "SELECT kommune || '-' || vejkode FROM dar_navngivenvejkommunedel"

ADDRESS_ENTITIES = (
    DawaEntity(
        "postnummer",
        ("nr",),
        "nr! navn! stormodtager:boolean!",
        {"dar_postnummer": Input(("navn", "status"), ("postnr",), ITSELF)},
        "p.postnr",
        "p.navn FROM {dar_postnummer} AS p WHERE {where}"
        f" ORDER BY 1, p.status IS {DATAFORDELER.status_codes[Status.CURRENT]}, p.id_lokalId",
        lambda number, name: {"nr": number, "navn": name, "stormodtager": False},
        page_size=-1,
    ),
    DawaEntity(
        "vejstykke",
        ("kommunekode", "kode"),
        "id! kommunekode! kode! oprettet:localdatetime ændret:localdatetime navn adresseringsnavn"
        " navngivenvej_id:uuid!",
        {
            "dar_navngivenvejkommunedel": Input(
                (*_DATED, "navngivenVej"),
                ("kommune", "vejkode"),
                "SELECT a || '-' || b FROM changed",
            ),
            "dar_navngivenvej": Input(
                ("vejnavn", "vejadresseringsnavn"),
                ("id_lokalId",),
                f"{_PARTS} WHERE navngivenVej IN (SELECT a FROM changed)",
            ),
        },
        "d.kommune || '-' || d.vejkode",
        f"""
        d.id_lokalId, d.kommune, d.vejkode, v.vejnavn, v.vejadresseringsnavn, d.navngivenVej,
            d.status, d.virkningFra, d.earlier
        FROM {{dar_navngivenvejkommunedel}} AS d
        LEFT JOIN {{dar_navngivenvej}} AS v ON v.id_lokalId = d.navngivenVej
        WHERE d.status IN {DAR_LIVE} AND {{where}} ORDER BY 1, d.status, d.id_lokalId
        """,
        _vejstykke,
        page_size=-1,
    ),
    DawaEntity(
        "adgangsadresse",
        ("id",),
        "id:uuid! status:integer! oprettet:localdatetime ændret:localdatetime"
        " ikrafttrædelsesdato:localdatetime kommunekode vejkode husnr supplerendebynavn postnr"
        " ejerlavkode:integer matrikelnr esrejendomsnr etrs89koordinat_øst:real"
        " etrs89koordinat_nord:real nøjagtighed! kilde:integer husnummerkilde:integer"
        " tekniskstandard tekstretning:real adressepunktændringsdato:localdatetime esdhreference"
        " journalnummer højde:real adgangspunktid:uuid supplerendebynavn_dagi_id vejpunkt_id:uuid"
        " navngivenvej_id:uuid",
        {
            **{n: _INPUTS[n] for n in ("dar_navngivenvejkommunedel", "dagi_kommuneinddeling")},
            "dar_husnummer": _dated("dar_husnummer", "husnummerretning", "vejpunkt", "jordstykke"),
            _PARCELS: PARCEL,
            "dar_adressepunkt": through_husnummer(
                *("adgangspunkt", "virkningFra", EARLIER, "position"),
                *(f"oprindelse_{name}" for name in dar.PROVENANCE),
            ),
            "dar_supplerendebynavn": through_husnummer(
                "supplerendeBynavn", "navn", "supplerendeBynavn"
            ),
            "dar_postnummer": through_husnummer("postnummer", "postnr"),
        },
        "h.id_lokalId",
        f"""
        {ROAD_CODES}, h.husnummertekst, s.navn, p.postnr, q.position, h.vejpunkt, {dar.ENTRANCE},
            j.ejerlavLokalId + 0, j.matrikelnummer
        FROM {{dar_husnummer}} AS h
        LEFT JOIN {{dar_adressepunkt}} AS q ON q.id_lokalId = h.adgangspunkt
        LEFT JOIN {{dar_postnummer}} AS p ON p.id_lokalId = h.postnummer
        LEFT JOIN {{dar_supplerendebynavn}} AS s ON s.id_lokalId = h.supplerendeBynavn
        LEFT JOIN {{dagi_kommuneinddeling}} AS k ON k.id_lokalId = h.kommuneinddeling
        LEFT JOIN {{mat_jordstykke}} AS j ON j.id_lokalId = h.jordstykke AND j.status = '{IN_FORCE}'
        WHERE h.status IN {DAR_LIVE} AND {{where}} ORDER BY 1
        """,
        _adgangsadresse,
        ("dar_navngivenvejkommunedel", "dar_supplerendebynavn", "dar_postnummer"),
    ),
    DawaEntity(
        "adresse",
        ("id",),
        "id:uuid! status:integer! oprettet:localdatetime! ændret:localdatetime!"
        " ikrafttrædelsesdato:localdatetime adgangsadresseid:uuid! etage dør kilde:integer"
        " esdhreference journalnummer",
        {"dar_adresse": _dated("dar_adresse")},
        "a.id_lokalId",
        f"""
        a.husnummer, a.etagebetegnelse, a.dørbetegnelse, a.status, a.virkningFra, a.earlier
        FROM {{dar_adresse}} AS a WHERE a.status IN {DAR_LIVE} AND {{where}} ORDER BY 1
        """,
        _adresse,
    ),
)
"""Each comes after those that it refers to."""
