"""A parser process: it answers jobs from its parent, one at a time, until the socket closes."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from daemon.fingerprint import fingerprint
from daemon.parsing.base import Job
from parsers.registry import Registry

_PR_SET_PDEATHSIG = 1


def serve(connection: Connection, suppliers: Path) -> None:
    registry, loaded = None, None
    connection.send_bytes(b"ready")
    while True:
        job = msgspec.msgpack.decode(connection.recv_bytes(), type=Job)
        if (now := fingerprint(suppliers)) != loaded or registry is None:
            registry, loaded = Registry(suppliers), now
        result = registry.parse_file(job.content, job.file_name, job.supplier)
        connection.send_bytes(msgspec.json.encode(result))


if __name__ == "__main__":
    if sys.platform == "linux":  # a parser that hangs must not outlive a daemon that is killed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # systemd signals every process of a service, and the parent decides when this one ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a parser's print() is not a result
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
