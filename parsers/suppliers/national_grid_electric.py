"""National Grid electric bills."""

from parsers.document import Document
from parsers.result import Bill
from parsers.suppliers import national_grid

CODE = national_grid.ELECTRIC
VERSION = "1"


def recognises(text: str) -> bool:
    return national_grid.recognised_code(text) == CODE


def parse(document: Document) -> list[Bill]:
    return national_grid.read_bills(document.pages)
