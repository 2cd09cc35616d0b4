"""The only way to write: changes are gathered in a batch, which readers see whole or not at all.

with open_batch(store, "dawa") as batch:
    batch.stream(table).replace(rows)
    batch.publish(cursor)
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from store import drafts, log, ownership
from store.database import Store
from store.journal import Journal
from store.log import Stream
from store.pieces import Progress, no_progress
from store.projector import Projector
from store.shadows import Shadows
from store.stream_writer import StreamWriter
from store.tables import Table, fold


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
            rekeyed = before is not None and before.table.identity != table.identity
            self._writers[name] = StreamWriter(
                self._store, self._journal, stream, rekeyed, self._progress
            )
        return self._writers[name]

    def publish(self, cursor: Any = None) -> int:
        """Make events, tables and the source's cursor visible at once. Returns the event count."""
        for writer in self._writers.values():
            writer.check_key()
        streams = {name: writer.stream for name, writer in self._writers.items()}
        redeclared = [s for name, s in streams.items() if s != self._declared.get(name)]
        fresh = [stream for stream in streams.values() if self._needs_new_table(stream.table)]
        if not (len(self._journal) or redeclared or fresh or cursor not in (None, self.cursor)):
            return 0
        shadows = self._build(fresh) if fresh else None
        with self._store.write():
            declared_now = log.streams(self._store) if redeclared else {}
            for stream in redeclared:
                ownership.check_name(self._store, declared_now, self._source, stream.table.name)
            self._journal.publish(redeclared, cursor)
            if shadows:
                shadows.swap()
            else:
                drafts.end(self._store, self._journal.draft)
            self._project({s.id: s for s in streams.values() if s not in fresh})
        return len(self._journal)

    def _needs_new_table(self, table: Table) -> bool:
        before = self._declared.get(fold(table.name))
        return not (before and table.only_adds_to(before.table) and self._store.exists(table.name))

    def _build(self, streams: list[Stream]) -> Shadows:
        shadows = Shadows(self._store, self._journal.draft, self._progress)
        last_id = self._journal.flush()
        for stream in streams:
            shadows.replay(stream, last_id)
        return shadows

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
