"""Rows held by column, which is quicker to work on, and a spool for more than memory holds."""

import os
import pickle
import weakref
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import compress, groupby, islice, repeat
from operator import attrgetter
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar

from pipelines.records import Row, Value
from pipelines.scoopi.data_def import Axis

BATCH = 5000
Chunk = TypeVar("Chunk", bound=Sized)


class Spool(Generic[Chunk]):
    """A sequence of chunks, such as blocks of rows. Its length is the sum of theirs.

    Full batches go to a file without a name, which even SIGKILL cannot leave behind.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        self._batch: list[Chunk] = []
        self._length = self._written = 0

    def add(self, part: Chunk) -> None:
        self._batch.append(part)
        self._length += len(part)
        if self._length - self._written >= BATCH:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._sizes.append(self._file.write(pickle.dumps(self._batch)))
            self._file.flush()
            self._batch, self._written = [], self._length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Chunk]:
        offset = 0
        for size in self._sizes:
            assert self._file
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch


ByColumn = dict[str, Sequence[Value]]


@dataclass(slots=True)
class Block:
    """Rows with the same names and axes. Iterating over it makes them anew as `Row`s."""

    columns: ByColumn
    found: Sequence[bool]
    axes: tuple[Axis, ...] = ()

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Row]:
        dicts = map(dict, map(zip, repeat(tuple(self.columns)), self.tuples()))
        return map(Row, dicts, repeat(self.axes), self.found)

    def tuples(self) -> Iterator[tuple[Value, ...]]:
        return zip(*self.columns.values(), strict=True) if self.columns else repeat((), len(self))

    def where(self, wanted: Sequence[bool]) -> "Block":
        if all(wanted):
            return self
        columns: ByColumn = {n: list(compress(v, wanted)) for n, v in self.columns.items()}
        return Block(columns, list(compress(self.found, wanted)), self.axes)


def as_blocks(rows: Iterable[Row], *, are_regular: bool = False) -> Iterator[Block]:
    """Groups consecutive rows with the same names into blocks. With `are_regular`, axes decide."""
    if isinstance(rows, Block):
        yield from [rows] if rows else []
        return
    for _, run in groupby(rows, attrgetter("axes") if are_regular else _shape):
        while alike := list(islice(run, BATCH)):
            values = zip(*[row.values.values() for row in alike], strict=True)
            columns: ByColumn = dict(zip(alike[0].values, values, strict=True))
            yield Block(columns, [row.found for row in alike], alike[0].axes)


def gathered(rows: Iterable[Row]) -> Block | list[Row]:
    """The rows in a form that can be read more than once."""
    return rows if isinstance(rows, Block) else list(rows)


def any_found(rows: Block | list[Row]) -> bool:
    """Whether any of the rows has its fact."""
    return any(rows.found if isinstance(rows, Block) else (row.found for row in rows))


def _shape(row: Row) -> tuple[object, ...]:
    return row.axes, *row.values
