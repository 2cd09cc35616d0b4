"""Taking the files out of a mail or a zip, and out of those within it, up to a limit."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from parsers.document import MAX_BYTES, MAX_DOCUMENTS, refuse_above
from parsers.errors import NoBill, ParseFailure
from parsers.formats.base import Member
from parsers.formats.detect import checked_format, format_of
from parsers.formats.zip import OfficeDocument

MAX_DEPTH = 4
MAX_UNPACKED = 100_000_000
_LONGEST_NAME = 100


IsBill = Callable[[str, list[tuple[str, bytes]]], bool]
"""Given a mail's text and the other files, says whether the text is a bill of its own."""


class Unpacked(Struct, tag=True):
    """The files that were taken out of a mail or zip, and why others could not be."""

    kind: str
    files: list[tuple[str, bytes]] = []
    """A name is a label, like `inner.zip/bill.pdf`, and has none of the container's folders."""
    problems: list[str] = []


class _OverLimit(ParseFailure):
    """It refuses the outermost container, and not only the member that was being read."""


def unpack(
    content: bytes, file_name: str, is_bill: IsBill = lambda text, attachments: False
) -> Unpacked | None:
    """The files in a mail or zip, or None if it is neither.

    Raises ParseFailure if it has none, or NoBill if it is a sound mail with none.
    The text of a mail with attachments is among them only if `is_bill` says so.
    """
    if not format_of(content, file_name).members:
        return None
    kind = checked_format(content, file_name)
    assert kind.members
    unpacker = _Unpacker(Unpacked(kind.name))
    unpacker.take(kind.members(content), "", 1)
    files, covers = unpacker.found.files, unpacker.cover_letters
    others = [file for n, file in enumerate(files) if n not in covers]
    unpacker.found.files = [
        file for n, file in enumerate(files) if n not in covers or is_bill(file[1].decode(), others)
    ]
    if kind.name == "mail" and not (unpacker.found.files or unpacker.found.problems):
        raise NoBill("the mail holds no document")
    if not unpacker.found.files:
        causes = unpacker.found.problems or [f"the {kind.name} holds no document"]
        raise ParseFailure("; ".join(causes[:10]))
    return unpacker.found


class _Unpacker:
    def __init__(self, found: Unpacked) -> None:
        self.found = found
        self.cover_letters: set[int] = set()
        """Their places among the files."""
        self._count = self._size = 0

    def take(self, members: Iterator[Member], prefix: str, depth: int) -> None:
        for member in members:
            name = prefix + _label(member.name)
            try:
                self._take_one(member, name, depth)
            except _OverLimit:
                raise
            except ParseFailure as failure:
                self.found.problems.append(f"{name}: {failure}")

    def _take_one(self, member: Member, name: str, depth: int) -> None:
        self._count += 1
        _refuse_all_above(MAX_DOCUMENTS, self._count, "files in a mail or zip")
        content = member.read(MAX_BYTES + 1)
        self._size += len(content)
        _refuse_all_above(MAX_UNPACKED, self._size, "unpacked bytes")
        refuse_above(MAX_BYTES, len(content), "bytes in a file")
        if member.is_cover_letter:
            self.cover_letters.add(len(self.found.files))
        elif members := format_of(content, name).members:
            _refuse_all_above(MAX_DEPTH, depth + 1, "mails or zips within each other")
            checked_format(content, name)
            with suppress(OfficeDocument):
                self.take(members(content), f"{name}/", depth + 1)
                return
        self.found.files.append((name, content))


def _refuse_all_above(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise _OverLimit(f"over the limit of {limit:,} {things}")


def _label(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    return "".join(filter(str.isprintable, last))[-_LONGEST_NAME:].lstrip(". ") or "unnamed"
