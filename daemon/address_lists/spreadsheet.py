"""A CSV file, a workbook or a plain list, read row by row and printed back with more columns."""

import csv
import io
import re
import shutil
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from daemon import output
from daemon.common.errors import Failure
from daemon.common.logs import log
from parsers.document import decode_text
from parsers.errors import ParseFailure
from store.tables import Rows

MOST_BYTES = 500_000_000
_BLOCK = 1 << 20
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\n"
_ROWS_ABOVE_HEADER = 50
_HIDDEN = re.compile(rb'<(?:\w+:)?(?:row|col) [^<>]*hidden="(?:1|true)"')
# In a number format: colours, locales and padding, which are skipped; a code; or text to show.
_FORMAT_PART = re.compile(r'\[[^]<>=]*\]|[_*].|([0#?.,%/@Ee\[])|("[^"]*"|\\?.)')

Guess = Callable[[Sequence[str]], list[int]]
"""Given a row, the places of the wanted columns if it is a header."""


@contextmanager
def open_sheet(file: IO[bytes], columns: Sequence[str], guess: Guess) -> Iterator["Sheet"]:
    """It is copied to disk, since it is read twice and may come through a pipe."""
    name = "the input" if file.name == "<stdin>" else str(file.name)
    with TemporaryFile() as raw, TemporaryFile("w+", encoding="utf-8", newline="") as text:
        while block := file.read(_BLOCK):
            raw.write(block)
            _refuse_if_large(name, raw.tell())
        raw.seek(0)
        is_workbook = raw.read(4) == b"PK\x03\x04"
        raw.seek(0)
        if is_workbook:
            _copy_workbook(name, raw, text, lambda row: _places(row, columns, guess))
        is_plain_utf_8 = not is_workbook and _copy_text(name, raw, text)
        yield Sheet(name, text, columns, guess, is_workbook, is_plain_utf_8)


class Sheet:
    def __init__(
        self,
        name: str,
        text: IO[str],
        columns: Sequence[str],
        guess: Guess,
        is_workbook: bool,
        is_plain_utf_8: bool,
    ) -> None:
        self._name, self._text = name, text
        # Excel takes UTF-8 for what it is only after a byte order mark.
        self._mark = "" if is_plain_utf_8 else "\ufeff"
        delimiters = "," if is_workbook else _DELIMITERS
        if found := self._find_header(delimiters, columns, guess):
            self._delimiter, self._skipped, self._header = found
            self._places = _places(self._header, columns, guess)
            self._separator = self._delimiter
        else:
            self._number_columns(delimiters, columns)
        if is_workbook:  # its rows end at their last value
            self._header += [""] * (self._width(",") - len(self._header))
        names = list(map(_folded, self._header))
        if twice := [column for column in columns if names.count(_folded(column)) > 1]:
            raise Failure(f"{name} has more than one column named {twice[0]}")
        self.chosen_names = self.chosen_cells(self._header)
        self.count = sum(1 for _ in self.rows())  # a bad row is found before anything is printed

    def rows(self) -> Iterator[list[str]]:
        width = len(self._header)
        for line, row in islice(self._records(self._delimiter), self._skipped, None):
            if "".join(row[width:]).strip():
                raise Failure(
                    f"{self._name}, line {line}: {len(row)} cells under {width} names; "
                    f"put quotes around a value that holds {self._delimiter!r}"
                )
            if "".join(row).strip():
                yield [*row, *[""] * width][:width]

    def chosen_cells(self, row: list[str]) -> list[str]:
        return [row[place].strip() for place in self._places]

    def print(
        self, added: Sequence[str], rows: Iterable[tuple[list[str], Sequence[object]]]
    ) -> None:
        def number(value: object) -> object:
            # A spreadsheet that parts cells by semicolons would read 55.67 as 5567.
            is_danish = isinstance(value, float) and self._separator == ";"
            return str(value).replace(".", ",") if is_danish else value

        header = list(self._header)
        for name in added:
            while _folded(name) in map(_folded, header):
                name = f"matched_{name}"
            header.append(name)
        print(self._mark, end="")
        lines = ([*row, *map(number, more)] for row, more in rows)
        output.csv_file(Rows(header, lines), self._separator)

    def _find_header(
        self, delimiters: str, columns: Sequence[str], guess: Guess
    ) -> tuple[str, int, list[str]] | None:
        """The delimiter, the records up to and with the header, and the header."""
        found = [
            (delimiter, count, row)
            for delimiter in delimiters
            for count, row in enumerate(self._first_rows(delimiter), 1)
            if _places(row, columns, guess)
        ]
        if not found:
            return None
        # A title can be the column's very name, so the widest such row is the header.
        delimiter, count, header = max(found, key=lambda each: len(list(filter(None, each[2]))))
        # One column shows no delimiter. Danish Excel then leaves its commas unquoted.
        if len(header) == 1 and ";" in delimiters and self._width(",") > 1:
            delimiter = ";"
        return delimiter, count, header

    def _number_columns(self, delimiters: str, columns: Sequence[str]) -> None:
        """With no header, columns go by number. A comma parts them only if one is asked for."""
        if not all(column.isdecimal() and int(column) for column in columns):
            self._text.seek(0)
            first = next((line for line in self._text.read(5000).splitlines() if line.strip()), "")
            raise Failure(
                f"{self._name} has no column {' and '.join(columns)}; it begins: {first:.200}"
            )
        self._places = [int(column) - 1 for column in columns]
        candidates = [
            d for d in delimiters[::-1] if d != "," or any(self._places) or d == delimiters
        ]
        in_every_row = (
            delimiter
            for delimiter in candidates
            if min((len(row) for row in self._first_rows(delimiter) if any(row)), default=0) > 1
        )
        self._delimiter = next(in_every_row, "," if delimiters == "," else _NO_DELIMITER)
        self._separator = "," if self._delimiter == _NO_DELIMITER else self._delimiter
        width, self._skipped = self._width(self._delimiter), 0
        if any(place >= width for place in self._places):
            raise Failure(f"{self._name} has no column {max(self._places) + 1}, only {width}")
        self._header = [f"column_{n + 1}" for n in range(width)] if width > 1 else ["address"]
        self._places = self._places or list(range(len(self._header)))

    def _width(self, delimiter: str) -> int:
        return max((len(row) for _, row in self._records(delimiter)), default=1)

    def _first_rows(self, delimiter: str) -> list[list[str]]:
        records = islice(self._records(delimiter, strict=False), _ROWS_ABOVE_HEADER)
        return [row for _, row in records]

    def _records(self, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        self._text.seek(0)
        lines = iter(self._text.readline, "")
        if delimiter == _NO_DELIMITER:  # a stray quote in a list must not swallow the next lines
            yield from enumerate(([_unquoted(line.strip())] for line in lines), 1)
            return
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            if strict:
                raise Failure(f"{self._name}, line {reader.line_num}: {error}") from None


def _places(row: Sequence[str], columns: Sequence[str], guess: Guess) -> list[int]:
    """Where the wanted columns are, if this row is the header."""
    if not columns:
        return guess(row)
    names, wanted = list(map(_folded, row)), list(map(_folded, columns))
    are_numbers = all(name.isdecimal() and len(name) <= 2 for name in wanted)
    is_header = set(wanted) <= set(names) and not are_numbers
    return list(map(names.index, wanted)) if is_header else []


def _copy_text(name: str, raw: IO[bytes], text: IO[str]) -> bool:
    """It returns whether the file was UTF-8 without a byte order mark."""
    from bs4.dammit import EncodingDetector  # slow to import

    head = raw.read(4)
    rest, encoding = EncodingDetector.strip_byte_order_mark(head)
    raw.seek(len(head) - len(rest) if encoding and encoding != "utf-8" else 0)
    if encoding and encoding != "utf-8":
        shutil.copyfileobj(io.TextIOWrapper(raw, encoding, "replace", newline=""), text)
        return False
    is_plain_utf_8 = True
    while block := raw.read(_BLOCK) + raw.readline():
        try:
            decoded = decode_text(block)
        except ParseFailure:
            raise Failure(f"{name} is not text; save it as .xlsx or CSV UTF-8") from None
        is_plain_utf_8 &= decoded.encode() == block
        text.write(decoded)
    return is_plain_utf_8


def _copy_workbook(name: str, raw: IO[bytes], text: IO[str], find: Guess) -> None:
    """Copies the first visible sheet that has the wanted header, or else the first visible one."""
    import openpyxl  # slow to import

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs state a wrong size
        for cells in sheet.iter_rows():
            row = list(map(_as_text, cells))
            while row and not row[-1]:
                row.pop()
            yield row

    try:
        _refuse_if_large(name, sum(part.file_size for part in zipfile.ZipFile(raw).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and the like
            book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
            sheets = [s for s in book.worksheets if s.sheet_state == "visible"] or book.worksheets
            fitting = (s for s in sheets if any(map(find, islice(rows(s), _ROWS_ABOVE_HEADER))))
            sheet = next(fitting, sheets[0])
            csv.writer(text).writerows(rows(sheet))
            if len(book.worksheets) > 1:
                log.info("reading the sheet %s", sheet.title)
            if _hides_cells(sheet):
                log.warning("the sheet has hidden rows or columns, which are read too")
    except Failure:
        raise
    except Exception as error:  # a damaged workbook fails in any of several libraries
        raise Failure(f"{name} cannot be read as an .xlsx workbook: {error}") from None


def _hides_cells(sheet: Any) -> bool:
    """openpyxl tells this only of a sheet that it holds in memory, so the XML is searched."""
    with sheet._get_source() as xml:
        return any(map(_HIDDEN.search, iter(lambda: xml.read(_BLOCK) + xml.readline(999), b"")))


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
        return f"{value * 100:.15g}%"
    if not float(value).is_integer():
        return f"{value:.15g}"
    places = [n for n, (code, _) in enumerate(parts) if code in ("0", "#")]
    if value < 0 or not places or any(code not in "0#" for code, _ in parts):
        return str(int(value))
    digits = str(int(value)).zfill(parts.count(("0", "")))
    shown = [text.strip('"').removeprefix("\\") for _, text in parts]
    for place in reversed(places):  # The first place takes all the digits that are left.
        shown[place], digits = (digits, "") if place == places[0] else (digits[-1:], digits[:-1])
    return "".join(shown).strip()


def _unquoted(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line


def _refuse_if_large(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise Failure(f"{name} is over the limit of {MOST_BYTES:,} bytes")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
