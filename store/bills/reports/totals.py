"""What chosen bills add up to: by currency and unit, and by address and building."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from store.addresses.rows import addresses_by_id
from store.bills import spending
from store.bills.reports.browsing import BillSearch, chosen
from store.sqlite.connection import Database
from store.tables import Row, as_json

_BUILDINGS = "address_buildings"
_FIRST_OUTBUILDING = 900  # BBR's codes of use from here on are garages, sheds and the like


class Usage(Struct):
    """The bills with usage in one unit."""

    unit: str
    usage: float
    cost_cents: int
    price: float | None
    """For each unit, in whole money, with fees and tax."""
    per_m2: float | None = None


class Total(Struct):
    """The bills in one currency. Currencies are never added together, and nor are units."""

    currency: str | None
    bills: int = 0
    cost_cents: int = 0
    usages: list[Usage] = []
    cost_per_m2: float | None = None


class Place(Struct):
    """An address or a building, and its bills."""

    label: str | None
    """None for the bills that name no address."""
    address_ids: list[str]
    area: float | None
    """In m², from BBR."""
    totals: list[Total]


class ByAddress(Struct):
    """What `spejl report --by address --json` prints."""

    addresses: list[Place]
    buildings: list[Place]
    """The same, with the dwellings behind one entrance added up."""


def totals(store: Database, search: BillSearch) -> list[Total]:
    """The sums of the chosen bills that count."""
    return _added_up(_sums(store, search, "NULL"))


def by_address(store: Database, search: BillSearch) -> ByAddress:
    """The same for each address. One that is not in the register goes by its printed text."""
    sums = defaultdict(list)
    with store.read():
        for row in _sums(store, search, "coalesce(address_id, lower(service_address))"):
            sums[row["place"]].append(row)
        addresses = addresses_by_id(store, [id_ for id_ in sums if id_])
        areas = _areas(store, list(addresses))
    entrances = defaultdict(list)
    for key in sums:
        entrances[addresses[key]["access_id"] if key in addresses else key].append(key)

    def place(keys: list[str], label: str | None) -> Place:
        area = _area([areas.get(key, []) for key in keys])
        found = _added_up((row for key in keys for row in sums[key]), area)
        return Place(label, [key for key in keys if key in addresses], area, found)

    def label(key: str, *, of_entrance: bool) -> str | None:
        if not (row := addresses.get(key)):
            return str(sums[key][0]["text"]) if key else None
        entrance = f"{row['street']} {row['number']}, {row['postcode']} {row['city']}"
        return entrance if of_entrance else row["label"]

    found = (
        [place([key], label(key, of_entrance=False)) for key in sums],
        [place(keys, label(keys[0], of_entrance=True)) for keys in entrances.values()],
    )
    return ByAddress(*(sorted(each, key=lambda p: (not p.label, p.label)) for each in found))


def _sums(store: Database, search: BillSearch, place: str) -> list[Row]:
    if not (bills := chosen(store, search)):
        return []
    text = "NULL" if place == "NULL" else "service_address"
    query = f"""SELECT {place} AS place, min({text}) AS text, currency,
            iif(usage IS NULL, NULL, usage_unit) AS unit, count(*) AS bills,
            sum({spending.COST}) AS cost, sum({spending.USAGE}) AS usage,
            sum({spending.PAID_FOR_USAGE}) AS paid
        FROM {bills.source} WHERE status = 'parsed' AND {bills.where}
        GROUP BY 1, currency, unit"""
    return list(store.rows(query, bills.values))


def _added_up(sums: Iterable[Row], area: float | None = None) -> list[Total]:
    by_currency: dict[str | None, Total] = {}
    by_unit: dict[tuple[str | None, str], list[Row]] = defaultdict(list)
    for row in sums:
        total = by_currency.setdefault(row["currency"], Total(row["currency"]))
        total.bills += row["bills"]
        total.cost_cents += row["cost"]
        total.cost_per_m2 = _ratio(total.cost_cents / 100, area, 2)
        if row["unit"]:
            by_unit[row["currency"], row["unit"].lower()].append(row)
    for (currency, _), rows in by_unit.items():
        usage, cost, paid = (sum(row[name] for row in rows) for name in ("usage", "cost", "paid"))
        price, per_m2 = _ratio(paid / 100, usage, 4), _ratio(usage, area, 4)
        each = Usage(rows[0]["unit"], round(usage, 6), cost, price, per_m2)
        by_currency[currency].usages.append(each)
    return sorted(by_currency.values(), key=lambda total: total.currency or "")


def _ratio(amount: float, divisor: float | None, decimals: int) -> float | None:
    return round(amount / divisor, decimals) if divisor and divisor > 0 else None


def _areas(store: Database, ids: list[str]) -> dict[str, list[Row]]:
    """By address, its buildings and its units in them."""
    found = defaultdict(list)
    query = f"""SELECT b.*, coalesce(a.floor, a.door) IS NOT NULL AS is_dwelling
        FROM json_each(?) CROSS JOIN {_BUILDINGS} AS b ON b.id = value
        JOIN addresses AS a ON a.id = b.id
        WHERE CAST(ifnull(use_code, 0) AS INTEGER) < {_FIRST_OUTBUILDING}"""
    if store.exists("bbr_bygning") and store.exists(_BUILDINGS):
        for row in store.rows(query, [as_json(ids)]):
            found[row["id"]].append(row)
    return found


def _area(addresses: list[list[Row]]) -> float | None:
    """The floor area of some addresses, or None if BBR lacks that of any.

    An address has the area of its units. One with no unit, floor or door has its whole buildings.
    """
    units: dict[str, Any] = {}
    wholes: dict[str, Any] = {}
    for rows in addresses:
        own = {row["unit_id"]: row for row in rows if row["unit_area"]}
        whole = {r["building_id"]: r for r in rows if r["building_area"] and not r["is_dwelling"]}
        if not (own or whole):
            return None
        units, wholes = units | own, wholes if own else wholes | whole
    rest = (row["unit_area"] for row in units.values() if row["building_id"] not in wholes)
    return float(sum(rest) + sum(row["building_area"] for row in wholes.values()))
