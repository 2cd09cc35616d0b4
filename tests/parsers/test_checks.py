from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from parsers.checks import check_result
from parsers.document import Document
from parsers.result import Bill, LineItem, Result

GOOD = Bill(
    account_number="555010/555020",
    bill_number="H55500123",
    period_start=date(2026, 1, 1),
    period_end=date(2026, 1, 31),
    bill_date=date(2026, 2, 3),
    due_date=date(2026, 3, 1),
    currency="USD",
    previous_balance=Decimal("30.00"),
    payments=Decimal("-20.00"),
    current_charges=Decimal("5.00"),
    amount_due=Decimal("15.00"),
    line_items=[LineItem("Gas", Decimal("5.00"))],
)


def check(metadata=None, **changes):
    result = Result("HES", "parsed", bills=[replace(GOOD, **changes)])
    return check_result(result, Document("HES", metadata=metadata or {}))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"bill_date": date(2025, 11, 15), "due_date": date(2025, 12, 1)},
        {"payments": None, "amount_due": Decimal("99.00")},
        {"payments": Decimal("-80.00"), "amount_due": Decimal("0.00")},
        {"amount_due": None, "due_date": None, "line_items": []},
        {"currency": "DKK", "line_items": [LineItem("El", Decimal("5.01"))]},
    ],
)
def test_what_passes(changes):
    assert check(**changes).status == "parsed"


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"line_items": [LineItem("Gas", Decimal("5.01"))]}, "line_items: do not add up"),
        ({"amount_due": Decimal("0.00")}, "amount_due: the balances do not add up"),
        ({"balance_forward": Decimal("11.00")}, "balance_forward: not the previous balance"),
        ({"due_date": date(2026, 2, 2)}, "dates out of order: bill_date is after due_date"),
        ({"period_start": date(2026, 2, 1)}, "dates out of order: period_start is after"),
        ({"bill_date": date(2020, 2, 3)}, "dates out of order: the period is over a year after"),
        ({"bill_date": None}, "bill_date: missing"),
        ({"period_end": None}, "period_end: missing"),
        ({"due_date": date(9026, 3, 1)}, "due_date: the year is out of range"),
        ({"amount_due": None, "current_charges": None}, "amount_due and current_charges"),
        ({"supplier_code": "NGE"}, "supplier_code: the bill is from NGE, not from HES"),
    ],
)
def test_what_needs_review(changes, problem):
    result = check(**changes)
    assert (result.status, result.bills[0].status) == ("review", "review")
    assert result.problems[0].startswith(problem)
    assert check_result(result, Document("HES")) == result


@pytest.mark.parametrize("amount", ["5.001", "1E+10", "-1E+999999999", "NaN", "sNaN", "Infinity"])
def test_an_amount_that_is_not_storable_as_cents_is_taken_out(amount):
    amount = Decimal(amount)
    bill = check(amount_due=amount, line_items=[LineItem("Gas", amount)]).bills[0]
    assert (bill.amount_due, bill.line_items, bill.status) == (None, [], "review")


@pytest.mark.parametrize(
    ("metadata", "status"),
    [
        ({"accountNumber": "555010"}, "parsed"),
        ({"accountNumber": 555020}, "parsed"),
        ({"accountNumber": "555010-555020", "billNumber": "h55500123"}, "parsed"),
        ({"billNumber": "ab" * 16, "billDate": "2026-02-03 00:00:00 +00:00"}, "parsed"),
        ({"accountNumber": "5550"}, "review"),
        ({"billNumber": "H55500124"}, "review"),
        ({"toDate": "2026 01 30"}, "review"),
        ({"billDate": "yesterday"}, "review"),
    ],
)
def test_metadata(metadata, status):
    result = check(metadata)
    assert result.status == status
    assert replace(result.bills[0], status="parsed", problems=[], supplier_code=None) == GOOD


def test_no_bills_is_a_failure():
    result = check_result(Result("HES", "parsed"), Document())
    assert (result.status, result.problems) == ("failed", ["the pages hold no bill"])
