"""The text of one American bill, and the problems met while reading fields from it.

The patterns match whole words only, so that a damaged figure is missing and not half read.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import TypeVar

from parsers.result import Bill, LineItem
from parsers.suppliers.layout import collapse_gaps
from parsers.values import read_date, read_number

T = TypeVar("T")

_WHOLE = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,6}|[1-9]\d{0,20}|0)"
FRACTIONAL = rf"{_WHOLE}?\.\d{{1,10}}"
NUMBER = rf"(?:{FRACTIONAL}|{_WHOLE})"
_CENTS = r"\.\d\d(?:\)|-| ?[Cc][Rr])?"
MONEY = rf"(?<![^\s:])(?:[-+(] {{0,4}})?(?:\$ {{0,20}}[-(]?)?{_WHOLE}?{_CENTS}(?!\S)"
SLASHED_DATE = r"\d\d?/\d\d?/(?:\d{4}|\d\d)(?![^\s.,-])"
NAMED_DATE = r"\b[A-Z][A-Za-z]{2,8}\.? {0,2}\d\d? ?(?:, {0,2}| {1,2})\d{4}(?![^\s.,])"
DATE = rf"(?:{SLASHED_DATE}|{NAMED_DATE})"
# What may stand between a label and its amount: spaces, and the specks that OCR leaves.
GAP = r"[^\w\n$(+.-]*(?:[a-z] (?=\$))?"

TOWN = re.compile(r"[A-Z][A-Za-z .'-]{1,40},? [A-Z]{2},? \d{5}(?:-\d{4})?(?!\S)")
_ADDRESS_LINE = re.compile(r"[A-Za-z0-9#][A-Za-z0-9 .,'#&/()-]{0,80}")
_ENDS_IN_CENTS = re.compile(f"{_CENTS}$")
_LAST_AMOUNT = re.compile(rf"{MONEY}$")
_LONGEST_AMOUNT = 60


class Statement:
    def __init__(self, pages: list[str]) -> None:
        self.pages = pages  # with their columns in place
        self.text = collapse_gaps("\n".join(pages))
        self.lines = self.text.split("\n")
        self.problems: list[str] = []

    def add_problem(self, field: str, problem: str) -> None:
        """Record the first problem met with a field."""
        if not any(noted.startswith(f"{field}:") for noted in self.problems):
            self.problems.append(f"{field}: {problem}")

    def agreed(self, field: str, copies: Iterable[T | None]) -> T | None:
        """The value on which all readable copies agree. Headers and stubs repeat most fields."""
        values = {copy for copy in copies if copy is not None}
        if len(values) > 1:
            self.add_problem(field, "printed more than once, with different values")
            return None
        return next(iter(values), None)

    def find(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.text)

    def word(self, field: str, pattern: str) -> str | None:
        return self.agreed(field, self.find(pattern))

    def amounts(self, label: str) -> list[Decimal | None]:
        return [read_number(found) for found in self.find(rf"{label}{GAP}({MONEY})")]

    def amount(self, field: str, label: str) -> Decimal | None:
        return self.agreed(field, self.amounts(label))

    def day(self, field: str, label: str) -> date | None:
        return self.agreed(field, map(read_us_date, self.find(rf"{label}[ :_]*({DATE})")))

    def blocks(self, label: re.Pattern[str], height: int) -> Iterator[tuple[int, list[str]]]:
        """For each place where a label stands: its column, and its line with those below."""
        for page in filter(label.search, self.pages):
            lines = page.split("\n")
            for index, line in enumerate(lines):
                if match := label.search(line):
                    yield match.start(), lines[index : index + height + 1]

    def priced_item(
        self, name: str, amount: Decimal, quantity: str, unit: str | None, rate: str
    ) -> LineItem:
        """Rate times quantity only approximates the amount, so only a power of ten is flagged."""
        item = LineItem(name, amount, read_number(quantity), unit, read_number(rate))
        if amount and item.quantity and item.rate:
            ratio = item.quantity * item.rate / amount
            if ratio > 50 and any(abs(ratio / 10**places - 1) < 0.02 for places in range(2, 7)):
                self.add_problem("line_items", "a quantity or a rate has lost its decimal point")
                return LineItem(name, amount)
        return item

    def labelled(self, **labels: str) -> list[str]:
        """The names of the fields whose label is in the text."""
        return [field for field, label in labels.items() if re.search(label, self.text)]

    def finish(self, bill: Bill, expected: Iterable[str]) -> list[Bill]:
        """The bill with its problems, or nothing if these pages show no sign of one."""
        figures = (bill.amount_due, bill.current_charges, bill.bill_date, bill.period_end)
        if all(figure is None for figure in figures) and not bill.line_items:
            return []
        for field in expected:
            if getattr(bill, field) is None:
                self.add_problem(field, "missing or unreadable")
        if bill.current_charges != 0 and not bill.line_items:
            self.add_problem("line_items", "missing or unreadable")
        if bill.usage is None:
            bill.usage_unit = None
        bill.currency = "USD"
        bill.problems = self.problems
        return [bill]


def read_us_date(text: str) -> date | None:
    return read_date(text, day_first=False)


def sum_of(numbers: Iterable[Decimal | None]) -> Decimal | None:
    """None unless there is something to add and all of it is readable."""
    total = None
    for number in numbers:
        if number is None:
            return None
        total = number if total is None else total + number
    return total


def split_amount(line: str) -> tuple[str, str]:
    """A line's text and the amount that ends it, which is empty if there is none."""
    if _ENDS_IN_CENTS.search(line[-8:]) and (
        match := _LAST_AMOUNT.search(line, max(0, len(line) - _LONGEST_AMOUNT))
    ):
        return line[: match.start()], match[0]
    return line, ""


def lines_to_town(lines: Iterable[str]) -> list[str]:
    """The lines of an address up to `TOWN ST 01234`, or none if they do not lead to one."""
    address: list[str] = []
    for line in lines:
        if town := TOWN.match(line):
            return [*address, town[0]]
        if not _ADDRESS_LINE.fullmatch(line):
            break
        address.append(line.rstrip(".,"))
    return []


def join_address(lines: list[str]) -> str | None:
    """A town alone is no address."""
    return ", ".join(lines) if len(lines) > 1 else None
