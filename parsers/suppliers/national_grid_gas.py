"""National Grid gas bills. The design used until mid-2024 is read here."""

import re
from collections.abc import Iterator
from itertools import groupby

from parsers.document import Document
from parsers.parser import Parser
from parsers.result import Bill, LineItem, total_of
from parsers.suppliers import national_grid
from parsers.suppliers.layout import BillSplitter, cells
from parsers.suppliers.statement import MONEY, NAMED_DATE, NUMBER, Statement, read_us_date
from parsers.values import read_number

_OLD_DESIGN = re.compile("CURRENT BILL ITEMIZED|Your Cost is determined|Next Meter Reading")
_HEADER = re.compile("Service To")
_SPLITTER = BillSplitter(
    header=_HEADER,
    first_page=re.compile("CURRENT BILL ITEMIZED"),
    details=re.compile("TOTAL CURRENT CHARGES"),
    identity=(re.compile(r"METER# *(\d+)"),),
)
_SHORT_DATE = r"[A-Z][a-z]{2} {1,2}\d\d? ?['\u2019] ?\d\d(?!\S)"
_SPACED_NUMBER = re.compile(r"(?<![^\s$x-])([\d,]{0,15}?)(?:, (\d{3}))?\. (\d{2,5})(?!\S)")
_HISTORY = re.compile(r"[A-Z][a-z]{2} \d\d +\d+ +[A-Z][a-z]{2} +\d+|GAS USE HISTORY|Days +Therms")
_RIGHT_COLUMN = 45

_AMOUNT = re.compile(rf"(?<!@ )(?<!x ){MONEY}(?! ?(?:per |/|therms))")
_PER_DAY = re.compile(rf"\$(?P<rate>{NUMBER}) per day for (?P<quantity>\d+) (?P<unit>days?)")
_PRICED_ROWS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<name>[A-Za-z ]+ (?P<quantity>{NUMBER}) (?P<unit>therms?)) @ \$(?P<rate>{NUMBER})",
        rf"(?P<name>[A-Za-z -]+):? (?P<quantity>{NUMBER}) (?P<unit>therms?)"
        rf" x \$?(?P<rate>-?{NUMBER}) per therm",
        rf"(?P<name>[A-Za-z -]+) @ \$(?P<rate>{NUMBER}) ?/ ?therm",
        rf"(?P<name>[A-Za-z][A-Za-z /&.-]+)(?::|(?: @)? {NUMBER} ?%)?",
    )
]
_LONGEST_ROW = 120


def recognises(text: str) -> bool:
    is_old = "CURRENT BILL ITEMIZED" in text
    return is_old or national_grid.recognised_code(text) == national_grid.GAS


def parse(document: Document) -> list[Bill]:
    bills = []
    for is_old, pages in _runs_of_one_design(document.pages):
        if is_old:
            for own_pages in _SPLITTER.split(pages):
                bills += _read_old(Statement([_join_split_numbers(page) for page in own_pages]))
        else:
            bills += national_grid.read_bills(pages)
    return bills


def _runs_of_one_design(pages: list[str]) -> Iterator[tuple[bool, list[str]]]:
    is_old = False
    designs = []
    for page in pages:
        is_old = bool(_OLD_DESIGN.search(page)) or (is_old and "BILLING PERIOD" not in page)
        designs.append((is_old, page))
    for is_old, run in groupby(designs, key=lambda design: design[0]):
        yield is_old, [page for _, page in run]


def _join_split_numbers(page: str) -> str:
    """Blank the underlines, and turn `$1, 112. 07` into `$1,112.07`."""

    def closed(match: re.Match[str]) -> str:
        return match[0].replace(" ", "")

    return _SPACED_NUMBER.sub(closed, page.replace("_", " "))


def _read_old(statement: Statement) -> list[Bill]:
    header = "\n".join(line for _, lines in statement.blocks(_HEADER, 3) for line in lines)
    # The first of the two dates is the next reading.
    bill_dates = re.findall(rf"{_SHORT_DATE} +({_SHORT_DATE})", header.replace("\u2019", "'"))
    usages = statement.find(rf"you used ({NUMBER}) therms?")
    usages += statement.find(rf"Total therms used +({NUMBER})(?!\S)")
    due_dates = statement.find(rf"(?i:Please Pay By|Due Date)[\s:]+({_SHORT_DATE}|{NAMED_DATE})")
    bill = Bill(
        supplier_code=national_grid.GAS,
        account_number=national_grid.account_number(statement, header),
        meter_number=statement.word("meter_number", r"METER# ?([A-Z]{0,3}\d{4,12})(?!\S)"),
        service_address=national_grid.service_address(statement, _HEADER),
        bill_date=statement.agreed("bill_date", map(read_us_date, bill_dates)),
        due_date=statement.agreed("due_date", map(read_us_date, due_dates)),
        autopay_date=statement.agreed(
            "autopay_date", map(read_us_date, statement.find(r"On ([\d/]{8,10}), your bank"))
        ),
        previous_balance=statement.amount("previous_balance", "Amount Due Last Bill"),
        payments=statement.amount("payments", r"Last Bill\. +Thank You!"),
        current_charges=statement.amount(
            "current_charges", "(?:Total Current Charges|TOTAL CURRENT CHARGES)"
        ),
        amount_due=statement.amount(
            "amount_due", "(?:DirectPay Amount|Amount Due|AMOUNT DUE|(?i:Please Pay))"
        ),
        usage=statement.agreed("usage", map(read_number, usages)),
        usage_unit="therms",
        line_items=_line_items(statement),
    )
    readings = [read_us_date(day) for day in statement.find(rf"({NAMED_DATE}) +reading")]
    if len(readings) > 1 and all(readings):
        bill.period_start, bill.period_end = readings[-1], readings[0]

    expected = ["period_start", "previous_balance", "current_charges", "amount_due", "usage"]
    expected += statement.labelled(
        payments="Your Total Payments", meter_number=r"METER# ?\S", autopay_date="your bank will"
    )
    return statement.finish(bill, expected)


def _line_items(statement: Statement) -> list[LineItem]:
    """A charge can take three lines: its name, its price, and an amount pushed below both."""
    table = "\n".join(statement.pages).partition("Your Cost is determined")[2]
    items: list[LineItem] = []
    words: list[str] = []
    for line in table.partition("TOTAL CURRENT CHARGES")[0].split("\n")[1:]:
        line = _HISTORY.split(line)[0]
        printed = _AMOUNT.search(line)
        found = cells(line[: printed.start()] if printed else line)
        text = " ".join(cell[0] for cell in found if cell.start() < _RIGHT_COLUMN)
        if (daily := _PER_DAY.fullmatch(text)) and items and not words and not printed:
            items[-1] = _priced(items[-1], daily)
            continue
        words += text.split()
        if not printed or (amount := read_number(printed[0])) is None:
            continue
        row, words = " ".join(words), []
        if row == "GAS DELIVERY CHARGE":
            if amount != total_of(items):
                statement.add_problem("line_items", "do not add up to the gas delivery charge")
        elif match := _match_row(row):
            items.append(_priced(LineItem(match["name"].strip(), amount), match))
        else:
            statement.add_problem("line_items", "a row is unreadable")
    return items


def _match_row(row: str) -> re.Match[str] | None:
    # Two names in one row mean that the amount between them was lost.
    if len(row) > _LONGEST_ROW or re.search(r"GAS DELIVERY|(?:CHARGE|Charge|Credit) [A-Z]", row):
        return None
    return next(filter(None, (pattern.fullmatch(row) for pattern in _PRICED_ROWS)), None)


def _priced(item: LineItem, price: re.Match[str]) -> LineItem:
    parts = price.groupdict()
    quantity, rate = read_number(parts.get("quantity", "")), read_number(parts.get("rate", ""))
    return LineItem(item.description, item.amount, quantity, parts.get("unit"), rate)


PARSER = Parser(
    national_grid.GAS,
    "national_grid_gas",
    "1",
    recognises,
    parse,
    supplier_name="National Grid Gas",
)
