"""The checks that every parser's bills pass, whether built in, the user's or remote."""

import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from msgspec.structs import replace

from parsers.checks.scans import unconfirmed
from parsers.document import Document
from parsers.result import DATE_FIELDS, MONEY_FIELDS, Bill, LineItem, Result, numbered, total_of
from parsers.values import read_date

# In cents, a million such amounts still add up within SQLite's 64-bit integers.
MAX_AMOUNT = Decimal(10) ** 10
_MAX_QUANTITY = Decimal(10) ** 15
_MAX_DECIMALS = 30
_CENT = Decimal("0.01")
_YEARS = range(1970, 2200)

_DATE_ORDER = (("period_start", "period_end"), ("bill_date", "due_date"))
_FURTHEST_IN_ADVANCE = timedelta(days=366)
_SCRAPED_DATES = {"billDate": "bill_date", "fromDate": "period_start", "toDate": "period_end"}
_SCRAPED_NUMBERS = {
    "accountNumber": "account_number",
    "billNumber": "bill_number",
    "meterNumber": "meter_number",
}
_SCRAPERS_OWN_ID = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)


def check_result(result: Result, document: Document) -> Result:
    """The result with its status and problems worked out from its bills.

    Values that cannot be stored are taken out. Checking a checked result changes nothing.
    """
    if result.status == "failed" or not result.bills:
        causes = result.problems or ["the pages hold no bill"]
        return replace(result, status="failed", problems=causes, bills=[])

    code = result.supplier_code or document.supplier_code
    bills = [_without_unusable_values(bill) for bill in result.bills]
    contradictions = list(_contradictions(bills, document))
    for bill in bills:
        bill.supplier_code = bill.supplier_code or code
        problems = [
            *bill.problems,
            *_missing_main_fields(bill),
            *_wrong_sums(bill),
            *(problem for _, problem in dates_out_of_order(bill)),
            *contradictions,
            *unconfirmed(bill, bills, document),
        ]
        if document.supplier_code not in (None, bill.supplier_code):
            problems.append(
                f"supplier_code: the bill is from {bill.supplier_code}, "
                f"not from {document.supplier_code}"
            )
        if bill.status == "review" and not problems:
            problems.append("the parser asks for a review")
        bill.problems = list(dict.fromkeys(problems))
        bill.status = "review" if problems else "parsed"

    of_bills = numbered("bill", [bill.problems for bill in bills])
    problems = list(dict.fromkeys([*result.problems, *of_bills]))
    status = "review" if problems else "parsed"
    return replace(result, supplier_code=code, status=status, problems=problems, bills=bills)


def _without_unusable_values(original: Bill) -> Bill:
    bill = replace(original, problems=list(original.problems))
    for field, reason in unusable_values(original):
        setattr(bill, field, [] if field == "line_items" else None)
        bill.problems.append(f"{field}: {reason}")
    return bill


def unusable_values(bill: Bill) -> Iterator[tuple[str, str]]:
    """Each field whose value cannot be stored, and why."""
    for field in MONEY_FIELDS:
        if not _is_money(getattr(bill, field)):
            yield field, f"not whole cents below {MAX_AMOUNT:,}"
    for field in DATE_FIELDS:
        if (day := getattr(bill, field)) and day.year not in _YEARS:
            yield field, "the year is out of range"
    if not _is_quantity(bill.usage):
        yield "usage", "out of range"
    if not all(map(_is_usable, bill.line_items)):
        yield "line_items", "an amount is not whole cents, or a number is out of range"


def _is_money(amount: Decimal | None) -> bool:
    return amount is None or (
        _is_quantity(amount) and abs(amount) < MAX_AMOUNT and amount == amount.quantize(_CENT)
    )


def _is_quantity(number: Decimal | None) -> bool:
    return number is None or (
        number.is_finite()
        and number.copy_abs() < _MAX_QUANTITY
        and abs(int(number.as_tuple().exponent)) <= _MAX_DECIMALS
    )


def _is_usable(item: LineItem) -> bool:
    return _is_money(item.amount) and _is_quantity(item.quantity) and _is_quantity(item.rate)


def _missing_main_fields(bill: Bill) -> Iterator[str]:
    explained = {problem.partition(":")[0] for problem in bill.problems}
    for field in ("bill_date", "bill_number" if bill.kind else "period_end"):
        if getattr(bill, field) is None and field not in explained:
            yield f"{field}: missing"
    if bill.amount_due is None and bill.current_charges is None and bill.kind != "statement":
        yield "amount_due and current_charges: both missing"


def _wrong_sums(bill: Bill) -> Iterator[str]:
    # American bills add up exactly. Where each row includes VAT, the total can be an øre out.
    tolerance = 0 if bill.currency == "USD" else _CENT

    def differ(left: Decimal, right: Decimal) -> bool:
        return abs(left - right) > tolerance

    carried = bill.balance_forward
    if bill.previous_balance is not None and bill.payments is not None:
        after_payments = bill.previous_balance + bill.payments
        if carried is None:
            carried = after_payments
        elif differ(carried, after_payments):
            yield "balance_forward: not the previous balance less payments"

    if bill.current_charges is None:
        return
    if bill.line_items and differ(total_of(bill.line_items), bill.current_charges):
        yield "line_items: do not add up to the current charges"
    if carried is None:
        return
    balance = carried + bill.current_charges - (bill.prepaid or 0)
    if bill.account_balance is not None and differ(balance, bill.account_balance):
        yield "account_balance: the balances do not add up to it"
    is_credit_shown_as_zero = balance < 0 and bill.amount_due == 0
    if (
        bill.amount_due is not None
        and differ(balance, bill.amount_due)
        and not is_credit_shown_as_zero
    ):
        yield "amount_due: the balances do not add up to it"


def dates_out_of_order(bill: Bill) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each problem, after the fields that it is about."""
    # An e-invoice's dates cannot have been misread, so only what is impossible counts.
    for earlier, later in _DATE_ORDER[: 1 if bill.kind else None]:
        first, second = getattr(bill, earlier), getattr(bill, later)
        if first and second and first > second:
            yield (earlier, later), f"dates out of order: {earlier} is after {later}"
    # A bill on account comes before its period, but not years before.
    start = None if bill.kind else bill.period_start or bill.period_end
    if start and bill.bill_date and start - bill.bill_date > _FURTHEST_IN_ADVANCE:
        fields = "period_start", "period_end", "bill_date"
        yield fields, "dates out of order: the period is over a year after bill_date"


def _contradictions(bills: list[Bill], document: Document) -> Iterator[str]:
    """A scraper's metadata describes one bill, so it need only agree with one of them."""
    for key, field in (_SCRAPED_DATES | _SCRAPED_NUMBERS).items():
        scraped = str(document.metadata.get(key) or "").strip()
        printed = [value for bill in bills if (value := getattr(bill, field))]
        if not scraped or not printed or _SCRAPERS_OWN_ID.fullmatch(scraped):
            continue
        if key in _SCRAPED_NUMBERS:
            agrees = any(_is_same_number(scraped, number) for number in printed)
        elif day := read_date(scraped):
            agrees = day in printed
        else:
            yield f"{field}: the scraper's {key} is not a date like 2011-05-25"
            continue
        if not agrees:
            yield f"{field}: contradicts the scraper's {key}"


def _is_same_number(scraped: str, printed: str) -> bool:
    """Ignores spacing, dashes, case and leading zeros. Half of a Hess account also matches."""
    spellings = [printed, *re.split(r"/| - ", printed)]
    return _normalised(scraped) in map(_normalised, spellings)


def _normalised(number: str) -> str:
    return re.sub(r"[\W_]", "", number).upper().lstrip("0")
