"""The only way to write: changes are gathered in a batch, which readers see whole or not at all.

with open_batch(store, "dawa") as batch:
    batch.stream(table).replace(rows)
    batch.publish(cursor)
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from store import log
from store.errors import NameTaken, StoreError, TooMuchLost
from store.extracts.chunks import Progress, no_progress
from store.extracts.diff import Tally
from store.log import Stream, drafts
from store.log.writer import DraftWriter, NewEntry, stream_id
from store.projection.derived import (
    Derived,
    Store,
    Streams,
    Update,
    refuse_users_tables,
    reserved_prefixes,
    tables_of,
)
from store.projection.projector import Projector
from store.projection.staging import StagingTables
from store.tables import Table, as_json, fold
from store.write.losses import excessive
from store.write.stream_writer import DerivedWriter, StreamWriter

LossGuard = Callable[[dict[str, Tally]], Mapping[str, Tally]]
"""Given each table's tally of changes, it picks those to check for too large a loss."""

_LOSSES_TOLD = 6
# Every derived table reads the same scattered pages twice. For a small batch, they fit this cache.
_FEW_ENTRIES, _CACHE_FOR_FEW = 20_000, 128 << 20


@contextmanager
def open_batch(store: Store, source: str, progress: Progress = no_progress) -> Iterator["Batch"]:
    """Start a batch for a source. What is not published when the block ends is discarded."""
    with drafts.sole_writer(store, source):
        yield Batch(store, source, progress)


class Batch:
    """One source's changes to its streams, which `publish` makes visible all at once."""

    def __init__(self, store: Store, source: str, progress: Progress) -> None:
        self._store = store
        self._source = source
        self._progress = progress
        self._draft = DraftWriter(store, source)
        self._declared = log.streams(store)
        self._writers: dict[str, StreamWriter] = {}
        self._fresh: list[Stream] | None = None
        self._staged_names: set[str] = set()
        self._staged_derived: dict[Derived, StagingTables] = {}
        self._staging: StagingTables | None = None
        self.cursor = log.cursor(store, source)

    def stream(self, table: Table) -> StreamWriter:
        """Declare a table, or bring its declaration up to date, and write to it."""
        name = fold(table.name)
        if name not in self._writers:
            self._check_name(self._declared, table.name)
            if before := self._declared.get(name):
                stream = replace(before, table=_redeclared(before.table, table))
            else:
                stream = Stream(
                    stream_id(self._store, self._source, table.name), self._source, table
                )
            self._writers[name] = StreamWriter(
                self._store, self._draft, stream, before, lambda: self._staged, self._progress
            )
        return self._writers[name]

    def append_all(self, entries: Iterable[NewEntry]) -> None:
        """Log the entries that this batch's writers have made, in this order."""
        self._draft.add_all(entries)

    def declared(self, name: str) -> Table | None:
        """The table as it was declared before this batch."""
        stream = self._declared.get(fold(name))
        return stream.table if stream else None

    def prepare(self) -> None:
        """Do the long part of `publish` now, for a caller that publishes in its own transaction."""
        if self._fresh is None:
            for writer in self._writers.values():
                writer.check_key()
            streams = self._streams()
            self._fresh = [s for s in streams.values() if self._needs_new_table(s.table)]
            self._stage(self._fresh, self._declared | streams)

    def publish(self, cursor: Any = None, guard: LossGuard | None = None) -> int:
        """Make events, tables and the source's cursor visible at once.

        Returns the number of events, without those of derived tables. Raises TooMuchLost instead,
        if a table that `guard` picks would lose too many rows or values.
        """
        self.prepare()
        streams, fresh = self._streams(), self._fresh or []
        redeclared = [s for name, s in streams.items() if s != self._declared.get(name)]
        has_moved = cursor is not None and as_json(cursor) != as_json(self.cursor)
        has_staged = bool(self._staged_names or self._staged_derived)
        if not (len(self._draft) or redeclared or has_staged or has_moved):
            return 0
        cache = _CACHE_FOR_FEW if len(self._draft) < _FEW_ENTRIES else 0
        with self._store.larger_cache(cache), self._store.write():
            declared_now = log.streams(self._store)
            for stream in redeclared:
                self._check_name(declared_now, stream.table.name)
            if has_staged:
                self._staged.swap()
            else:
                drafts.end(self._store, self._draft.id)
            in_place = {s.id: s for s in streams.values() if s not in fresh}
            logged = len(self._draft)
            derived = self._project(in_place, declared_now | streams)
            tallies = {name: writer.tally for name, writer in (self._writers | derived).items()}
            judged = guard(tallies).items() if guard else ()
            lost = [loss for name, tally in judged for loss in excessive(self._store, name, tally)]
            if lost:
                raise TooMuchLost(", ".join(lost[:_LOSSES_TOLD]))
            known = log.streams(self._store, derived=True)
            newly_fed = [writer.stream for name, writer in derived.items() if name not in known]
            batch = self._draft.publish(redeclared + newly_fed, cursor)
            if self._source in self._store.numbered_sources:
                self._draft.give_txid(batch)
        return logged

    @property
    def _staged(self) -> StagingTables:
        """Made when needed, since it takes a draft, and a batch with no news writes nothing."""
        self._staging = self._staging or StagingTables(self._store, self._draft.id)
        return self._staging

    def _check_name(self, declared: Streams, name: str) -> None:
        """A stream has one owner, and never takes the name of anything else in the file."""
        stream, derived = declared.get(fold(name)), self._store.derived
        if stream and stream.owner != self._source:
            raise StoreError(f"the table {name} belongs to {stream.owner}")
        if fold(name).startswith(reserved_prefixes(derived.values())) or fold(name) in derived:
            raise StoreError(f"the name {name} is reserved")
        if not stream and self._store.exists(name):
            raise NameTaken(name, self._source)

    def _streams(self) -> dict[str, Stream]:
        return {name: writer.stream for name, writer in self._writers.items()}

    def _needs_new_table(self, table: Table) -> bool:
        before = self._declared.get(fold(table.name))
        return not (before and table.only_adds_to(before.table))

    def _fed(self, streams: Streams) -> list[Derived]:
        """The derived tables that this batch's source feeds."""
        ours = {name for name, stream in streams.items() if stream.owner == self._source}
        return [each for each in self._store.derived.values() if each.inputs(streams) & ours]

    def _stage(self, fresh: list[Stream], streams: Streams) -> None:
        """Build, out of sight, the tables that cannot be changed in place or have been dropped."""
        exists, names = self._store.exists, {fold(stream.table.name) for stream in fresh}
        for name in names:
            if not self._writers[name].table_is_built:
                self._staged.replay(streams[name], self._draft.flush(), self._progress)
        fed = self._fed(streams)
        needed = {*self._writers, *(name for derived in fed for name in derived.inputs(streams))}
        # As they were published, so that this batch's changes reach what is derived from them.
        for name in (dropped := {name for name in needed - names if not exists(name)}):
            published = log.last_entry_id(self._store, self._source)
            self._staged.replay(streams[name], published, self._progress)
        self._staged_names = names | dropped
        for derived in fed:
            inputs, before = derived.inputs(streams), derived.inputs(self._declared)
            refuse_users_tables(self._store, derived, is_new=not before)
            is_whole = all(map(exists, tables_of(derived)))
            if inputs != before or inputs & self._staged_names or not is_whole:
                outputs = self._staged_derived[derived] = StagingTables(self._store, self._draft.id)
                derived.build(self._store, streams, self._staged, outputs, self._progress)

    def _project(self, in_place: dict[int, Stream], streams: Streams) -> dict[str, DerivedWriter]:
        """Apply the draft to the live tables, and to what is derived from them."""
        store, projector, writers = self._store, Projector(self._store), {}
        for stream in in_place.values():
            projector.add_columns(stream.table)
        self._draft.flush()
        with ExitStack() as updates:
            # Another source may have begun to feed a derived table while this batch was drafted.
            for derived in self._fed(streams):
                name, outputs, staged = derived.table.name, self._staged_derived.get(derived), None
                if outputs:
                    # A table that readers have seen is changed row by row, for its followers.
                    is_live = derived.is_stored and store.exists(name)
                    staged = outputs.withhold(name) if is_live else None
                    outputs.swap()
                writers[name] = DerivedWriter(store, self._draft, derived.table)
                # A first load's entries are in its staged tables already, and far too many to read.
                projected = derived.inputs(streams) & {
                    fold(s.table.name) for s in in_place.values()
                }
                update = Update(
                    streams, [self._draft.id] if projected else [], writers[name].record, staged
                )
                updates.enter_context(derived.updating(store, update))
            if in_place:
                projector.apply_draft(self._draft.id, in_place)
        return writers


def _redeclared(before: Table, table: Table) -> Table:
    widened = before.widened(table.columns)
    spelling = {fold(name): name for name in widened.columns}
    return replace(widened, key=tuple(spelling[fold(name)] for name in table.key))
