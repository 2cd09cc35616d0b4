"""The only way to write: changes are gathered in a batch, which readers see whole or not at all.

with open_batch(store, "dawa") as batch:
    batch.stream(table).replace(rows)
    batch.publish(cursor)
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from store import drafts, log, ownership
from store.addresses.build import DERIVED
from store.addresses.origins import Origin, feeding
from store.addresses.upkeep import kept_up
from store.database import Store
from store.errors import TooMuchLost
from store.journal import Journal, NewEntry
from store.log import Stream
from store.losses import excessive
from store.new_tables import NewTables
from store.pieces import Progress, no_progress
from store.projector import Projector
from store.stream_writer import StreamWriter
from store.tables import Table, as_json, fold

_LOSSES_TOLD = 6


@contextmanager
def open_batch(store: Store, source: str, progress: Progress = no_progress) -> Iterator["Batch"]:
    """What has not been published when the block ends is discarded."""
    with drafts.sole_writer(store, source):
        yield Batch(store, source, progress)


class Batch:
    def __init__(self, store: Store, source: str, progress: Progress) -> None:
        self._store = store
        self._source = source
        self._progress = progress
        self._journal = Journal(store, source)
        self._declared = log.streams(store)
        self._writers: dict[str, StreamWriter] = {}
        self._fresh: list[Stream] | None = None
        self._new: NewTables | None = None
        self.cursor = log.cursor(store, source)

    def stream(self, table: Table) -> StreamWriter:
        """Declare a table, or bring its declaration up to date, and write to it."""
        name = fold(table.name)
        if name not in self._writers:
            ownership.check_name(self._store, self._declared, self._source, table.name)
            if before := self._declared.get(name):
                stream = replace(before, table=_redeclared(before.table, table))
            else:
                stream_id = ownership.stream_id(self._store, self._source, table.name)
                stream = Stream(stream_id, self._source, table)
            self._writers[name] = StreamWriter(
                self._store, self._journal, stream, before, lambda: self._tables, self._progress
            )
        return self._writers[name]

    def append_all(self, entries: Iterable[NewEntry]) -> None:
        """Log the entries that this batch's writers have made, in this order."""
        self._journal.add_all(entries)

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
            self._new = self._build(self._fresh, self._declared | streams)

    def publish(self, cursor: Any = None, guarded: Collection[str] = ()) -> int:
        """Make events, tables and the source's cursor visible at once. Returns the event count.

        Raises TooMuchLost instead, if that would happen to one of the `guarded` tables.
        """
        self.prepare()
        streams, fresh, new = self._streams(), self._fresh or [], self._new
        redeclared = [s for name, s in streams.items() if s != self._declared.get(name)]
        has_moved = cursor is not None and as_json(cursor) != as_json(self.cursor)
        if not (len(self._journal) or redeclared or new or has_moved):
            return 0
        with self._store.write():
            declared_now = log.streams(self._store)
            for stream in redeclared:
                ownership.check_name(self._store, declared_now, self._source, stream.table.name)
            self._journal.publish(redeclared, cursor)
            # Another source may have begun to feed `addresses` while this batch was drafted.
            origin = self._own_origin(declared_now | streams)
            if new:
                with new.swapping(with_addresses=origin is not None):
                    pass
            else:
                drafts.end(self._store, self._journal.draft)
            with kept_up(self._store, origin) as of_addresses:
                self._project({s.id: s for s in streams.values() if s not in fresh})
            tallies = {name: writer.tally for name, writer in self._writers.items()}
            if lost := [
                loss
                for name, tally in (tallies | {"addresses": of_addresses}).items()
                if name in guarded
                for loss in excessive(self._store, name, tally, derived=name not in tallies)
            ]:
                raise TooMuchLost(", ".join(lost[:_LOSSES_TOLD]))
        return len(self._journal)

    @cached_property
    def _tables(self) -> NewTables:
        """Made when needed, since it takes a draft, and a batch with no news writes nothing."""
        return NewTables(self._store, self._journal.draft, self._progress)

    def _streams(self) -> dict[str, Stream]:
        return {name: writer.stream for name, writer in self._writers.items()}

    def _needs_new_table(self, table: Table) -> bool:
        before = self._declared.get(fold(table.name))
        return not (before and table.only_adds_to(before.table) and self._store.exists(table.name))

    def _own_origin(self, streams: dict[str, Stream]) -> Origin | None:
        origin = feeding(streams)
        return origin if origin and origin.source == self._source else None

    def _build(self, fresh: list[Stream], streams: dict[str, Stream]) -> NewTables | None:
        """Build, out of sight, the tables that cannot be changed in place."""
        origin = self._own_origin(streams)
        if origin and origin is feeding(self._declared) and all(map(self._store.exists, DERIVED)):
            origin = origin if any(s.table.name in origin.inputs for s in fresh) else None
        if not (fresh or origin):
            return None
        new, last_id = self._tables, self._journal.flush()
        # An input that was dropped is needed even if this batch does not write to it.
        dropped = [
            streams[n] for n in (origin.inputs if origin else ()) if not self._store.exists(n)
        ]
        for stream in {s.id: s for s in (*fresh, *dropped)}.values():
            writer = self._writers.get(fold(stream.table.name))
            if not (writer and writer.table_is_built):
                new.replay(stream, last_id)
        if origin:
            new.derive_addresses(origin, replacing=feeding(self._declared) is not None)
        return new

    def _project(self, streams: dict[int, Stream]) -> None:
        projector = Projector(self._store)
        for stream in streams.values():
            projector.add_columns(stream.table)
        if streams:
            projector.apply_draft(self._journal.draft, streams)


def _redeclared(before: Table, table: Table) -> Table:
    widened = before.widened(table.columns)
    spelling = {fold(name): name for name in widened.columns}
    return replace(widened, key=tuple(spelling[fold(name)] for name in table.key))
