"""The checks that every parser's bills pass, whether built in, the user's or remote."""

import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from msgspec.structs import replace

from parsers import payments
from parsers.checks.lines import amount_on_account, is_combined
from parsers.checks.scans import unconfirmed
from parsers.document import Document
from parsers.result import DATE_FIELDS, MONEY_FIELDS, Bill, LineItem, Result, numbered, total_of
from parsers.values import read_date

# In cents, a million such amounts still add up within SQLite's 64-bit integers.
MAX_AMOUNT = Decimal(10) ** 10
_MAX_QUANTITY = Decimal(10) ** 15
_MAX_DECIMALS = 30
_CENT = Decimal("0.01")
_CASH_ROUNDING = Decimal("0.50")
_MOST_TAX = Decimal("0.27")  # the highest rate of VAT
_YEARS = range(1970, 2200)

_DATE_ORDER = (("period_start", "period_end"), ("bill_date", "due_date"))
_FURTHEST_IN_ADVANCE = timedelta(days=366)
_SCRAPED_DATES = {"billDate": "bill_date", "fromDate": "period_start", "toDate": "period_end"}
_SCRAPED_NUMBERS = {
    "accountNumber": "account_number",
    "billNumber": "bill_number",
    "meterNumber": "meter_number",
}
_VAT_NUMBER = re.compile(r"[A-Z]{2,4}\d{7}\w{0,7}")
_SCRAPERS_OWN_ID = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)


def check_result(result: Result, document: Document) -> Result:
    """The result with its status and problems worked out from its bills.

    Values that cannot be stored are taken out. Checking a checked result changes nothing.
    """
    if result.status == "other":
        return replace(result, bills=[])
    if result.status == "failed" or not result.bills:
        causes = result.problems or ["the pages hold no bill"]
        return replace(result, status="failed", problems=causes, bills=[])

    code = result.supplier_code or document.supplier_code
    bills = [_without_unusable_values(bill) for bill in result.bills]
    contradictions = list(_contradictions(bills, document))
    for bill in bills:
        bill.supplier_code = bill.supplier_code or code
        if _VAT_NUMBER.fullmatch(bill.supplier_code or ""):
            bill.vat_number = bill.vat_number or bill.supplier_code
        payments.check(bill)
        _read_lines(bill, document.text if len(bills) == 1 else "")
        if bill.role in ("correction", "reminder"):
            bill.refers_to = bill.refers_to or bill.bill_number
        problems = [
            *bill.problems,
            *_missing_main_fields(bill),
            *_wrong_sums(bill),
            *["tax: net plus tax is not the total"] * (net_and_tax_agree(bill) is False),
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


def _read_lines(bill: Bill, text: str) -> None:
    """Fill in `on_account`, and clear the usage of a bill for several commodities."""
    if (
        bill.on_account is None
        and (bill.total or 0) >= 0
        and _is_money(n := amount_on_account(bill))
    ):
        bill.on_account = n
    if bill.kind != "statement" and is_combined(bill, text):
        bill.usage = bill.usage_unit = None
        bill.problems = [p for p in bill.problems if not p.startswith(("usage", "meter_number"))]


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
    explained = {problem.partition(":")[0] for problem in bill.problems} | {*bill.lacks}
    is_about_another = bill.bill_number and bill.role
    for field in ("bill_date", "bill_number" if bill.kind or is_about_another else "period_end"):
        if getattr(bill, field) is None and field not in explained:
            yield f"{field}: missing"
    if bill.amount_due is None and bill.current_charges is None and bill.kind != "statement":
        yield "amount_due and current_charges: both missing"


def net_and_tax_agree(bill: Bill) -> bool | None:
    """Whether net plus tax is the total. None if the bill has too few figures to tell."""
    net, tax, total = bill.net, bill.tax, bill.current_charges
    if total is None and bill.amount_due is not None:
        carried = bill.balance_forward or (bill.previous_balance or 0) + (bill.payments or 0)
        total = bill.amount_due + (bill.prepaid or 0) - carried
    # A reminder's total may have a fee, and an e-invoice's duties are in both net and tax.
    if net is None or total is None or bill.role == "reminder" or bill.kind:
        return None
    # A credit note may print its total with a sign, and its parts with none.
    net, total = abs(net), abs(total)
    rounding = _CASH_ROUNDING if total % _CASH_ROUNDING == 0 else 2 * _CENT
    if tax is None:
        return None if net - rounding <= total <= net * (1 + _MOST_TAX) + rounding else False
    taxes = [abs(tax), *([net * tax / 100] if 0 < tax / 100 <= _MOST_TAX else [])]  # or its rate
    return any(abs(net + each - total) <= rounding for each in taxes)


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
    """The problems with the order of a bill's dates, each after the fields that it is about."""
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
