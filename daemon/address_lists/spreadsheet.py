"""A CSV file, a workbook or a plain list, read row by row and printed back with more columns."""

import csv
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO

from daemon import output
from daemon.common.errors import Failure
from daemon.common.logs import log
from parsers import tables
from parsers.errors import ParseFailure
from parsers.tables import Score, fold_heading
from parsers.text import decode_text
from store.tables import Rows

MOST_BYTES = 500_000_000
_BLOCK = 1 << 20
_NO_DELIMITER = "\n"

Guess = Callable[[Sequence[str]], list[int]]
"""Given a row, the places of the wanted columns if it is a header."""


@contextmanager
def open_sheet(file: IO[bytes], columns: Sequence[str], guess: Guess) -> Iterator["Sheet"]:
    """Opens a CSV file, workbook or list.

    It is copied to disk, since a pipe cannot be read twice.
    """
    name = "the input" if file.name == "<stdin>" else str(file.name)
    with TemporaryFile() as raw, TemporaryFile("w+", encoding="utf-8", newline="") as text:
        while block := file.read(_BLOCK):
            raw.write(block)
            _refuse_if_large(name, raw.tell())
        raw.seek(0)
        is_workbook = raw.read(4) == b"PK\x03\x04"
        raw.seek(0)
        if is_workbook:
            _copy_workbook(name, raw, text, partial(_score, columns, guess))
        is_plain_utf_8 = not is_workbook and _copy_text(name, raw, text)
        yield Sheet(name, text, columns, guess, is_workbook, is_plain_utf_8)


class Sheet:
    """A file's header and rows, and which of its columns hold the address."""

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
        delimiters = "," if is_workbook else tables.DELIMITERS
        self._delimiter, header = tables.find_delimiter(
            text, partial(_score, columns, guess), delimiters
        )
        if header.score:
            # One column shows no delimiter. Danish Excel then leaves its commas unquoted.
            if len(header.cells) == 1 and not is_workbook and self._width(",") > 1:
                self._delimiter = ";"
            self._skipped, self._header = header.position + 1, header.cells
            self._places = _places(self._header, columns, guess)
            self._separator = self._delimiter
        else:
            self._number_columns(delimiters, columns)
        if is_workbook:  # its rows end at their last value
            self._header += [""] * (self._width(",") - len(self._header))
        names = list(map(fold_heading, self._header))
        if twice := [column for column in columns if names.count(fold_heading(column)) > 1]:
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
        """Prints the rows as CSV in the file's own style, each with its cells under `added`."""

        def number(value: object) -> object:
            # A spreadsheet that parts cells by semicolons would read 55.67 as 5567.
            is_danish = isinstance(value, float) and self._separator == ";"
            return str(value).replace(".", ",") if is_danish else value

        header = list(self._header)
        for name in added:
            while fold_heading(name) in map(fold_heading, header):
                name = f"matched_{name}"
            header.append(name)
        print(self._mark, end="")
        lines = ([*row, *map(number, more)] for row, more in rows)
        output.csv_file(Rows(header, lines), self._separator)

    def _number_columns(self, delimiters: str, columns: Sequence[str]) -> None:
        """Sets up a file with no header.

        A comma parts its columns only if one is asked for by number.
        """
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
            if min(map(len, filter(any, tables.first_rows(self._text, delimiter))), default=0) > 1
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

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        if delimiter == _NO_DELIMITER:  # a stray quote in a list must not swallow the next lines
            self._text.seek(0)
            yield from enumerate(([_unquoted(line.strip())] for line in self._text), 1)
            return
        try:
            yield from tables.csv_rows(self._text, delimiter)
        except ParseFailure as error:
            raise Failure(f"{self._name}, {error}") from None


def _score(columns: Sequence[str], guess: Guess, row: list[str]) -> int:
    """Scores a row as the header by its filled cells, since a title may have the very same name."""
    return sum(map(bool, row)) if _places(row, columns, guess) else 0


def _places(row: Sequence[str], columns: Sequence[str], guess: Guess) -> list[int]:
    """Where the wanted columns are, if this row is the header."""
    if not columns:
        return guess(row)
    names, wanted = list(map(fold_heading, row)), list(map(fold_heading, columns))
    are_numbers = all(name.isdecimal() and len(name) <= 2 for name in wanted)
    is_header = set(wanted) <= set(names) and not are_numbers
    return list(map(names.index, wanted)) if is_header else []


def _copy_text(name: str, raw: IO[bytes], text: IO[str]) -> bool:
    """Decodes the file, and returns whether it was UTF-8 without a byte order mark."""
    # A large file is decoded some lines at a time, but UTF-16 cannot be cut at a line's end.
    size = -1 if raw.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE) else _BLOCK
    raw.seek(0)
    is_plain_utf_8 = True
    while block := raw.read(size) + raw.readline():
        try:
            decoded = decode_text(block)
        except ParseFailure:
            raise Failure(f"{name} is not text; save it as .xlsx or CSV UTF-8") from None
        is_plain_utf_8 &= decoded.encode() == block
        text.write(decoded)
    return is_plain_utf_8


def _copy_workbook(name: str, raw: IO[bytes], text: IO[str], score: Score) -> None:
    """Writes the sheet that has the wanted header as CSV."""
    import openpyxl  # slow to import

    try:
        _refuse_if_large(name, sum(part.file_size for part in zipfile.ZipFile(raw).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and the like
            sheets = openpyxl.load_workbook(raw, read_only=True, data_only=True).worksheets
            sheet = tables.choose_sheet(sheets, score)
            csv.writer(text).writerows(tables.sheet_rows(sheet))
        if len(sheets) > 1:
            log.info("reading the sheet %s", sheet.title)
        if tables.hides_cells(sheet):
            log.warning("the sheet has hidden rows or columns, which are read too")
    except Failure:
        raise
    except Exception as error:  # a damaged workbook fails in any of several libraries
        raise Failure(f"{name} cannot be read as an .xlsx workbook: {error}") from None


def _unquoted(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line


def _refuse_if_large(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise Failure(f"{name} is over the limit of {MOST_BYTES:,} bytes")
