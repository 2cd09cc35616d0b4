"""Cutting a long run of rows into pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from store.tables import Key, Names, Row

Item = TypeVar("Item", bound=tuple[Any, ...])

# What one transaction of a long job holds. It bounds memory, the WAL and other writers' wait.
PIECE_BYTES = 4 << 20
ROW_OVERHEAD = 200
_CHUNK_ROWS = 200

Progress = Callable[[str, str, int], None]
"""Told a table's name, what is being done to it, and the number of rows so far."""


class RowChunk(NamedTuple):
    """Rows with the same names. Working on these spares a Python loop over each row."""

    names: Names
    values: Sequence[tuple[Any, ...]]
    needs_resolving: bool = False
    """Whether `Settle` must see each of these rows, even one whose key no other row has."""


class SortedChunk(NamedTuple):
    """As many of an extract's rows as one transaction writes, encoded and in key order."""

    names: Names
    keys: Sequence[Key]
    fields: Sequence[str]


def row_chunks(rows: Iterable[Row]) -> Iterator[RowChunk]:
    """Group the rows into chunks that have the same names."""
    for names, alike in groupby(rows, key=tuple):
        while values := [tuple(row.values()) for row in islice(alike, _CHUNK_ROWS)]:
            yield RowChunk(names, values)


def no_progress(table: str, stage: str, rows: int) -> None:
    """A Progress that shows nothing."""


def pieces(items: Iterable[Item], limit: int = 0) -> Iterator[list[Item]]:
    """Lists of about `limit` bytes. An item is weighed by its last member, which is its text."""
    iterator, text = iter(items), itemgetter(-1)
    piece: list[Item] = []
    size = 0
    while chunk := list(islice(iterator, 32)):
        piece += chunk
        size += sum(map(len, map(text, chunk))) + ROW_OVERHEAD * len(chunk)
        if size >= (limit or PIECE_BYTES):
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
