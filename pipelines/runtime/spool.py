"""Rows or lines that can outgrow memory."""

import os
import pickle
import weakref
from collections.abc import Iterator, Sized
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar

BATCH = 5000
Part = TypeVar("Part", bound=Sized)


class Spool(Generic[Part]):
    """It takes and gives them a part at a time, and its length is that of all the parts.

    Full batches go to a file without a name, which even SIGKILL cannot leave behind.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        self._batch: list[Part] = []
        self._length = self._written = 0

    def add(self, part: Part) -> None:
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

    def __iter__(self) -> Iterator[Part]:
        offset = 0
        for size in self._sizes:
            assert self._file
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch
