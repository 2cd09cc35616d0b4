"""Finding the bills that charge again for what an earlier bill of the account has charged for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from store.bills.queries import FURTHER, Charge, comparable

PROBLEM = "may be issued twice: the same account and period are billed in "


def repeats(account: Iterable[Charge]) -> dict[str, str]:
    """The problem of each such bill, by its id. The order of arrival plays no part."""
    debts = []
    credits: dict[int, list[Charge]] = defaultdict(list)
    for bill in sorted(account, key=_order_of_issue):
        if (cents := _cents(bill)) > 0 and bill.period_end:
            debts.append(bill)
        # A credit note under review is left out of sums, so it makes up for nothing.
        elif cents < 0 and bill.status == "parsed":
            credits[-cents].append(bill)

    def use_credit_for(bill: Charge) -> bool:
        if not credits:
            return False
        unused = credits.get(_cents(bill), [])
        if credit := next((credit for credit in unused if _cancels(credit, bill)), None):
            unused.remove(credit)
        return credit is not None

    problems = {}
    counted = _Counted()
    for bill in debts:
        while (first := counted.rival_of(bill)) and use_credit_for(first):
            counted.remove(first)
        if not first:
            counted.add(bill)
        elif not use_credit_for(bill):
            problems[bill.id] = PROBLEM + first.id
    return problems


class _Counted:
    """The bills that count so far, by meter, since one account may have thousands of meters."""

    def __init__(self) -> None:
        self._by_period: dict[str | None, dict[str | None, list[Charge]]] = defaultdict(dict)
        self._by_number: dict[str | None, dict[str | None, list[Charge]]] = defaultdict(dict)

    def add(self, bill: Charge) -> None:
        for bills in self._lists(bill):
            bills.append(bill)

    def remove(self, bill: Charge) -> None:
        for bills in self._lists(bill):
            bills.remove(bill)

    def rival_of(self, bill: Charge) -> Charge | None:
        for other in _of_meter(self._by_period[bill.period_end], bill):
            # A settlement covers the same period as the bill on account that it deducts.
            is_alike = _same_unit(bill, other) and bool(
                other.prepaid_cents or not bill.prepaid_cents
            )
            if _agree(bill.period_start, other.period_start) and is_alike:
                return other
        # A bill whose period was corrected keeps its number, but has become a second row.
        for other in _of_meter(self._by_number[_number(bill)], bill):
            if _overlap(bill, other) and _same_unit(bill, other):
                return other
        return None

    def _lists(self, bill: Charge) -> Iterator[list[Charge]]:
        yield self._by_period[bill.period_end].setdefault(_meter(bill), [])
        yield self._by_number[_number(bill)].setdefault(_meter(bill), [])


def _of_meter(by_meter: dict[str | None, list[Charge]], bill: Charge) -> Iterable[Charge]:
    if meter := _meter(bill):
        return [*by_meter.get(meter, ()), *by_meter.get(None, ())]
    return chain.from_iterable(by_meter.values())


def _order_of_issue(bill: Charge) -> tuple[str | int, ...]:
    """By date, undated bills last, and within a day by number: 9 before 10."""
    number, period = _number(bill), (bill.period_end or "", bill.period_start or "")
    return bill.bill_date or "9999", len(number), number, *period, bill.id


def _number(bill: Charge) -> str:
    return bill.id.partition(FURTHER)[0]


def _cents(bill: Charge) -> int:
    cents = bill.current_charges_cents
    return (bill.amount_due_cents or 0) if cents is None else cents


def _meter(bill: Charge) -> str | None:
    return comparable(bill.meter_number or bill.metering_point)


def _cancels(credit: Charge, bill: Charge) -> bool:
    return (
        _agree(credit.period_start, bill.period_start)
        and _agree(credit.period_end, bill.period_end)
        and _agree(_meter(credit), _meter(bill))
        and _agree(credit.currency, bill.currency)
        and _same_unit(credit, bill)
    )


def _overlap(one: Charge, other: Charge) -> bool:
    """A period often starts on the day on which the last one ended, and that is no overlap."""
    starts = one.period_start or "9999", other.period_start or "9999"
    return max(starts) < min(one.period_end or "", other.period_end or "")


def _same_unit(one: Charge, other: Charge) -> bool:
    return _agree(one.usage_unit, other.usage_unit)


def _agree(one: str | None, other: str | None) -> bool:
    """What only one of two bills prints does not tell them apart."""
    return not (one and other) or one.lower() == other.lower()
