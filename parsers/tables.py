"""Tables as people save them: CSV with any usual delimiter and a title above it, and workbooks."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from typing import IO, Any, NamedTuple

from parsers.errors import ParseFailure

DELIMITERS = ",;\t|"
HEADER_ROWS = 50
"""The header is among this many first rows."""

_HIDDEN = re.compile(rb'<(?:\w+:)?(?:row|col) [^<>]*hidden="(?:1|true)"')
# In a number format: colours, locales and padding, which are skipped; a code; or text to show.
_FORMAT_PART = re.compile(r'\[[^]<>=]*\]|[_*].|([0#?.,%/@Ee\[])|("[^"]*"|\\?.)')

Score = Callable[[list[str]], int]
"""Tells how well a row would serve as the header: 0 for not at all."""


class NumberCell(str):
    """The text of a cell that holds a number, which no locale may read in another way."""

    number: float

    @classmethod
    def of(cls, number: float, unit: str = "") -> "NumberCell":
        is_whole = type(number) is int or (number.is_integer() and abs(number) < 1e18)
        cell = cls(f"{int(number)}{unit}" if is_whole else f"{number:.15g}{unit}")
        cell.number = int(number) if is_whole else float(f"{number:.15g}")
        return cell

    def strip(self, chars: str | None = None) -> str:
        return self


class Header(NamedTuple):
    """The row that names the columns."""

    score: int
    is_wide: bool
    """It has text after its first cell, and so is more than a title."""
    position: int
    cells: list[str]


def fold_heading(heading: str) -> str:
    """One spelling for headings that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", heading).casefold().split())


def find_header(rows: Iterable[list[str]], score: Score, perfect: int | None = None) -> Header:
    """The first of the rows that score best. The search ends at a `perfect` score."""
    best = None
    for position, row in enumerate(islice(rows, HEADER_ROWS)):
        header = Header(score(row), any(row[1:]), position, row)
        best = header if best is None or header[:2] > best[:2] else best
        if best[:2] == (perfect, True):
            break
    return best or Header(0, False, 0, [])


def find_delimiter(text: IO[str], score: Score, delimiters: str = DELIMITERS) -> tuple[str, Header]:
    """The delimiter that gives the best header, and that header."""
    found = ((each, find_header(first_rows(text, each), score)) for each in delimiters)
    return max(found, key=lambda pair: (*pair[1][:2], len(pair[1].cells)))


def first_rows(text: IO[str], delimiter: str) -> list[list[str]]:
    """The rows that may hold the header, as far as this delimiter can read them."""
    rows: list[list[str]] = []
    with suppress(ParseFailure):
        rows.extend(row for _, row in islice(csv_rows(text, delimiter, strict=False), HEADER_ROWS))
    return rows


def csv_rows(
    text: IO[str], delimiter: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row from the start of the text, after its line's number. Raises ParseFailure."""
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise ParseFailure(f"line {reader.line_num}: {error}") from None


def choose_sheet(sheets: Sequence[Any], score: Score) -> Any:
    """Of openpyxl's sheets, the first visible one with a header, or else the first visible one."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    return next((s for s in visible if find_header(sheet_rows(s), score).score), visible[0])


def sheet_rows(sheet: Any) -> Iterator[list[str]]:
    """The rows of a read-only sheet as text, each up to its last value."""
    sheet.reset_dimensions()  # Some programs state a wrong size.
    for cells in sheet.iter_rows():
        row = list(map(_as_text, cells))
        while row and not row[-1]:
            row.pop()
        yield row


def hides_cells(sheet: Any) -> bool:
    """Whether a sheet has hidden rows or columns. Read-only, openpyxl does not tell."""
    with sheet._get_source() as xml:
        return any(map(_HIDDEN.search, iter(lambda: xml.read(2**20) + xml.readline(999), b"")))


def _as_text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        return _shown_number(value, cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _shown_number(value: float, number_format: str) -> str:
    """Applies a format that spells a code, such as `000000` or `"K-"00\\-00`, or a percentage.

    No other format is applied, since it would round the number or group its digits.
    """
    parts = _FORMAT_PART.findall(number_format.partition(";")[0])
    if ("%", "") in parts:
        return NumberCell.of(value * 100, "%")
    places = [n for n, (code, _) in enumerate(parts) if code in ("0", "#")]
    if value % 1 or value < 0 or not places or any(code not in "0#" for code, _ in parts):
        return NumberCell.of(value)
    digits = str(int(value)).zfill(parts.count(("0", "")))
    shown = [text.strip('"').removeprefix("\\") for _, text in parts]
    for place in reversed(places):  # The first place takes all the digits that are left.
        shown[place], digits = (digits, "") if place == places[0] else (digits[-1:], digits[:-1])
    return "".join(shown).strip()
