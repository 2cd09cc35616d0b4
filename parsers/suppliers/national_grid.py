"""National Grid's design for electric bills, which gas bills have shared since July 2024."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from parsers.parser import Parser
from parsers.result import Bill, LineItem, total_of
from parsers.suppliers.layout import BillSplitter, cells, charge_name, is_side_text
from parsers.suppliers.statement import (
    GAP,
    MONEY,
    NAMED_DATE,
    NUMBER,
    TOWN,
    Statement,
    join_address,
    lines_to_town,
    read_us_date,
    split_amount,
    sum_of,
)
from parsers.values import read_number

ELECTRIC, GAS = "NGE", "NGA"

_ACCOUNT = r"(?<!\S)(\d{5}-\d{5})(?!\S)"
_DAMAGED_ACCOUNT = re.compile(r"\d{5}\S[^\s-]{5}|[^\s-]{5}\S\d{5}")
_PERIOD = re.compile(rf"({NAMED_DATE}) +to +({NAMED_DATE})")
_SPLITTER = BillSplitter(
    header=re.compile("SERVICE FOR"),
    first_page=re.compile(r"ACCOUNT BALANCE|PAGE +1 of"),
    details=re.compile("Total Delivery Services"),
    identity=(re.compile(r"(-\d{5})(?!\S)"), re.compile(rf" to +({NAMED_DATE})")),
)
_NAME = re.compile(r"[Nn]ational ?[Gg]rid|NATIONAL ?GRID|ngrid\.com")
_HEADINGS = ("SERVICE FOR", "BILLING PERIOD", "ACCOUNT BALANCE", "DETAIL OF CURRENT CHARGES")

_ACCOUNT_LABEL = re.compile("ACCOUNT ?NUMBER")
_PERIOD_LABEL = re.compile("BILL?ING PERIOD")
_ADDRESS_LABEL = re.compile("SERVICE FOR")
_BILL_DATE_LABEL = re.compile("DATE BILL ISSUED")
_NOTHING_DUE = "(?i:No payment due)"
_DUE = re.compile(rf"(?:({NAMED_DATE})|{_NOTHING_DUE}) +(?=-? ?\$)({MONEY})")
_HEADER_VALUES = re.compile(
    rf"{NAMED_DATE}|{_ACCOUNT}|{_NOTHING_DUE}|ACCOUNT ?NUMBER|BILL?ING PERIOD|PLEASE PAY|PAGE +\d"
    r"|www\.|\$|\w{3} \d\d? ?'\d\d|___|Rate  |For Customer Assistance"
)
_HOUSE_NUMBER = re.compile(r"\d+(?:-?[A-Z]|-\d+)? ")

_SECTION = re.compile(
    r"(?P<total>Total )?(?P<name>Delivery Services|Supply Services|Other Charges/Adjustments)"
)
_HEADING_END = re.compile(r"(?i)[^a-z\d]{0,20}(?:cont\S{0,8})?")
_RATE_TIMES_QUANTITY = re.compile(
    rf"(?<!\S)(?P<rate>-?\$?{NUMBER}) +[xX] +(?P<quantity>-?\$?{NUMBER})"
    r"(?: *(?P<unit>[A-Za-z][A-Za-z/]{0,11}))? *$"
)
_TIMES = re.compile(r"(?<!\S)\S{0,20}\d\S{0,20} +[xX] +\S{0,20}\d")
_PERCENTAGE = re.compile(rf"(?<!\S){NUMBER} ?% *$")
_NOT_A_CHARGE = re.compile(r"(?:Minimum|Maximum|Average|kWh|Therms|Cost)$|Sub-?[Tt]otal|Total ")

_METER_ROW = re.compile(r"[A-Z][a-z]{2} ?\d\d? ?- ?[A-Z][a-z]{2} ?\d\d?\W+\d|Energy +\d+ +[AE]")
_KWH_USED = re.compile(rf"(?<!\S)(-?{NUMBER}) *kWh$")
_THERMS_USED = re.compile(rf"(?<!\S)\d?\.\d{{2,6}}[ =]+({NUMBER})(?: therms)?$")


def recognised_code(text: str) -> str | None:
    """NGE or NGA, if the text is a bill of this design."""
    headings = sum(heading in text for heading in _HEADINGS)
    # The logo is an image, so a page need not have the name in its text.
    if headings >= 3 or (headings and _NAME.search(text)):
        return _code_by_fuel(text)
    return None


def _code_by_fuel(text: str) -> str | None:
    # Bills for one fuel mention the other, but never in its unit.
    kilowatt_hours, therms = text.count("kWh"), text.count("therms") + text.count("Therms")
    if kilowatt_hours == therms:
        kilowatt_hours, therms = text.count("OUTAGE"), text.count("GAS EMERGENC")
    if kilowatt_hours == therms:
        return None
    return ELECTRIC if kilowatt_hours > therms else GAS


def read_bills(pages: list[str]) -> list[Bill]:
    return [bill for own_pages in _SPLITTER.split(pages) for bill in _read(Statement(own_pages))]


def _read(statement: Statement) -> list[Bill]:
    bill = Bill(
        supplier_code=_code_by_fuel(statement.text),
        meter_number=statement.word("meter_number", r"METER NUMBER +([A-Z]{0,3}\d{4,12})(?!\S)"),
        service_address=service_address(statement, _ADDRESS_LABEL),
        bill_date=statement.agreed("bill_date", _bill_dates(statement)),
        autopay_date=statement.day("autopay_date", "Transfer will occur on"),
        previous_balance=statement.agreed(
            "previous_balance", _totals(statement, "Previous Balance")
        ),
        payments=sum_of(_totals(statement, r"Payment(?:s|\(s\))? Received[^\n]{0,300}?")),
        balance_forward=statement.agreed(
            "balance_forward", _totals(statement, "(?:Amount Past Due|Balance Forward)")
        ),
        current_charges=statement.agreed("current_charges", _totals(statement, "Current Charges")),
        line_items=_line_items(statement),
    )
    _read_account_row(statement, bill)
    _read_period(statement, bill)
    # A bill for both fuels has no one usage, and no one meter.
    meters = list(filter(_METER_ROW.search, statement.lines))
    is_combined = all(any(map(used.search, meters)) for used in (_KWH_USED, _THERMS_USED))
    if not is_combined:
        _read_usage(statement, bill)

    expected = ["amount_due", "current_charges", "previous_balance"]
    if bill.previous_balance and bill.balance_forward is None:
        expected.append("payments")
    if bill.amount_due is None or bill.amount_due > 0:
        expected.append("due_date")
    if "Delivery Services" in statement.text:  # a deposit bill has none, and no period start
        expected += ["period_start", "usage"]
    expected += statement.labelled(
        meter_number=r"METER NUMBER +(?!NEXT)\S",
        payments=r"Payment(?:s|\(s\))? Received",
        balance_forward="Amount Past Due|Balance Forward",
    )
    if is_combined:
        statement.problems = [p for p in statement.problems if not p.startswith("meter_number")]
        expected = [field for field in expected if field not in ("usage", "meter_number")]
    return statement.finish(bill, expected)


def _totals(statement: Statement, label: str) -> Iterator[Decimal | None]:
    """The last column of each row so labelled. Any columns before it must add up to it."""
    for row in statement.find(rf"(?m){label}(?<! ){GAP}((?:{MONEY} *){{1,6}})$"):
        *parts, total = map(read_number, re.findall(MONEY, row))
        yield total if not parts or sum_of(parts) == total else None


def _read_account_row(statement: Statement, bill: Bill) -> None:
    """The account number, and the due date and amount that follow it with no label."""
    rows = "\n".join(line for _, lines in statement.blocks(_ACCOUNT_LABEL, 2) for line in lines)
    bill.account_number = account_number(statement, rows)

    due = _DUE.findall(rows)
    due_dates = [day for day, _ in due]
    due_dates += statement.find(rf"(?:must be received by|PLEASE PAY BY)\s+({NAMED_DATE})")
    bill.due_date = statement.agreed("due_date", map(read_us_date, due_dates))

    headline = [amount for _, amount in due] + statement.find(rf"AMOUNT DUE\s+({MONEY})")
    amounts = [read_number(amount) for amount in headline]
    if not amounts and statement.find(_NOTHING_DUE):
        amounts = [Decimal("0.00")]
    balance = statement.agreed("amount_due", _totals(statement, "(?:Amount Due|Credit Balance)"))
    if balance is not None and balance < 0 and 0 in amounts:
        bill.account_balance = balance
    else:
        amounts.append(balance)
    bill.amount_due = statement.agreed("amount_due", amounts)


def account_number(statement: Statement, header: str) -> str | None:
    copies = re.findall(_ACCOUNT, header) or statement.find(rf"Acct No: *{_ACCOUNT}")
    if not copies and _DAMAGED_ACCOUNT.search(header):
        statement.add_problem("account_number", "unreadable")
    return statement.agreed("account_number", copies)


def _read_period(statement: Statement, bill: Bill) -> None:
    starts: list[str] = []
    ends: list[str] = []
    for _, lines in statement.blocks(_PERIOD_LABEL, 3):
        header = _ACCOUNT_LABEL.split("\n".join(lines))[0]
        if period := _PERIOD.search(header):
            starts.append(period[1])
            ends.append(period[2])
        else:  # a deposit bill prints the end alone
            ends += re.findall(rf"(?m)(?:^|  |\bto )({NAMED_DATE})$", header)[:1]
    bill.period_start = statement.agreed("period_start", map(read_us_date, starts))
    bill.period_end = statement.agreed("period_end", map(read_us_date, ends))


def _bill_dates(statement: Statement) -> Iterator[date | None]:
    for column, lines in statement.blocks(_BILL_DATE_LABEL, 3):
        lines[0] = _BILL_DATE_LABEL.sub("", lines[0])
        for line in lines:
            match = re.match(rf"[ :]*({NAMED_DATE})(?! +to )", line[max(0, column - 4) :])
            if match and match.start(1) < 20:
                yield read_us_date(match[1])
                break


def service_address(statement: Statement, label: re.Pattern[str]) -> str | None:
    """The street and town under a label, without the customer's names above them."""
    addresses = []
    is_printed = False
    for column, lines in statement.blocks(label, 7):
        own_cells = []
        for line in lines[1:]:
            if "ACCOUNT BALANCE" in line or "DETAIL OF" in line or "ITEMIZED" in line:
                break
            found = cells(_HEADER_VALUES.split(line)[0])
            own = [cell for cell in found if not is_side_text(cell, column)]
            own_cells += [cell[0] for cell in own[:1] if cell.start() < column + 25]
        is_printed |= any(_HOUSE_NUMBER.match(text) or TOWN.match(text) for text in own_cells)
        below_name = own_cells[1:]
        streets = [index for index, text in enumerate(below_name) if _HOUSE_NUMBER.match(text)]
        if streets:
            addresses.append(join_address(lines_to_town(below_name[streets[0] :])))
        else:
            addresses.append(join_address(lines_to_town(below_name)[-2:]))
    if is_printed and not any(addresses):
        statement.add_problem("service_address", "unreadable")
    return statement.agreed("service_address", addresses)


def _read_usage(statement: Statement, bill: Bill) -> None:
    is_gas = bill.supplier_code == GAS
    bill.usage_unit = "therms" if is_gas else "kWh"
    rows = [line for line in statement.lines if "Total Energy" in line]
    rows = rows or [line for line in statement.lines if _METER_ROW.search(line)]
    found = map((_THERMS_USED if is_gas else _KWH_USED).search, rows)
    bill.usage = sum_of(read_number(match[1]) if match else None for match in found)


def _line_items(statement: Statement) -> list[LineItem]:
    """The rows of each section. A section runs from its heading to its total, across pages."""
    items: list[LineItem] = []
    rows: list[LineItem | None] = []
    open_section = None
    for line in statement.lines:
        text, amount = split_amount(line)
        mark = _SECTION.search(text)
        if mark and mark["total"]:
            readable = [row for row in rows if row]
            adds_up = total_of(readable) == read_number(amount)
            if None in rows:
                statement.add_problem("line_items", "a row is unreadable")
            elif amount and not adds_up:
                statement.add_problem("line_items", f"do not add up to Total {mark['name']}")
            if open_section or adds_up:
                items += readable
            rows, open_section = [], None
        elif mark and _HEADING_END.fullmatch(line, mark.end()):
            if open_section is None:
                rows = []
            open_section = mark["name"]
        elif "DETAIL OF CURRENT CHARGES" in line and open_section is None:
            rows = []
        elif "$" not in amount:  # totals and stubs have the sign, and rows do not
            rows += _row(statement, text, read_number(amount), rows[-1] if rows else None)
    return items + [row for row in rows if row and open_section]


def _row(
    statement: Statement, text: str, amount: Decimal | None, above: LineItem | None
) -> list[LineItem | None]:
    """The line's charge, None for an unreadable one, or nothing if the line is not a charge."""
    if amount is None:
        return [None] if " x " in text and _TIMES.search(text) else []
    product = _RATE_TIMES_QUANTITY.search(text)
    if not product and _TIMES.search(text):
        return [None]
    figures = product or _PERCENTAGE.search(text)
    name = charge_name(text[: figures.start()] if figures else text, edge=0)
    if name == "" and product and above and above.rate:
        name = above.description
    if not name:
        return [None] if figures or re.search("[A-Za-z]{7}", text) else []
    if _NOT_A_CHARGE.match(name):
        return []
    if product and product["unit"]:  # with no unit it is a tax on an amount
        return [statement.priced_item(name, amount, *product.group("quantity", "unit", "rate"))]
    return [LineItem(name, amount)]


ELECTRIC_PARSER = Parser(
    ELECTRIC,
    "national_grid_electric",
    "1",
    recognises=lambda text: recognised_code(text) == ELECTRIC,
    parse=lambda document: read_bills(document.pages),
    supplier_name="National Grid Electric",
)
