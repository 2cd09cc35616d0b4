"""Reading extracts in another process, so that a second core decodes while this one writes.

What a reading yields is spooled to a file that has no name. So the child never waits for the
parent, and neither holds more than an item in memory.
"""

import os
import pickle
import struct
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle
from typing import IO, Any, TypeVar

from daemon.common import logs
from daemon.common.errors import Failure
from daemon.processes.child import ChildProcess, Crashed, parent
from store.extracts.chunks import Progress
from store.projection.derived import Store

Item = TypeVar("Item")
Reading = Callable[[Progress], Iterator[Item]]
"""It is pickled, as are its items and its error."""

_POLL_SECONDS = 0.01
_HEADER = struct.Struct("<BQ")  # a record's kind and size
_ITEM, _PROGRESS, _END = range(3)


@contextmanager
def read_ahead(
    readings: Sequence[Reading[Item]], store: Store, progress: Progress, processes: int = 1
) -> Iterator[list[Iterator[Item]]]:
    """Run the readings in other processes, and yield an iterator of items for each.

    Take them in order: a process stops at a reading that fails.
    """
    with ExitStack() as held:
        folder = store.path.parent
        spools = [held.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in readings]
        work = [(reading, spool.fileno()) for reading, spool in zip(readings, spools, strict=True)]
        shares = [work[first::processes] for first in range(min(processes, len(work)))]
        children = [
            held.enter_context(closing(ChildProcess(__name__, files=[file for _, file in share])))
            for share in shares
        ]
        with _crash_explained():
            for child, share in zip(children, shares, strict=True):
                child.send(pickle.dumps(share))
        followers = cycle([_Follower(child, store, progress) for child in children])
        yield [next(followers).items(spool) for spool in spools]


class _Follower:
    def __init__(self, child: ChildProcess, store: Store, progress: Progress) -> None:
        self._child = child
        self._store = store
        self._progress = progress
        self._error: Exception | None = None

    def items(self, spool: IO[bytes]) -> Iterator[Any]:
        offset = 0
        while True:
            kind, size = _HEADER.unpack(self._read(spool, offset, _HEADER.size))
            record = pickle.loads(self._read(spool, offset + _HEADER.size, size))
            offset += _HEADER.size + size
            if kind == _ITEM:
                yield record
            elif kind == _PROGRESS:
                self._progress(*record)
            else:
                spool.close()  # which frees its space
                return

    def _read(self, spool: IO[bytes], offset: int, size: int) -> bytes:
        self._store.check_stop()
        while os.fstat(spool.fileno()).st_size < offset + size:
            # It may belong to a later reading, so first take what was spooled before it.
            if self._error:
                raise self._error
            self._store.check_stop()
            with suppress(TimeoutError), _crash_explained():
                self._error = pickle.loads(self._child.receive(_POLL_SECONDS))
        return os.pread(spool.fileno(), size, offset)


@contextmanager
def _crash_explained() -> Iterator[None]:
    try:
        yield
    except Crashed as crash:
        raise Failure(f"the process that reads the source crashed ({crash})") from None


def _spool(reading: Reading[Any], spool: IO[bytes]) -> None:
    def write(kind: int, record: object) -> None:
        data = pickle.dumps(record, pickle.HIGHEST_PROTOCOL)
        spool.writelines([_HEADER.pack(kind, len(data)), data])
        spool.flush()

    for item in reading(lambda *report: write(_PROGRESS, report)):
        write(_ITEM, item)
    write(_END, None)


def _serve() -> None:
    connection = parent()
    logs.set_up()
    readings = pickle.loads(connection.recv_bytes())
    try:
        for reading, file in readings:
            with os.fdopen(file, "wb") as spool:
                _spool(reading, spool)
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        connection.send_bytes(pickle.dumps(error))
    connection.recv_bytes()  # to the parent, an end that it did not cause is a crash


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve()
