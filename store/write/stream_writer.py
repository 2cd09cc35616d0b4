"""Writers of one stream's changes within a batch: a source's own, or a derived table's."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any

from store import log
from store.errors import StoreError
from store.extracts.chunks import Progress, SortedChunk, row_chunks
from store.extracts.diff import Encoded, Tally, differences
from store.extracts.extract import Extract, identical
from store.log import Layouts, Stream
from store.log.writer import DraftWriter, NewEntry, stream_id
from store.projection.derived import Store
from store.projection.projector import live_keys
from store.projection.staging import StagingTables
from store.sqlite import bulk
from store.tables import (
    DELETE,
    INSERT,
    OPERATIONS,
    UPDATE,
    Entry,
    Key,
    Names,
    Row,
    Table,
    as_json,
    key_range,
    same_row,
)

Postpones = Callable[[Row, Row], bool]
"""Given a row's old and new values, it returns True if it will log that update in a later batch."""
_Prepared = tuple[int, SortedChunk, list[bulk.Statement]]
"""A piece's layout, the piece as the log stores it, and what writes it to the table."""


class StreamWriter:
    """Reads and changes one stream within a batch. Get one from `Batch.stream`."""

    def __init__(
        self,
        store: Store,
        draft: DraftWriter,
        stream: Stream,
        before: Stream | None,
        staging: Callable[[], StagingTables],
        progress: Progress,
    ) -> None:
        self.stream = stream
        self.rekeyed = before is not None and before.table.identity != stream.table.identity
        """The table's key has changed, and only `replace` can move its rows over."""
        self.table_is_built = False
        """Its first load made the table too, and nothing has been logged since."""
        self.tally = Tally()
        """What comparisons have found so far. A source's own events are not counted."""
        self._is_blank = before is None
        self._table_is_current = before is not None and not self.rekeyed
        self._store = store
        self._draft = draft
        self._staging = staging
        self._progress = progress
        self._layouts = Layouts(store)
        self._layout_ids: dict[Names, int] = {}

    def entry(
        self,
        operation: str,
        row: Row,
        version: int | None = None,
        sequence: int | None = None,
        occurred_at: str | None = None,
    ) -> NewEntry:
        """A source's own event as the log stores it, for `Batch.append_all`."""
        self.check_key()
        self._is_blank = self.table_is_built = self._table_is_current = False
        layout, key = self._layout_of(tuple(row)), self.stream.table.key_of(row)
        code, fields = OPERATIONS[operation], as_json(tuple(row.values()))
        return self.stream.id, key, layout, code, version, sequence, occurred_at, fields

    def append(
        self, operation: str, row: Row, version: int | None = None, occurred_at: str | None = None
    ) -> None:
        """Log an event, whether or not it changes anything."""
        self._draft.add(self.entry(operation, row, version, None, occurred_at))

    def get(self, key: Row) -> dict[str, Any] | None:
        """The row with these key attributes, this batch's changes included."""
        entry = self._draft.newest(self.stream.id, self.stream.table.key_of(key))
        if entry is None or entry[1] == DELETE:
            return None
        return self._layouts.row(entry[0], entry[2])

    def group(self, first: str) -> list[dict[str, Any]]:
        """The rows whose composite key starts with `first`, this batch's changes included."""
        table = self.stream.table
        keys = self._draft.keys_between(self.stream.id, *key_range(first))
        rows = (self.get(dict(zip(table.key, table.key_parts(k), strict=True))) for k in keys)
        return [row for row in rows if row]

    def rows(self) -> list[Row]:
        """All of the stream's rows, this batch's changes included."""
        return [self._layouts.row(entry[2], entry[4]) for entry in self._logged(None)]

    def put(
        self,
        row: Row,
        version: int | None = None,
        occurred_at: str | None = None,
        *,
        ignoring: Set[str] = frozenset(),
    ) -> None:
        """Log the row if it is new, or differs in other columns than those to be ignored."""
        stored = self.get(row)
        if stored is None:
            self.tally.inserted += 1
            self.append("insert", row, version, occurred_at)
        elif not same_row(stored, row, ignoring):
            self.tally.note_blanks(stored, row, ignoring)
            self.append("update", row, version, occurred_at)

    def delete(self, key: Row, version: int | None = None) -> None:
        """Log the deletion of the row with these key attributes, if there is one."""
        if stored := self.get(key):
            self.tally.deleted += 1
            self.append("delete", stored, version)

    def replace(
        self, rows: Iterable[Row], version: int | None = None, *, ignoring: Set[str] = frozenset()
    ) -> Tally:
        """Make `rows` the whole table, and log only the differences."""
        table = self.stream.table
        with Extract(table, self._store.path.parent, self._report) as extract:
            extract.add(row_chunks(rows))
            pieces = extract.pieces(identical(table, ignoring))
            # A scraped table's history soon dwarfs it, so only the keys in play are looked up.
            is_live = self._table_is_current and self._store.exists(table.name)
            keys = sorted({*extract.keys(), *live_keys(self._store, table)}) if is_live else None
            return self.replace_sorted(pieces, version, ignoring=ignoring, keys=keys)

    def replace_sorted(
        self,
        pieces: Iterable[SortedChunk],
        version: int | None,
        *,
        ignoring: Set[str] = frozenset(),
        keys: Iterable[Key] | None = None,
        postpones: Postpones | None = None,
    ) -> Tally:
        """Like `replace`, for an extract that the caller has made.

        `keys` are all that the old and the new table have, in order, if the caller knows them.
        """
        self.tally = tally = Tally(from_extract=True)
        if self._is_blank:
            self._load(pieces, version)
        else:
            self._log_differences(self._logged(keys), pieces, version, ignoring, postpones)
        self.table_is_built = self._is_blank and tally.inserted > 0
        self._is_blank = self.rekeyed = self._table_is_current = False
        stage = "wrote" if self.table_is_built else "read"
        self._progress(self.stream.table.name, stage, tally.rows_after)
        return tally

    def check_key(self) -> None:
        """Refuse single changes to a table whose key has changed."""
        if self.rekeyed:
            raise StoreError(f"the key of {self.stream.table.name} has changed; load it in full")

    def _load(self, pieces: Iterable[SortedChunk], version: int | None) -> None:
        """With nothing to compare with, each piece goes to the log and the table at once.

        A commit leaves Python free, so another thread makes the next piece ready meanwhile.
        """
        jobs = map(self._preparing, pieces)
        with ThreadPoolExecutor(1) as thread:
            coming = (job := next(jobs, None)) and thread.submit(job)
            while coming:
                (layout, piece, inserts), job = coming.result(), next(jobs, None)
                with self._store.write():
                    self._draft.insert(self.stream.id, version, layout, piece)
                    bulk.run(self._store, inserts)
                    inserts.clear()
                    coming = job and thread.submit(job)
                self.tally.inserted += len(piece.keys)
                self._report(self.stream.table.name, "writing", self.tally.inserted)

    def _preparing(self, piece: SortedChunk) -> Callable[[], _Prepared]:
        layout = self._layout_of(piece.names, piece.fields)
        inserts = self._staging().inserts(self.stream.table, layout)
        trim = self._layouts.trimmer(layout)

        def prepare() -> _Prepared:
            trimmed = trim(piece.fields)
            return layout, piece._replace(fields=trimmed), list(inserts(trimmed))

        return prepare

    def _logged(self, keys: Iterable[Key] | None) -> Iterator[Entry]:
        stream, last_id = self.stream.id, self._draft.flush()
        if keys is None:
            return chain.from_iterable(log.replay(self._store, stream, last_id))
        newest = (log.newest_entry(self._store, stream, key, last_id) for key in keys)
        return (entry for entry in newest if entry and entry[3] != DELETE)

    def _log_differences(
        self,
        old: Iterator[Entry],
        pieces: Iterable[SortedChunk],
        version: int | None,
        ignoring: Set[str],
        postpones: Postpones | None,
    ) -> None:
        def same(one: Encoded, other: Encoded) -> bool:
            if one == other:
                return True
            before, after = self._layouts.row(*one[1:]), self._layouts.row(*other[1:])
            if same_row(before, after, ignoring) or (postpones and postpones(before, after)):
                return True
            tally.note_blanks(before, after, ignoring)
            return False

        new, tally = self._encoded(pieces), self.tally
        changes = differences(old, () if self.rekeyed else new, same, tally)
        if self.rekeyed:  # no row keeps its key, so every old one is deleted and every new inserted
            changes = chain(changes, differences((), new, same, tally))
        self._draft.extend(self.stream.id, version, changes)

    def _encoded(self, pieces: Iterable[SortedChunk]) -> Iterator[Encoded]:
        count = 0
        for names, keys, fields in pieces:
            layout = self._layout_of(names, fields)
            yield from zip(
                keys, repeat(layout), self._layouts.trimmer(layout)(fields), strict=False
            )
            self._report(self.stream.table.name, "comparing", count := count + len(keys))

    def _report(self, table: str, stage: str, rows: int) -> None:
        self._store.check_stop()
        self._progress(table, stage, rows)

    def _layout_of(self, names: Names, sample: Sequence[str] = ()) -> int:
        """The id of the layout for these names. A new name becomes a column."""
        if names not in self._layout_ids:
            table = self.stream.table
            if not set(table.key) & set(names):
                raise StoreError(f"a row of {table.name} lacks its key, {', '.join(table.key)}")
            self.stream = replace(self.stream, table=table.widened(dict.fromkeys(names, "")))
            self._layout_ids[names] = self._layouts.id_of(names, sample)
        return self._layout_ids[names]


class DerivedWriter:
    """Logs a derived table's changes, in the batch that causes them."""

    def __init__(self, store: Store, draft: DraftWriter, table: Table) -> None:
        self._store = store
        self._draft = draft
        self.stream = Stream(stream_id(store, log.DERIVED, table.name), log.DERIVED, table)
        self.tally = Tally()

    def record(self, old: Row | None, new: Row | None) -> None:
        previous = None
        if old and new:
            previous = {name: value for name, value in old.items() if value != new[name]}
            self.tally.note_blanks(previous, new)
        self.tally.inserted += old is None
        self.tally.deleted += new is None
        row, operation = new or old or {}, UPDATE if previous else INSERT if new else DELETE
        key, fields = self.stream.table.key_of(row), as_json(tuple(row.values()))
        entry = self.stream.id, key, self._layout, operation, self._version, None, None, fields
        self._draft.add(entry, previous)

    @cached_property
    def _layout(self) -> int:
        return Layouts(self._store).id_of(tuple(self.stream.table.columns))

    @cached_property
    def _version(self) -> int | None:
        return log.newest_version(self._store, self._draft.id)
