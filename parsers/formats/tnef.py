"""Decoding winmail.dat, in which Outlook packs a mail's text and attachments (MS-OXTNEF)."""

import io
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from parsers.document import MAX_DOCUMENTS, refuse_above
from parsers.errors import Incomplete, ParseFailure
from parsers.text import decode_text

OPENING = re.compile(b"\x78\x9f\x3e\x22")
_HEADER = struct.Struct("<BHHI")  # an attribute's level, id, type and length
_CHECKSUM_SIZE = 2
_OF_MESSAGE, _OF_ATTACHMENT = 1, 2
# Attributes, and the MAPI properties that two of them hold. The two kinds of id do not overlap.
_NEW_ATTACHMENT, _TITLE, _DATA, _BODY = 0x9002, 0x8010, 0x800F, 0x800C
_PROPERTY_LISTS = 0x9003, 0x9005
_TEXT, _HTML, _OBJECT, _LONG_NAME, _CONTENT_ID = 0x1000, 0x1013, 0x3701, 0x3707, 0x3712
_FIRST_NAMED = 0x8000
# The types of a property.
_MULTIPLE, _EMBEDDED, _UNICODE = 0x1000, 0x0D, 0x1F
_WITH_LENGTH = _EMBEDDED, 0x1E, _UNICODE, 0x102
_SIZES = {0x02: 4, 0x03: 4, 0x04: 4, 0x0A: 4, 0x0B: 4, 0x48: 16}  # the others take 8 bytes


class Attachment(NamedTuple):
    """A file in a winmail.dat. An attached mail is another winmail.dat."""

    name: str
    content: bytes
    content_id: str


class Message(NamedTuple):
    """What a winmail.dat holds. Its text is empty if it has that only as RTF."""

    text: str
    html: str
    attachments: list[Attachment]


def decode(content: bytes) -> Message:
    """Raises ParseFailure if it is cut short or damaged."""
    records: list[dict[int, bytes]] = [{}]  # the message's values, and then each attachment's
    for level, name, value in _attributes(content):
        if name == _NEW_ATTACHMENT:
            records.append({})
            refuse_above(MAX_DOCUMENTS, len(records) - 1, "files in a mail or zip")
        try:
            values = dict(_properties(value)) if name in _PROPERTY_LISTS else {name: value}
        except (struct.error, UnicodeDecodeError):
            raise ParseFailure("the winmail.dat is damaged") from None
        records[0 if level == _OF_MESSAGE else -1] |= values
    message, *files = records
    attachments = [
        Attachment(
            _text(file, _LONG_NAME, _TITLE) or "attachment",
            file.get(_OBJECT) or file.get(_DATA, b""),
            _text(file, _CONTENT_ID),
        )
        for file in files
    ]
    return Message(_text(message, _TEXT, _BODY), _text(message, _HTML), attachments)


def check_whole(content: bytes) -> None:
    """Raise Incomplete if it ends within an attribute."""
    for _ in _attributes(content):
        pass


def _attributes(content: bytes) -> Iterator[tuple[int, int, bytes]]:
    end = 6  # after the signature and a key
    while content[end : end + _HEADER.size].strip(b"\0\r\n "):  # some mailers pad the file
        start = end + _HEADER.size
        level, name, _, length = _HEADER.unpack(content[end:start].ljust(_HEADER.size, b"\0"))
        if level not in (_OF_MESSAGE, _OF_ATTACHMENT):
            raise ParseFailure("the winmail.dat is damaged")
        if (end := start + length + _CHECKSUM_SIZE) > len(content):
            raise Incomplete("the winmail.dat is cut short")
        yield level, name, content[start : start + length]


def _properties(encoded: bytes) -> Iterator[tuple[int, bytes]]:
    """The id and value of each property that is text, a file or a mail."""
    stream = io.BytesIO(encoded)

    def number() -> int:
        return int(struct.unpack("<I", stream.read(4))[0])

    def padded(length: int) -> bytes:
        return stream.read(length + -length % 4)[:length]

    for _ in range(number()):
        name, kind = divmod(number(), 1 << 16)
        if name >= _FIRST_NAMED:  # a GUID, and then a number or a string
            stream.read(16)
            is_string, number_or_length = number(), number()
            padded(number_or_length if is_string else 0)
        is_multiple, kind = kind & _MULTIPLE, kind & ~_MULTIPLE
        if kind not in _WITH_LENGTH:
            stream.read(_SIZES.get(kind, 8) * (number() if is_multiple else 1))
            continue
        for _ in range(number()):
            value = padded(number())[16 if kind == _EMBEDDED else 0 :]  # less its class's GUID
            if name < _FIRST_NAMED:
                yield name, value.decode("utf-16-le").encode() if kind == _UNICODE else value


def _text(record: dict[int, bytes], *names: int) -> str:
    return decode_text(next(filter(None, map(record.get, names)), b"")).rstrip("\0")
