"""The files in a zip and the sheets of a workbook, within a limit on their unpacked size."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from io import BytesIO
from zipfile import ZipFile

from parsers.tables import fold_heading, sheet_rows
from pipelines.errors import RunFailed
from pipelines.selectors.html_tables import Grid

MAX_FILES = 1000
_BYTES_PER_CELL = 4  # Empty cells take no room in a workbook, and must be bounded too.


def is_zip(content: bytes) -> bool:
    """Whether it is a zip, as a workbook is too."""
    return content.startswith(b"PK\x03\x04")


def is_named(name: str, pattern: str) -> bool:
    """Whether a name fits a pattern such as `*.csv`, in any case, with or without its folder."""
    name, pattern = fold_heading(name), fold_heading(pattern).replace("[", "[[]")
    return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)


class Archive:
    """A zip or an .xlsx workbook. Making one raises RunFailed if it is damaged or too large."""

    def __init__(self, content: bytes, max_bytes: int) -> None:
        self._content, self._max_bytes = content, max_bytes
        with _as_run_failure():
            self._zip = ZipFile(BytesIO(content))
        entries = self._zip.infolist()
        if len(entries) > MAX_FILES:
            raise RunFailed(f"the zip has more than {MAX_FILES:,} files")
        if sum(entry.file_size for entry in entries) > max_bytes:
            raise RunFailed(
                f"unpacked, the page is larger than {max_bytes:,} bytes (loader.maxBytes)"
            )
        names = [entry.filename for entry in entries if not entry.is_dir()]
        if "META-INF/manifest.xml" in names:
            raise RunFailed("the page is an OpenDocument file; ask the site for .xlsx or CSV")
        self.is_workbook = "[Content_Types].xml" in names
        self.names = [name for name in names if not name.rpartition("/")[2].startswith(".")]

    def read(self, name: str) -> bytes:
        with _as_run_failure(), self._zip.open(name) as file:
            return file.read(self._zip.getinfo(name).file_size + 1)

    def sheets(self, pattern: str | None = None) -> dict[str, Grid]:
        """The sheets whose names fit the pattern, or without one the visible sheets."""
        import openpyxl  # slow to import

        with _as_run_failure(), warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(BytesIO(self._content), read_only=True, data_only=True)
            room, grids = self._max_bytes // _BYTES_PER_CELL, dict[str, Grid]()
            for sheet in book.worksheets:
                if is_named(sheet.title, pattern) if pattern else sheet.sheet_state == "visible":
                    rows, width = grids.setdefault(sheet.title, []), 1
                    for row in sheet_rows(sheet):
                        rows.append(row)
                        if (width := max(width, len(row))) * len(rows) > room:
                            raise RunFailed("the workbook has too many cells (loader.maxBytes)")
                    room -= width * len(rows)
                    for row in rows:  # A note beside the table is then no extra cell.
                        row += [""] * (width - len(row))
        if not grids:
            names = ", ".join(book.sheetnames)
            raise RunFailed(f"the workbook has no sheet `{pattern}`; there are {names}")
        return grids


@contextmanager
def _as_run_failure() -> Iterator[None]:
    try:
        yield
    except RunFailed:
        raise
    except Exception as error:  # A damaged file fails in any of several libraries.
        raise RunFailed(f"the zip or workbook cannot be read: {error}") from None
