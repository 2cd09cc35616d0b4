"""Inserting many rows at a time, about twice as fast as `executemany` does."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from operator import iadd
from typing import Any

from store.database import Store
from store.tables import BLOB_TAG, as_json, fits_integer

_ROWS_PER_STATEMENT = 100
_MOST_VALUES = 32_766


def _stored_object(value: dict[str, Any]) -> str | bytes:
    if len(value) == 1 and BLOB_TAG in value:
        with suppress(TypeError, ValueError):
            return bytes.fromhex(value[BLOB_TAG])
    return as_json(value)


# Geometries and other nested values are stored as JSON text, in whatever column they come.
sqlite3.register_adapter(dict, _stored_object)
sqlite3.register_adapter(list, as_json)
# sqlite3 searches at length for a way to adapt each None. This answers at once, with None.
sqlite3.register_adapter(type(None), dict[None, None]().get)


def insert(store: Store, head: str, rows: Iterable[Sequence[Any]], tail: str = "") -> None:
    """Run `head VALUES (...), (...) tail` over rows that are equally wide."""
    rows = iter(rows)
    if not (some := list(islice(rows, 1))):
        return
    one = f"({','.join('?' * len(some[0]))})"
    size = max(1, min(_ROWS_PER_STATEMENT, _MOST_VALUES // len(some[0])))
    many = f"{head} VALUES {','.join([one] * size)} {tail}"
    some += islice(rows, size - 1)
    while len(some) == size:
        _execute(store, many, reduce(iadd, some, []))
        some = list(islice(rows, size))
    for row in some:
        _execute(store, f"{head} VALUES {one} {tail}", row)


def _execute(store: Store, sql: str, values: Sequence[Any]) -> None:
    try:
        store.execute(sql, values)
    except OverflowError:  # an odd value from a source must not stop its feed
        store.execute(sql, [v if type(v) is not int or fits_integer(v) else str(v) for v in values])
