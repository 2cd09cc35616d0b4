"""Inserting many rows at a time, about twice as fast as `executemany` does."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from math import nan
from operator import iadd
from typing import Any

from store.sqlite.connection import Database
from store.tables import BLOB_TAG, as_json, fits_integer

_ROWS_PER_STATEMENT = 100
_MOST_VALUES = 32_766

Statement = tuple[str, list[Any]]
"""SQL with its parameters."""


def insert(
    store: Database,
    head: str,
    rows: Iterable[Sequence[Any]],
    tail: str = "",
    shared: Sequence[Any] = (),
) -> None:
    """Run `head VALUES (...), (...) tail` over rows that are equally wide.

    Every row ends with the `shared` values. Binding takes most of the time, and these spare it.
    """
    run(store, statements(head, rows, tail, shared))


def statements(
    head: str, rows: Iterable[Sequence[Any]], tail: str = "", shared: Sequence[Any] = ()
) -> Iterator[Statement]:
    """What `insert` runs. To make them takes no connection."""
    rows = iter(rows)
    if not (some := list(islice(rows, 1))):
        return
    if shared:
        head, tail = f"{head} SELECT *{', ?' * len(shared)} FROM (", f") WHERE true {tail}"
    one = f"({','.join('?' * len(some[0]))})"
    size = max(1, min(_ROWS_PER_STATEMENT, (_MOST_VALUES - len(shared)) // len(some[0])))
    many = f"{head} VALUES {','.join([one] * size)} {tail}"
    some += islice(rows, size - 1)
    while len(some) == size:
        yield many, _with_nan(reduce(iadd, some, [*shared]))
        some = list(islice(rows, size))
    for row in some:
        yield f"{head} VALUES {one} {tail}", _with_nan([*shared, *row])


def run(store: Database, made: Iterable[Statement]) -> None:
    for sql, values in made:
        try:
            store.execute(sql, values)
        except (OverflowError, sqlite3.ProgrammingError):
            store.execute(sql, list(map(_bindable, values)))


def _with_nan(values: list[Any]) -> list[Any]:
    """SQLite stores NaN as null, and sqlite3 binds it several times as fast as None."""
    return [nan if value is None else value for value in values]


def _bindable(value: Any) -> Any:
    """Nested values are stored as JSON, and an odd number must not stop its source's feed."""
    kind = type(value)
    if kind is dict and value.keys() == {BLOB_TAG}:
        with suppress(TypeError, ValueError):
            return bytes.fromhex(value[BLOB_TAG])
    if kind is dict or kind is list or (kind is int and not fits_integer(value)):
        return as_json(value)
    return value
