"""One entity's files of a step, as its objects in key order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import msgspec

from daemon.sources.datafordeler.downloads import Unusable, rows_in
from daemon.sources.datafordeler.model import ID, Entity
from daemon.sources.datafordeler.rows import Columns, Normaliser, utc_text
from daemon.sources.datafordeler.service import File
from daemon.sources.datafordeler.timeline import digests, pending_row, resolve
from daemon.sources.http import MalformedReply
from store.extracts.chunks import Progress, RowChunk, SortedChunk
from store.extracts.extract import Amend, Extract
from store.extracts.sorter import Sorter
from store.register.periods import ALWAYS, EARLIER, NEVER, Period, encoded, sortable
from store.tables import Names, Row

_Item = tuple[str, int, bytes]
"""An id, its period's digest, and that period's start, end and kept values."""
_LAST: _Item = "", 0, b""
_ENDED_HELD = 40_000
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode
_start = attrgetter("start")


@dataclass(frozen=True)
class EntityFiles:
    """Reads one entity's downloaded files, as a total or as a delta."""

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
            amend = ended.amender(extract.names) if EARLIER in extract.names else None
            yield from extract.pieces(settle, amend)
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
                    if file.is_total and file.type_of_data.lower() == "current":
                        found = (_open_ended(each, file) for each in found)
                    over = ended if file.is_total else None
                    extract.add(chunk for each in found for chunk in self._sifted(each, over))
                except MalformedReply as error:
                    path.unlink(missing_ok=True)
                    cause = f"{file.file_name}: {error}"
                    raise Unusable(file, cause, may_mend=False) from None
            yield extract

    def _sifted(self, columns: Columns, ended: "_Ended | None") -> Iterator[RowChunk]:
        """Part the rows into those that hold for good, those that are over, and the rest."""
        names, rows = tuple(columns), zip(*columns.values(), strict=True)
        times = (columns[name] for name in ("registreringTil", "virkningFra", "virkningTil"))
        past = f"{self.now.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"  # UTC text below it is in the past
        for_good, others = [], []
        over: list[tuple[Any, ...]] = []
        for row, closed, start, end in zip(rows, *times, strict=True):
            if not (closed or end) and (start is None or start < past):
                for_good.append(row)
            elif not ended:  # in a delta, a row that is over is the news that it is
                others.append(row)
            elif not closed:
                (over if end and end < past else others).append(row)
        yield RowChunk(names, for_good)
        yield RowChunk(names, others, needs_resolving=True)
        if ended:
            ended.add(names, over)


def _open_ended(columns: Columns, file: File) -> Columns:
    """Drop the ends that lay ahead when a Current total was made.

    It lacks the rows that follow on from them, so the objects would vanish when they change.
    """
    with suppress(ValueError):
        if made := utc_text(file.point_in_time or file.generation_time):
            ends = [end if end and end < made else None for end in columns["virkningTil"]]
            return columns | {"virkningTil": ends}
    return columns


class _Ended:
    """A total's ended periods. They outnumber its rows, so only what is kept of them is sorted."""

    def __init__(self, entity: Entity, folder: Path) -> None:
        self._entity = entity
        self._kept = entity.kept or ()
        self._sorter = Sorter[_Item](folder)
        self._held: list[_Item] = []
        self._pickers_for = cache(self._pickers)
        self._sorted: Iterator[_Item] | None = None
        self._next = _LAST

    def close(self) -> None:
        self._sorter.close()

    def add(self, names: Names, rows: Sequence[Sequence[Any]]) -> None:
        if self._entity.kept is not None:
            id_, own, period = self._pickers_for(names)
            packed = map(_pack, map(period, rows))
            self._held += zip(map(id_, rows), digests(map(own, rows)), packed, strict=True)
            if len(self._held) >= _ENDED_HELD:
                self._sorter.add(self._held)
                self._held = []

    def take(self, id_: str) -> list[Period]:
        """An object's ended periods. Ask in key order, once all have been added."""
        if self._sorted is None:
            self._sorter.add(self._held)
            self._sorted, self._held = iter(self._sorter), []
            self._next = next(self._sorted, _LAST)
        found, item, rest, period = [], self._next, self._sorted, self._period
        while item[0] <= id_ and item is not _LAST:
            if item[0] == id_:
                found.append(period(_unpack(item[2]), item[1]))
            item = next(rest, _LAST)
        self._next = item
        found.sort(key=_start)
        return found

    def amender(self, names: Names) -> Amend:
        """It fills in `earlier` in the fields of an object's only other row."""
        (_, own, period), place = self._pickers(names), names.index(EARLIER)

        def amend(id_: Any, fields: bytes) -> bytes:
            if not (periods := self.take(id_)):
                return fields
            values = _decode(fields)
            values[place] = encoded(periods, self._period(period(values), *digests([own(values)])))
            return _encode(values)

        return amend

    def _period(self, values: Sequence[Any], digest: int) -> Period:
        kept = dict(zip(self._kept, values[2:])) if self._kept else {}  # noqa: B905
        return Period(sortable(values[0], ALWAYS), sortable(values[1], NEVER), kept, digest)

    def _pickers(self, names: Names) -> list[Callable[[Sequence[Any]], Any]]:
        """From a row's values to its id, to its own fields, and to what is kept of its period."""
        wanted = (ID,), self._entity.own, ("virkningFra", "virkningTil", *self._kept)
        return [itemgetter(*map(names.index, some)) for some in wanted]
