"""E-invoices: XML that holds a bill's fields, and so needs no supplier's parser."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from parsers.document import MAX_DOCUMENTS, Document, Scan, refuse_above
from parsers.errors import Incomplete, ParseFailure
from parsers.formats.base import Contents, FileFormat
from parsers.result import Result
from parsers.text import decode_text

if TYPE_CHECKING:
    from parsers.formats.einvoice.tree import Node

VERSION = "4"

_MARKS = "urn:oasis:names:specification:ubl:", "urn:oioubl:", "CrossIndustry"
_NO_BILLS = "Quotation", "Order", "OrderResponse", "DespatchAdvice", "Statement", "Catalogue"
_START = rb"[\xef\xbb\xbf\xfe\xff\s\0]*+<"
_ROOT = re.compile(
    rb"[\xef\xbb\xbf\xfe\xff]*+(?>\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*+>)*+"
    rb"<([\w:.-]++)(?:\s[^>]*?)?(/?)>",
    re.DOTALL,
)
# A zero may stand between any two letters, as in UTF-16.
_ANY_MARK = "|".join(r"\0?".join(mark) for mark in _MARKS).encode()
_OPENING = re.compile(_START + rb".{0,30000}?(?:%b)" % _ANY_MARK, re.DOTALL)


def read_invoices(content: bytes) -> list[Result]:
    """The invoices that the XML holds, alone or in an envelope. There may be none."""
    from parsers.formats.einvoice import cii, tree, ubl  # lxml is loaded only where it is needed

    def bills_in(root: "Node") -> Iterator[Result]:
        for node in root.outermost(*ubl.ROOTS, *cii.ROOTS):
            syntax = cii if node.name in cii.ROOTS else ubl
            if syntax.NAMESPACE.search(node.namespace):
                bill, name = syntax.read(node), f"e-invoice in {syntax.NAME}"
                yield Result(
                    bill.supplier_code, "parsed", [], [bill], name, VERSION, [node.words()]
                )

    root = tree.parse(content)
    results = list(bills_in(root))
    for payload in () if results else root.outermost("BinaryContent", "Data"):
        with suppress(ValueError, ParseFailure):  # some envelopes hold the invoice in base64
            results += bills_in(tree.parse(binascii.a2b_base64(payload.text())))
    if not results and root.name in _NO_BILLS and ubl.NAMESPACE.search(root.namespace):
        return [Result(None, "other", [f"the file is a UBL {root.name}, which is no bill"])]
    if not results and ubl.NAMESPACE.search(root.namespace):
        raise ParseFailure(
            f"the file is a UBL {root.name[:40]}, which is no invoice or credit note"
        )
    refuse_above(MAX_DOCUMENTS, len(results), "documents in a file")
    return results


def _read(content: bytes, scan: Scan | None) -> Contents:
    """Other XML is text, which a template may know."""
    try:
        if results := read_invoices(content):
            return results
    except ParseFailure:
        if _OPENING.match(content):
            raise
    document = Document.from_text(decode_text(content))
    document.hint = "the XML is no e-invoice in UBL, OIOUBL or CII"
    return [document]


def _check_whole(content: bytes) -> None:
    narrow = content.replace(b"\0", b"")
    if root := _ROOT.match(narrow):
        end = narrow.rfind(b"</" + root[1])
        is_whole = bool(root[2]) or (end > 0 and b">" in narrow[end:])
    else:
        is_whole = not re.match(_START, narrow)
    if not is_whole:
        raise Incomplete("the XML is cut short")


FORMAT = FileFormat(
    name="xml", opening=_OPENING, suffixes=(".xml",), check_whole=_check_whole, read=_read
)
