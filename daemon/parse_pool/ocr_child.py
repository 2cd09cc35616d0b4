"""The OCR process: it reads the pictures of one file at a time, until the socket closes."""

import os
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from daemon.parse_pool.base import ParseRequest
from daemon.processes.child import parent
from parsers.document import Scan
from parsers.errors import ParseFailure


def serve(connection: Connection) -> None:
    connection.send_bytes(str(os.getpid()).encode())  # the parent watches its memory
    while True:
        job = msgspec.msgpack.decode(connection.recv_bytes(), type=ParseRequest)
        connection.send_bytes(msgspec.msgpack.encode(_read(connection, job.content)))


def _read(connection: Connection, content: bytes) -> Scan:
    scan = Scan()
    try:
        from parsers.formats.ocr import read_pictures

        for index, text in read_pictures(content):
            scan.pages[index] = text
            connection.send_bytes(b"")  # the time limit is for each page
    except ParseFailure as failure:
        return Scan(fault=str(failure))
    except ImportError as error:  # such as a system library that OpenCV needs
        return Scan(fault=f"spejl[ocr] cannot be loaded: {error}")
    return scan


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        serve(parent())
