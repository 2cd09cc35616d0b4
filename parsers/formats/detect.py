"""Telling the kinds of file apart, and reading each as what it is."""

import codecs
import re
from collections.abc import Callable

from parsers.document import MAX_BYTES, Document, Scan, refuse_above
from parsers.errors import Incomplete, ParseFailure
from parsers.formats import einvoice, image, mail, pdf, scraped, zip
from parsers.formats.base import Contents, FileFormat
from parsers.text import decode_text

_HTML = re.compile(r"(?i)\s*<(?:!doctype html|html|head|body)\b")


def _read_text(content: bytes, scan: Scan | None) -> Contents:
    """Of a web page, only the text that it shows is read."""
    text = decode_text(content)
    return [Document.from_text(mail.read_html(text)[-1] if _HTML.match(text) else text)]


_TEXT = FileFormat(
    name="text",
    opening=re.compile(b""),
    suffixes=(),
    has_end_marker=lambda content: False,
    read=_read_text,
)
_BINARY = pdf.FORMAT, zip.FORMAT, image.FORMAT, mail.WINMAIL
_FORMATS = *_BINARY, scraped.FORMAT, einvoice.FORMAT, mail.FORMAT, _TEXT
_BY_SUFFIX = {suffix: kind for kind in _FORMATS for suffix in kind.suffixes}


def format_of(content: bytes, file_name: str) -> FileFormat:
    """A file's format: by its first bytes if it is binary, else by its name, else by its text."""
    for kind in _BINARY:
        if kind.opening.match(content):
            return kind
    named = _BY_SUFFIX.get("." + file_name.rpartition(".")[2].lower()) if "." in file_name else None
    return named or next(kind for kind in _FORMATS if kind.opening.match(content))


def checked_format(content: bytes, file_name: str) -> FileFormat:
    """The file's format. Raises ParseFailure unless the file is whole and within the limit."""
    refuse_above(MAX_BYTES, len(content), "bytes in a file")
    # Some copy programs fill the file with zeros first.
    if not content.lstrip(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
        raise Incomplete("the file is empty")
    kind = format_of(content, file_name)
    kind.check_whole(content)
    return kind


def read_documents(content: bytes, file_name: str, scan: Scan | None = None) -> Contents:
    """The documents in a file that is no container: at least one, or a `ParseFailure`."""
    kind = checked_format(content, file_name)
    if not kind.read:
        raise ParseFailure(f"a {kind.name} must be unpacked first")
    return kind.read(content, scan)


def check_complete(content: bytes, file_name: str) -> None:
    """Raise `Incomplete` if more bytes may be on their way. Other faults are left to parsing."""
    try:
        checked_format(content, file_name)
    except Incomplete:
        raise
    except ParseFailure:
        return


def has_end_marker(content: bytes, file_name: str) -> bool:
    """Whether the file's bytes show where it ends. If not, only time shows that it is finished."""
    return format_of(content, file_name).has_end_marker(content)


def continues(start: bytes, rest: bytes, file_name: str) -> bool:
    """Whether `rest` is the remainder of a file that was cut short, and not a file of its own."""
    kind = format_of(start, file_name)
    check = scraped.check_whole if kind is _TEXT else kind.check_whole
    if not rest or rest.startswith(start) or _fault(check, start) is not Incomplete:
        return False
    if kind is pdf.FORMAT:
        return pdf.HEADER not in rest[: pdf.MARGIN]
    if kind not in (scraped.FORMAT, _TEXT):
        return not kind.opening.match(rest) and _fault(check, start + rest) is None
    joined, alone = _fault(check, start + rest), _fault(check, rest)
    return joined is None or (joined is Incomplete and alone is ParseFailure)


def _fault(check: Callable[[bytes], None], content: bytes) -> type[ParseFailure] | None:
    try:
        check(content)
    except ParseFailure as failure:
        return type(failure)
    return None
