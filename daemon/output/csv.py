"""Rows as CSV, in which no text can pass for a spreadsheet's formula."""

import csv
import sys
from typing import IO, Any

from pipelines.csv_cells import guard_formula
from store.tables import Rows


def csv_file(rows: Rows, delimiter: str = ",", file: IO[str] | None = None) -> None:
    """Write a header and the rows to the file, or to stdout. Bytes are written in hexadecimal."""
    writer = csv.writer(file or sys.stdout, delimiter=delimiter)
    writer.writerow(map(_csv_cell, rows.columns))
    writer.writerows(map(_csv_cell, values) for values in rows.values)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return guard_formula(value)
    return value.hex() if isinstance(value, bytes) else value
