"""Results on stdout: tables for people, JSON and CSV for programs."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from daemon.logs import one_line
from store.query import Rows

_TABLE_PAGE = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER_OR_DASH = re.compile(r"-|[+-]?\d[\d., ]*(?:[eE][+-]?\d+|kr\.?|DKK|%)?|[+-][.,]\d+")


def json_lines(values: Iterable[Any]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(value) + b"\n" for value in values)
    sys.stdout.buffer.flush()


def json_document(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def json_array(rows: Rows) -> None:
    write = sys.stdout.buffer.write
    write(b"[")
    for number, row in enumerate(objects(rows)):
        write((b",\n " if number else b"") + msgspec.json.encode(row))
    write(b"]\n")


def objects(rows: Rows) -> Iterator[dict[str, Any]]:
    """A join can repeat a column's name; later ones become `id:2` and so on."""
    seen: Counter[str] = Counter()
    names = []
    for name in rows.columns:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}:{seen[name]}")
    return (dict(zip(names, values, strict=True)) for values in rows.values)


def csv_file(rows: Rows, delimiter: str = ",") -> None:
    writer = csv.writer(sys.stdout, delimiter=delimiter)
    writer.writerow(map(_csv_cell, rows.columns))
    writer.writerows(map(_csv_cell, values) for values in rows.values)


def _csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER_OR_DASH.fullmatch(value):
        return f"'{value}"
    return value.hex() if isinstance(value, bytes) else value


def table(rows: Rows) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    # In a pipe there is no edge to wrap at.
    console = Console(width=None if sys.stdout.isatty() else 1_000_000)
    values = iter(rows.values)
    page: Sequence[Sequence[Any]] = list(islice(values, _TABLE_PAGE))
    while rows.columns:
        columns = [Column(Text(_readable(name)), overflow="fold") for name in rows.columns]
        grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in page:
            grid.add_row(*(Text(_readable(value)) for value in row))
        console.print(grid)
        if not (page := list(islice(values, _TABLE_PAGE))):
            return


def _readable(value: Any) -> str:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if value is None else one_line(str(value))
