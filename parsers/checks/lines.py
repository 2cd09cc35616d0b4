"""What a bill's lines say about the bill: that it is on account, or for several commodities."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from parsers.languages import mention
from parsers.result import Bill, LineItem, total_of

_COMMODITIES = "electricity", "gas", "water", "heat"
_ENERGY, _VOLUME, _GAS = (
    {"kwh", "mwh", "gwh", "gj"},
    {"m3", "m³", "nm3"},
    {"therm", "therms", "ccf"},
)
_METERED_ROW = re.compile(r"(?i)\d ?(kWh|MWh|GJ|N?m[3³]|therms?|CCF)\b.*\d[.,]\d\d\b")
_SUBSTANTIAL = 10  # a commodity with no meter reading must make up one part in this many


@lru_cache(maxsize=10_000)
def is_on_account(description: str) -> bool:
    """Whether a line charges or deducts a payment on account, by its words."""
    return bool(mention("on_account").search(description))


def amount_on_account(bill: Bill) -> Decimal | None:
    """What the lines deduct for payments on account, or else what they charge, with its tax."""
    lines = [item for item in bill.line_items if is_on_account(item.description)]
    if not (amount := total_of([item for item in lines if item.amount < 0] or lines)):
        return None
    total, tax = total_of(bill.line_items), bill.tax
    has_tax_row = bill.kind or any(item.amount == tax for item in bill.line_items)
    if tax and has_tax_row and total != tax:
        amount = amount * total / (total - tax)
    return round(amount, 2)


def is_combined(bill: Bill, text: str) -> bool:
    """Whether it charges for several commodities, so that no one usage goes with its cost.

    With no lines, the rows of its text that have a metered quantity and an amount stand in.
    """
    if bill.line_items:
        return _mixes_units(bill.line_items) or len(_commodities(bill.line_items)) > 1
    rows = ((row, _METERED_ROW.search(row[:200])) for row in text.split("\n"))
    lines = [LineItem(row, Decimal(0), unit=found[1]) for row, found in rows if found]
    return len(_commodities(lines)) > 1


def _mixes_units(lines: list[LineItem]) -> bool:
    """Heat is billed both by energy and by the water that carries it, and so is some gas."""
    units = {item.unit.lower() for item in lines if item.unit}
    if "kwh" not in units:
        return False
    return bool(units & _GAS or (units & _VOLUME and not _commodities(lines) & {"heat", "gas"}))


def _commodities(lines: Iterable[LineItem]) -> set[str]:
    metered, amounts = set(), Counter[str | None]()
    for item in lines:
        commodity = _commodity(item.description)
        amounts[commodity] += abs(int(item.amount))
        if (item.unit or "").lower() in _ENERGY | _VOLUME | _GAS:
            metered.add(commodity)
    large = {name for name, amount in amounts.items() if amount * _SUBSTANTIAL > amounts.total()}
    return {name for name in metered | large if name}


@lru_cache(maxsize=10_000)
def _commodity(description: str) -> str | None:
    """The first one named, since "electricity for heating" is electricity."""
    found = ((mention(name).search(description), name) for name in _COMMODITIES)
    return min(((match.start(), name) for match, name in found if match), default=(0, None))[1]
