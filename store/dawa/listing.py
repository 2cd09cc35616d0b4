"""Dwellings and entrances that pass a filter, in the order of their ids."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import shapely

from store.addresses.rows import BARE, JOINED, Address, as_entrance, finish, natural
from store.addresses.search.area import Area
from store.addresses.search.near import IN_BOX, Cell, entrances_around, piled, with_margin
from store.addresses.search.streets import cached
from store.dawa.connection import RegisterConnection
from store.register.geometry import Box, Point, in_degrees, to_degrees
from store.register.reader import Dates, EntranceDetails, PointDetails
from store.register.status import FROM_WORD, LIVE, Status
from store.tables import as_json, quote

ROAD_POINT_REACH = 1000
"""Road points have no index, so they are looked for among the entrances within so many metres."""
_SMALL_SHAPE = 5000  # metres across
_FEW = 2000
_PER_QUERY = 200
# The columns by which an index can be entered, the most telling first.
_LEADS = ("id",), ("access_id",), ("street", "postcode"), ("street",)
_BROAD_LEADS = ("municipality_code", "road_code"), ("postcode",), ("municipality_code",)
_OF_ENTRANCE = (
    f"SELECT * FROM addresses WHERE access_id = ?1 UNION ALL SELECT * FROM {BARE} WHERE id = ?1"
    " LIMIT 1"
)


class AddressDetails(NamedTuple):
    """An address or an entrance, with all that a reply says of it."""

    address: Address
    """An entrance has its own id here, and no floor or door."""
    status: int
    entrance: EntranceDetails
    dates: Dates
    """A dwelling's own."""


class Shape:
    """All that lies within `reach` metres of a geometry, edges included. A circle's is a point."""

    def __init__(self, geometry: shapely.Geometry, reach: float = 0) -> None:
        shapely.prepare(geometry)
        self.geometry, self.reach = geometry, min(reach, 3e6)
        self._centre = geometry.coords[0] if geometry.geom_type == "Point" else None
        west, south, east, north = geometry.bounds
        self.box: Box = west - self.reach, south - self.reach, east + self.reach, north + self.reach

    def has(self, x: float, y: float) -> bool:
        if self._centre:
            return math.dist(self._centre, (x, y)) <= self.reach
        if self.reach:
            return bool(shapely.dwithin(self.geometry, shapely.Point(x, y), self.reach))
        return bool(shapely.intersects_xy(self.geometry, x, y))


@dataclass
class Filter:
    """What a request asks of the dwellings or entrances that it gets."""

    entrances: bool
    """It selects those, and not dwellings."""
    columns: dict[str, Sequence[str | None]] = field(default_factory=dict)
    """Each of these columns of `addresses` must have one of the values."""
    references: dict[str, Sequence[str]] = field(default_factory=dict)
    """Likewise for the entrance's `road_id`, `point_id` and `road_point_id`."""
    statuses: Sequence[int] = ()
    accuracies: Sequence[str] = ()
    lowest_number: str | None = None
    highest_number: str | None = None
    shapes: Sequence[Shape] = ()
    by_road_point: bool = False
    with_retired: bool = False
    with_incomplete: bool = False
    tests: list[Callable[[AddressDetails], bool]] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    """All that pass the `tests` lie within each of these."""

    @property
    def needs_details(self) -> bool:
        by_road_point = self.shapes and self.by_road_point
        return bool(self.references or self.accuracies or self.tests or by_road_point)

    def passes_row(self, a: Address) -> bool:
        """The tests that need only the row of `addresses`."""
        if not (self.with_incomplete or (a.street and a.number and a.postcode and a.x is not None)):
            return False
        for column, values in self.columns.items():
            if getattr(a, column) not in values:
                return False
        if self.lowest_number and natural(a.number) < natural(self.lowest_number):
            return False
        if self.highest_number and natural(a.number) > natural(self.highest_number):
            return False
        return not self.shapes or self.by_road_point or self._is_in_shapes(a.x, a.y)

    def passes_details(self, found: AddressDetails) -> bool:
        """The remaining tests, for one that has passed `passes_row`."""
        if not (self.with_retired or found.status in LIVE):
            return False
        if self.statuses and found.status not in self.statuses:
            return False
        if not self.needs_details:
            return True
        entrance, road_point = found.entrance, found.entrance.road_point
        own = {
            "road_id": entrance.road_id,
            "point_id": entrance.point.id,
            "road_point_id": road_point.id,
        }
        return (
            all(own[name] in ids for name, ids in self.references.items())
            and (not self.accuracies or entrance.point.accuracy in self.accuracies)
            and (not self.by_road_point or self._is_in_shapes(road_point.x, road_point.y))
            and all(test(found) for test in self.tests)
        )

    def _is_in_shapes(self, x: float | None, y: float | None) -> bool:
        return all(x is not None and y is not None and shape.has(x, y) for shape in self.shapes)


def listed(
    register: RegisterConnection,
    wanted: Filter,
    in_full: bool,
    start: int = 0,
    stop: int | None = None,
) -> Iterator[AddressDetails]:
    """Those that pass the filter, by id, from number `start` up to `stop`."""
    rows: Iterator[Address] = filter(wanted.passes_row, _candidates(register, wanted))
    if not (wanted.entrances or wanted.needs_details or wanted.statuses):
        return passing(register, wanted, islice(rows, start, stop), in_full)
    return islice(passing(register, wanted, rows, in_full), start, stop)


def by_id(
    register: RegisterConnection, wanted: Filter, id_: str, in_full: bool
) -> AddressDetails | None:
    """The one with this id, if it passes the filter.

    This is the commonest request of all, so a live one is fetched without building the filter's
    query.
    """
    query = _OF_ENTRANCE if wanted.entrances else "SELECT * FROM addresses WHERE id = ?"
    rows = _as_wanted(wanted, register.store.execute(query, [id_]).fetchall())
    found = next(passing(register, wanted, filter(wanted.passes_row, rows), in_full), None)
    return found or next(listed(register, wanted, in_full), None)


def passing(
    register: RegisterConnection, wanted: Filter, rows: Iterable[Address], in_full: bool
) -> Iterator[AddressDetails]:
    """Those of the rows, which have passed `passes_row`, whose details pass too."""
    in_full = in_full or wanted.needs_details
    found = with_details(register, rows, entrances=wanted.entrances, in_full=in_full)
    return filter(wanted.passes_details, found)


def with_details(
    register: RegisterConnection, addresses: Iterable[Address], *, entrances: bool, in_full: bool
) -> Iterator[AddressDetails]:
    """Look up the details of dwellings, or of `entrances`, a page at a time.

    Unless `in_full`, they get only their status and their road's short name.
    """
    rest, reader = iter(addresses), register.reader
    unknown, undated = EntranceDetails(), Dates()
    short_names: dict[Any, str | None] = {}

    def short_name(a: Address) -> str | None:
        if a.street not in reader.abbreviated:
            return a.street
        road = a.street, a.municipality_code, a.road_code
        return cached(short_names, road, lambda: reader.short_name(a.access_id))

    size = 20  # small at first, since most callers want one page
    while some := list(islice(rest, size)):
        size = _PER_QUERY
        ids = {address.access_id for address in some}
        found = reader.entrances(ids) if in_full else {}
        statuses = reader.entrance_statuses(ids) if entrances and not in_full else {}
        own = reader.address_dates([a.id for a in some]) if in_full and not entrances else {}
        for address in some:
            if in_full:
                entrance = found.get(address.access_id, unknown)
            else:
                entrance = EntranceDetails(statuses.get(address.access_id), short_name(address))
            status = (entrances and entrance.status) or FROM_WORD[address.status]
            yield AddressDetails(address, status, entrance, own.get(address.id, undated))


def area_of(register: RegisterConnection, wanted: Filter) -> Area:
    """Where a search need look. It may be wider than the filter."""
    columns, places = wanted.columns, None
    if (
        wanted.shapes
        or wanted.boxes
        or wanted.references
        or {"id", "access_id", "street", "road_code"} & {*columns}
    ):
        rows = list(islice(_candidates(register, wanted, in_order=False), _FEW + 1))
        places = {(a.street, a.postcode) for a in rows} if len(rows) <= _FEW else None
    codes = ([*filter(None, columns.get(name, ()))] for name in ("municipality_code", "postcode"))
    return Area(next(codes), next(codes), places)


def nearest(
    register: RegisterConnection, wanted: Filter, point: Point, in_full: bool
) -> AddressDetails | None:
    """The entrance nearest to a point in EPSG:25832, however far. The filter may not narrow."""
    lon, lat = to_degrees(*point)
    store, enough = register.store, math.inf
    close: list[Address] = []

    def passing_entrance(id_: str) -> Address | None:
        row = store.execute(_OF_ENTRANCE, [id_]).fetchone()
        entrance = row and as_entrance(Address._make(row))
        return entrance if entrance and wanted.passes_row(entrance) else None

    def first_on_each_spot(cell: Cell) -> list[str]:
        entrances = filter(None, map(passing_entrance, sorted(piled(store, cell), reverse=True)))
        return list({(each.x, each.y): each.id for each in entrances}.values())

    def thinned(_: object, cell: Cell) -> list[str]:
        """Of those on one spot the lowest id wins, so the rest need be read only once."""
        key = piled, cell, wanted.with_incomplete
        return register.cached(key, lambda: first_on_each_spot(cell))

    around = entrances_around(
        store, lat, lon, lambda: enough, piled if wanted.by_road_point else thinned
    )
    for metres, id_ in around:
        if wanted.by_road_point and len(close) > _FEW // 10:
            break
        if entrance := passing_entrance(id_):
            close.append(entrance)
            enough = min(enough, with_margin(metres) + ROAD_POINT_REACH * wanted.by_road_point)

    def distance(to: Address | PointDetails) -> float:
        return math.inf if to.x is None or to.y is None else math.dist(point, (to.x, to.y))

    close.sort(key=lambda entrance: (distance(entrance), entrance.id))
    if not wanted.by_road_point:
        return next(with_details(register, close[:1], entrances=True, in_full=in_full), None)
    found = with_details(register, close, entrances=True, in_full=True)
    return min(found, key=lambda each: distance(each.entrance.road_point), default=None)


def _candidates(
    register: RegisterConnection, wanted: Filter, in_order: bool = True
) -> Iterator[Address]:
    """The rows that an index finds for the filter. They include all that pass it."""
    key = "access_id" if wanted.entrances else "id"
    sources: list[Iterator[Address]] = []
    columns = {key if name == "id" else name: values for name, values in wanted.columns.items()}
    where, parameters, lead = _narrowed(register, wanted, columns)
    # With a +, SQLite sorts what the filter's index gives, and does not walk all the ids.
    by = f"+{key}" if lead and not (wanted.entrances and lead == key) else key
    order = f"{'GROUP' if wanted.entrances else 'ORDER'} BY {by}" if in_order else ""
    for table in ("addresses", BARE) if wanted.entrances else ("addresses",):
        sql = f"SELECT {key}, * FROM {table} WHERE {by} > ?1 AND {where} {order}"
        sources.append(_as_wanted(wanted, (row for _, *row in register.scan(sql, parameters))))
    if wanted.with_retired and in_order:
        sources.append(retired(register, wanted.entrances, columns))
    if len(sources) == 1:
        return sources[0]
    return _each_once(heapq.merge(*sources, key=lambda address: address.id))


def retired(
    register: RegisterConnection, entrances: bool, columns: Mapping[str, Sequence[str | None]]
) -> Iterator[Address]:
    """The retired and abandoned dwellings or entrances whose `columns` have the given values.

    They are not in `addresses`, so the source's join is run on them with a live status.
    """
    origin = register.reader.origin
    table, code = origin.entrances if entrances else origin.root, origin.status_codes
    gone = f"h.status IN ({code[Status.RETIRED]}, {code[Status.ABANDONED]})"
    live = f"{code[Status.CURRENT]}, {code[Status.PROVISIONAL]}"
    status = f"iif(h.status = {code[Status.RETIRED]}, {live})"
    if entrances:
        select = origin.as_addresses.format(status=status)
    else:
        needs = origin.inputs[table]
        others = [name for name in needs.found_by + needs.reads if name != "status"]
        select = f"SELECT {', '.join(others)}, {status} AS status"
    root = register.reader.fit(f"({select} FROM {table} AS h WHERE {gone})")
    join = origin.select("1", lambda name: root if name == origin.root else quote(name))
    parameters: list[Any] = []
    narrowing = (name for name in columns if name not in ("floor", "door", "locality"))
    where = " AND ".join(["id > ?1", *(_among(n, columns[n], parameters) for n in narrowing)])
    sql = f"WITH t ({', '.join(JOINED)}) AS ({join}) SELECT * FROM t WHERE {where} ORDER BY +id"
    rows = register.scan(sql, parameters)
    while page := list(islice(rows, 100)):
        for address in finish(page):
            yield address._replace(status="retired" if address.status == "current" else "abandoned")


def _narrowed(
    register: RegisterConnection, wanted: Filter, columns: Mapping[str, Sequence[str | None]]
) -> tuple[str, list[Any], str]:
    """A condition with its parameters from `?2`, and the indexed column that leads it, if any."""
    parameters: list[Any] = []

    def first_of(leads: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
        return next((lead for lead in leads if set(lead) <= columns.keys()), ())

    lead, broad, entrances = first_of(_LEADS), first_of(_BROAD_LEADS), None
    if not lead and wanted.references:
        name, ids = next(iter(wanted.references.items()))
        entrances, parameters = register.reader.entrances_with(name, "?2"), [as_json(ids)]
    elif not lead and (boxes := [*wanted.boxes, *(shape.box for shape in wanted.shapes)]):
        x1, y1, x2, y2 = box = min(boxes, key=lambda box: box[2] - box[0])
        if not broad or max(x2 - x1, y2 - y1) < _SMALL_SHAPE:
            in_box = IN_BOX.replace("?", "?{}").format(2, 3, 4, 5)
            entrances = f"SELECT access_id FROM address_entrances WHERE {in_box}"
            parameters = [*in_degrees(box, ROAD_POINT_REACH if wanted.by_road_point else 1)]
    lead = lead or (() if entrances else broad)
    conditions = [f"access_id IN ({entrances})" if entrances else "1"]
    for name, values in columns.items():
        is_indexed = name in lead or (name == "number" and lead == _LEADS[2])
        conditions.append(_among(name if is_indexed else f"+{name}", values, parameters))
    return " AND ".join(conditions), parameters, "access_id" if entrances else "".join(lead[:1])


def _among(column: str, values: Sequence[str | None], parameters: list[Any]) -> str:
    mark = f"?{len(parameters) + 2}"
    if len(values) == 1:
        parameters.append(values[0])
        return f"{column} IS {mark}"
    parameters.append(as_json(values))
    among = f"{column} IN (SELECT value FROM json_each({mark}))"
    return f"({among} OR {column} IS NULL)" if None in values else among


def _as_wanted(wanted: Filter, rows: Iterable[Any]) -> Iterator[Address]:
    addresses = map(Address._make, rows)
    return map(as_entrance, addresses) if wanted.entrances else addresses


def _each_once(addresses: Iterable[Address]) -> Iterator[Address]:
    last = None
    for address in addresses:
        if address.id != last:
            yield address
        last = address.id
