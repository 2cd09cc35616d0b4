"""Telling ordinary mail from bills that could not be read.

A file that a person drops is meant as a bill, so it fails if none is found. Most of a mailbox is
not, so there it takes a sign of a bill to ask for a person's attention.
"""

import re

from msgspec.structs import replace

from parsers import reader
from parsers.checks.titles import has_title
from parsers.formats.mail import TEXT_NAME
from parsers.formats.mail_names import digest_in
from parsers.languages import language_of, mention
from parsers.pages import words_of
from parsers.registry import BUNDLED
from parsers.result import Result

_BILL_SUFFIXES = ".pdf", ".xml", ".zip", ".eml"
_SLIP = re.compile(r"\+ ?7[135]\b")
_NO_SIGN = "nothing in it says that it is a bill"


def plain_letter(file_name: str, text: str) -> Result | None:
    """`other` for a mail's text that has no word for a bill, which spares most mail the reader."""
    if file_name.rpartition("/")[2] != TEXT_NAME or not language_of(text) or _SLIP.search(text):
        return None
    has_word = mention("bill_numbered", "invoice", "credit", "reminder", "receipt", "due_date")
    return None if has_word.search(words_of(text)) else Result(None, "other", [_NO_SIGN])


def excused(result: Result, file_name: str, text: str) -> Result:
    """The result, or `other` for a mail's text or a fetched attachment with no sign of a bill."""
    name = file_name.rpartition("/")[2]
    is_guess = not result.bills or (result.parser or "").startswith((reader.NAME, BUNDLED))
    is_mail = name == TEXT_NAME or digest_in(file_name)
    if result.status not in ("failed", "review") or not (is_guess and is_mail):
        return result
    bills = result.bills
    signs = [
        has_title(text),
        any(bill.bill_number for bill in bills),
        any(bill.due_date for bill in bills),
        any(bill.payment_line or bill.iban or bill.bank_account for bill in bills),
    ]
    if name == TEXT_NAME or mention("terms").search(name.replace("_", " ")):
        may_be_bill = sum(signs) > 1 or any(bill.payment_line for bill in bills)
    else:
        is_named = mention("invoice", "credit", "reminder").search(name.replace("_", " "))
        is_unread = not text.strip() or (bool(bills) and not language_of(text))
        may_be_bill = bool(any(signs) or is_named or (is_unread and _is_usual(name)))
    if may_be_bill:
        return result
    causes = [_NO_SIGN] if text.strip() else result.problems
    return replace(result, status="other", problems=causes, bills=[], supplier_code=None)


def _is_usual(name: str) -> bool:
    return name.lower().endswith(_BILL_SUFFIXES)
