"""What UBL and CII have in common: how an invoice's figures become a bill."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import pairwise
from typing import TypeVar

from parsers.checks.lines import is_on_account
from parsers.formats.einvoice.tree import Node
from parsers.payments import due_by_terms
from parsers.result import Bill, LineItem, total_of

T = TypeVar("T")
Period = tuple[date | None, date | None]

_CENT = Decimal("0.01")
_WIDE = Context(prec=60, rounding=ROUND_HALF_UP)
_RATE = Context(prec=12)
_CREDIT_NOTES = {"81", "83", "261", "262", "296", "308", "381", "396", "420", "458", "532"}
_PRO_FORMA, _CORRECTION = "325", "384"
_ADVANCES = {"386", "875", "876"}  # a prepayment, and a builder's partial invoices
# What meters count, by UN/ECE's codes. Energy comes first, since heat is also billed by water.
_METERED = {"KWH": "kWh", "MWH": "MWh", "GWH": "GWh", "GV": "GJ", "MTQ": "m3", "NM3": "Nm3"}
_CVR_SCHEMES = "DK:CVR", "0184", "DK:SE", "0198"
_PERSONAL_SCHEMES = "DK:CPR", "9901"
_GSRN = re.compile(r"\d{18}")


@dataclass
class Line:
    item: LineItem
    period: Period = None, None


@dataclass
class Figures:
    """As they are written, so positive on a credit note."""

    type_code: str | None
    total: Decimal | None
    prepaid: Decimal | None
    rounding: Decimal | None
    payable: Decimal | None
    lines: list[Line]
    adjustments: list[LineItem]
    taxes: list[LineItem]
    other_payments: list[Decimal] = field(default_factory=list)
    """Those that are listed, and may or may not be in `prepaid`."""
    duties: Decimal | None = None
    """The part of `taxes` that is not VAT."""
    terms: str | None = None
    """When to pay, in words."""
    instalments: list[tuple[date | None, Decimal]] = field(default_factory=list)
    """The day and amount of each term of payment. They may also be alternatives."""


def complete(bill: Bill, figures: Figures, problems: list[str]) -> Bill:
    """Give a bill that has its names and dates its amounts, lines and usage."""
    total, prepaid, payable = figures.total, figures.prepaid, figures.payable
    if total is None and payable is not None:  # OIOUBL need not state it
        total = payable + (prepaid or 0)
    if figures.type_code == _PRO_FORMA:
        problems.append("a pro forma invoice, which is no debt")
    # Factur-X's smallest profile has no lines, and does not say what was prepaid.
    if figures.lines and total is not None and payable is not None and bill.kind != "statement":
        rest, listed = payable - total + (prepaid or 0), sum(figures.other_payments)
        if all(abs(rest - known) > _CENT for known in (0, figures.rounding or 0, listed, -listed)):
            problems.append("amount_due: not the total less what was prepaid")

    is_credit_note = figures.type_code in _CREDIT_NOTES
    sign = -1 if is_credit_note and (total or 0) >= 0 else 1
    # By the standard this is a charge, but most who write it mean a credit.
    if is_credit_note and sign > 0 and not bill.refers_to:
        problems.append("current_charges: a credit note with negative amounts may be a charge")

    def signed(amount: Decimal | None) -> Decimal | None:
        return None if amount is None else _cents(sign * amount)

    bill.kind = bill.kind or ("credit_note" if is_credit_note else "invoice")
    if is_credit_note or figures.type_code == _CORRECTION:
        bill.role = "credit" if is_credit_note else "correction"
    bill.due_date = bill.due_date or due_by_terms(bill, figures.terms)
    bill.current_charges, bill.amount_due, bill.prepaid = map(signed, (total, payable, prepaid))
    days = {day for day, _ in figures.instalments if day}
    if len(days) > 1 and sum(amount for _, amount in figures.instalments) == bill.amount_due:
        bill.due_date, bill.lacks = min(days), ["later_instalments"]
        first = (amount for day, amount in figures.instalments if day == bill.due_date)
        bill.amount_due = _cents(sum(first, Decimal(0)))
    bill.on_account = bill.current_charges if figures.type_code in _ADVANCES else None
    bill.tax = signed(total_of(figures.taxes)) if figures.taxes else None
    if figures.duties and total is not None:
        bill.net = signed(total - total_of(figures.taxes) + figures.duties)
    if not (bill.period_start or bill.period_end):
        bill.period_start, bill.period_end = span(line.period for line in figures.lines)
    if bill.kind != "statement":
        bill.usage, bill.usage_unit = _usage(figures.lines)
    bill.usage = bill.usage and sign * bill.usage
    bill.line_items = _rows(figures, total)
    for item in bill.line_items:
        item.amount, item.quantity = (
            _cents(sign * item.amount),
            item.quantity and sign * item.quantity,
        )
    if bill.kind == "statement" and total_of(bill.line_items) != bill.current_charges:
        bill.line_items = []
    bill.problems = problems
    return bill


def _cents(amount: Decimal) -> Decimal:
    return _WIDE.plus(amount.quantize(_CENT, context=_WIDE))  # `plus` turns -0 into 0


def _rows(figures: Figures, total: Decimal | None) -> list[LineItem]:
    """With allowances, charges, taxes and rounding, so that they reach the total."""
    if not figures.lines:
        return []
    others = [row for row in (*figures.adjustments, *figures.taxes) if row.amount]
    rows = [*(line.item for line in figures.lines), *others]
    if total is not None:
        lacking = total - total_of(rows)
        # Only OIOUBL 2 and older Peppol round within the total. A line may have four decimals.
        if min(abs(lacking), abs(lacking - (figures.rounding or 0))) <= _CENT and (
            rest := _cents(total) - sum(_cents(row.amount) for row in rows)
        ):
            rows.append(LineItem("Rounding", rest))
    return rows


def line_item(
    name: str | None,
    amount: Decimal | None,
    quantity: Node,
    price: Decimal | None,
    per: Decimal | None,
) -> LineItem:
    """A price is for `per` units. The line's amount is trusted, and not worked out from it."""
    rate = _RATE.divide(price, per) if price and per else price
    return LineItem(name or "", amount or Decimal(0), quantity.number(), unit_of(quantity), rate)


def unit_of(quantity: Node) -> str | None:
    code = quantity.attribute("unitCode")
    return _METERED.get(code, code[:20]) or None


def adjustment(indicator: str | None, reason: str | None, amount: Decimal | None) -> LineItem:
    is_charge = (indicator or "").lower() in ("true", "1")
    amount = amount or Decimal(0)
    return LineItem(
        reason or ("Charge" if is_charge else "Allowance"), amount if is_charge else -amount
    )


def tax_rows(
    total: Decimal | None, parts: Iterable[tuple[str | None, Decimal | None, Decimal | None]]
) -> list[LineItem]:
    """One for each part's name, percentage and amount, or for the total if they do not make it."""
    rows = [
        LineItem(f"{name or 'Tax'}{f' {percent.normalize():f}%' if percent else ''}", amount)
        for name, percent, amount in parts
        if amount is not None
    ]
    return rows if total is None or (rows and total_of(rows) == total) else [LineItem("Tax", total)]


def is_in(currency: str | None, amount: Node) -> bool:
    """A second tax total may be the same tax in another currency."""
    return amount.attribute("currencyID") in ("", currency)


def span(periods: Iterable[Period]) -> Period:
    starts, ends = zip((None, None), *periods, strict=True)
    return min(filter(None, starts), default=None), max(filter(None, ends), default=None)


def only(values: Iterable[T | None]) -> T | None:
    """The value, if all that have one share it."""
    distinct = {value for value in values if value is not None}
    return distinct.pop() if len(distinct) == 1 else None


def _usage(lines: list[Line]) -> tuple[Decimal | None, str | None]:
    """Energy, transport and duty each repeat the same kWh, but periods add up. None if in doubt."""
    units = {line.item.unit for line in lines}
    unit = next((unit for unit in _METERED.values() if unit in units), None)
    quantities: dict[tuple[date, date], set[Decimal]] = defaultdict(set)
    for line in lines:
        is_deduction = line.item.amount < 0 and is_on_account(line.item.description)
        if unit and line.item.unit == unit and line.item.quantity is not None and not is_deduction:
            start, end = line.period
            quantities[start or date.min, end or date.max].add(line.item.quantity)
    periods = sorted(quantities)
    each = [_whole(quantities[period]) for period in periods]
    if not each or len(used := [n for n in each if n is not None]) < len(each):
        return None, None
    if all(earlier[1] <= later[0] for earlier, later in pairwise(periods)):
        return sum(used, Decimal(0)), unit
    usage = used[0] if len(set(used)) == 1 else _whole(used)
    return usage, None if usage is None else unit


def _whole(quantities: Iterable[Decimal]) -> Decimal | None:
    """The only one, or the one that the others are parts of, as day and night are."""
    *parts, largest = sorted(quantities, key=abs)
    return largest if not parts or sum(parts) == largest else None


def is_personal(identifier: Node) -> bool:
    """A person's CPR number must not end up in a log that cannot be erased."""
    return identifier.attribute("schemeID") in _PERSONAL_SCHEMES


def supplier_code(
    vat: Node | None, others: list[Node], country: str | None, name: str | None
) -> str | None:
    """The VAT number, else the CVR number, else another id, else the name."""
    ids = [node for node in (vat, *others) if node and node.get() and not is_personal(node)]
    danish = [node for node in ids if node.attribute("schemeID") in _CVR_SCHEMES]
    chosen = vat if vat in ids else next(iter(danish or ids), None)
    code = (chosen.get() if chosen else name) or ""
    if chosen and code[0].isdigit():
        code = ("DK" if chosen in danish else country or "" if chosen is vat else "") + code
    return re.sub(r"[\W_]", "", code).upper()[:40] or None


def metering_point(references: Iterable[tuple[str | None, str | None]]) -> str | None:
    """Among the ids and type codes of referenced documents. 130 is "the invoiced object"."""
    ids = [(id_, code) for id_, code in references if id_]
    gsrn = only(id_ for id_, _ in ids if _GSRN.fullmatch(id_))
    return gsrn or only(id_ for id_, code in ids if code == "130")


def numbers(references: Iterable[Node]) -> str | None:
    """The numbers of the invoices that a bill names, as `refers_to` has them."""
    return joined(", ", *dict.fromkeys(map(Node.get, references)))


def joined(separator: str, *parts: str | None) -> str | None:
    return separator.join(filter(None, parts)) or None
