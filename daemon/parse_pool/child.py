"""A parser process: it answers jobs from its parent, one at a time, until the socket closes."""

import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from daemon.common.child_process import parent
from daemon.common.fingerprint import fingerprint
from daemon.parse_pool.base import Forward, ParseRequest
from parsers.document import Document
from parsers.errors import ParseFailure
from parsers.formats.detect import read_documents
from parsers.registry import Registry
from parsers.result import Result

LOAD_SECONDS = 5
_encode_request = msgspec.json.Encoder(decimal_format="number").encode


def serve(connection: Connection, suppliers: Path) -> None:
    connection.send_bytes(str(os.getpid()).encode())  # the parent watches its memory
    registry, loaded = Registry(), None
    while True:
        job = msgspec.msgpack.decode(connection.recv_bytes(), type=ParseRequest)
        if not job.only_read and (now := fingerprint(suppliers)) != loaded:
            registry, loaded = _load(suppliers), now
        connection.send_bytes(msgspec.msgpack.encode(_parts(registry, job)))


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


def _parts(registry: Registry, job: ParseRequest) -> list[tuple[Result | None, Forward | None]]:
    if not (job.remote or job.only_read):
        return [(registry.parse_file(job.content, job.file_name, job.supplier), None)]
    try:
        documents = read_documents(job.content, job.file_name)
    except ParseFailure as failure:
        return [(Result.failure(str(failure)), None)]
    if job.only_read:
        return [(None, _forward(document)) for document in documents]
    return [_part(registry, document, job.remote) for document in documents]


def _part(
    registry: Registry, document: Document, remote: tuple[str, ...]
) -> tuple[Result | None, Forward | None]:
    code = document.supplier_code or registry.recognise(document)
    if code not in remote:
        return registry.parse_document(document), None
    document.supplier_code = code
    return None, _forward(document)


def _forward(document: Document) -> Forward:
    request = _encode_request(document.to_scraped())
    return Forward(document.supplier_code or "", request, document.problems)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(parent(), Path(sys.argv[2]))
