"""Logging a derived table's changes, in the batch that causes them."""

from functools import cached_property

from store import log
from store.extracts.diff import Tally
from store.log import Layouts, Stream
from store.log.writer import DraftWriter, stream_id
from store.sqlite.connection import Database
from store.tables import DELETE, INSERT, UPDATE, Row, Table, as_json


class DerivedWriter:
    def __init__(self, store: Database, draft: DraftWriter, table: Table) -> None:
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
