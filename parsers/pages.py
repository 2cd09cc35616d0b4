"""Where in a file each bill starts, and each page's words, by which a bill is found later."""

import re
from decimal import Decimal

from msgspec.structs import replace

from parsers.result import Bill, Result

_MARKS = re.compile(r"[^\w\s]")


def words_of(text: str) -> str:
    """Each word of a text once."""
    return " ".join(dict.fromkeys(text.split()))


def located(result: Result, pages: list[str]) -> Result:
    """The result with its pages' words and, if it has several bills, with the page of each."""
    if len(result.bills) > 1 and pages:
        printed = [set(_MARKS.sub("", page).split()) for page in pages]
        index = -1
        for bill in result.bills:
            # It starts after the one before, unless a page that they share shows more of it.
            marks = _marks(bill)
            others = [*range(index + 1, len(pages)), *range(index + 1)]
            index = max(others, key=lambda n: len(marks & printed[n]))
            bill.page = index + 1
    return replace(result, words=[words_of(page) for page in pages or [""]])


def _marks(bill: Bill) -> set[str]:
    """What tells a bill from the others in its file, spelled without punctuation."""
    values = bill.bill_number, bill.account_number, bill.amount_due, bill.current_charges
    texts = (f"{abs(v):.2f}" if isinstance(v, Decimal) else v for v in values if v)
    return set(_MARKS.sub("", " ".join(texts)).split())
