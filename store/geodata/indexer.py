"""Building, updating and checking a register's spatial index.

The R-tree has one entry for a small shape, and one for each tile of a large shape.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import shapely

from store.extracts.chunks import Progress, no_progress, pieces
from store.extracts.sorter import Sorter
from store.geodata import overlaps
from store.geodata.shapes import LARGE, outline_of, parse, tiles
from store.geodata.tables import (
    BY_MUNICIPALITY,
    EDGES,
    GEOMETRY,
    ID,
    MUNICIPALITIES,
    OVERLAPS,
    outlines_of,
    tree_of,
)
from store.sqlite import bulk
from store.sqlite.connection import Database
from store.tables import as_json

_Page = list[tuple[str, str]]
"""Ids, each with its WKT."""
_Entry = tuple[float, Sequence[float], str, bytes]
"""What it is sorted by, its box, its row's id, and its tile if it is one."""
_KEYS_AT_ONCE = 5000
_MUCH_ASKED = {"ds_bebyggelse"}
"""Every address that the API gives is looked up in these, so even a small shape is a tile."""
_WITHIN = "xmin <= ?3 AND ymin <= ?4 AND xmax >= ?1 AND ymax >= ?2 AND layer = ?5 AND key = ?6"


class Indexer:
    """Indexes some layers of one register. `name_of` gives the SQL name of each table."""

    def __init__(
        self, store: Database, layers: Sequence[str], name_of: Callable[[str], str]
    ) -> None:
        self._store = store
        self._layers = layers
        self._name_of = name_of

    def build(self, progress: Progress) -> None:
        for layer in self._layers:
            self._add(layer, self._pages(layer), progress)
        self._write_overlaps(self._layers)

    @contextmanager
    def updating(self, changed: Mapping[str, Collection[str]]) -> Iterator[None]:
        """Wrap a change to these rows of these layers."""
        for layer, keys in changed.items():
            for page in self._pages(layer, keys):
                self._remove(layer, page)
        yield
        for layer, keys in changed.items():
            self._add(layer, self._pages(layer, keys), no_progress)
        self._write_overlaps(changed)

    def faults(self) -> Iterator[str]:
        """A line for each shape that the index lacks or misplaces, and for entries left over."""
        store = self._store
        for layer in self._layers:
            tree, outlines, found = tree_of(layer), outlines_of(layer), 0
            extent = f"SELECT count(*), min(xmin), min(ymin), max(xmax), max(ymax) FROM {tree}"
            measured = f"SELECT xmin, ymin, xmax, ymax FROM {outlines} WHERE layer = ? AND id = ?"
            for key, box, _, large in chain.from_iterable(map(_measured, self._pages(layer))):
                query = f"{extent} WHERE {_WITHIN}"
                count, *indexed = store.execute(query, [*box, layer, key]).fetchone()
                found += count
                # An R-tree rounds its coordinates outwards, by up to a metre.
                if not count or any(abs(a - b) > 2 for a, b in zip(box, indexed, strict=True)):
                    yield f"{tree} {layer} {key}: the entry is wrong or missing"
                elif large and store.execute(measured, [layer, key]).fetchone() != tuple(box):
                    yield f"{outlines} {layer} {key}: the entry is wrong or missing"
            if over := store.value(f"SELECT count(*) FROM {tree} WHERE layer = ?", [layer]) - found:
                yield f"{tree}: {over:,} entries of {layer} belong to no shape"
        if MUNICIPALITIES.name in self._layers:
            shares, edges = overlaps.compute(store, self._layers, self._name_of)
            if set(shares) != set(store.execute(f"SELECT * FROM {OVERLAPS}")):
                yield f"{OVERLAPS}: the rows are wrong"
            if len(edges) != store.value(f"SELECT count(*) FROM {EDGES}"):
                yield f"{EDGES}: the rows are wrong"

    def _pages(self, layer: str, keys: Collection[str] | None = None) -> Iterator[_Page]:
        """The rows that have a shape: all, or those with these keys. No query stays open."""
        store, table = self._store, self._name_of(layer)
        query = f"SELECT {ID}, {GEOMETRY} FROM {table} WHERE typeof({GEOMETRY}) = 'text' AND "
        if keys is None:
            last = store.value(f"SELECT max(rowid) FROM {table}") or 0
            query += "rowid BETWEEN ?1 AND ?1 + ?2 - 1"
            asked: Any = ([first, _KEYS_AT_ONCE] for first in range(1, last + 1, _KEYS_AT_ONCE))
        else:
            ordered, query = sorted(keys), f"{query} {ID} IN (SELECT value FROM json_each(?))"
            starts = range(0, len(ordered), _KEYS_AT_ONCE)
            asked = ([as_json(ordered[start : start + _KEYS_AT_ONCE])] for start in starts)
        for parameters in asked:
            for page in list(pieces(store.execute(query, parameters))):
                store.check_stop()
                yield page

    def _add(self, layer: str, pages: Iterable[_Page], progress: Progress) -> None:
        """Sorted by place, so that a transaction writes a few of the tree's pages, and not all."""
        store, tree, done = self._store, self._name_of(tree_of(layer)), 0
        outlines: list[tuple[Any, ...]] = []

        def entries() -> Iterator[_Entry]:
            nonlocal done
            for page in pages:
                for key, box, shape, is_large in _measured(page):
                    if not is_large:
                        yield _square(box), box, key, shape.wkb if layer in _MUCH_ASKED else b""
                    else:
                        store.check_stop()
                        outlines.append((layer, key, *outline_of(shape)))
                        yield from ((_square(t.bounds), t.bounds, key, t.wkb) for t in tiles(shape))
                progress(layer, "indexing", done := done + len(page))

        with closing(Sorter[_Entry](store.path.parent)) as sorter:
            sorter.add(entries())
            head = f"INSERT INTO {tree} (xmin, ymin, xmax, ymax, layer, key, tile)"
            for piece in pieces(sorter):
                store.check_stop()
                rows = ((*box, layer, key, tile or None) for _, box, key, tile in piece)
                with store.write():
                    bulk.insert(store, head, rows)
        if done:
            with store.write():
                bulk.insert(store, f"REPLACE INTO {self._name_of(outlines_of(layer))}", outlines)
            progress(layer, "indexed", done)

    def _remove(self, layer: str, page: _Page) -> None:
        boxes = [(*box, layer, key) for key, box, *_ in _measured(page)]
        run = self._store.connection.executemany
        run(f"DELETE FROM {tree_of(layer)} WHERE {_WITHIN}", boxes)
        run(f"DELETE FROM {outlines_of(layer)} WHERE layer = ?5 AND id = ?6", boxes)

    def _write_overlaps(self, changed: Collection[str]) -> None:
        if {MUNICIPALITIES.name, *BY_MUNICIPALITY}.isdisjoint(changed):
            return
        computed = overlaps.compute(self._store, self._layers, self._name_of)
        with self._store.write():
            for table, rows in zip(map(self._name_of, (OVERLAPS, EDGES)), computed, strict=True):
                self._store.execute(f"DELETE FROM {table}")
                bulk.insert(self._store, f"INSERT INTO {table}", rows)


def _square(box: Sequence[float]) -> float:
    """A number for the 5 km square that a box begins in."""
    return box[0] // 5000 * 10_000 + box[1] // 5000


def _measured(page: _Page) -> Iterator[tuple[str, list[float], Any, bool]]:
    """Each readable shape's id, box and geometry, and whether it is large."""
    geometries = parse([wkt for _, wkt in page])
    sizes, boxes = shapely.get_num_coordinates(geometries), shapely.bounds(geometries)
    for (key, _), geometry, size, box in zip(
        page, geometries, sizes.tolist(), boxes.tolist(), strict=True
    ):
        if size:
            yield key, box, geometry, size > LARGE
