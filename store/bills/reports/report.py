"""Cost and usage by month, and what a bookkeeper should look at: gaps, overlaps and spikes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from statistics import median, median_low
from typing import Any

import msgspec
from msgspec import Struct

from store.bills import queries, spending
from store.bills.numbers import comparable, comparable_sql
from store.sqlite.connection import Database

SLACK_DAYS = 3  # meters are not read at weekends, so periods may be this far apart
SPIKE = 2  # times the usual
_NEIGHBOURS = 6
_FEWEST_NEIGHBOURS = 3
_DAY = timedelta(days=1)


class Selection(Struct, frozen=True):
    """The bills to report on. What is None does not narrow them."""

    supplier: str | None = None
    account: str | None = None
    since: str | None = None
    """The first month, like 2026-01."""
    until: str | None = None

    def has(self, first: date, last: date) -> bool:
        """Whether any of these days is in its months."""
        return str(last) >= (self.since or "") and str(first)[:7] <= (self.until or "9999")


def read_month(text: str, *, last: bool) -> str | None:
    """A typed month as Selection has it. A year alone means its first month, or its `last`."""
    found = re.fullmatch(r"([12][0-9]{3})(?:[-/.](0?[1-9]|1[0-2]))?", text.strip())
    return f"{found[1]}-{found[2] or (12 if last else 1):0>2}" if found else None


class Month(Struct):
    """An account's sums for a month. Each currency and unit has a row of its own."""

    supplier_code: str | None
    account_number: str | None
    month: str | None
    currency: str | None
    usage_unit: str | None
    supplier_name: str | None
    bills: int
    cost_cents: int
    """After credit notes."""
    credited_cents: int
    prepaid_cents: int
    usage: float | None
    price: float | None
    """For each unit used, in whole money."""


class Gap(Struct, frozen=True):
    """Days that no bill covers, between two bills."""

    supplier_code: str | None
    account_number: str | None
    meter: str | None
    start: date
    end: date


class Overlap(Struct):
    """Days that two bills charge for."""

    supplier_code: str | None
    account_number: str | None
    bill_ids: tuple[str, str]
    start: date
    end: date


class Spike(Struct):
    """A bill whose cost or usage for a day is far above the usual."""

    supplier_code: str | None
    account_number: str | None
    bill_id: str
    month: str
    measure: str
    """`cost` or `usage`."""
    times_usual: float


class Waiting(Struct):
    """A bill under review, which is in no sum."""

    supplier_code: str | None
    account_number: str | None
    bill_id: str
    month: str | None
    currency: str | None
    supplier_name: str | None
    cost_cents: int | None
    problems: list[str]


class Report(Struct):
    """What `spejl report --json` prints."""

    months: list[Month]
    gaps: list[Gap]
    overlaps: list[Overlap]
    spikes: list[Spike]
    review: list[Waiting]


class _Bill(Struct, array_like=True, gc=False):
    supplier: str | None
    account: str | None
    id: str
    start: date | None
    end: date
    meter: str | None
    currency: str | None
    unit: str | None
    cost: int
    usage: float | None
    settles: int
    counts: int


_ALL = Selection()
# A credit note that cancels nothing may be all that covers its period.
_IS_DEBT = """status != 'replaced' AND role IS NOT 'reminder'
    AND coalesce(related ->> 'cancels', related ->> 'cancelled_by') IS NULL
    AND (charged_cents >= 0 OR period_start IS NOT NULL)"""


def report(store: Database, selection: Selection = _ALL) -> Report:
    """Add up the selected bills by month, and find their gaps, overlaps and spikes."""
    with store.read():
        found = Report(months(store, selection), [], [], [], awaiting_review(store, selection))
        accounts = _accounts(store, selection)
    for debts in accounts:
        meters = _by_meter(debts)
        gaps = _gaps(debts, None)
        for meter, own in meters.items():
            if meter and len(meters) > 1:
                gaps = _gaps(_in_order(own + meters.get(None, [])), meter) | gaps
            found.spikes += (s for s, day in _spikes(own) if selection.has(day, day))
        found.gaps += (gaps[days] for days in sorted(gaps) if selection.has(*days))
        found.overlaps += (o for o in _overlaps(debts) if selection.has(o.start, o.end))
    return found


def months(store: Database, selection: Selection = _ALL) -> list[Month]:
    rows = _select(
        store,
        selection,
        f"""SELECT supplier_code, min(account_number), month, currency, min(usage_unit),
            max(supplier_name), count(*), sum(cost), sum(min(cost, 0)),
            coalesce(sum(prepaid_cents), 0), round(sum(usage), 6),
            round(sum(paid) / 100.0 / nullif(max(sum(usage), 0), 0), 4)
        FROM (
            SELECT supplier_code, account_number, currency, usage_unit, supplier_name,
                {spending.USAGE} AS usage, prepaid_cents,
                iif(usage IS NULL, 0, {spending.PAID_FOR_USAGE}) AS paid,
                substr({spending.DAY}, 1, 7) AS month, {spending.COST} AS cost
            FROM bills WHERE status = 'parsed' AND {{in_months}}
        ) GROUP BY 1, {comparable_sql("account_number")}, 3, 4, lower(usage_unit)""",
    )
    return [Month(*row) for row in rows]


def awaiting_review(store: Database, selection: Selection = _ALL) -> list[Waiting]:
    rows = _select(
        store,
        selection,
        f"""SELECT supplier_code, account_number, id, substr({spending.DAY}, 1, 7), currency,
            supplier_name, nullif({spending.COST}, 0), problems
        FROM bills WHERE status = 'review' AND {{in_months}} ORDER BY 1, 2, 4, 3""",
    )
    return [Waiting(*values) for values in ((*r[:-1], msgspec.json.decode(r[-1])) for r in rows)]


def _select(store: Database, selection: Selection, query: str) -> list[Any]:
    if not store.exists("bills"):
        return []
    month = f"substr({spending.DAY}, 1, 7)"
    of_account = {
        "supplier_code = :supplier": selection.supplier,
        f"{queries.ACCOUNT_OR_METER} = :account": selection.account,
    }
    in_months = {f"{month} >= :since": selection.since, f"{month} <= :until": selection.until}
    for name, terms in ("{of_account}", of_account), ("{in_months}", of_account | in_months):
        query = query.replace(name, " AND ".join(t for t, value in terms.items() if value) or "1")
    values = msgspec.structs.asdict(selection) | {"account": comparable(selection.account)}
    return store.connection.execute(query, values).fetchall()


def _accounts(store: Database, selection: Selection) -> list[list[_Bill]]:
    """Each account's bills from all months, since what is usual shows only beside the others."""
    rows = _select(
        store,
        selection,
        f"""SELECT supplier_code, account_number, id, period_start, {spending.DAY},
            coalesce(metering_point, meter_number), currency, lower(usage_unit), {spending.COST},
            {spending.USAGE}, coalesce(prepaid_cents > 0 OR related ->> 'settles' IS NOT NULL, 0),
            status = 'parsed'
        FROM bills WHERE {spending.DAY} IS NOT NULL AND {_IS_DEBT} AND {{of_account}}""",
    )
    accounts = defaultdict(list)
    for bill in msgspec.convert(rows, list[_Bill]):
        accounts[bill.supplier or "", comparable(bill.account) or ""].append(bill)
    return [_in_order(accounts[key]) for key in sorted(accounts)]


def _in_order(bills: list[_Bill]) -> list[_Bill]:
    return sorted(bills, key=lambda bill: (bill.start or bill.end, bill.end, bill.id))


def _by_meter(bills: list[_Bill]) -> dict[str | None, list[_Bill]]:
    meters = defaultdict(list)
    for bill in bills:
        meters[bill.meter].append(bill)
    return meters


def _gaps(bills: list[_Bill], meter: str | None) -> dict[tuple[date, date], Gap]:
    """The gaps between bills. One under review is not missing, so it fills its period too."""
    periods = [(bill.start, bill.end) for bill in bills if bill.start]
    missing = _between(periods) if 2 * len(periods) > len(bills) else _out_of_rhythm(bills)
    return {days: Gap(bills[0].supplier, bills[0].account, meter, *days) for days in missing}


def _between(periods: list[tuple[date, date]]) -> Iterator[tuple[date, date]]:
    covered = periods[0][1]
    for start, end in periods:
        if (start - covered).days - 1 > SLACK_DAYS:
            yield covered + _DAY, start - _DAY
        covered = max(covered, end)


def _out_of_rhythm(bills: list[_Bill]) -> Iterator[tuple[date, date]]:
    """The turns that bills with no period have skipped, if they come monthly or more seldom."""
    pairs = list(pairwise(sorted({bill.end for bill in bills})))
    steps = [(later - earlier).days for earlier, later in pairs]
    if len(steps) < 2 or (usual := median_low(steps)) < 27:
        return
    if all(abs(step / usual - max(1, round(step / usual))) < 0.25 for step in steps):
        for (earlier, later), step in zip(pairs, steps, strict=True):
            if (count := round(step / usual)) > 1:
                yield earlier + _DAY, later - timedelta(days=round(step / count))


def _overlaps(bills: list[_Bill]) -> Iterator[Overlap]:
    """The days that are billed twice, other than by a settlement or where two periods meet."""
    furthest: dict[str | None, dict[tuple[str | None, int], _Bill]] = defaultdict(dict)
    for bill in bills:
        if not bill.start or bill.cost <= 0:
            continue
        own = furthest[bill.meter]
        rivals = [own, furthest[None]] if bill.meter else furthest.values()
        for other in (other for each in rivals for other in each.values()):
            is_alike = bill.unit == other.unit or not (bill.unit and other.unit)
            if bill.start < other.end and is_alike and bill.settles == other.settles:
                end = min(bill.end, other.end)
                yield Overlap(bill.supplier, bill.account, (other.id, bill.id), bill.start, end)
                break
        if bill.end >= own.get((bill.unit, bill.settles), bill).end:
            own[bill.unit, bill.settles] = bill


def _spikes(bills: list[_Bill]) -> Iterator[tuple[Spike, date]]:
    series = defaultdict(list)
    for bill in bills:
        if bill.counts and bill.cost > 0:
            series[bill.currency, bill.unit, bool(bill.start)].append(bill)
    for alike in series.values():
        days = [max((bill.end - (bill.start or bill.end)).days, 1) for bill in alike]
        costs = [bill.cost / n for bill, n in zip(alike, days, strict=True)]
        usages = [(bill.usage or 0) / n for bill, n in zip(alike, days, strict=True)]
        for measure, rates in ("cost", costs), ("usage", usages):
            for bill, times in _far_above(alike, rates):
                month = str(bill.end)[:7]
                yield Spike(bill.supplier, bill.account, bill.id, month, measure, times), bill.end


def _far_above(bills: list[_Bill], rates: list[float]) -> Iterator[tuple[_Bill, float]]:
    """The bills whose rate is far above that of their neighbours, and of a year before."""
    if len(rates) <= _FEWEST_NEIGHBOURS:
        return
    floor = SPIKE * min(rates)
    by_month = {(b.end.year, b.end.month): rate for b, rate in zip(bills, rates, strict=True)}
    for n, (bill, rate) in enumerate(zip(bills, rates, strict=True)):
        if rate > floor:
            first = max(0, min(n - _NEIGHBOURS // 2, len(rates) - _NEIGHBOURS - 1))
            usual = median(rates[first:n] + rates[n + 1 : first + _NEIGHBOURS + 1])
            last_year = by_month.get((bill.end.year - 1, bill.end.month), 0)
            if usual > 0 and rate >= SPIKE * usual and rate > 1.5 * last_year:
                yield bill, round(rate / usual, 1)
