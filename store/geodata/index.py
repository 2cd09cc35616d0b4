"""What is derived from each register's tables, as the store's core sees it.

It imports Shapely only when there is work to do, since every command loads this module.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from store import log
from store.extracts.chunks import Progress
from store.geodata import views
from store.geodata.tables import (
    EDGES,
    GEOMETRY,
    INDEXES,
    OVERLAPS,
    REGISTERS,
    outlines_of,
    tree_of,
)
from store.log.feed import Event
from store.projection.derived import Streams, Update
from store.projection.projector import live_columns
from store.projection.staging import StagingTables
from store.sqlite.connection import Database
from store.tables import Table, quote, typed

if TYPE_CHECKING:
    from store.geodata.indexer import Indexer

_RTREE = "CREATE VIRTUAL TABLE {} USING rtree(id, xmin, xmax, ymin, ymax, "
_OF_DAGI = {
    OVERLAPS: "CREATE TABLE {} (municipality_code TEXT, layer TEXT, id TEXT, share REAL,"
    " PRIMARY KEY (municipality_code, layer, id)) WITHOUT ROWID",
    EDGES: _RTREE + "+municipality_code, +layer, +key, +x1, +y1, +x2, +y2)",
}


class ShapeIndex:
    """The `Derived` that keeps one register's indexes and views. It has no rows of its own."""

    is_stored = False

    def __init__(self, register: str, tables: Mapping[str, Table]) -> None:
        self._register = register = register.lower()
        self._tables = [table.name for table in tables.values()]
        self._layers = [table.name for table in tables.values() if GEOMETRY in table.columns]
        self.table = Table(f"{register}_shapes", ("layer", "id"), typed("TEXT", "layer id"))
        of_shapes = {
            tree_of(register): _RTREE + "+layer, +key, +tile)",
            outlines_of(register): "CREATE TABLE {} (layer TEXT, id TEXT, xmin REAL, ymin REAL,"
            " xmax REAL, ymax REAL, x REAL, y REAL, PRIMARY KEY (layer, id)) WITHOUT ROWID",
        }
        self.indexes: Mapping[str, str] = (of_shapes if self._layers else {}) | (
            _OF_DAGI if register == "dagi" else {}
        )

    def inputs(self, streams: Streams) -> frozenset[str]:
        return frozenset(name for name in self._tables if views.is_declared(streams, name))

    def build(
        self,
        store: Database,
        streams: Streams,
        inputs: StagingTables,
        outputs: StagingTables,
        progress: Progress,
    ) -> None:
        for name in sorted(self.inputs(streams)):
            for columns in INDEXES.get(name, ()):
                inputs.index(name, f"by_{columns.partition(',')[0]}", f"({columns})")
        for name, definition in self.indexes.items():
            outputs.create_from_sql(name, definition)

        def name_of(table: str) -> str:
            return (outputs if table in self.indexes else inputs).name_of(table)

        # A table that is only now gaining its geometry is indexed as that is written.
        layers = [
            name
            for name in self._declared(streams)
            if name in inputs.tables or GEOMETRY in live_columns(store, name)
        ]
        _indexer(store, layers, name_of).build(progress)

    @contextmanager
    def updating(self, store: Database, update: Update) -> Iterator[None]:
        layers = {update.streams[name].id: name for name in self._declared(update.streams)}
        changed: dict[str, set[str]] = defaultdict(set)
        for draft in update.drafts if layers else ():
            for stream, _, key, *_ in log.draft_entries(store, draft, layers):
                changed[layers[stream]].add(key)
        if changed:
            with _indexer(store, list(layers.values()), quote).updating(changed):
                yield
        else:
            yield
        views.refresh(store, update.streams)

    def check_indexes(self, store: Database, streams: Streams) -> Iterator[str]:
        yield from _indexer(store, self._declared(streams), quote).faults()
        yield from views.faults(store, streams, self._register)

    def rows(self, *_: object) -> Iterator[Sequence[Sequence[Any]]]:
        return iter(())

    def history(self, store: Database, key: str) -> list[Event]:
        return []

    def _declared(self, streams: Streams) -> list[str]:
        return [name for name in self._layers if views.is_declared(streams, name)]


def _indexer(store: Database, layers: list[str], name_of: Callable[[str], str]) -> "Indexer":
    from store.geodata.indexer import Indexer

    return Indexer(store, layers, name_of)


SHAPE_INDEXES = tuple(ShapeIndex(name, tables) for name, tables in REGISTERS.items())
