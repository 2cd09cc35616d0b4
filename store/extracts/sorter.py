"""Sorting more rows than fit in memory, in a temporary file that has no name to leave behind."""

import heapq
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, Generic, NamedTuple

import msgspec

from store.extracts.chunks import Item, pieces

RUN_BYTES = 12 << 20
BLOCK_BYTES = 16 << 10  # a merge holds one block of each run

_first = itemgetter(0)
_decode_block = msgspec.msgpack.Decoder(list[tuple[Any, ...]]).decode


class _Run(NamedTuple):
    first: Any
    last: Any
    offsets: list[int]


class Sorter(Generic[Item]):
    """A stable sort of tuples by their first member, unless `key` picks another."""

    def __init__(self, folder: Path, key: Callable[[Item], Any] = _first) -> None:
        self._key = key
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._runs: list[_Run] = []

    def close(self) -> None:
        self._file.close()

    def add(self, items: Iterable[Item]) -> None:
        """Take all of the items or, if reading them fails, none."""
        self._runs += list(map(self._spill, pieces(items, RUN_BYTES)))
        self._file.flush()

    def __iter__(self) -> Iterator[Item]:
        runs = [chain.from_iterable(self._blocks(run)) for run in self._runs]
        if all(earlier.last <= later.first for earlier, later in pairwise(self._runs)):
            return chain.from_iterable(runs)
        return iter(heapq.merge(*runs, key=self._key))

    def _spill(self, items: list[Item]) -> _Run:
        items.sort(key=self._key)
        offsets = [self._file.tell()]
        for block in pieces(items, BLOCK_BYTES):
            offsets.append(offsets[-1] + self._file.write(msgspec.msgpack.encode(block)))
        return _Run(self._key(items[0]), self._key(items[-1]), offsets)

    def _blocks(self, run: _Run) -> Iterator[list[Any]]:
        for start, end in pairwise(run.offsets):
            yield _decode_block(os.pread(self._file.fileno(), end - start, start))
