"""What the register says beyond the rows of `addresses`, in the same terms for every source."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property, lru_cache, partial
from typing import Any, ClassVar, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from store.projection.derived import Streams
from store.register.origin import Origin
from store.register.versions import Version
from store.sqlite.connection import Database
from store.tables import as_json

_COPENHAGEN = ZoneInfo("Europe/Copenhagen")


class Dates(msgspec.Struct, frozen=True):
    """When an object was made, last changed, put in force and retired, as `local_time` gives it."""

    created: str | None = None
    changed: str | None = None
    in_force: str | None = None
    retired: str | None = None


class PointDetails(msgspec.Struct, frozen=True):
    """How an entrance's point, or its point on the road, was measured."""

    id: str | None = None
    accuracy: str | None = None
    source: str | int | None = None
    standard: str | None = None
    changed: str | None = None
    x: float | None = None
    """Only of a road point. The entrance's own position is in its address."""
    y: float | None = None


class EntranceDetails(msgspec.Struct):
    """What DAWA tells of an entrance beyond its name and position."""

    status: int | None = None
    short_name: str | None = None
    """Of its road."""
    road_id: str | None = None
    locality_id: str | None = None
    direction: float | None = None
    """How its number is turned on a map, in gon."""
    dates: Dates = Dates()
    point: PointDetails = PointDetails()
    road_point: PointDetails = PointDetails()
    parish_id: str | None = None
    """Like the next two, it is DAR's reference to another register."""
    polling_district_id: str | None = None
    parcel_id: str | None = None


class Municipality(NamedTuple):
    """A municipality. Some servers give only its code."""

    code: str
    name: str | None = None
    dagi_id: str | None = None
    changed: str | None = None


class Postcode(NamedTuple):
    """A postcode with its town, or with the firm that has it to itself."""

    number: str
    name: str | None
    is_a_firms: bool


class Road(NamedTuple):
    """The part of a named road that lies in one municipality."""

    municipality: str
    code: str
    name: str | None
    id: str | None
    road_id: str | None
    """Of the whole named road."""
    is_live: bool


class RoadDetails(NamedTuple):
    """What is too slow to read for all roads at once. The statuses are DAR's codes."""

    short_name: str | None
    dates: Dates
    status: int | None = None
    road_status: int | None = None


class Reader(ABC):
    """The queries that each source must answer. Make a new one when the register has changed."""

    origin: ClassVar[Origin]

    def __init__(self, store: Database, streams: Streams) -> None:
        self._store, self._streams = store, streams
        self.fit = cache(partial(self.origin.fit, streams=streams))

    @abstractmethod
    def entrances(self, ids: Collection[str | None]) -> dict[Any, EntranceDetails]:
        """By id."""

    @abstractmethod
    def address_dates(self, ids: Collection[str]) -> dict[str, Dates]:
        """By id."""

    @abstractmethod
    def municipalities(self) -> list[Municipality]:
        """Of two with one code, the later counts."""

    @abstractmethod
    def postcodes(self) -> list[Postcode]:
        """Those in use, by number."""

    @abstractmethod
    def roads(self) -> list[Road]:
        """By municipality and code, and then with the live ones first."""

    @abstractmethod
    def roads_named(self, name: str) -> list[Road]:
        """The live ones, by municipality and code."""

    def entrance_statuses(self, ids: Collection[str | None]) -> dict[Any, int | None]:
        """By id."""
        return dict(self._by_id(*self._status_query, ids))

    def short_name(self, access_id: str | None) -> str | None:
        """The short name of an entrance's road."""
        name: str | None = self._store.value(self._short_name_query, [access_id])
        return name

    @cached_property
    def abbreviated(self) -> set[str | None]:
        """The few names that some road has without having it as its short name too."""
        table, name, short = self.origin.roads
        rows = self._rows(f"SELECT {name} FROM {table} AS v WHERE v.{short} IS NOT {name}")
        return {None, *(name for (name,) in rows)}

    def road_names(self) -> list[str]:
        """The names of all roads, also of those that are not live, in SQLite's order."""
        table, column, _ = self.origin.roads
        names = f"SELECT DISTINCT {column} AS name FROM {table} WHERE {column} NOTNULL ORDER BY 1"
        text = self._store.value(f"SELECT json_group_array(name) FROM ({names})")
        return list(filter(None, msgspec.json.decode(text)))  # one value is quicker to fetch

    @abstractmethod
    def road_details(self, road: Road) -> RoadDetails: ...

    def road_code(self, road_id: str, municipality: str | None) -> str | None:
        """The code that the road of a `Version` has or had in a municipality."""
        return None

    def versions(self, id_: str, is_entrance: bool) -> list[Version]:
        """What it has been called, oldest first. Empty if the source does not tell."""
        return []

    def entrances_with(self, reference: str, parameter: str) -> str:
        """SQL for the ids of the entrances whose `reference` is in a JSON array."""
        table, column = self.origin.entrances, self.origin.references[reference]
        return self.fit(
            f"SELECT h.{self.origin.inputs[table].found_by[0]} FROM {table} AS h"
            f" WHERE h.{column} IN (SELECT value FROM json_each({parameter}))"
        )

    @cached_property
    def _status_query(self) -> tuple[str, str]:
        origin, table = self.origin, self.origin.entrances
        cases = (f"WHEN {code} THEN {status}" for status, code in origin.status_codes.items())
        key = origin.inputs[table].found_by[0]
        return f"CASE h.status {' '.join(cases)} END", f"{table} AS h ON h.{key} = value"

    @cached_property
    def _short_name_query(self) -> str:
        return self.fit(self.origin.short_name).format(**{n: n for n in self.origin.inputs})

    def _rows(self, sql: str, *parameters: Any) -> Iterable[Any]:
        return self._store.execute(self.fit(sql), parameters)

    def _by_id(self, columns: str, tables: str, ids: Collection[str | None]) -> Iterable[Any]:
        """For each id that `tables` joins to `value`: the id, and then the columns."""
        sql = f"SELECT value, {columns} FROM json_each(?) CROSS JOIN {tables}"
        return self._rows(sql, as_json(ids))


@lru_cache(maxsize=256)  # a row's times are often the same
def local_time(utc: str | None, zone: tzinfo = _COPENHAGEN) -> str | None:
    """A time as DAWA writes it: in Copenhagen, to the millisecond, and with no offset."""
    try:
        moment = datetime.fromisoformat(utc or "").astimezone(zone)
    except (ValueError, OverflowError):
        return None
    text: str = msgspec.to_builtins(moment)  # seven times as quick as `isoformat`
    return text[:23] if moment.microsecond else f"{text[:19]}.000"


def in_utc(time: str | None) -> str | None:
    """A time as DAWA writes those that it gives in UTC."""
    return (utc := local_time(time, UTC)) and f"{utc}Z"
