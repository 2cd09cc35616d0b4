"""Hess gas supply invoices, and NRG's later ones, which keep the same rows."""

import re
from datetime import date
from itertools import product

from parsers.document import Document
from parsers.parser import Parser
from parsers.result import Bill, LineItem, total_of
from parsers.suppliers.layout import BillSplitter, cells, charge_name
from parsers.suppliers.statement import (
    FRACTIONAL,
    NUMBER,
    Statement,
    join_address,
    lines_to_town,
    read_us_date,
    split_amount,
    sum_of,
)
from parsers.values import read_number

_NAME = re.compile(r"HESS CORPORATION|NRG Business Marketing|\bnrg\.com/myaccount")
_INVOICE_NUMBER = r"Invoice ?#[ :]*(H[A-Z]?\d{8})(?!\S)"
_ACCOUNT_NUMBER = r"(?<!Utility )Account ?#[ :]*(\d{6}/\d{6}|\d{6} - \d{5,6})(?!\S)"
_SPLITTER = BillSplitter(
    header=re.compile("Invoice Date"),
    first_page=re.compile("Page 1 of"),
    details=re.compile("Invoice Date"),
    identity=(re.compile(_INVOICE_NUMBER), re.compile(_ACCOUNT_NUMBER)),
)

_TABLE_START = re.compile(r"NEW CHARGES|Deal ID|Date From")
_TABLE_END = re.compile(r"Total(?: Charges| ?:)|PLEASE TEAR|Page \d+ of")
_DATE = r"\d[^\s-]{2,7}(?:19|20)\d\d(?![^\s-])"  # loose, because OCR mangles the slashes
_PERIOD = re.compile(rf"(?<!\S)({_DATE})[ -]+({_DATE})(?![ -]+{_DATE})")
_DEAL = re.compile(r"(?<!\S)\d{6,8}(?!\S)")
_NRG_SIDE_COLUMN = re.compile(r"^ *(?:Service Period|Serv Loc ID|Utility Acct #|PO #): {0,4}\S*\d")
_VOLUME_AND_PRICE = re.compile(
    rf" +(?P<volume>-?{NUMBER}|\({NUMBER}\))(?: +(?P<unit>[A-Za-z]{{2,10}}))?"
    rf" +(?P<price>-?\$-?{FRACTIONAL}|\(\${FRACTIONAL}\)) *$"
)
_PERCENTAGE = re.compile(rf"(?<!\S){NUMBER} ?% *$")
_OCR_SLASHES = "/1Ilf!|"

_SITE = re.compile(r"Service Location:")
_NRG_ADDRESS = re.compile(r"(?<!Billing )Address:")
_CONTACT_COLUMN = re.compile(r"www\.|Utility Acc|Pool\S?/?Point|Hours \(|Mon-Fri|\bWeb\b")
_ADDRESS_INDENT = 45


def recognises(text: str) -> bool:
    # Other suppliers' bills name Hess and NRG too, as a street or as the customer's gas supplier.
    return "Hess Account" in text or ("Invoice Date" in text and bool(_NAME.search(text)))


def parse(document: Document) -> list[Bill]:
    return [bill for pages in _SPLITTER.split(document.pages) for bill in _read(Statement(pages))]


def _read(statement: Statement) -> list[Bill]:
    bill = Bill(
        account_number=statement.word("account_number", _ACCOUNT_NUMBER),
        bill_number=statement.word("bill_number", _INVOICE_NUMBER),
        service_address=statement.agreed("service_address", _addresses(statement)),
        bill_date=statement.day("bill_date", "Invoice Date"),
        due_date=statement.day("due_date", "(?:Payment Due Date|Amount Due by)"),
        previous_balance=statement.amount("previous_balance", "Previous Balance"),
        payments=statement.amount("payments", "Payments? Received"),
        balance_forward=statement.amount("balance_forward", "Balance Forward"),
        current_charges=statement.amount("current_charges", "Total (?:Current )?Charges"),
        amount_due=statement.amount("amount_due", r"Amount Due(?: by \w{3} \d\d?, \d{4})?"),
    )
    _read_rows(statement, bill)
    is_balance_printed = bill.previous_balance is not None or bill.balance_forward is not None
    if (
        not is_balance_printed
        and (charges := bill.current_charges) is not None
        and bill.amount_due not in (None, charges, max(charges, 0))
    ):
        statement.add_problem("amount_due", "differs from the charges, and no balance is printed")
    expected = ["account_number", "bill_number", "service_address", "due_date", "period_start"]
    expected += ["current_charges", "amount_due", "usage"]
    expected += statement.labelled(
        previous_balance="Previous Balance", balance_forward="Balance Forward"
    )
    return statement.finish(bill, expected)


def _read_rows(statement: Statement, bill: Bill) -> None:
    """Read the line items. The period and usage come from them, since no total is printed."""
    starts: list[date | None] = []
    ends: list[date | None] = []
    deliveries: list[LineItem] = []
    unit = statement.word("usage_unit", r"Billing Unit: *(\w+)")
    for line in _table_lines(statement):
        text, printed_amount = split_amount(_NRG_SIDE_COLUMN.sub("", line))
        amount = read_number(printed_amount)
        period = _PERIOD.search(text)
        if amount is None:
            if "Commodity" in line:
                statement.add_problem("line_items", "a row is unreadable")
                return
            continue
        name = _row_name(text, period)
        if not name:
            statement.add_problem("line_items", "a row is unreadable")
            continue
        if period and (figures := _VOLUME_AND_PRICE.match(text, period.end())):
            volume, own_unit, price = figures.groups()
            item = statement.priced_item(name, amount, volume, own_unit or unit, price)
        else:
            item = LineItem(name, amount)
        bill.line_items.append(item)
        # Settlements and taxes restate gas that a Commodity row has already counted.
        if name.startswith("Commodity"):
            deliveries.append(item)
            starts.append(_row_date(statement, period[1]) if period else None)
            ends.append(_row_date(statement, period[2]) if period else None)

    for name in ("Adjustments", "Late Payment Charge"):  # NRG lists these in its summary only
        amount = statement.amount("line_items", name)
        if amount and not any(item.description.startswith(name) for item in bill.line_items):
            bill.line_items.append(LineItem(name, amount))

    if not deliveries or total_of(bill.line_items) != bill.current_charges:
        return  # a row may be lost, and with it a part of the period and the usage
    if all(starts):
        bill.period_start = min(filter(None, starts))
    if all(ends):
        bill.period_end = max(filter(None, ends))
    bill.usage_unit = statement.agreed("usage", (item.unit for item in deliveries))
    if bill.usage_unit:
        bill.usage = sum_of(item.quantity for item in deliveries)


def _table_lines(statement: Statement) -> list[str]:
    lines = []
    in_table = False
    for line in statement.lines:
        if _TABLE_START.search(line):
            in_table = True
        elif _TABLE_END.search(line):
            in_table = False
        elif "Commodity" in line and _PERIOD.search(line):
            in_table = True
            lines.append(line)
        elif in_table and not re.search(r"Amount Due|Sub-?[Tt]otal", line):
            lines.append(line)
    return lines


def _row_name(text: str, period: re.Match[str] | None) -> str | None:
    figures = (_DEAL.search(text), period, _PERCENTAGE.search(text))
    first_figure = min((figure.start() for figure in figures if figure), default=len(text))
    return charge_name(text[:first_figure], edge=0)


def _row_date(statement: Statement, printed: str) -> date | None:
    """MM/DD/YYYY, where OCR may have changed, doubled or lost a slash."""
    if day := read_us_date(printed):
        return day
    statement.add_problem("period", "read from dates whose slashes are damaged")
    printed = printed.replace("O", "0")
    month, middle, year = printed[:2], printed[2:-4], printed[-4:]
    slash_widths = [(1, 1)] if len(middle) == len("/DD/") else product(range(3), repeat=2)
    readings = {
        read_us_date(f"{month}/{middle[before : before + 2]}/{year}")
        for before, after in slash_widths
        if before + 2 + after == len(middle)
        and not (middle[:before] + middle[before + 2 :]).strip(_OCR_SLASHES)
    } - {None}
    return readings.pop() if len(readings) == 1 else None


def _addresses(statement: Statement) -> list[str | None]:
    blocks = [(column, lines[1:]) for column, lines in statement.blocks(_SITE, 5)]
    blocks += [
        (column, [_NRG_ADDRESS.sub("", lines[0]), *lines[1:]])
        for column, lines in statement.blocks(_NRG_ADDRESS, 3)
    ]
    addresses = []
    for column, lines in blocks:
        own_cells = (
            cell[0]
            for line in lines
            for cell in cells(_CONTACT_COLUMN.split(line)[0])[:1]
            if cell.start() < column + _ADDRESS_INDENT
        )
        addresses.append(join_address(lines_to_town(own_cells)))
    return addresses


PARSER = Parser("HES", "hess", "1", recognises, parse, supplier_name="Hess Corporation")
