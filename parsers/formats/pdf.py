"""A PDF: whether it is whole, and its pages or the e-invoice that it carries."""

import re

from parsers.document import Scan
from parsers.errors import Incomplete, ParseFailure
from parsers.formats import einvoice
from parsers.formats.base import Contents, FileFormat

HEADER = b"%PDF-"
MARGIN = 1024  # readers look this far for the header
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-")
_END = b"%%EOF"
_LAST_OFFSET = re.compile(rb"startxref\s+(\d{1,12})(\s)?")
_OBJECT = re.compile(rb"\d{1,10}\s+\d{1,5}\s+obj\b|endobj\b|xref\s+\d")
_E_INVOICES = "factur-x.xml", "zugferd-invoice.xml", "xrechnung.xml"


def _check_whole(content: bytes) -> None:
    if HEADER not in content[:MARGIN] and not HEADER.startswith(content):
        raise ParseFailure("the file is named .pdf but is not a PDF")
    end = content.rfind(_END)
    # A PDF with no end marker is whole if it ends with the whole offset of its index.
    if offset := _LAST_OFFSET.search(content, end + 1):
        start = content.find(HEADER) + int(offset[1])
        if offset[2] or _OBJECT.match(content, start):
            end = offset.end()
    # Portals append HTML or padding, which does no harm. More objects mean that the marker
    # ended only an earlier revision, or the first page of a linearized PDF.
    if end < 0 or _OBJECT.search(content, end):
        raise Incomplete("the PDF is cut short")


def _read(content: bytes, scan: Scan | None) -> Contents:
    from parsers.formats import pdf_pages  # PDFium is loaded only where PDFs are parsed

    problems = []
    for attachment in pdf_pages.attachments(content, _E_INVOICES):
        try:
            if results := einvoice.read_invoices(attachment):
                return results
        except ParseFailure as failure:
            problems.append(f"its e-invoice could not be read: {failure}")
    document = pdf_pages.read_pdf(content, scan)
    document.problems += problems
    return [document]


FORMAT = FileFormat(
    name="pdf",
    opening=_OPENING,
    suffixes=(".pdf",),
    check_whole=_check_whole,
    has_end_marker=lambda content: content.rfind(_END) >= content.rfind(b"startxref"),
    read=_read,
)
