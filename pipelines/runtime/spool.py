"""A list that can outgrow memory."""

import os
import pickle
import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar

BATCH = 5000
T = TypeVar("T")


class Spool(Generic[T]):
    """Full batches go to a file without a name, which even SIGKILL cannot leave behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []
        self._batch: list[T] = []

    def append(self, entry: T) -> None:
        self._batch.append(entry)
        if len(self._batch) == BATCH:
            if self._file is None:
                self._file = TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            size = self._file.write(pickle.dumps(self._batch))
            self._file.flush()
            self._sizes.append(size)
            self._batch = []

    def extend(self, entries: list[T]) -> None:
        if len(self._batch) + len(entries) < BATCH:
            self._batch += entries
        else:
            for entry in entries:
                self.append(entry)

    def __len__(self) -> int:
        return len(self._sizes) * BATCH + len(self._batch)

    def __iter__(self) -> Iterator[T]:
        offset = 0
        for size in self._sizes:
            assert self._file
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._batch
