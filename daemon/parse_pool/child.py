"""The program of a parser process or, if it is given no suppliers' folder, of the OCR process."""

import signal
import sys
import time
from functools import partial
from importlib.util import find_spec
from math import inf
from pathlib import Path

import msgspec

from daemon.common.fingerprint import fingerprint
from daemon.parse_pool.base import OCR, Deferred, Forward, ParseRequest
from daemon.processes.pool import extend_deadline, serve
from parsers.document import MAX_CHARACTERS, Document, Scan, read_supplier_code
from parsers.errors import NoBill, ParseFailure
from parsers.formats.containers import Unpacked, unpack
from parsers.formats.detect import read_documents
from parsers.formats.mail import TEXT_NAME
from parsers.letters import excused, plain_letter
from parsers.pages import located
from parsers.reader.lessons import read_lessons
from parsers.registry import Registry
from parsers.result import Result

LOAD_SECONDS = 5
_LOOK_SECONDS = 0.01  # in a burst, the suppliers are not listed for every document
_encode_request = msgspec.json.Encoder(decimal_format="number").encode


class _Suppliers:
    """The user's parsers, and the reader's lessons, loaded anew when their files change."""

    def __init__(self, folder: Path, lessons: Path | None = None) -> None:
        self._folder, self._lessons = folder, lessons
        self._registry, self._looked_at = Registry(), -inf
        self._loaded: object = None
        self._learnt: object = None

    def registry(self, job: ParseRequest) -> Registry:
        if not job.only_read and time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            if (now := fingerprint(self._folder)) != self._loaded:
                self._registry, self._loaded = _load(self._folder), now
            if self._lessons and (both := (now, fingerprint(self._lessons))) != self._learnt:
                self._registry.lessons, self._learnt = read_lessons(self._lessons), both
        return self._registry


def _load(suppliers: Path) -> Registry:
    """A file that hangs as it is imported counts as broken, and the others are loaded."""

    def give_up(*_: object) -> None:
        raise ParseFailure(f"it took more than {LOAD_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, LOAD_SECONDS, LOAD_SECONDS)
    try:
        return Registry(suppliers)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


_Pair = tuple[Result | None, Forward | None]


def _parse(suppliers: _Suppliers, job: ParseRequest) -> list[_Pair] | Deferred | Unpacked:
    registry, code = suppliers.registry(job), None
    try:
        code = read_supplier_code(job.supplier)
        if unpacked := unpack(job.content, job.file_name, partial(_is_bill, registry)):
            return unpacked
        documents = read_documents(job.content, job.file_name, job.scan)
    except ParseFailure as failure:
        return [(excused(Result.failure(str(failure), code), job.file_name, ""), None)]
    except NoBill as what:
        return [(Result(None, "other", [str(what)]), None)]
    has_pictures = any(isinstance(each, Document) and each.pictures for each in documents)
    if has_pictures and job.scan is None and all(map(find_spec, ("rapidocr", "onnxruntime"))):
        return Deferred(OCR)
    return [_part(registry, document, code, job) for document in documents]


def _is_bill(registry: Registry, text: str, attachments: list[tuple[str, bytes]]) -> bool:
    """Whether a mail's text is a bill, and not only a cover letter that repeats an attached one."""
    document = Document.from_text(text[:MAX_CHARACTERS])
    if registry.recognise(document):
        return registry.parse_document(document).status == "parsed"
    if plain_letter(TEXT_NAME, document.text) or any(
        _may_hold_bill(registry, *file) for file in attachments
    ):
        return False
    return bool(excused(registry.parse_document(document), TEXT_NAME, document.text).bills)


def _may_hold_bill(registry: Registry, name: str, content: bytes) -> bool:
    try:
        documents = read_documents(content, name)
    except ParseFailure:
        return False
    is_scan = any(isinstance(each, Document) and each.pictures for each in documents)
    bills = (bill for each in documents for bill in registry.parse_document(each).bills)
    return is_scan or any(bill.bill_number or bill.bill_date for bill in bills)


def _part(
    registry: Registry, document: Document | Result, code: str | None, job: ParseRequest
) -> _Pair:
    if isinstance(document, Document):
        if job.only_read:
            return None, _forward(document)
        if (
            job.remote
            and (own := document.supplier_code or registry.recognise(document)) in job.remote
        ):
            document.supplier_code = own
            return None, _forward(document)
        result = plain_letter(job.file_name, text := document.text)
        if not result or code or registry.recognise(document):
            result = excused(registry.parse_document(document, code), job.file_name, text)
        return located(result, document.pages), None
    return registry.parse_document(document, code), None


def _forward(document: Document) -> Forward:
    request = _encode_request(document.to_scraped())
    return Forward(document.supplier_code or "", request, document.problems, document.pictures)


def _read_pictures(job: ParseRequest) -> Scan:
    scan = Scan()
    try:
        from parsers.formats.ocr import read_pictures

        for index, text, boxes in read_pictures(job.content):
            scan.pages[index], scan.boxes[index] = text, boxes
            extend_deadline()  # the time limit is for each page
    except ParseFailure as failure:
        return Scan(fault=str(failure))
    except ImportError as error:  # such as a system library that OpenCV needs
        return Scan(fault=f"spejl[ocr] cannot be loaded: {error}")
    return scan


if __name__ == "__main__":
    folder = sys.argv[2:]
    serve(
        partial(_parse, _Suppliers(*map(Path, folder))) if folder else _read_pictures, ParseRequest
    )
