"""A scan or a photo, as PNG, JPEG or TIFF. Its text is what OCR has read."""

import re
import struct
from contextlib import suppress

from parsers.document import Document, Scan
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.base import Contents, Format

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_OPENING = re.compile(b"|".join(map(re.escape, (_PNG, _JPEG, b"II*\0", b"MM\0*"))))
_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_JPEG_PIXELS = 0xDA
_ANY_SIZE = 1 << 30


def shorter_side(content: bytes) -> int:
    """In pixels, and 0 if it is no picture that spejl reads. Only scanners make TIFF."""
    with suppress(struct.error):
        if content.startswith(_PNG):
            return int(min(struct.unpack_from(">II", content, 16)))
        if content.startswith(_JPEG):
            return int(min(struct.unpack_from(">HH", content, _segment(content, _JPEG_FRAMES) + 5)))
        return _ANY_SIZE if _OPENING.match(content) else 0
    return 0


def _segment(jpeg: bytes, markers: set[int]) -> int:
    """Where the first such one starts. A photo's thumbnail has its own, inside another segment."""
    start = 2
    while True:
        marker, length = struct.unpack_from(">xBH", jpeg, start)
        if marker in markers:
            return start
        start += 1 if marker == 0xFF else 2 + length


def _check_whole(content: bytes) -> None:
    is_whole = True
    if content.startswith(_PNG):
        is_whole = b"IEND\xaeB`\x82" in content
    elif content.startswith(_JPEG):
        try:
            is_whole = content.rfind(b"\xff\xd9") > _segment(content, {_JPEG_PIXELS})
        except struct.error:
            is_whole = False
    elif not _OPENING.match(content):
        raise ParseFailure("the picture is not a PNG, JPEG or TIFF; save it as one of those")
    if not is_whole:
        raise Incomplete("the picture is cut short")


def _read(content: bytes, scan: Scan | None) -> Contents:
    count = max(scan.pages, default=0) + 1 if scan else 1
    pictures = list(scan.pages) if scan and scan.pages else [0]
    return [Document.with_pictures([""] * count, pictures, scan)]


FORMAT = Format(
    name="image",
    opening=_OPENING,
    suffixes=(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".heic", ".webp"),
    is_binary=True,
    check_whole=_check_whole,
    has_end_marker=lambda content: not content.startswith((b"II", b"MM")),
    read=_read,
)
