"""One entity's files of a step, as its objects in key order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from itertools import compress, count, repeat
from operator import itemgetter, not_
from pathlib import Path
from typing import Any

import msgspec

from daemon.sources.datafordeler.downloads import Unusable, rows_in
from daemon.sources.datafordeler.model import ID, Entity
from daemon.sources.datafordeler.periods import (
    digest,
    holds_for_good,
    is_over,
    pending_row,
    resolve,
)
from daemon.sources.datafordeler.rows import Columns, Normaliser
from daemon.sources.datafordeler.service import File
from daemon.sources.http import MalformedReply
from store.addresses.periods import ALWAYS, EARLIER, NEVER, Period, encoded, sortable
from store.extracts.chunks import Progress, RowChunk, SortedChunk
from store.extracts.extract import Extract
from store.extracts.sorter import Sorter
from store.tables import Key, Names, Row, as_json

_Item = tuple[str, str, int, list[Any], str]
"""An id, and its period's start, digest, kept values and end."""
_ENDED_HELD = 50_000


@dataclass(frozen=True)
class EntityFiles:
    entity: Entity
    columns: tuple[str, ...]
    """Those that its table has so far."""
    paths: Mapping[File, Path]
    """Oldest first."""
    now: datetime
    folder: Path

    def as_total(self, progress: Progress) -> Iterator[SortedChunk | list[Row]]:
        """The rows that hold now, and then the objects' pending rows."""
        pending: list[Row] = []

        def settle(of_object: Iterator[Row]) -> Row | None:
            rows = list(of_object)
            timeline = resolve(rows, self.now, self.entity, ended.take(rows[0][ID]))
            if later := pending_row(self.entity.name, rows[0][ID], timeline):
                pending.append(later)
            return timeline.current

        ended = _Ended(self.entity, self.folder)
        with closing(ended), self._extract(progress, ended) as extract:
            yield from extract.pieces(settle, partial(ended.amend, extract.names))
        yield pending

    def as_delta(self, progress: Progress) -> Iterator[tuple[str, list[Row]]]:
        with self._extract(progress, None) as extract:
            yield from ((str(id_), rows) for id_, rows in extract.by_key())

    @contextmanager
    def _extract(self, progress: Progress, ended: "_Ended | None") -> Iterator[Extract]:
        normaliser = Normaliser(self.entity, self.columns)
        with Extract(self.entity.table, self.folder, progress) as extract:
            for file, path in self.paths.items():
                try:
                    found = normaliser.file(rows_in(path), total=file.is_total)
                    over = ended if file.is_total else None
                    extract.add(chunk for each in found for chunk in self._sifted(each, over))
                except MalformedReply as error:
                    path.unlink(missing_ok=True)
                    cause = f"{file.file_name}: {error}"
                    raise Unusable(file, cause, may_mend=False) from None
            yield extract

    def _sifted(self, columns: Columns, ended: "_Ended | None") -> Iterator[RowChunk]:
        """Nearly all of a total's rows hold for good or are over, and need no second look."""
        names, rows = tuple(columns), list(zip(*columns.values(), strict=True))
        closed, start, end = (columns[n] for n in ("registreringTil", "virkningFra", "virkningTil"))
        for_good = list(map(holds_for_good, closed, start, end, repeat(self.now)))
        yield RowChunk(names, list(compress(rows, for_good)))
        # In a delta, a row that is over is the news that it is.
        others, over = [], []
        for n in compress(count(), map(not_, for_good)):
            if not (ended and is_over(closed[n], end[n], self.now)):
                others.append(rows[n])
            elif closed[n] is None:
                over.append(rows[n])
        if ended:
            ended.add(names, over)
        yield RowChunk(names, others, needs_resolving=True)


class _Ended:
    """A total's ended periods. They outnumber its rows, so only what is kept of them is sorted."""

    def __init__(self, entity: Entity, folder: Path) -> None:
        self._entity = entity
        self._kept = entity.kept or ()
        self._sorter = Sorter[_Item](folder)
        self._held: list[_Item] = []
        self._reader_for = cache(self._reader)
        self._sorted: Iterator[_Item] | None = None
        self._next: _Item | None = None

    def close(self) -> None:
        self._sorter.close()

    def add(self, names: Names, rows: Iterable[Sequence[Any]]) -> None:
        if self._entity.kept is not None:
            self._held += map(self._reader_for(names), rows)
            if len(self._held) >= _ENDED_HELD:
                self._sorter.add(self._held)
                self._held = []

    def take(self, id_: Key) -> list[Period]:
        """Ask in key order, once all have been added."""
        if self._sorted is None:
            self._sorter.add(self._held)
            self._sorted = iter(self._sorter)
            self._next = next(self._sorted, None)
        found = []
        while self._next and self._next[0] <= str(id_):
            if self._next[0] == id_:
                found.append(self._period(self._next))
            self._next = next(self._sorted, None)
        return sorted(found, key=itemgetter(0))

    def amend(self, names: Names, id_: Key, fields: str) -> str:
        """The fields of an object's only other row, with its `earlier` filled in."""
        if not (periods := self.take(id_)):
            return fields
        values = msgspec.json.decode(fields)
        own = self._period(self._reader_for(names)(values))
        values[names.index(EARLIER)] = encoded(periods, own)
        return as_json(values)

    def _period(self, item: _Item) -> Period:
        _, start, of_all, kept, end = item
        return Period(start, end, dict(zip(self._kept, kept, strict=True)), of_all)

    def _reader(self, names: Names) -> Callable[[Sequence[Any]], _Item]:
        """From a row's values to what is kept of its period."""
        id_, start, end = map(names.index, (ID, "virkningFra", "virkningTil"))
        own, kept = itemgetter(*map(names.index, self._entity.own)), [*map(names.index, self._kept)]
        return lambda row: (
            *(row[id_], sortable(row[start], ALWAYS), digest(own(row))),
            *([row[place] for place in kept], sortable(row[end], NEVER)),
        )
