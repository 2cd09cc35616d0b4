"""Matching a sheet's rows to addresses, on every core if they are many.

Run as a module, it is the program of those processes.
"""

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from daemon.address_lists.spreadsheet import Sheet
from daemon.common.errors import Failure
from daemon.processes.pool import Limits, ProcessPool, serve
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
_WORKER_MEMORY = 4_000_000_000

_Results = list[list[object]]
Matched = tuple[list[str], list[object]]
"""A row, and its cells under `ADDED`."""


def matched(store: Database, sheet: Sheet) -> Iterator[Matched]:
    """Each row of the sheet, in order, with the address that it means."""
    rows = sheet.rows()
    chunks = iter(lambda: list(islice(rows, _CHUNK)), [])
    requests = ((c, (sheet.chosen_names, list(map(sheet.chosen_cells, c)))) for c in chunks)
    workers = min(os.cpu_count() or 1, _MOST_WORKERS)
    if workers == 1 or sheet.count < FEWEST_FOR_WORKERS:
        matcher = Matcher(store)
        for chunk, request in requests:
            yield from zip(chunk, _results(matcher, request), strict=True)
        return
    limits = Limits(workers, _CHUNK_SECONDS, _WORKER_MEMORY)
    with closing(ProcessPool[_Results]((__name__, str(store.path)), Any, limits)) as pool:
        sent = ((chunk, pool.submit(request, lambda reply: reply)) for chunk, request in requests)
        ahead = deque(islice(sent, 2 * workers))
        while ahead:
            chunk, reply = ahead.popleft()
            ahead.extend(islice(sent, 1))
            if isinstance(results := reply.result(), Exception):
                raise Failure(f"a matching process ended early: {results}")
            yield from zip(chunk, results, strict=True)


def _results(matcher: Matcher, request: tuple[Sequence[str], list[list[str]]]) -> _Results:
    names, rows = request
    roles = list(map(role_of, names))
    results: _Results = []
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


if __name__ == "__main__":
    with open_store(Path(sys.argv[2])) as opened, opened.read():
        serve(partial(_results, Matcher(opened)), Any)
