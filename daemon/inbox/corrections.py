"""A person's corrections as they are typed: read, and checked like a parser's values."""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import date
from decimal import Decimal
from difflib import get_close_matches

import msgspec

from parsers import payments
from parsers.checks import dates_out_of_order, unusable_values
from parsers.document import plain_text
from parsers.result import DATE_FIELDS, MONEY_FIELDS, Bill
from parsers.values import read_date, read_number
from store.bills import tables
from store.bills.review import decisions
from store.bills.review.decisions import BillState, WrongFields
from store.projection.derived import Store
from store.tables import Row

FIELDS = {column.removesuffix("_cents"): column for column in tables.FIELDS}
"""Those that can be corrected, with their columns."""

_LONGEST_TEXT = 500
_YES_OR_NO = dict.fromkeys(("yes", "ja", "true", "1"), 1) | dict.fromkeys(
    ("no", "nej", "false", "0"), 0
)
_COST_SOURCES = "current_charges", "account_balance"


def correct(
    store: Store, bill_id: str, typed: Mapping[str, str], who: str, token: str | None = None
) -> BillState:
    """Approve a bill with typed values, where an empty one clears its field.

    Raises WrongFields, which names every wrong one.
    """
    return decisions.correct(store, bill_id, read_all(typed), who, token, checker(typed))


def read_all(typed: Mapping[str, str]) -> Row:
    """Typed values as the columns of `bills` hold them. Raises WrongFields."""
    values, wrong = {}, {}
    for field, text in typed.items():
        try:
            values[FIELDS.get(field, field)] = _read(field, " ".join(plain_text(text).split()))
        except ValueError as error:
            wrong[field] = str(error)
    if wrong:
        raise WrongFields(wrong)
    return values


def checker(typed: Collection[str]) -> Callable[[Row], dict[str, str]]:
    """A check of a bill's dates, which blames only the fields that were typed."""

    def check_dates(bill: Row) -> dict[str, str]:
        dates = msgspec.convert({field: bill[field] for field in DATE_FIELDS}, Bill)
        faults = dates_out_of_order(dates)
        return {field: fault for fields, fault in faults for field in fields if field in typed}

    return check_dates


def cost_note(state: BillState, typed: Collection[str]) -> str | None:
    """What to tell a person who has corrected an amount that the bill's cost does not come from."""
    bill = state.bill or {}
    source = next((name for name in _COST_SOURCES if bill.get(FIELDS[name]) is not None), None)
    follows = bill.get("current_charges_cents") == bill.get("amount_due_cents")
    if "amount_due" in typed and source and source not in typed and not follows:
        return (
            f"The cost comes from {source}, and not from amount_due, so correct that to change it"
        )
    return None


def _read(field: str, text: str) -> str | int | float | None:
    """The value as its column holds it."""
    if field not in FIELDS:
        like = get_close_matches(field, FIELDS, 1)
        hint = f"did you mean {like[0]}?" if like else f"there are {', '.join(FIELDS)}"
        raise ValueError(f"no such field; {hint}")
    if not text:
        return None
    if field in DATE_FIELDS:
        return str(_usable(field, _date(text)))
    if field in MONEY_FIELDS:
        amount = _number(text, is_money=True)
        if field == "payments" and amount > 0:
            raise ValueError("payments are negative")
        _usable(field, amount)
        return int(amount * 100)
    if field == "usage":
        _usable(field, usage := _number(text, is_money=False))
        return float(usage)
    if field in payments.CHECKED:
        return payments.CHECKED[field](text[:_LONGEST_TEXT])
    if field == "direct_debit":
        if (answer := _YES_OR_NO.get(text.lower())) is None:
            raise ValueError("not yes or no")
        return answer
    if field == "currency":
        if not re.fullmatch("[A-Za-z]{3}", text):
            raise ValueError("not a code like DKK")
        return text.upper()
    if len(text) > _LONGEST_TEXT or not text.isprintable():
        raise ValueError(f"not plain text of at most {_LONGEST_TEXT} characters")
    return text


def _usable(field: str, value: date | Decimal) -> date | Decimal:
    for _, fault in unusable_values(msgspec.convert({field: value}, Bill)):
        raise ValueError(fault)
    return value


def _date(text: str) -> date:
    if day := read_date(text):
        return day
    has_two_meanings = read_date(text, day_first=True)
    cause = "either number could be the month" if has_two_meanings else "not a date"
    raise ValueError(f"{cause}; write it like 2026-03-31")


def _number(text: str, *, is_money: bool) -> Decimal:
    """Read a number with a decimal point or a decimal comma, unless it could have either."""
    readings = {n for point in ".," if (n := read_number(text, point)) is not None}
    if len(readings) > 1:
        example = "1234.00 or 1.23" if is_money else "1234 or 1.2340"
        raise ValueError(f"the mark could be for thousands or decimals; write it like {example}")
    if not readings:
        raise ValueError("not a number like 1234.50")
    return readings.pop()
