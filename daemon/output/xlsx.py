"""Rows as a workbook for Excel."""

import math
import re
from contextlib import suppress
from datetime import date, datetime
from itertools import chain, islice
from typing import IO, Any

from daemon.common.errors import Failure
from store.tables import Rows

_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_CELL_CHARACTERS = 32_767
_EXACT_BELOW = 10**15  # Excel rounds a longer number
_ROWS_LOOKED_AT = 200
_TIME = re.compile(r"(?:19|2\d)\d\d-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
_NEVER_A_DATE = re.compile(r"(?i)(?:^|_)(?:id|number|key|name|description|refers_to)$")
# What XML cannot hold is written as _x0007_, so a text that looks like that is escaped too.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def workbook(rows: Rows, file: IO[bytes]) -> None:
    """Write the rows. Numbers and ISO dates become real ones, and no text becomes a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    def cell(value: Any, may_be_date: bool = False) -> Any:
        value = _cell_value(value, may_be_date)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    book, values = Workbook(write_only=True), iter(rows.values)
    may_be_dates = [not _NEVER_A_DATE.search(name) for name in rows.columns]
    try:
        while (first := list(islice(values, _ROWS_LOOKED_AT))) or not book.worksheets:
            sheet = book.create_sheet(f"Sheet{len(book.worksheets) + 1}")
            sheet.freeze_panes = "A2"
            for number, column in enumerate(zip(rows.columns, *first, strict=True), 1):
                width = min(max(len(str(value)) for value in column) + 2, 60)
                sheet.column_dimensions[get_column_letter(number)].width = width
            header = [cell(name) for name in rows.columns]
            for each in header:
                each.font = Font(bold=True)
            sheet.append(header)
            for row in islice(chain(first, values), _SHEET_ROWS):
                sheet.append(list(map(cell, row, may_be_dates)))
    except BaseException:
        for sheet in book.worksheets:  # or each complains when it is collected
            sheet.close()
        raise
    book.save(file)


def _cell_value(value: Any, may_be_date: bool) -> Any:
    if isinstance(value, bytes):
        value = value.hex()
    elif isinstance(value, int | float):
        is_exact = math.isfinite(value) and (isinstance(value, float) or abs(value) < _EXACT_BELOW)
        return value if is_exact else str(value)
    elif value is None:
        return None
    if may_be_date and (time := _TIME.fullmatch(value)):
        with suppress(ValueError):
            return (datetime if time[1] else date).fromisoformat(value.removesuffix("Z"))
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(text) > _CELL_CHARACTERS:
        raise Failure(f"a value is longer than the {_CELL_CHARACTERS:,} characters of Excel's cell")
    return text
