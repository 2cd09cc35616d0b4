"""Showing a document as it was dropped. Child processes read the files, which may be hostile."""

import sys
from concurrent.futures import Future

import msgspec

from daemon.processes.pool import Limits, ProcessPool
from parsers.document import Box, Scan

SECONDS = 10
MAX_MEMORY = 1_000_000_000


class DrawRequest(msgspec.Struct):
    """A request to list a file's pages, or to draw one."""

    file_name: str
    content: bytes
    page: int | None = None
    """The index of the page to draw. Without one, the pages are listed."""
    first: int = 0
    end: int = sys.maxsize
    """The indexes of the first page to list, and of the one after the last."""
    scan: Scan | None = None
    with_spots: bool = False


class Spot(msgspec.Struct):
    """A value that is printed on a page."""

    kind: str
    """Of the fields that it can fill, such as `amount` or `date`."""
    value: str
    """As such a field accepts it."""
    sheet: int
    """The index of its page among those that are shown: the pictures, and then the texts."""
    box: Box


class Original(msgspec.Struct):
    """What there is to show of a file: its pages' sizes, its texts, one drawn page, or a note."""

    sizes: list[tuple[int, int]] = []
    """Of the pages that can be drawn."""
    texts: list[str] = []
    first: int = 0
    """The index in the file of the first page that is listed."""
    png: bytes = b""
    note: str = ""
    spots: list[Spot] = []


class Originals:
    """The pool of processes that draw documents for the web pages."""

    def __init__(self) -> None:
        limits = Limits(processes=3, seconds=SECONDS, memory=MAX_MEMORY)
        self._pool = ProcessPool[Original](("daemon.web.drawing",), Original, limits)

    def submit(self, job: DrawRequest) -> Future[Original]:
        failed = Original(note="It cannot be shown: it takes too much time or memory.")
        return self._pool.submit(job, lambda r: r if isinstance(r, Original) else failed)

    def warm_up(self) -> None:
        """Start a process now, so that the first page does not wait for one."""
        self.submit(DrawRequest("", b"text"))

    def close(self) -> None:
        self._pool.close()
