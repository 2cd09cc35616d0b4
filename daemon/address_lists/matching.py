"""Matching a file's rows in order, on every core if they are many. Also the workers' program."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path

import msgspec

from daemon.address_lists.spreadsheet import Sheet
from daemon.common.errors import Failure
from daemon.processes.child import ChildProcess, Crashed, parent
from store.addresses.match.columns import match_columns, role_of
from store.addresses.match.matcher import Matcher
from store.open import open_store
from store.sqlite.connection import Database

_POINT = "lat", "lon", "x", "y"
_PARTS = "street", "number", "floor", "door", "locality", "postcode", "city"
ADDED = "address_id", "grade", "label", *_POINT, "access_id", "state", "reason", *_PARTS

FEWEST_FOR_WORKERS = 4000  # rows; fewer are done before the workers have started
_MOST_WORKERS = 8
_CHUNK = 500
_CHUNK_SECONDS = 3600

Matched = tuple[list[str], list[object]]
"""A row, and its cells under `ADDED`."""


def matched(store: Database, sheet: Sheet) -> Iterator[Matched]:
    rows = sheet.rows()
    chunks = iter(lambda: list(islice(rows, _CHUNK)), [])
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    if workers > 1 and sheet.count >= FEWEST_FOR_WORKERS:
        try:
            yield from _by_workers(store.path, sheet, chunks, workers)
        except (Crashed, TimeoutError) as error:
            raise Failure(f"a matching process ended early: {error}") from None
        return
    matcher = Matcher(store)
    for chunk in chunks:
        cells = list(map(sheet.chosen_cells, chunk))
        yield from zip(chunk, _results(matcher, sheet.chosen_names, cells), strict=True)


def _by_workers(
    database: Path, sheet: Sheet, chunks: Iterator[list[list[str]]], count: int
) -> Iterator[Matched]:
    """Each has one chunk at a time, and they are heard in turn, which keeps the order."""
    busy: deque[tuple[ChildProcess, list[list[str]]]] = deque()

    def hand_out(worker: ChildProcess) -> None:
        if chunk := next(chunks, None):
            cells = list(map(sheet.chosen_cells, chunk))
            worker.send(msgspec.msgpack.encode((sheet.chosen_names, cells)))
            busy.append((worker, chunk))

    with ExitStack() as stack:
        workers = [
            stack.enter_context(closing(ChildProcess(__name__, str(database))))
            for _ in range(count)
        ]
        for worker in workers:
            hand_out(worker)
        while busy:
            worker, chunk = busy.popleft()
            results = msgspec.msgpack.decode(worker.receive(_CHUNK_SECONDS))
            hand_out(worker)
            yield from zip(chunk, results, strict=True)


def _results(matcher: Matcher, names: Sequence[str], rows: list[list[str]]) -> list[list[object]]:
    roles = list(map(role_of, names))
    results: list[list[object]] = []
    for cells in rows:
        found = match_columns(matcher, cells, roles)
        address = found.address._asdict() if found.address else {}
        values = address | {
            "address_id": address.get("id"),
            "grade": found.grade,
            "access_id": found.access_id,
            "state": found.state,
            "reason": found.reason,
        }
        results.append(list(map(values.get, ADDED)))
    return results


def _work(database: Path) -> None:
    with suppress(EOFError, ConnectionError), open_store(database) as store, store.read():
        connection, matcher = parent(), Matcher(store)
        while True:
            names, rows = msgspec.msgpack.decode(connection.recv_bytes())
            connection.send_bytes(msgspec.msgpack.encode(_results(matcher, names, rows)))


if __name__ == "__main__":
    _work(Path(sys.argv[2]))
