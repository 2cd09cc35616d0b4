"""A file's bytes in, documents out: a scraper's JSON, a PDF or plain text."""

import codecs
import re
from decimal import Decimal
from typing import Any

import msgspec

from parsers.document import (
    MAX_BYTES,
    MAX_DOCUMENTS,
    MAX_NESTING,
    Document,
    decode_text,
    refuse_above,
)
from parsers.errors import Incomplete, ParseFailure

_PDF_HEADER = b"%PDF-"
_PDF_MARGIN = 1024  # readers look this far for the header
_PDF_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-")
_PDF_END = b"%%EOF"
_PDF_LAST_OFFSET = re.compile(rb"startxref\s+(\d{1,12})(\s)?")
_PDF_OBJECT = re.compile(rb"\d{1,10}\s+\d{1,5}\s+obj\b|endobj\b|xref\s+\d")
# With room for a byte order mark, and for the zeros of UTF-16.
_JSON_OPENING = re.compile(rb'[\xef\xbb\xbf\xfe\xff]{0,3}[\s\0]*(?:\[[\s\0]*)?\{[\s\0]*"')
_UNFINISHED_NUMBER = tuple("-+.eE")  # the decoder calls these malformed, not truncated
_JSON = msgspec.json.Decoder(float_hook=Decimal)
_JSON_SYNTAX_ONLY = msgspec.json.Decoder(msgspec.Raw)


def check_complete(content: bytes, file_name: str) -> None:
    """Raise `Incomplete` if more bytes may be on their way. Other faults are left to parsing."""
    try:
        _check_size(content)
        if _is_pdf(content, file_name):
            _check_pdf_is_whole(content)
        elif _is_json(content, file_name):
            _decode_json(content, _JSON_SYNTAX_ONLY)
    except Incomplete:
        raise
    except ParseFailure:
        return


def has_end_marker(content: bytes, file_name: str) -> bool:
    """Plain text has none, nor do some PDFs, so only time shows that they are finished."""
    if _is_pdf(content, file_name):
        return content.rfind(_PDF_END) >= content.rfind(b"startxref")
    return _is_json(content, file_name)


def continues(start: bytes, rest: bytes, file_name: str) -> bool:
    """Whether `rest` is the remainder of a file that was cut short, and not a file of its own."""
    if not rest or rest.startswith(start) or _json_or_pdf_fault(start, file_name) is not Incomplete:
        return False
    if _is_pdf(start, file_name):
        return _PDF_HEADER not in rest[:_PDF_MARGIN]
    joined = _json_or_pdf_fault(start + rest, file_name)
    alone = _json_or_pdf_fault(rest, file_name)
    return joined is None or (joined is Incomplete and alone is ParseFailure)


def read_documents(content: bytes, file_name: str) -> list[Document]:
    """At least one document, or a `ParseFailure`."""
    _check_size(content)
    if _is_pdf(content, file_name):
        _check_pdf_is_whole(content)
        from parsers.formats.pdf import read_pdf  # PDFium is loaded only where PDFs are parsed

        return [read_pdf(content)]
    if _is_json(content, file_name):
        return _read_scraped(_decode_json(content, _JSON))
    return [Document.from_pages(decode_text(content).rstrip().split("\f"))]


def _json_or_pdf_fault(content: bytes, file_name: str) -> type[ParseFailure] | None:
    try:
        if _is_pdf(content, file_name):
            _check_pdf_is_whole(content)
        else:
            _decode_json(content, _JSON_SYNTAX_ONLY)
    except ParseFailure as failure:
        return type(failure)
    return None


def _check_size(content: bytes) -> None:
    refuse_above(MAX_BYTES, len(content), "bytes in a file")
    # Some copy programs fill the file with zeros first.
    if not content.lstrip(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
        raise Incomplete("the file is empty")


def _is_pdf(content: bytes, file_name: str) -> bool:
    return bool(_PDF_OPENING.match(content)) or file_name.lower().endswith(".pdf")


def _is_json(content: bytes, file_name: str) -> bool:
    return file_name.lower().endswith(".json") or bool(_JSON_OPENING.match(content))


def _check_pdf_is_whole(content: bytes) -> None:
    if _PDF_HEADER not in content[:_PDF_MARGIN] and not _PDF_HEADER.startswith(content):
        raise ParseFailure("the file is named .pdf but is not a PDF")
    end = content.rfind(_PDF_END)
    # A PDF with no end marker is whole if it ends with the whole offset of its index.
    if offset := _PDF_LAST_OFFSET.search(content, end + 1):
        start = content.find(_PDF_HEADER) + int(offset[1])
        if offset[2] or _PDF_OBJECT.match(content, start):
            end = offset.end()
    # Portals append HTML or padding, which does no harm. More objects mean that the marker
    # ended only an earlier revision, or the first page of a linearized PDF.
    if end < 0 or _PDF_OBJECT.search(content, end):
        raise Incomplete("the PDF is cut short")


def _decode_json(content: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    text = decode_text(content).rstrip("\0")
    try:
        return decoder.decode(text)
    except RecursionError:
        raise ParseFailure(f"over the limit of {MAX_NESTING} levels of JSON nesting") from None
    except ArithmeticError:
        raise ParseFailure("the JSON holds a number that is out of range") from None
    except msgspec.DecodeError as error:
        is_at_end = str(error).endswith(f"(byte {len(text.encode())})")
        if "truncated" in str(error) or (is_at_end and text.endswith(_UNFINISHED_NUMBER)):
            raise Incomplete("the JSON is cut short") from None
        detail = str(error).removeprefix("JSON is malformed: ")
        raise ParseFailure(f"the file is not valid JSON: {detail}") from None


def _read_scraped(decoded: object) -> list[Document]:
    entries = decoded if isinstance(decoded, list) else [decoded]
    if not entries:
        raise ParseFailure("the JSON list holds no document")
    refuse_above(MAX_DOCUMENTS, len(entries), "documents in a file")
    _check_nesting(decoded)
    documents = []
    for number, entry in enumerate(entries, 1):
        try:
            documents.append(Document.from_scraped(entry))
        except ParseFailure as failure:
            if len(entries) == 1:
                raise
            raise ParseFailure(f"document {number}: {failure}") from None
    return documents


def _check_nesting(decoded: object) -> None:
    level = [decoded]
    depth = 0
    while containers := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        refuse_above(MAX_NESTING, depth, "levels of JSON nesting")
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
