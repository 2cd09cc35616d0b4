"""OCR can turn one digit into another, which only a sum or a second copy would show."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from parsers.document import Document
from parsers.result import MONEY_FIELDS, Bill, total_of
from parsers.values import read_number

_FIGURE = re.compile(r"(?<![\w/.,])\d*(?:[.,']\d{3})*[.,](?:\d\d(?![\d/]|[.,]\d)|-)")
# Each total, and its parts.
_SUMS = (
    ("balance_forward", "previous_balance", "payments"),
    ("current_charges", "cost_delivery", "cost_supply"),
    ("current_charges", "net", "tax"),
    ("amount_due", "net", "tax"),
    *(
        (total, *carried, "current_charges", "prepaid")
        for total in ("amount_due", "account_balance")
        for carried in (["balance_forward"], ["previous_balance", "payments"])
    ),
)


def unconfirmed(bill: Bill, bills: list[Bill], document: Document) -> Iterator[str]:
    """A problem for each amount that OCR has read, and that nothing else on the bill confirms."""
    pages = _pages_of(bill, bills, document) if document.pictures else []
    if not set(pages) & set(document.pictures):
        return
    copies = _copies(document, pages)
    amounts = {field: n for field in MONEY_FIELDS if (n := getattr(bill, field)) is not None}
    amounts.pop("on_account", None)  # it is worked out from the lines
    # A sum proves nothing about a figure that the parser has worked out from the others.
    printed = {field: n for field, n in amounts.items() if copies[abs(n)]}
    confirmed = {field for field, n in amounts.items() if copies[abs(n)] > 1}
    if amounts.get("current_charges"):  # that nothing is carried over or due may be said in words
        confirmed |= {field for field, n in amounts.items() if not n}
    for total, *parts in _SUMS:
        terms = [-n if part == "prepaid" else n for part in parts if (n := printed.get(part))]
        if len(terms) > 1 and printed.get(total) == sum(terms):
            confirmed.update([total, *(part for part in parts if part in printed)])
    if len(bill.line_items) > 1 and printed.get("current_charges") == total_of(bill.line_items):
        confirmed.add("current_charges")
    for field in amounts:
        if field not in confirmed:
            yield f"{field}: read by OCR, and no sum or second copy confirms it"


def _pages_of(bill: Bill, bills: list[Bill], document: Document) -> list[int]:
    """Another bill's figure is no second copy. A page with no number goes with the one before."""
    numbers = {each.bill_number for each in bills if each.bill_number}
    own, is_own = [], False
    for index, page in enumerate(document.pages):
        if named := {number for number in numbers if _shows(page, number)}:
            is_own = bill.bill_number in named
        own += [index] * is_own
    return own if own and len(numbers) > 1 else list(range(len(document.pages)))


def _shows(page: str, number: str) -> bool:
    return bool(re.search(rf"(?<![\w/-])(?<!\d[.,]){re.escape(number)}(?![\w/-]|[.,]\d)", page))


def _copies(document: Document, pages: list[int]) -> Counter[Decimal | None]:
    """How often each amount is shown. One in real text needs no second copy."""
    copies: Counter[Decimal | None] = Counter()
    for index in pages:
        for figure in _FIGURE.findall(document.pages[index]):
            for number in {read_number(figure), read_number(figure, ",")}:
                copies[number] += 1 if index in document.pictures else 2
    return copies
