"""A parser process: it answers its parent's jobs, or lists of them, until the socket closes."""

import os
import signal
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from daemon.common.fingerprint import fingerprint
from daemon.parse_pool.base import OCR, Deferred, Forward, ParseRequest
from daemon.processes.child import parent
from parsers.document import Document, read_supplier_code
from parsers.errors import ParseFailure
from parsers.formats.containers import Unpacked, unpack
from parsers.formats.detect import read_documents
from parsers.registry import Registry
from parsers.result import Result

LOAD_SECONDS = 5
_LOOK_SECONDS = 0.01  # in a burst, the suppliers are not listed for every document
_decode = msgspec.msgpack.Decoder(ParseRequest | list[ParseRequest]).decode
_encode_request = msgspec.json.Encoder(decimal_format="number").encode


def serve(connection: Connection, suppliers: Path) -> None:
    connection.send_bytes(str(os.getpid()).encode())  # the parent watches its memory
    registry, loaded, looked = Registry(), None, -inf
    while True:
        asked = _decode(connection.recv_bytes())
        jobs = asked if isinstance(asked, list) else [asked]
        if not all(job.only_read for job in jobs) and time.monotonic() - looked > _LOOK_SECONDS:
            looked = time.monotonic()
            if (now := fingerprint(suppliers)) != loaded:
                registry, loaded = _load(suppliers), now
        replies = [_reply(registry, job) for job in jobs]
        connection.send_bytes(msgspec.msgpack.encode(replies if jobs is asked else replies[0]))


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


def _reply(registry: Registry, job: ParseRequest) -> list[_Pair] | Deferred | Unpacked:
    code = None
    try:
        code = read_supplier_code(job.supplier)
        if unpacked := unpack(job.content, job.file_name):
            return unpacked
        documents = read_documents(job.content, job.file_name, job.scan)
    except ParseFailure as failure:
        return [(Result.failure(str(failure), code), None)]
    has_pictures = any(isinstance(each, Document) and each.pictures for each in documents)
    if has_pictures and job.scan is None and all(map(find_spec, ("rapidocr", "onnxruntime"))):
        return Deferred(OCR)
    return [_part(registry, document, code, job) for document in documents]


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
    return registry.parse_document(document, code), None


def _forward(document: Document) -> Forward:
    request = _encode_request(document.to_scraped())
    return Forward(document.supplier_code or "", request, document.problems, document.pictures)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(parent(), Path(sys.argv[2]))
