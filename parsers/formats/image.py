"""A scan or a photo, as PNG, JPEG or TIFF. Its text is what OCR has read."""

import re
import struct
from contextlib import suppress

from parsers.document import Document, Scan
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.base import Contents, FileFormat

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_OPENING = re.compile(b"|".join(map(re.escape, (_PNG, _JPEG, b"II*\0", b"MM\0*"))))
_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_JPEG_PIXELS = 0xDA
# The others that mails carry: GIF, WebP, and a phone's HEIC or AVIF.
_UNREAD = re.compile(rb"(?s)GIF8[79]a|RIFF....WEBP|....ftyp(?:hei|mif1|avif)")
_LARGEST_LOGO_BYTES = 30_000


def is_picture(content: bytes, content_type: str) -> bool:
    """Whether a part of a mail is a picture, in a format that spejl reads or in another."""
    is_labelled = content_type.startswith("image/") and b"%PDF-" not in content[:1024]
    return is_labelled or bool(_OPENING.match(content) or _UNREAD.match(content))


def is_decoration(content: bytes, is_embedded: bool, is_link: bool) -> bool:
    """Whether a picture in a mail has the size and shape of a logo, a banner or an icon.

    One that is embedded in the mail's text is more likely to be. In doubt, it is not.
    """
    if not (size := _size(content)):
        is_photo = content.startswith((b"II", b"MM")) or content[4:8] == b"ftyp"
        is_drawn = is_embedded or b"<svg" in content[:1024]
        return is_drawn and not is_photo and len(content) < _LARGEST_LOGO_BYTES
    width, height = size
    if height >= 1.2 * width:  # upright, as a page or a till receipt is
        return width < 120 or height < (450 if is_embedded else 300)
    if is_embedded and height <= 1200 and (width == height or is_link):
        return True
    is_receipt_on_its_side = height >= 250 and width > (1200 if is_embedded else 900)
    return height < (450 if is_embedded else 400) and not is_receipt_on_its_side


def _size(content: bytes) -> tuple[int, ...]:
    """The width and height of a PNG, JPEG or GIF, and nothing for other pictures."""
    with suppress(struct.error):
        if content.startswith(_PNG):
            return struct.unpack_from(">II", content, 16)
        if content.startswith(_JPEG):
            return struct.unpack_from(">HH", content, _segment(content, _JPEG_FRAMES) + 5)[::-1]
        if content.startswith(b"GIF8"):
            return struct.unpack_from("<HH", content, 6)
    return ()


def _segment(jpeg: bytes, markers: set[int]) -> int:
    """Where the first segment with one of the markers starts, skipping those of a thumbnail."""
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


FORMAT = FileFormat(
    name="image",
    opening=_OPENING,
    suffixes=(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".heic", ".heif", ".webp"),
    check_whole=_check_whole,
    has_end_marker=lambda content: not content.startswith((b"II", b"MM")),
    read=_read,
)
