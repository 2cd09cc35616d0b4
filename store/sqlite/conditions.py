"""Tests rows against a user's condition in SQL, on an empty database in memory."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import count
from typing import Any

from store.tables import quote

_STEPS_PER_CHECK, _MOST_CHECKS = 100_000, 2000


def evaluate(condition: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[Any]:
    """For each row 1, 0, or None if a null leaves it open. Raises ValueError for a mistake."""
    columns = ", ".join(f"? AS {quote(name)}" for name in names)
    query = f"SELECT NOT NOT ({condition}\n) FROM (SELECT {columns})"
    with closing(sqlite3.connect(":memory:")) as memory:
        checks = count()
        memory.set_progress_handler(lambda: next(checks) > _MOST_CHECKS, _STEPS_PER_CHECK)
        try:
            memory.execute(query, [None] * len(names))
            return [memory.execute(query, row).fetchone()[0] for row in rows]
        except sqlite3.Error as error:
            raise ValueError(f"`where`: {error}") from None
