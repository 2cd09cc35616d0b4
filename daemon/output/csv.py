"""Rows as CSV, in which no text can pass for a spreadsheet's formula."""

import csv
import sys
from decimal import Decimal
from itertools import repeat
from typing import IO, Any

from pipelines.csv_cells import guard_formula
from store.tables import Rows


def csv_file(
    rows: Rows, delimiter: str = ",", file: IO[str] | None = None, decimal_mark: str = "."
) -> None:
    """Write a header and the rows to the file, or to stdout. Bytes are written in hexadecimal."""
    writer = csv.writer(file or sys.stdout, delimiter=delimiter)
    writer.writerow(map(_csv_cell, rows.columns))
    marks = repeat(decimal_mark)
    writer.writerows(map(_csv_cell, values, marks) for values in rows.values)


def _csv_cell(value: Any, decimal_mark: str = ".") -> Any:
    if isinstance(value, str):
        return guard_formula(value)
    if isinstance(value, Decimal):
        return str(value).replace(".", decimal_mark)
    return value.hex() if isinstance(value, bytes) else value
