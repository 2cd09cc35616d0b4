"""A town's water and sewer bill, whose period runs between its last two meter readings."""

import re

from parsers.result import Bill, LineItem
from parsers.values import read_date, read_number

CODE = "WATER"

DATE = r"(\d\d/\d\d/\d{4})"


def recognises(text):
    return "Water / Sewer" in text and "Charge Summary" in text


def parse(document):
    text = document.text
    header = re.search(rf"Billing Date +Due Date\n.*?(?<!\S)(\d+) +{DATE} +{DATE}", text)
    if not header:
        return []
    bill = Bill(
        bill_number=header[1],
        bill_date=day(header[2]),
        due_date=day(header[3]),
        currency="USD",
        balance_forward=amount("Past Due", text),
        current_charges=amount("Total Current Charges", text),
        amount_due=amount("Total Due", text),
    )
    for name in ("WATER", "SEWER"):
        if (charge := amount(name, text)) is not None:
            bill.line_items.append(LineItem(name, charge))

    readings = re.findall(rf"{DATE} +\d+ +(?:Actual|Estimated) +(\d+)", text)
    if len(readings) > 1:
        (end, used), (start, _) = readings[:2]
        bill.period_start, bill.period_end = day(start), day(end)
        bill.usage, bill.usage_unit = read_number(used), "100 cubic ft"
    return [bill]


def day(text):
    return read_date(text, ["%m/%d/%Y"])


def amount(label, text):
    match = re.search(rf"{label} +(-?\$\S+)", text)
    return read_number(match[1]) if match else None
