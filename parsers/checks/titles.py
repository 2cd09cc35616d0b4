"""What a printed document's title says that it is: an invoice, a credit note, a quote and so on.

A supplier prints all of these in one layout, so a template that reads its invoices finds a number
and a total in the others too.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import NamedTuple

from parsers.errors import NoBill
from parsers.languages import mention, words
from parsers.result import Bill
from parsers.values import read_number

_KINDS = "other", "reminder", "credit", "correction", "advance", "invoice", "receipt"
_TITLE_LINES = 30
_LONGEST_TITLE = 80
_BETWEEN_CELLS = re.compile(r"\s{2,}|\t| [-\u2013\u2014|·] ")
_DIGIT = re.compile(r"\d")
_SPACED_LETTERS = re.compile(r"(?:\w ){3,}\w")
_AMOUNT = re.compile(r"(?<![\d.,])\d[\d.,]{0,15}[.,](?:\d\d(?![.,]?\d| ?%)|-)")
_NUMBER = r"[\w/-]{0,20}\d[\w/-]{0,20}"
# A title is surest when it stands alone, and least sure when it may be a label or a sentence.
_ALONE, _NUMBERED, _LOOSE = 3, 2, 1


class _Title(NamedTuple):
    kind: str
    strength: int


def titled(bills: list[Bill], text: str) -> list[Bill]:
    """Give the one bill of a text the role and the sign that its title calls for.

    Raises NoBill if the document asks for no money, as a quote does.
    """
    if len(bills) == 1 and not (bills[0].kind or bills[0].role):
        _take_role(bills[0], text)
    return bills


def has_title(text: str) -> bool:
    """Whether a text has the title of a bill, a credit note, a reminder or a receipt."""
    return any(title.kind != "other" for title in _titles(text))


def _take_role(bill: Bill, text: str) -> None:
    kind = _kind_of(text)
    numbered = "\n".join(filter(_DIGIT.search, text.split("\n")))  # the pattern is slow
    named = [
        each for each in _reference_pattern().finditer(numbered) if each[2] != bill.bill_number
    ]
    bill.refers_to = bill.refers_to or ", ".join(dict.fromkeys(found[2] for found in named)) or None
    if kind == "other":
        raise NoBill("its title says that it is a quote, an order or a statement")
    if kind is None:
        bill.problems.append("its titles disagree on whether it is a bill")
    elif kind == "credit":
        bill.role = "credit"
        if (bill.total or 0) > 0:
            bill.negate()
    elif kind == "reminder":
        bill.role = "reminder"
        if _has_unread_fee(bill.amount_due or bill.total, text):
            bill.problems.append("a reminder with a fee that is not in the amount that was read")
    elif kind == "correction" or any(found["replaces"] for found in named):
        bill.role = "correction"
    elif kind == "advance":
        bill.on_account = bill.on_account or bill.total


def _kind_of(text: str) -> str | None:
    """The kind of its surest title, or `invoice` if it has none. None if it may be no bill."""
    titles = list(_titles(text))
    best = max(titles, key=lambda title: title.strength, default=_Title("invoice", 0))
    invoice = max((title.strength for title in titles if title.kind == "invoice"), default=0)
    # "Invoice 12" above the label "Delivery note" is an invoice, though that stands alone.
    if invoice and titles[0].kind == "invoice" and (invoice > _LOOSE or best.strength == _LOOSE):
        return "invoice"
    if best.kind == "other" and invoice and not best.strength == _ALONE > invoice:
        return None
    return best.kind


def _titles(text: str) -> Iterator[_Title]:
    lines = filter(None, map(str.strip, text.split("\n")))
    for line in islice(lines, _TITLE_LINES):
        cells = [line] if mention("advance").fullmatch(line) else _BETWEEN_CELLS.split(line)
        for cell in (cell for cell in cells if len(cell) <= _LONGEST_TITLE):
            cell = cell.replace(" ", "") if _SPACED_LETTERS.fullmatch(cell) else cell
            if not (found := _title_pattern().fullmatch(cell)):
                continue
            kind = next(kind for kind in _KINDS if found[kind]).replace("receipt", "invoice")
            is_row = len(cells) > (4 if re.search(r"\d", line) else 2)
            is_column_heading = is_row and not cell.isupper()
            has_value_beside = len(cells) > 1 and cell != cells[-1] and cells[-1][:1].isdigit()
            if found["loose"] or is_column_heading:
                yield _Title(kind, _LOOSE)
            else:
                yield _Title(kind, _NUMBERED if found["number"] or has_value_beside else _ALONE)


@cache
def _title_pattern() -> re.Pattern[str]:
    """A title word alone, with a number after it, as a label, or with its subject."""
    kinds = "|".join(f"(?P<{kind}>{words(kind)})" for kind in _KINDS)
    label = rf"(?:[ -]?{words('number')}\.?| ?#)"
    return re.compile(
        rf"[*\W]*(?:\d\.? ?(?:st|nd|rd)? )?(?:{kinds})"
        rf"(?:[ .!*]*|(?P<number>(?: {words('number')}\.?| #)? ?{_NUMBER}(?: .*)?)"
        rf"|(?P<loose>{label}.*| ?[:,].*| {words('about')} .*))",
        re.IGNORECASE,
    )


@cache
def _reference_pattern() -> re.Pattern[str]:
    """A phrase such as "replaces invoice no. 12", whose second group is the number."""
    about = (f"{words(kind)} {words('about')}" for kind in ("reminder", "credit", "correction"))
    lead = "|".join((f"(?P<replaces>{words('replaces')})", words("refers"), *about))
    invoice = rf"{words('invoice')}s?[ -]?(?:{words('number')}|#)?"
    return re.compile(rf"(?i)\b(?:{lead}):? +{invoice}[.: #]*({_NUMBER})(?![.,]?\d)")


def _has_unread_fee(total: Decimal | None, text: str) -> bool:
    """Whether a fee is charged on top of the total. One that is only threatened is not."""
    printed = _amounts(text)
    mentions = ((mention("fee").search(line.strip()), line) for line in text.split("\n"))
    fees = [
        (found.start() == 0, fee) for found, line in mentions if found for fee in _amounts(line)
    ]
    listed = sum(fee for is_row, fee in fees if is_row)
    if total is None or (listed and total - listed in printed):
        return False
    return bool(listed) or any(total + fee in printed for _, fee in fees)


def _amounts(text: str) -> set[Decimal]:
    figures = _AMOUNT.findall(text)
    return {n for figure in figures for point in ".," if (n := read_number(figure, point))}
