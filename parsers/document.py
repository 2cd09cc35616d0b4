"""One document, whatever kind of file it came in, and its form as a scraper's JSON."""

import re
import unicodedata
from typing import Any

from msgspec import Struct

from parsers.errors import ParseFailure

# Characters that look like a plain space or minus, or like nothing at all.
_LOOK_ALIKES = {
    **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
    **dict.fromkeys("\u2010\u2011\u2212", "-"),
    **dict.fromkeys("\u200b\ufeff\0", ""),
}
_LOOK_ALIKE = re.compile(f"[{''.join(_LOOK_ALIKES)}]")
# An en dash that opens an amount. A pattern's `-?` would miss it, and read a credit as a charge.
_DASH_AS_MINUS = re.compile(r"\u2013(?<![\w.,]\u2013)(?<!\d \u2013)(?=[$€£]?\d)")


Box = tuple[int, ...]
"""Where a word is on its page: the x and y of each corner, clockwise from the word's top left."""
PAGE_UNITS = 10_000
"""A box's page is this wide and this high, with y downwards."""


class Scan(Struct, tag=True):
    """What OCR has read in a file."""

    pages: dict[int, str] = {}  # by their index
    fault: str | None = None  # why it read nothing
    boxes: dict[int, list[Box]] = {}  # of each page, one for each word in `text.split()`


class Document(Struct):
    """The text of a document's pages, which is what a supplier's parser reads."""

    supplier_code: str | None = None
    pages: list[str] = []
    metadata: dict[str, Any] = {}  # the rest of the scraper's payload, under its own names
    problems: list[str] = []  # what could not be read, such as a scanned page
    pictures: list[int] = []  # the indexes of the pages that have text only by OCR
    hint: str | None = None  # said if no parser knows the text

    @property
    def text(self) -> str:
        return "\n".join(self.pages)

    @classmethod
    def from_pages(cls, pages: list[str]) -> "Document":
        refuse_above(MAX_PAGES, len(pages), "pages in a document")
        refuse_above(MAX_CHARACTERS, sum(map(len, pages)), "characters in a document")
        return cls(pages=[plain_text(page) for page in pages])

    @classmethod
    def from_text(cls, text: str) -> "Document":
        return cls.from_pages(text.rstrip().split("\f"))

    @classmethod
    def with_pictures(cls, pages: list[str], pictures: list[int], scan: Scan | None) -> "Document":
        """A document with scanned pages. One that OCR did not read could hide a bill: a problem."""
        scan = scan or Scan(fault="install spejl[ocr] to read it")
        document = cls.from_pages([scan.pages.get(n) or page for n, page in enumerate(pages)])
        document.pictures = pictures
        cause = scan.fault or "OCR finds no text in it"
        document.problems = [
            f"page {n + 1} is a picture with no text layer; {cause}"
            for n in pictures
            if not scan.pages.get(n)
        ]
        return document

    @classmethod
    def from_scraped(cls, scraped: object) -> "Document":
        """Read a decoded `{"supplierCode", "payload"}` envelope or a bare payload."""
        if not isinstance(scraped, dict):
            raise ParseFailure("a scraped document must be a JSON object")
        payload = scraped.get("payload", scraped)
        if not isinstance(payload, dict):
            raise ParseFailure("payload must be a JSON object")
        metadata = dict(payload)
        pages = metadata.pop("textPages", None) or []
        if not isinstance(pages, list) or not all(isinstance(page, str) for page in pages):
            raise ParseFailure("textPages must be a list of strings, one for each page")
        inner_code = metadata.pop("supplierCode", None)

        document = cls.from_pages(pages)
        document.supplier_code = read_supplier_code(scraped.get("supplierCode") or inner_code)
        document.metadata = metadata
        return document

    def to_scraped(self) -> dict[str, Any]:
        """The envelope, ready for `msgspec.json.encode`."""
        payload = {**self.metadata, "textPages": self.pages}
        return {"supplierCode": self.supplier_code, "payload": payload}


def read_supplier_code(code: object) -> str | None:
    """A supplier's code in upper case, or None. Raises ParseFailure if it is malformed."""
    if code is None or code == "":
        return None
    if not isinstance(code, str) or not re.fullmatch(r"[\w-]{1,40}", code.strip()):
        raise ParseFailure("a supplier code must be 1 to 40 letters, digits, '-' or '_'")
    return code.strip().upper()


def plain_text(text: str) -> str:
    """The text with one spelling for line ends, accents, spaces and the minus sign."""
    text = "\n".join(unicodedata.normalize("NFC", text).splitlines())
    return _LOOK_ALIKE.sub(lambda match: _LOOK_ALIKES[match[0]], _DASH_AS_MINUS.sub("-", text))


MAX_BYTES = 25_000_000
MAX_DOCUMENTS = 2_000
MAX_PAGES = 500
MAX_CHARACTERS = 2_000_000
MAX_NESTING = 32


def refuse_above(limit: int, count: int, things: str) -> None:
    """Raise ParseFailure if there are more `things` than the limit."""
    if count > limit:
        raise ParseFailure(f"over the limit of {limit:,} {things}")
