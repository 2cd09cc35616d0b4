"""A CSV file as spreadsheets save it, read by its header and printed back with more columns."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from daemon.common import output
from daemon.common.errors import Failure
from parsers.document import decode_text
from parsers.errors import ParseFailure
from store.tables import Rows

MOST_BYTES = 500_000_000
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50


class Sheet:
    def __init__(self, file: Path, columns: Sequence[str]) -> None:
        self._file = file
        if file.stat().st_size > MOST_BYTES:
            raise Failure(f"{file} is over the limit of {MOST_BYTES:,} bytes")
        content = file.read_bytes()
        try:
            self._text = decode_text(content)
        except ParseFailure:
            raise Failure(f"{file} is not text; save it as CSV UTF-8") from None
        # Excel takes UTF-8 for what it is only after a byte order mark.
        is_plain_utf_8 = self._text.encode() == content
        self._mark = "" if is_plain_utf_8 else "\ufeff"
        self._delimiter, self._skipped, self._header = self._find_header(columns)
        names = list(map(_folded, self._header))
        if twice := [column for column in columns if names.count(_folded(column)) > 1]:
            raise Failure(f"{file} has more than one column named {twice[0]}")
        self._places = [names.index(_folded(column)) for column in columns]
        self.count = sum(1 for _ in self.rows())  # a bad row is found before anything is printed

    def rows(self) -> Iterator[list[str]]:
        width = len(self._header)
        for line, row in islice(self._records(self._delimiter), self._skipped, None):
            if any(cell.strip() for cell in row[width:]):
                raise Failure(
                    f"{self._file}, line {line}: {len(row)} cells under {width} names; "
                    f"put quotes around a value that holds {self._delimiter!r}"
                )
            if any(cell.strip() for cell in row):
                yield [*row, *[""] * width][:width]

    def chosen_cells(self, row: list[str]) -> list[str]:
        return [row[place].strip() for place in self._places]

    def print(
        self, added: Sequence[str], rows: Iterable[tuple[list[str], Sequence[object]]]
    ) -> None:
        def number(value: object) -> object:
            # A spreadsheet that parts cells by semicolons would read 55.67 as 5567.
            is_danish = isinstance(value, float) and self._delimiter == ";"
            return str(value).replace(".", ",") if is_danish else value

        header = list(self._header)
        for name in added:
            while _folded(name) in map(_folded, header):
                name = f"matched_{name}"
            header.append(name)
        print(self._mark, end="")
        lines = ([*row, *map(number, more)] for row, more in rows)
        output.csv_file(Rows(header, lines), self._delimiter)

    def _find_header(self, columns: Sequence[str]) -> tuple[str, int, list[str]]:
        """The delimiter, the records up to and with the header, and the header."""
        wanted = set(map(_folded, columns))
        found = [
            (delimiter, count, row)
            for delimiter in _DELIMITERS
            for count, (_, row) in enumerate(self._first_records(delimiter), 1)
            if wanted <= set(map(_folded, row))
        ]
        if not found:
            first = next((line for line in self._text[:5000].splitlines() if line.strip()), "")
            raise Failure(
                f"{self._file} has no column {' and '.join(columns)}; it begins: {first:.200}"
            )
        # A title can be the column's very name, so the widest such row is the header.
        delimiter, count, header = max(found, key=lambda each: len(list(filter(None, each[2]))))
        # One column shows no delimiter. Danish Excel then leaves its commas unquoted.
        if len(header) == 1 and any(len(row) > 1 for _, row in self._records(",")):
            delimiter = ";"
        return delimiter, count, header

    def _first_records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        return islice(self._records(delimiter, strict=False), _ROWS_ABOVE_HEADER)

    def _records(self, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(self._text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            if strict:
                raise Failure(f"{self._file}, line {reader.line_num}: {error}") from None


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
