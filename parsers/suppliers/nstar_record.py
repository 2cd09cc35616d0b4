"""What NStar's scraper sends: fields that it has already read from a web page, and no text."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from parsers.document import plain_text
from parsers.errors import ParseFailure
from parsers.result import Bill, LineItem, total_of
from parsers.values import read_date, read_number

T = TypeVar("T")
_Value = str | int | None

_UNITS = {"kwh": "kWh", "ccf": "CCF", "therms": "therms"}


class _Use(msgspec.Struct):
    quantity: _Value = None
    units: str | None = None


class _Cost(msgspec.Struct):
    description: str
    value: _Value


class _OtherCosts(msgspec.Struct):
    total: _Value = None
    costs: list[_Cost] | None = None


class _Record(msgspec.Struct, rename="camel"):
    account_number: _Value = None
    bill_number: _Value = None
    meter_number: _Value = None
    bill_date: _Value = None
    from_date: _Value = None
    to_date: _Value = None
    cost_delivery: _Value = None
    cost_supply: _Value = None
    cost_other: _OtherCosts | None = None
    use: _Use | None = None


def read(payload: dict[str, Any]) -> list[Bill]:
    try:
        # Going through builtins turns the decimals of the decoded JSON into strings.
        record = msgspec.convert(msgspec.to_builtins(payload), _Record)
    except msgspec.ValidationError as error:
        raise ParseFailure(f"the NStar record is malformed: {error}") from None
    costs = (record.cost_delivery, record.cost_supply, record.cost_other, record.use)
    if all(cost is None for cost in costs):
        return []

    problems = []

    def field(name: str, value: _Value, reader: Callable[[str], T | None]) -> T | None:
        text = "" if value is None else str(value).strip()
        found = reader(text) if text else None
        if text and found is None:
            problems.append(f"{name}: unreadable or ambiguous in the scraper's record")
        return found

    use = record.use or _Use()
    other = record.cost_other or _OtherCosts()
    bill = Bill(
        account_number=field("account_number", record.account_number, str),
        bill_number=field("bill_number", record.bill_number, str),
        meter_number=field("meter_number", record.meter_number, str),
        bill_date=field("bill_date", record.bill_date, read_date),
        period_start=field("period_start", record.from_date, read_date),
        period_end=field("period_end", record.to_date, read_date),
        currency="USD",
        cost_delivery=field("cost_delivery", record.cost_delivery, read_number),
        cost_supply=field("cost_supply", record.cost_supply, read_number),
        usage=field("usage", use.quantity, read_number),
        usage_unit=_UNITS.get((use.units or "").strip().lower(), use.units),
        line_items=[
            LineItem(plain_text(cost.description).strip(), amount)
            for cost in other.costs or []
            if (amount := field("line_items", cost.value, read_number)) is not None
        ],
    )
    other_total: Decimal | None = field("line_items", other.total, read_number)
    if other_total is not None and other_total != total_of(bill.line_items):
        problems.append("line_items: do not add up to the total of other costs")
    bill.problems = problems
    return [bill]
