"""Made-up bills for the tests, and ways to respell and parse them."""

import json
import re
from pathlib import Path

import msgspec

from parsers.document import read_supplier_code
from parsers.errors import ParseFailure
from parsers.formats.detect import read_documents
from parsers.registry import Registry
from parsers.result import Result
from tests.parsers.pdf_files import pdf

ROOT = Path(__file__).resolve().parents[2]
DEMO_BILLS = ROOT / "daemon" / "demo" / "bills"
EXAMPLES = ROOT / "docs" / "examples" / "suppliers"
BUILT_IN = Registry(None)


def demo_text(name):
    scraped = json.loads((DEMO_BILLS / f"{name}.json").read_text(encoding="utf-8"))
    return "\f".join(scraped["payload"]["textPages"])


HESS = demo_text("hess")
ELECTRIC = demo_text("national-grid-electric")
GAS = demo_text("national-grid-gas")
EVERSOURCE = demo_text("eversource")
OLD_GAS = """\
MADE-UP BILL
Service To                   Account Number     Next Meter Reading     Bill Date
DEMO BAKERY                  55502-00077        Mar 11 '22             Feb 10 '22
12 OVEN LANE
DEMOTOWN, MA 01000           Rate G-41
    CURRENT BILL ITEMIZED                                SUMMARY OF CHARGES
In 30 days you used 900 therms:                     Total Current Charges      $1, 304. 50
                                                    Amount Due Last Bill          980. 00
Feb 08 2022 reading ACTUAL            5874          Your Total Payments Since
Jan 09 2022 reading ESTIMATED         5000           Last Bill. Thank You!      - 900. 00
CCF Used for METER# 555008821          874          Amount Due                 $1, 384. 50
Total therms used                      900          GAS USE HISTORY
Your Cost is determined as follows:                 Feb 22   30 Act   900
Minimum Charge                     $15. 00          Jan 22   31 Est   710
$.5000 per day for 30 days                          Dec 21   29 Act   540
First 100.0 therms @ $.6000         60. 00
Next 800.0 therms @ $.4000         320. 00
Distribution Adjustment:
900 therms x 0.21100 per therm     _______
                                   189. 90
GAS DELIVERY CHARGE               $584. 90
GAS SUPPLY CHARGE
@ $.80000 /therm                   720. 00
Paperless Bill Credit               - . 40
TOTAL CURRENT CHARGES          $1, 304. 50
"""
DESIGNS = {
    "hess": HESS,
    "electric": ELECTRIC,
    "gas": GAS,
    "old gas": OLD_GAS,
    "eversource": EVERSOURCE,
}


def scraped(code, *pages, **metadata):
    return {"supplierCode": code, "payload": {"textPages": pages, **metadata}}


def edited(text, replacements):
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def without_lines(text, *marks):
    return "\n".join(line for line in text.split("\n") if not any(mark in line for mark in marks))


def parse_file(content, name, supplier=None, registry=BUILT_IN):
    """What a parser process makes of a file that is no container, with no process."""
    code = None
    try:
        code = read_supplier_code(supplier)
        documents = read_documents(content, name)
    except ParseFailure as failure:
        return Result.failure(str(failure), code)
    return Result.combined([registry.parse_document(each, code) for each in documents])


def parse(content, name="bill.txt", supplier=None, registry=BUILT_IN):
    """The result as the JSON that `spejl parse` prints."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    return json.loads(msgspec.json.encode(parse_file(content, name, supplier, registry)))


def only_bill(content, **options):
    result = parse(content, **options)
    assert len(result["bills"]) == 1, result["problems"]
    return result["bills"][0]


def assert_parsed(content, **fields):
    bill = only_bill(content)
    assert bill["problems"] == []
    assert {name: bill[name] for name in fields} == fields
    return bill


def rows(bill):
    return [tuple(item.values()) for item in bill["line_items"]]


def assert_never_wrong(bill, truth):
    """Every value is the true one, or is missing from a bill that says so."""
    for field, true_value in truth.items():
        if field in ("status", "problems", "lacks") or bill[field] == true_value:
            continue
        goes_with = {"usage_unit": "usage", "line_items": "usage", "period_start": "period_end"}
        assert bill["status"] == "review" or {field, goes_with.get(field)} & {*bill["lacks"]}, field
        if field == "line_items":
            for item in bill[field]:
                read = {(name, value) for name, value in item.items() if value is not None}
                assert any(read <= true_item.items() for true_item in true_value), item
        else:
            assert bill[field] is None, field


def as_pdf(text, *more_pages, trailer="", sideways=False):
    """A PDF in proportional type, its phrases drawn last first so that only position tells."""
    pages = []
    for page in text.split("\f"):
        drawn = [
            f"BT /F 7 Tf {20 + 5 * cell.start()} {760 - 11 * row} Td "
            f"<{cell[0].encode('cp1252').hex()}> Tj ET"
            for row, line in enumerate(page.split("\n"))
            for cell in re.finditer(r"\S+(?: \S+)*", line)
        ]
        if drawn:
            drawn.append("BT /F 7 Tf 0 1 -1 0 700 520 Tm (A PRINT CODE UP THE MARGIN) Tj ET")
        pages.append("\n".join(["0 1 -1 0 800 0 cm" if sideways else "", *reversed(drawn)]))
    rotation = f"/Rotate {90 if sideways else 0}"
    return pdf(*pages, *more_pages, page=rotation, size=(800, 800), trailer=trailer)
