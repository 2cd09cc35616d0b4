"""Writing entries to the log: first as a draft, which one last write publishes."""

import random
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from operator import add
from typing import Any

from store import log
from store.extracts import chunks
from store.extracts.chunks import SortedChunk
from store.extracts.diff import Difference
from store.log import Stream, drafts
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import INSERT, Key, Row, as_json
from store.times import stamp

NewEntry = tuple[int, Key, int, int, int | None, int | None, str | None, str]
_COLUMNS = "stream", "key", "layout", "operation", "version", "sequence", "occurred_at", "fields"

# Events come in no order of key, so each write of them rewrites pages all over the key index.
# Long runs in key order, and few commits, rewrite a page seldom.
_PIECES_IN_RUN = 12
_RUNS_IN_TRANSACTION = 4
_TXID_EPOCH = 1_767_225_600  # 2026
_LAST_TXID_SECOND = 1 << 30  # clients keep a txid in 32 bits, whatever our clock says
WORTH_SORTING = 20_000  # fewer are better left to fill the log's own pages in order


class DraftWriter:
    """Writes one batch's entries to the log, a few megabytes at a time, and publishes them."""

    def __init__(self, store: Database, source: str) -> None:
        self._store = store
        self._source = source
        self._draft: int | None = None
        self._written = 0
        self._held: list[NewEntry] = []
        self._held_bytes = 0
        self._previous: list[tuple[int, str]] = []
        self._held_by_key: dict[tuple[int, Key], NewEntry] = {}

    def __len__(self) -> int:
        return self._written + len(self._held)

    @property
    def id(self) -> int:
        if self._draft is None:
            self._draft = drafts.begin(self._store, self._source)
        return self._draft

    def add(self, entry: NewEntry, previous: Row | None = None) -> None:
        """Add an entry. `previous` has the values that an update of a derived table replaces."""
        if previous:
            self._previous.append((log.entry_ids(self.id)[0] + len(self), as_json(previous)))
        self._held.append(entry)
        self._held_by_key[entry[0], entry[1]] = entry
        self._held_bytes += len(entry[-1]) + chunks.ROW_OVERHEAD
        if self._held_bytes >= chunks.PIECE_BYTES:
            self.flush()

    def add_all(self, entries: Iterable[NewEntry]) -> None:
        """Write a long run of entries, in their own order."""
        self.flush()
        size = _PIECES_IN_RUN * chunks.PIECE_BYTES
        runs = chunks.pieces(entries, size)
        with self._store.larger_cache(size):
            for first in runs:
                with self._store.write():
                    for run in chain([first], islice(runs, _RUNS_IN_TRANSACTION - 1)):
                        self._write_run(run)

    def extend(self, stream: int, version: int | None, changes: Iterable[Difference]) -> None:
        """Write changes piece by piece."""
        self.flush()
        shared = {"stream": stream, "version": version}
        columns = "operation", "key", "layout", "fields"
        for piece in chunks.pieces(changes):
            self._write(shared, columns, self._next_ids(len(piece)), piece)

    def insert(self, stream: int, version: int | None, layout: int, piece: SortedChunk) -> None:
        """Write a piece of a first load, where every row is an insert."""
        self.flush()
        shared = {"stream": stream, "version": version, "layout": layout, "operation": INSERT}
        rows = zip(piece.keys, piece.fields, strict=True)
        self._write(shared, ("key", "fields"), self._next_ids(len(piece.keys)), rows)

    def newest(self, stream: int, key: Key) -> tuple[int, int, str] | None:
        """The layout, operation and fields of a key's newest entry, this batch's included."""
        if held := self._held_by_key.get((stream, key)):
            return held[2], held[3], held[-1]
        entry = log.newest_entry(self._store, stream, key, log.LAST_ID)
        return entry[2:] if entry else None

    def keys_between(self, stream: int, lowest: str, highest: str) -> list[str]:
        """The keys in a range, this batch's included. It flushes, so call it in a transaction."""
        self.flush()
        return log.keys_between(self._store, stream, lowest, highest)

    def flush(self) -> int:
        """Write what is held. Returns an id that bounds all of the source's entries so far."""
        if self._held:
            self._write({}, _COLUMNS, self._next_ids(len(self._held)), self._held)
            bulk.insert(self._store, "INSERT INTO log_previous", self._previous)
            self._held, self._held_by_key, self._held_bytes, self._previous = [], {}, 0, []
        if self._draft is None:
            return log.last_entry_id(self._store, self._source)
        return log.entry_ids(self._draft)[0] + self._written - 1

    def publish(self, declared: Iterable[Stream], cursor: Any) -> int:
        """Give the entries their positions, in the transaction that projects them.

        Returns the batch's id.
        """
        self.flush()
        self._reserve_positions(len(self))
        head = log.head(self._store)
        batch = self._store.execute(
            "INSERT INTO log_batches"
            " (draft, source, recorded_at, first_position, last_position, cursor)"
            " VALUES (?, ?, ?, ?, ?, nullif(?, 'null'))",
            [self.id, self._source, stamp(), head + 1, head + len(self), as_json(cursor)],
        ).lastrowid
        assert batch is not None
        for stream in declared:
            self.declare(stream, batch)
        return batch

    def give_txid(self, batch: int) -> None:
        """Give the batch a txid, the number by which replicas know it.

        Txids rise with the clock and by a random step, so that a restore reuses none. They are
        even, since clients ask from their own txid plus one, which must not be another batch's.
        """
        last = self._store.value("SELECT max(txid) FROM log_transactions") or batch
        seconds = int(time.time()) - _TXID_EPOCH
        floor = max(last, seconds if seconds < _LAST_TXID_SECOND else 0)
        is_far_ahead = floor > seconds + 10**7  # then only small steps keep it within 32 bits
        txid = 2 * (floor // 2 + random.randint(1, 250 if is_far_ahead else 20_000))
        self._store.execute("INSERT INTO log_transactions VALUES (?, ?)", [txid, batch])

    def declare(self, stream: Stream, batch: int) -> None:
        self._store.execute(
            "INSERT INTO log_declarations (stream, batch, key, columns) VALUES (?, ?, ?, ?)",
            [stream.id, batch, as_json(stream.table.key), as_json(stream.table.columns)],
        )

    def _write_run(self, run: list[NewEntry]) -> None:
        self._store.check_stop()
        ids: Sequence[int] = self._next_ids(len(run))
        if len(run) >= WORTH_SORTING:
            keys = [str(entry[1]) for entry in run]
            order = sorted(range(len(run)), key=keys.__getitem__)
            ids, run[:] = [ids[n] for n in order], [run[n] for n in order]
        self._write({}, _COLUMNS, ids, run)
        run.clear()  # or it would stay in memory while the next is gathered

    def _next_ids(self, count: int) -> range:
        first = log.entry_ids(self.id)[0] + self._written
        return range(first, first + count)

    def _write(
        self,
        shared: Mapping[str, int | None],
        columns: Sequence[str],
        ids: Sequence[int],
        rows: Iterable[tuple[Any, ...]],
    ) -> None:
        # OR FAIL spares each statement a journal; an error rolls all back anyway.
        head = f"INSERT OR FAIL INTO log_entries ({', '.join(['id', *columns, *shared])})"
        with self._store.write():
            bulk.insert(self._store, head, map(add, zip(ids), rows), shared=[*shared.values()])
            self._reserve_positions(self._written + len(ids))
        self._written += len(ids)

    def _reserve_positions(self, count: int) -> None:
        # Done with each piece, so that little is left for the write that publishes.
        reserved = self._store.value("SELECT max(position) FROM log_positions") or 0
        if (lacking := log.head(self._store) + count - reserved) > 0:
            # A null id becomes the next number, and log_entries has at least that many rows.
            query = "INSERT INTO log_positions SELECT NULL FROM log_entries LIMIT ?"
            self._store.execute(query, [lacking])


def stream_id(store: Database, owner: str, name: str) -> int:
    """The id of an owner's stream, which is made if need be.

    It gives no right to the name until a batch declares the stream.
    """
    find = "SELECT id FROM log_streams WHERE name = ? AND owner = ?"
    if not store.value(find, [name, owner]):
        with store.write():
            store.execute("INSERT INTO log_streams (name, owner) VALUES (?, ?)", [name, owner])
    return int(store.value(find, [name, owner]))
