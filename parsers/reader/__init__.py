"""The reader that needs no template: any supplier's printed bill, by its labels and its sums.

It fills in its best values. A bill whose cost it cannot prove gets a problem, and so a review.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from parsers import payments
from parsers.checks.titles import has_title, titled
from parsers.document import Document
from parsers.errors import NoBill
from parsers.languages import currency_of
from parsers.reader import dates, parties
from parsers.reader.amounts import Amount
from parsers.reader.lessons import Lesson, best_lesson, learn
from parsers.reader.money import Money, read_money
from parsers.reader.sheet import CURRENCY, CURRENCY_SYMBOLS, Sheet, says
from parsers.reader.usage import unit_of, usage_of
from parsers.result import Bill, LineItem

NAME, VERSION = "reader", "3"

_TAUGHT_KINDS = {
    "current_charges": "gross",
    "amount_due": "due",
    "net": "net",
    "tax": "tax",
    "prepaid": "prepaid",
    "balance_forward": "old_balance",
}
_LETTER_WORDS = 25


def read_bills(document: Document, lessons: Sequence[Lesson] = ()) -> list[Bill]:
    """The bills on a document's pages, if any. Raises NoBill if it is plainly something else."""
    found = [_read(pages, lessons) for pages in _split(document.pages)]
    code = document.supplier_code
    return [replace(bill, supplier_code=code or bill.supplier_code) for bill in found if bill]


def learn_from(pages: list[str], bill: Bill, source: str) -> Lesson:
    """The lesson in a bill that a person has confirmed, from its own pages among these."""
    bills = _split(pages) or [[]]
    own = (each for each in bills if bill.bill_number and bill.bill_number in "".join(each))
    return learn(next(own, bills[0]), bill, source)


def supplier_in(pages: list[str]) -> parties.Supplier:
    """The supplier that a document names, also if no bill can be read in it."""
    return parties.supplier_of(Sheet(pages))


def _split(pages: list[str]) -> list[list[str]]:
    """The pages of each bill. One that has a title and a new number starts the next."""
    bills: list[list[str]] = []
    last = None
    for page in pages:
        is_first = len(pages) > 1 and has_title(page)
        number = parties.bill_number(Sheet([page])) if is_first else None
        if not bills or (number and last and number != last):
            bills.append([])
        bills[-1].append(page)
        last = number or last
    return bills


def _read(pages: list[str], lessons: Sequence[Lesson]) -> Bill | None:
    sheet = Sheet(pages)
    supplier = parties.supplier_of(sheet)
    if lesson := best_lesson(lessons, sheet, supplier):
        sheet = Sheet(pages, day_first=lesson.day_first)
    taught = {a: kind for f, kind in _TAUGHT_KINDS.items() if lesson for a in lesson.find(f, sheet)}
    money = read_money(sheet, taught)
    bill = Bill(supplier_name=supplier.name, supplier_code=supplier.code)
    bill.vat_number = supplier.vat_number
    if money:
        _fill_in_money(bill, money, sheet)
        bill.currency = _currency(sheet, money.place, supplier.vat_number)
    is_known = lesson is not None and lesson.has_title_of(sheet)
    try:
        titled([bill], sheet.text)
    except NoBill:
        if not is_known:
            raise
    bill.bill_number = parties.bill_number(sheet, bill.role)
    if bill.role in ("credit", "reminder"):
        bill.refers_to = bill.refers_to or parties.bill_number(sheet)
    is_bill = is_known or has_title(sheet.text) or bill.bill_number or "+71" in sheet.text
    if not money:
        if not is_bill and sheet.language and len(sheet.text.split()) > _LETTER_WORDS:
            raise NoBill("it has neither a total nor the title of a bill")
        return None
    if bill.refers_to == bill.bill_number:
        bill.refers_to = None
    _fill_in_details(bill, sheet, settles=bool(money.prepaid and money.due))
    if bill.usage or bill.metering_point:
        bill.service_address = bill.service_address or parties.mentioned_address(sheet, supplier)
    is_bill = is_bill or (money.is_demanded and bool(bill.due_date or bill.account_number))
    if lesson:
        _apply(lesson, bill, sheet)
    payments.read_printed(bill, "\n".join(pages))
    is_bill = is_bill or bool(bill.payment_line)
    if money.cost < 0 < money.place.value and bill.role != "credit":
        money.doubt = money.doubt or "it may be a credit, but has no such title"
    if money.doubt:
        bill.problems.append(f"current_charges: {money.doubt}")
    if not (is_bill and (is_known or sheet.language)):
        bill.problems.append("current_charges: nothing that spejl knows says that it is a bill")
    bill.problems += [
        f"{field}: missing" for field in ("supplier_name", "currency") if not getattr(bill, field)
    ]
    return bill


def _fill_in_money(bill: Bill, money: Money, sheet: Sheet) -> None:
    sign = -1 if money.cost < 0 else 1
    bill.amount_due, bill.current_charges = money.due, money.cost
    bill.tax = money.tax and sign * money.tax
    if bill.tax and any(abs(each.value) == abs(money.cost - bill.tax) for each in sheet.amounts):
        bill.net = money.cost - bill.tax
    bill.prepaid, bill.balance_forward = money.prepaid or None, money.old_balance or None
    if any(
        abs(a.value) == money.due == money.cost
        for a in sheet.amounts
        if says(a.row_label, "paid_by")
    ):
        bill.direct_debit = True
    total = sum(amount.value for amount in money.lines)
    if abs(total) == abs(money.cost):
        turn = 1 if total == money.cost else -1
        bill.line_items = [_line(amount, turn) for amount in money.lines]


def _line(amount: Amount, sign: int) -> LineItem:
    sheet = amount.sheet
    cells = [cell.text for cell in sheet.cells[amount.row] if cell.end <= amount.start]
    description = max([amount.row_label, *cells], key=lambda text: sum(map(str.isalpha, text)))
    line = LineItem(description, sign * amount.value)
    figures = [f for f in sheet.figures if f.row == amount.row and f.end <= amount.start]
    for quantity, rate in pairwise(figures):
        if abs(quantity.value * rate.value - abs(amount.value)) <= abs(amount.value) / 200:
            line.quantity, line.unit, line.rate = quantity.value, unit_of(quantity), rate.value
    return line


def _currency(sheet: Sheet, due: Amount, vat_number: str | None) -> str | None:
    """That of the amount due, or the most used. "kr" and "$" need the rest of the bill to say."""
    near = re.findall(CURRENCY, f"{due.text} {due.row_label} {due.above}")
    # A bill in its country's currency may not name it, but only that of a converted total.
    converted = {a.row for a in sheet.amounts if a.row > due.row and a.value != due.value}
    rows = (line for n, line in enumerate(sheet.lines) if n not in converted)
    text = "\n".join(rows) if currency_of(sheet.language) else sheet.text
    marks = Counter(mark.rstrip(".") for mark in [*near * 100, *re.findall(CURRENCY, text)])
    codes = [mark for mark, _ in marks.most_common() if mark.isupper()]
    match next((mark for mark, _ in marks.most_common(1)), None):
        case "$":
            is_australian = "ABN" in sheet.text
            return next((c for c in codes if c.endswith("D")), "AUD" if is_australian else "USD")
        case "kr":
            country = {"DK": "da", "NO": "no", "SE": "sv"}.get((vat_number or "")[:2])
            own = currency_of(country or sheet.language)
            return next((c for c in codes if c.endswith("K")), own if own != "EUR" else None)
        case None:
            return currency_of(sheet.language)
        case mark:
            return CURRENCY_SYMBOLS.get(mark, mark)


def _fill_in_details(bill: Bill, sheet: Sheet, *, settles: bool) -> None:
    periods = dates.periods_in(sheet)
    if issued := dates.bill_date(sheet, periods, is_later=bool(bill.role)):
        bill.bill_date = day = issued.value
        is_numeric = re.fullmatch(r"\d\d?\D\d\d?\D\d+", issued.text)
        if sheet.day_first is None and is_numeric and day.month != day.day <= 12:
            bill.problems.append("bill_date: either number could be the month")
    bill.due_date = dates.due_date(sheet, periods, bill.bill_date)
    period = dates.billed_period(sheet, periods, bill.bill_date, settles=settles)
    bill.period_start, bill.period_end = period or (None, None)
    if usage := usage_of(sheet, period):
        bill.usage, bill.usage_unit = (-usage[0] if bill.role == "credit" else usage[0]), usage[1]
    bill.account_number = parties.account_number(sheet)
    bill.meter_number = parties.meter_number(sheet)
    bill.metering_point = parties.metering_point(sheet)
    bill.service_address = parties.service_address(sheet)


def _apply(lesson: Lesson, bill: Bill, sheet: Sheet) -> None:
    """Take each value from where the person's stood. The amounts have had their say already."""
    for field in lesson.anchors.keys() - _TAUGHT_KINDS.keys():
        if places := lesson.find(field, sheet):
            setattr(bill, field, places[0].value)
            bill.problems = [each for each in bill.problems if not each.startswith(f"{field}:")]
    bill.supplier_code = lesson.supplier_code or bill.supplier_code
    bill.supplier_name = lesson.name or bill.supplier_name
    if not (bill.currency and bill.currency in sheet.text):  # a code that is printed is never wrong
        bill.currency = lesson.currency or bill.currency
    bill.usage_unit = (lesson.usage_unit or bill.usage_unit) if bill.usage is not None else None
    if lesson.is_credit and lesson.has_title_of(sheet) and (bill.total or 0) > 0:
        bill.role = "credit"
        bill.negate()
    cost = next((a.value for a in lesson.find("current_charges", sheet)), None)
    if cost is not None and abs(cost) != abs(bill.current_charges or 0):
        bill.current_charges, bill.line_items = cost, []
        bill.problems.append(
            "current_charges: it stands where it did before, but no sum confirms it"
        )
