"""Cutting a long run of rows into pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

Item = TypeVar("Item", bound=tuple[Any, ...])

# What one transaction of a long job holds. It bounds memory, the WAL and other writers' wait.
PIECE_BYTES = 8 << 20
ROW_OVERHEAD = 200

Progress = Callable[[str, str, int], None]
"""Told a table's name, what is being done to it, and the number of rows so far."""


def no_progress(table: str, stage: str, rows: int) -> None:
    pass


def pieces(items: Iterable[Item], limit: int = 0) -> Iterator[list[Item]]:
    """Lists of about `limit` bytes. An item is weighed by its last member, which is its text."""
    iterator, text = iter(items), itemgetter(-1)
    piece: list[Item] = []
    size = 0
    while handful := list(islice(iterator, 32)):
        piece += handful
        size += sum(map(len, map(text, handful))) + ROW_OVERHEAD * len(handful)
        if size >= (limit or PIECE_BYTES):
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
