"""The interface between the inbox and whatever does the parsing.

A lane is a queue of files that wait for the same thing: the local parsers (None), OCR, or a
supplier's remote workers (its code).
"""

from concurrent.futures import Future
from typing import Protocol

import msgspec

from parsers.document import Document, Scan
from parsers.formats import scraped
from parsers.formats.containers import Unpacked
from parsers.result import Result

OCR = "(ocr)"
"""The lane of the files that wait to have their pictures read. No supplier has this code."""


class ParseRequest(msgspec.Struct, frozen=True):
    """A file to parse."""

    file_name: str
    content: bytes
    supplier: str | None = None
    """Overrides the codes in the file."""
    remote: tuple[str, ...] = ()
    """Suppliers whose documents are only read, and handed back to be forwarded."""
    only_read: bool = False
    """Hand every document back, and run no parser."""
    scan: Scan | None = None


class Forward(msgspec.Struct, frozen=True):
    """A document that was read but not parsed, to be sent to its supplier's workers."""

    supplier: str
    request: bytes
    """The scraped document, as JSON."""
    problems: list[str] = []
    """What could not be read, which a worker cannot know."""
    pictures: list[int] = []

    def document(self) -> Document:
        return msgspec.structs.replace(scraped.read(self.request)[0], pictures=self.pictures)


class LaneHealth(msgspec.Struct, frozen=True):
    """How many workers a remote supplier has, and why the broker cannot be reached."""

    workers: int
    error: str | None


class Deferred(msgspec.Struct, frozen=True, tag=True):
    """A file was not parsed this time, and must wait in a lane."""

    lane: str | None
    """The supplier whose workers it must wait for, or OCR, or None for the local processes."""
    problem: str | None = None
    """What went wrong. Only with a problem does it use up an attempt."""


ParseOutcome = Result | Deferred | Unpacked | Scan
Parts = list[Result | Forward]
"""One for each document in a file."""
ParseReply = Parts | Deferred | Unpacked | Scan


class Parsing(Protocol):
    """Parses files, locally or remotely."""

    def room(self, lane: str | None) -> int:
        """How many jobs the lane may have in flight now."""

    def submit(self, job: ParseRequest, lane: str | None = None) -> Future[ParseOutcome]:
        """Start on a file that has waited in this lane."""

    def conditions(self) -> dict[str, LaneHealth]:
        """How each remote supplier's lane is doing."""

    def close(self) -> None:
        """End all work at once. Jobs in flight may never finish."""
