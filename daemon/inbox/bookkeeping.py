"""The export for a bookkeeper: a line for each bill that counts, and perhaps the originals."""

import io
import re
import zipfile
from collections import Counter
from decimal import Decimal
from pathlib import PurePosixPath
from typing import IO, Any

from daemon import output
from store.bills.documents import contents
from store.bills.reports import browsing
from store.bills.reports.browsing import BillSearch
from store.sqlite.connection import Database
from store.tables import Row, Rows

FORMATS = "xlsx", "csv", "zip"
_COLUMNS = (
    *("date", "due date", "supplier", "CVR", "number", "text"),
    *("net", "VAT", "total", "currency", "address", "file name"),
)
_LONGEST_TEXT = 120


def export(store: Database, search: BillSearch, kind: str, file: IO[bytes]) -> int:
    """Write the chosen bills in one of FORMATS, and return how many they were.

    A zip holds the workbook, the CSV and each bill's original, under the name that they give.
    """
    with store.read():
        bills = list(browsing.for_bookkeeper(store, search))
        names = _file_names(bills)
        rows = Rows(_COLUMNS, [_line(bill, names[bill["document_id"]]) for bill in bills])
        if kind != "zip":
            _write(rows, kind, file)
            return len(bills)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for each in "xlsx", "csv":
                _write(rows, each, sheet := io.BytesIO())
                packed.writestr(f"bills.{each}", sheet.getvalue())
            for document, name in names.items():
                if (content := contents.get(store, document)) is not None:
                    packed.writestr(f"originals/{name}", content)
    return len(bills)


def _write(rows: Rows, kind: str, file: IO[bytes]) -> None:
    if kind == "xlsx":
        output.workbook(rows, file)
    else:  # as Excel reads it in Denmark
        output.csv_file(rows, ";", text := io.StringIO(), decimal_mark=",")
        file.write(text.getvalue().encode("utf-8-sig"))


def _line(bill: Row, file_name: str) -> tuple[Any, ...]:
    total, charged, tax = bill["cost_cents"], bill["charged_cents"], bill["vat_cents"]
    # A settlement leaves out what the bills on account have: their VAT, or else a share of its own.
    if tax is not None and bill["settled_vat_cents"] is not None:
        tax -= bill["settled_vat_cents"]
    elif tax and charged:
        tax = round(abs(tax) * total / abs(charged)) if bill["role"] != "reminder" else None
    amounts = None if tax is None else total - tax, tax, total
    cvr = re.fullmatch(r"DK(\d{8})", bill["vat_number"] or bill["supplier_code"] or "")
    return (
        *(bill["bill_date"] or bill["period_end"], bill["due_date"]),
        *(bill["supplier_name"] or bill["supplier_code"], cvr[1] if cvr else bill["vat_number"]),
        *(bill["bill_number"], _text(bill)),
        *(None if cents is None else Decimal(cents).scaleb(-2) for cents in amounts),
        *(bill["currency"], bill["label"] or bill["service_address"], file_name),
    )


def _text(bill: Row) -> str:
    """What the bill is for: its first line, and its period."""
    period = bill["period_start"] and f"{bill['period_start']} to {bill['period_end']}"
    parts = (bill["description"] or "")[:_LONGEST_TEXT], bill["period_end"] and period
    return ", ".join(filter(None, parts))


def _file_names(bills: list[Row]) -> dict[str, str]:
    """By document, a name that any system can unpack. Namesakes get their document's id."""
    names = {}
    for bill in bills:
        last = re.split(r"[/\\]", bill["file_name"] or "")[-1]
        names[bill["document_id"]] = re.sub(r'[<>:"|?*\x00-\x1f]', "_", last).strip(". ") or "bill"
    uses = Counter(name.lower() for name in names.values())
    for id_, name in names.items():
        if uses[name.lower()] > 1:
            names[id_] = f"{(path := PurePosixPath(name)).stem} {id_[:12]}{path.suffix}"
    return names
