"""A zip file, as portals give a year's bills."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from lzma import LZMAError

from parsers.document import MAX_DOCUMENTS, refuse_above
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.base import FileFormat, Member

_END = b"PK\x05\x06"
_END_SIZE = 22
_FAULTS = zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, ValueError, OverflowError
_OFFICE = {"[Content_Types].xml", "META-INF/manifest.xml"}
# What systems and editors leave in folders. A hidden file with a suffix may still be a bill.
_LITTER = re.compile(r"(?i)(?:^|[/\\])(?:(?:\._|\.~|~\$)[^/]*|\.[^./]+|thumbs\.db|desktop\.ini)$")


class OfficeDocument(ParseFailure):
    """The zip is one document, and no container of others."""


def _check_whole(content: bytes) -> None:
    if not (content.startswith(b"PK") or b"PK".startswith(content)):
        raise ParseFailure("the file is named .zip but is not a zip")
    if not 0 <= content.rfind(_END, -(1 << 16) - _END_SIZE) <= len(content) - _END_SIZE:
        raise Incomplete("the zip is cut short")


def _members(content: bytes) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (*_FAULTS, NotImplementedError):
        raise ParseFailure("the zip is damaged") from None
    if (
        _OFFICE.intersection(archive.namelist())
        and "META-INF/ASiCManifest.xml" not in archive.namelist()
    ):
        raise OfficeDocument("the file is a Word, Excel or similar document; save it as PDF")
    entries = [
        e
        for e in archive.infolist()
        if not (e.filename.endswith("/") or _LITTER.search(e.filename))
    ]
    refuse_above(MAX_DOCUMENTS, len(entries), "files in a mail or zip")
    for entry in entries:
        yield Member(entry.filename, partial(_read, archive, entry))


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, most: int) -> bytes:
    if entry.flag_bits & 1:
        raise ParseFailure("it is encrypted; unpack it yourself")
    try:
        with archive.open(entry) as file:
            return file.read(most)
    except NotImplementedError:
        raise ParseFailure("it is packed in a way that spejl lacks; unpack it yourself") from None
    except _FAULTS:
        raise ParseFailure("it is damaged") from None


FORMAT = FileFormat(
    name="zip",
    opening=re.compile(b"PK\x03\x04|" + _END),
    suffixes=(".zip",),
    check_whole=_check_whole,
    members=_members,
)
