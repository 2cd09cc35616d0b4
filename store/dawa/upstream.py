"""What replicas are served: transactions, their events, and the rows after each.

Nothing here keeps a transaction open while its caller has a page, however slow that is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from store import log
from store.dawa.entities import ADDRESS_ENTITIES, DawaEntity
from store.dawa.further_entities import ENTITIES
from store.geodata.tables import is_loaded
from store.log import Layouts, Stream, Transaction, feed
from store.projection.derived import Streams, feed_start
from store.register import active_origin
from store.register.dar import DATAFORDELER
from store.register.dawa import DAWA
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import DELETE, INSERT, OPERATIONS, UPDATE, Row, Table, as_json, quote, same_row

_KNOWN = {entity.name: entity for entity in ENTITIES}
_OPERATIONS = list(OPERATIONS)
_TYPES = {bool: "boolean", int: "integer", float: "real", dict: "geometry"}


class Change(NamedTuple):
    """One event of the replication API."""

    sequence: int
    operation: str
    row: Row


def _has_rows(store: Database, entity: DawaEntity, streams: Streams) -> bool:
    """A register's table is empty if it was not listed, and that must not pass for no areas."""
    others = entity.inputs(streams) - DATAFORDELER.inputs.keys()
    return entity in ADDRESS_ENTITIES or (
        bool(entity.inputs(streams)) and all(is_loaded(store, name) for name in others)
    )


def _earlier(
    store: Database, undone: str, after: str, until: str, keys: Iterable[object]
) -> dict[str, str | None]:
    """The earlier row of each changed key in a range. Changed `keys` outside it have None.

    Those belong to another page, which happens where rows are read in another order than the key's.
    """
    if not store.value(f"SELECT 1 FROM {undone}"):
        return {}
    query = (
        f"SELECT key, iif(key > ?1 AND key <= ?2, row, NULL) FROM {undone}"
        " WHERE (key > ?1 AND key <= ?2) OR key IN (SELECT value FROM json_each(?3))"
    )
    return dict(store.execute(query, [after, until, as_json(list(map(str, keys)))]))


class Upstream:
    """The register as a replica sees it: DAWA's entities, their transactions and their events.

    Entities are computed from DAR where that is loaded, and are otherwise DAWA's own streams.
    `tables` is empty until a register has been loaded.
    """

    def __init__(self, store: Database) -> None:
        self._store = store
        self._layouts = Layouts(store)
        with store.read():
            self._streams = streams = log.streams(store, derived=True)
            self._is_derived = bool(ENTITIES[0].inputs(streams))
            self._source = (active_origin(streams) or DAWA).source
            self.tables: dict[str, Table]
            if self._is_derived:
                self.tables = {
                    entity.name: entity.table
                    for entity in ENTITIES
                    if _has_rows(store, entity, streams)
                }
                self._first = feed_start(store, ENTITIES[0].table.name)
            else:
                held = [stream for stream in streams.values() if stream.owner == self._source]
                self.tables = {stream.table.name: stream.table for stream in held}
                self._first = min((log.first_with(store, [s.id]) for s in held), default=0)
            self._latest = log.txid_of(store, log.last_batch(store, self._source))

    def setting_for(self, entity: str) -> str | None:
        """The setting that would bring one of DAWA's entities that is not served, if any would."""
        if entity not in _KNOWN:
            return None
        return "[datafordeler] registers" if self._is_derived else "[dawa] entities"

    def latest(self) -> Transaction:
        return self.transactions(self._latest, self._latest)[0]

    def transactions(
        self, lowest: int = 0, highest: int = log.LAST_ID, limit: int = -1
    ) -> list[Transaction]:
        """The first is the load that the others build on, and has no events."""
        highest = min(highest, self._latest)
        return log.transactions(self._store, self._source, self._first, lowest, highest, limit)

    def attributes(self, entity: str) -> list[dict[str, Any]]:
        table = self.tables[entity]
        is_known = entity in _KNOWN and (self._is_derived or _KNOWN[entity] in ADDRESS_ENTITIES)
        known = {a["name"]: a for a in _KNOWN[entity].attributes} if is_known else {}
        sample: list[Row] = []
        if table.columns.keys() - known.keys():  # SQLite's types do not tell a flag or a geometry
            sample = next(self.extract(entity, self.latest().last_position), [])

        def attribute(name: str) -> dict[str, Any]:
            value = next((row[name] for row in sample if row[name] is not None), None)
            declared = table.columns[name].lower().replace("text", "")
            kind = "real" if declared == "real" else _TYPES.get(type(value), declared or "string")
            return {"name": name, "type": kind, "nullable": name not in table.key}

        return [known.get(name) or attribute(name) for name in table.columns]

    def counts(self, transaction: Transaction) -> dict[str, Counter[str]]:
        counted = {
            e: Counter(c.operation for c in self.changes(e, transaction)) for e in self.tables
        }
        return {entity: count for entity, count in counted.items() if count}

    def changes(self, entity: str, transaction: Transaction) -> Iterator[Change]:
        """The transaction's net difference, in order."""
        stream = self._streams.get(self.tables[entity].name.lower())
        if not stream or transaction.batch == self._first:
            return
        first_id, names = log.entry_ids(transaction.draft)[0], self.tables[entity].columns
        for id_, key, layout, code, fields in log.last_of_each_key(
            self._store, stream.id, transaction.draft
        ):
            row = self._layouts.row(layout, fields)
            if not self._is_derived:  # a source's own events may repeat or undo each other
                old = self._row_at(stream, key, first_id - 1)
                if old is None if code == DELETE else old and same_row(old, row):
                    continue
                if code != DELETE:
                    code = UPDATE if old else INSERT
                elif old:
                    row = old
            sequence = transaction.first_position + id_ - first_id
            yield Change(sequence, _OPERATIONS[code], {name: row.get(name) for name in names})

    def extract(
        self, entity: str, position: int, key: Mapping[str, Any] = {}
    ) -> Iterator[list[Row]]:
        """Pages of the rows after the event at `position`. `key` has values of key attributes."""
        table = self.tables[entity]
        only = table.key_of(dict(key)) if key.keys() == set(table.key) else None
        if self._is_derived:
            by_id = key.get("id") or key.get("adgangsadresseid")
            pages = self._undone(_KNOWN[entity], position, by_id)
        else:
            pages = self._replayed(self._streams[table.name.lower()], position, only)
        for page in pages:
            yield [row for row in page if key.items() <= row.items()] if key else page

    def _replayed(
        self, stream: Stream, position: int, only: str | int | None
    ) -> Iterator[list[Row]]:
        store, blank = self._store, dict.fromkeys(stream.table.columns)
        last_id = log.last_entry_id(store, stream.owner, position)
        if only is None:
            for page in log.replay(store, stream.id, last_id):
                yield [blank | self._layouts.row(layout, data) for _, _, layout, _, data in page]
        elif row := self._row_at(stream, only, last_id):
            yield [blank | row]

    def _row_at(self, stream: Stream, key: str | int, last_id: int) -> Row | None:
        if not (entry := log.newest_entry(self._store, stream.id, key, last_id)):
            return None
        _, _, layout, operation, fields = entry
        return None if operation == DELETE else self._layouts.row(layout, fields)

    def _undone(self, entity: DawaEntity, position: int, id_: str | None) -> Iterator[list[Row]]:
        """Today's rows a page at a time, with what has happened to each since then undone."""
        store, after, is_last, seen = self._store, "", False, None
        key_of, reached = entity.table.key_of, ""
        definition = "CREATE TABLE {} (key TEXT PRIMARY KEY, row TEXT)"
        with store.temporary("undone", definition) as undone, ExitStack() as copies:
            while not is_last:
                with store.read():
                    if (head := log.head(store)) != position:
                        changes = feed.with_previous(store, entity.table.name, position)
                        earlier = ((key, old and as_json(old)) for key, old, _ in changes)
                        bulk.insert(store, f"INSERT OR IGNORE INTO {undone}", earlier)
                        position = head
                    if (batch := log.last_batch(store, self._source)) != seen:
                        seen, streams = batch, log.streams(store)
                        copies.close()
                        name_of = quote if id_ else copies.enter_context(entity.copies(store))
                    page = None if id_ else entity.after(store, streams, after, name_of)
                    rows = entity.among(store, streams, [id_]) if id_ else page[1] if page else []
                is_last = not page or entity.page_size < 0
                until = "\U0010ffff" if is_last else max(reached, str(key_of(rows[-1])))
                if old := _earlier(store, undone, reached, until, map(key_of, rows)):
                    kept = (row for row in rows if str(key_of(row)) not in old)
                    restored = map(msgspec.json.decode, filter(None, old.values()))
                    rows = sorted(chain(kept, restored), key=key_of)
                after, reached = page[0] if page else after, until
                yield rows
