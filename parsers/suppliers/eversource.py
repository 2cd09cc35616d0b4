"""Eversource electric and gas bills. The code NST is from its former name, NStar."""

import re
from collections.abc import Iterator
from decimal import Decimal

from parsers.document import Document
from parsers.parser import Parser
from parsers.result import Bill, LineItem
from parsers.suppliers import nstar_record
from parsers.suppliers.layout import BillSplitter, cells, charge_name
from parsers.suppliers.statement import (
    FRACTIONAL,
    GAP,
    MONEY,
    NUMBER,
    SLASHED_DATE,
    Statement,
    join_address,
    lines_to_town,
    read_us_date,
    split_amount,
    sum_of,
)
from parsers.values import read_number

_ACCOUNT = r"Account Number[ :]*(\d{4}[ -]{0,2}\d{3}[ -]{0,2}\d{4})(?!\S)"
_SPLITTER = BillSplitter(
    header=re.compile(r"Account Number(?=(?:.{0,500}\n){1,3} *Statement Date)"),
    first_page=re.compile("Current Charges for (?:Electricity|Gas)"),
    details=re.compile("Account Summary"),
    identity=(re.compile(_ACCOUNT), re.compile(rf"Statement Date[ :]*({SLASHED_DATE})")),
)
_NAME = re.compile("[Ee]versource|EVERSOURCE|NSTAR|Customer name key")
_LABELS = re.compile("Statement Date|Svc Addr|Service from")

# "received by" introduces the day after which a late charge applies, which can be earlier.
_DUE_BY = rf"by(?<!received by)(?<!\wby) +({SLASHED_DATE})(?![.,])"
_ON_DATE = r"(?: On +\d\S{5,9})?"
_PERIOD = re.compile(rf"Service from +({SLASHED_DATE}) *(?:-|to) *({SLASHED_DATE})")
_ADDRESS_LABEL = re.compile("Sv[ce] Addr:")
_SUMMARY = re.compile(
    r"Amount Due|Last Payment|Balance Forward|Current Charges|(?:Electric|Gas) (?:Supply|Account)"
    r" S|Delivery Services|Other Charges or Credits"
)
_ADDRESS_INDENT = 30

_READ_TYPE = r" (?:Actual|Estimate|(?:On|Off)[ -]Peak|Peak)"
_METER_ROW = re.compile(
    rf"(?m)^ *([A-Z]{{0,2}}\d{{5,12}}) +{NUMBER} +{NUMBER} +(-?{NUMBER}) *{_READ_TYPE}"
)
_BILLED = re.compile(
    rf"(?i)= *(-?{NUMBER}) *(?:(?:(kWh|CCF|therms?) )?Billed(?: (kWh|CCF|therms?))?|(therms?))\b"
    r"(?! (?:\w+ )?Demand)"
)
_MULTIPLIER = re.compile(r"Meter Constant|(?:Fixed|Therm\w*) Factor|Billed (?:\w+ )?Usage")
_BILLED_DEMAND = rf"Billed Demand:? +({NUMBER})"
_DEMAND_CHARGE = re.compile("Demand|Dmd")
_HISTORY_UNIT = r"(?i)(?:Monthly|Usage History -) (kWh|CCF|therms?)\b"
_UNITS = {"kwh": "kWh", "ccf": "CCF", "therm": "therms", "therms": "therms"}

_CHARGES_START = re.compile(
    r"Total Charges for (?:Electricity|Gas)(?!')|Service Reference:|Continued from previous"
    r"| X +-?\$?-?\d?\.\d{3,6} +-?\$"
)
_COLUMN_LABELS = ("Service Reference:", "Allocated for", "Subtotal ", "Total Current Charges")
_NOT_A_CHARGE = re.compile(
    rf"{_SUMMARY.pattern}|Subtotal|Total Cost|\bby \S*/|processing on|Exemption of"
)
_RATE = rf"-?\$?-?{FRACTIONAL}"
_QUANTITY_TIMES_RATE = re.compile(
    rf"(?<!\S)(?:(?P<quantity>-?{NUMBER}) *(?P<unit>[A-Za-z]{{2,10}})|{_RATE})"
    rf" +[Xx] +(?P<rate>{_RATE})(?: +[Xx] +{NUMBER})? *$"
)
_TIMES = re.compile(r" [Xx](?: +\S{0,3}\d|$)")


def recognises(text: str) -> bool:
    return bool(_LABELS.search(text) and _NAME.search(text))


def parse(document: Document) -> list[Bill]:
    if not any(map(str.strip, document.pages)):
        return nstar_record.read(document.metadata)
    return [bill for pages in _SPLITTER.split(document.pages) for bill in _read(Statement(pages))]


def _read(statement: Statement) -> list[Bill]:
    accounts = (" ".join(account.split()) for account in statement.find(_ACCOUNT))
    bill = Bill(
        account_number=statement.agreed("account_number", accounts),
        bill_date=statement.day("bill_date", "Statement Date"),
        due_date=statement.agreed("due_date", map(read_us_date, statement.find(_DUE_BY))),
        autopay_date=statement.day("autopay_date", "for processing on"),
        previous_balance=statement.amount("previous_balance", r"Amount Due On +\d\S{5,9}"),
        payments=statement.amount("payments", f"Last Payment Received{_ON_DATE}"),
        balance_forward=statement.amount("balance_forward", "Balance Forward"),
        current_charges=_current_charges(statement),
        line_items=_line_items(statement),
    )
    _read_amount_due(statement, bill)
    expected = ["balance_forward", "current_charges", "amount_due"]
    expected += _read_services(statement, bill)
    expected += statement.labelled(
        account_number=r"Account Number:? +(?!by |Total)[^\s:]",
        previous_balance="Amount Due On",
        payments="Last Payment Rec",
    )
    if bill.payments:
        expected.append("previous_balance")
    if bill.amount_due is None or (bill.amount_due > 0 and not bill.autopay_date):
        expected.append("due_date")
    return statement.finish(bill, expected)


def _current_charges(statement: Statement) -> Decimal | None:
    copies = statement.amounts("Total Current Charges")
    # With several services, each may close with a total of its own below the account's.
    own_totals = [copy for copy in copies if copy != copies[0]]
    if len(own_totals) > 1 and sum_of(own_totals) == copies[0]:
        return copies[0]
    return statement.agreed("current_charges", copies)


def _read_amount_due(statement: Statement, bill: Bill) -> None:
    copies = statement.amounts("(?:Total Amount Due|Credit Balance)")
    headlines = re.finditer(rf"{_DUE_BY}{GAP}({MONEY})", statement.text)
    copies += [read_number(match[2]) for match in headlines]
    if statement.find("No Payment Due|NO PAYMENT DUE|No payment due") or 0 in copies:
        credits = [copy for copy in copies if copy and copy < 0]
        bill.account_balance = statement.agreed("account_balance", credits)
        copies = [Decimal("0.00"), *(copy for copy in copies if copy not in credits)]
    bill.amount_due = statement.agreed("amount_due", copies)


def _read_services(statement: Statement, bill: Bill) -> list[str]:
    """Read period, usage, meter and address, and name those that this bill should have.

    A bill can cover several services, and a corrected one several periods. It then gets their
    whole span and their total usage, and a meter or an address only if they share one.
    """
    # A service that continues on the next page can have its box repeated there.
    boxes = {
        (period and period.groups(), *_METER_ROW.findall(box)): (period, box)
        for box in re.split("(?=Service from)", statement.text)[1:]
        for period in [_PERIOD.match(box)]
    }.values()
    starts = [period and read_us_date(period[1]) for period, _ in boxes]
    ends = [period and read_us_date(period[2]) for period, _ in boxes]
    if boxes and all(starts) and all(ends):
        bill.period_start, bill.period_end = min(filter(None, starts)), max(filter(None, ends))

    usages = [_usage(box) for _, box in boxes]
    _set_usage(statement, bill, usages)

    meters = {meter for meter, _ in _METER_ROW.findall(statement.text)}
    addresses = set(_addresses(statement))
    if len(boxes) > 1:
        bill.meter_number = meters.pop() if len(meters) == 1 else None
        bill.service_address = addresses.pop() if len(addresses) == 1 else None
        return ["usage"]
    bill.meter_number = statement.agreed("meter_number", meters)
    bill.service_address = statement.agreed("service_address", addresses)
    return [
        "usage",
        *statement.labelled(meter_number=_READ_TYPE, service_address="Addr:"),
    ]


def _usage(box: str) -> tuple[Decimal | None, str | None]:
    """One service's usage, and its unit if that is printed beside it."""
    metered = [read_number(used) for _, used in _METER_ROW.findall(box)]
    billed = [
        (read_number(used), _UNITS.get("".join(units).lower()))
        for used, *units in _BILLED.findall(box)
    ]
    # Gas may be multiplied twice: into CCF, and then into therms.
    billed = [usage for usage in billed if usage[1] == "therms"] or billed
    if billed and len(billed) >= len(metered):
        return sum_of(used for used, _ in billed), billed[0][1]
    if billed or _MULTIPLIER.search(box):
        return None, None
    return sum_of(metered), None


def _set_usage(
    statement: Statement, bill: Bill, usages: list[tuple[Decimal | None, str | None]]
) -> None:
    charged = [(item.quantity, _UNITS.get((item.unit or "").lower())) for item in bill.line_items]
    units = [unit for _, unit in usages if unit] or [unit for _, unit in charged if unit]
    if not units and "Charges for Electricity" in statement.text:
        units = ["kWh"]
    # With no usage there may be no priced row to name the unit.
    units = units or [_UNITS[unit.lower()] for unit in statement.find(_HISTORY_UNIT)]
    unit = statement.agreed("usage", units)
    usage = sum_of(used for used, _ in usages)
    if unit is None or usage is None:
        return
    # No row bills more than was used, so a larger one shows that a multiplier was missed.
    # Demand is the exception: it is an earlier peak, and is billed however little is used.
    quantities = {quantity for quantity, own_unit in charged if quantity and own_unit == unit}
    quantities -= {
        item.quantity for item in bill.line_items if _DEMAND_CHARGE.search(item.description)
    }
    quantities -= set(map(read_number, statement.find(_BILLED_DEMAND)))
    if charged and all(quantity <= abs(usage) + 1 for quantity in quantities):
        bill.usage, bill.usage_unit = usage, unit


def _addresses(statement: Statement) -> Iterator[str | None]:
    for column, lines in statement.blocks(_ADDRESS_LABEL, 6):
        lines[0] = _ADDRESS_LABEL.sub("", lines[0])
        own_cells = (
            cell[0]
            for line in lines
            for cell in cells(_SUMMARY.split(line)[0])[:1]
            if cell.start() < column + _ADDRESS_INDENT
        )
        yield join_address(lines_to_town(own_cells))


def _line_items(statement: Statement) -> list[LineItem]:
    items: list[LineItem] = []
    tier_name = None  # a second price tier has no name, and takes that of the row above
    for line, edge in _charge_lines(statement):
        text, printed_amount = split_amount(line)
        amount = read_number(printed_amount)
        has_times = " X " in text or " x " in text
        if amount is None:
            if has_times and _TIMES.search(text, edge):
                tier_name = None
            continue
        product = _QUANTITY_TIMES_RATE.search(text) if has_times else None
        if not product and any(_NOT_A_CHARGE.search(cell[0]) for cell in cells(text)[-1:]):
            continue
        before_figures = text[: product.start()] if product else text
        name = charge_name(before_figures, edge)
        if name == "" and not product:
            continue  # a figure in the side column
        name = tier_name if name == "" else name
        tier_name = None
        if not name or _TIMES.search(name):
            statement.add_problem("line_items", "a row is unreadable")
        elif product and product["unit"]:
            figures = product.group("quantity", "unit", "rate")
            items.append(statement.priced_item(name, amount, *figures))
            tier_name = name
        else:
            items.append(LineItem(name, amount))
    return items


def _charge_lines(statement: Statement) -> Iterator[tuple[str, int]]:
    """The lines that can hold a charge, each with the column where its page's charges start."""
    in_charges = False
    for page in statement.pages:
        lines = page.split("\n")
        columns = (line.find(label) for label in _COLUMN_LABELS for line in lines if label in line)
        edge = min(columns, default=0)
        for line in lines:
            if "Total Current Charges" in line:
                in_charges = False
            elif in_charges or _CHARGES_START.search(line):
                in_charges = True
                yield line, edge


PARSER = Parser("NST", "eversource", "2", recognises, parse, supplier_name="Eversource Energy")
