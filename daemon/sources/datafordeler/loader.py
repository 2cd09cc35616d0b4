"""Applying files to the tables, so that each shows the rows that hold now."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from daemon.sources.base import SyncOptions, check_deletes
from daemon.sources.datafordeler.downloads import Downloads, Unusable
from daemon.sources.datafordeler.model import DAGI, ID, Entity, Register
from daemon.sources.datafordeler.periods import Timeline, is_over, resolve, took_effect
from daemon.sources.datafordeler.plan import Step
from daemon.sources.datafordeler.rows import EmptyTotal, Row, normalised
from daemon.sources.datafordeler.service import File
from daemon.sources.http import MalformedReply
from store.batch import Batch
from store.pieces import Progress
from store.sorter import Sorter
from store.times import stamp

_REPORT_EVERY = 10_000
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Row).decode


class Objects:
    """One register's objects in a batch: each is its current row, plus any pending periods."""

    def __init__(self, batch: Batch, register: Register, now: datetime) -> None:
        self.register = register
        self.now = now
        self.writers = {entity.name: batch.stream(entity.table) for entity in register.entities}
        self.pending = batch.stream(register.pending)

    def merge(self, entity: str, id_: str, rows: Iterable[Row], version: int) -> None:
        """A delta may touch any period, so what holds now is worked out anew from them all."""
        writer, key = self.writers[entity], {"entity": entity, ID: id_}
        stored, pending = writer.get(key), self.pending.get(key)
        known = [*([stored] if stored else []), *(pending["periods"] if pending else [])]
        timeline = resolve([*known, *rows], self.now)
        if timeline.current:
            writer.put(timeline.current, version, took_effect(timeline.current))
        elif stored:
            writer.delete(key, version)
        if later := pending_row(entity, id_, timeline):
            self.pending.put(later, version)
        elif pending:
            self.pending.delete(key, version)


def pending_row(entity: str, id_: str, timeline: Timeline) -> Row | None:
    if not (timeline.due or timeline.others):
        return None
    due = timeline.due and stamp(timeline.due)
    return {"entity": entity, ID: id_, "due": due, "periods": timeline.others}


class Loader:
    def __init__(
        self, downloads: Downloads, folder: Path, options: SyncOptions, progress: Progress
    ) -> None:
        self._downloads = downloads
        self._folder = folder
        self._options = options
        self._progress = progress

    def apply(self, objects: Objects, step: Step) -> None:
        version = step.position.generation
        pending: list[Row] = []
        for entity in objects.register.entities:
            with Sorter[tuple[str, bytes]](self._folder) as sorter:
                for generation in step.generations:
                    file = generation.files[entity.name]
                    sorter.add(self._read(objects, entity, file, total=generation is step.total))
                by_object = (
                    (id_, [_unpack(row) for _, row in rows])
                    for id_, rows in groupby(sorter, key=itemgetter(0))
                )
                if step.total:
                    current = _current_rows(entity.name, by_object, objects.now, pending)
                    tally = objects.writers[entity.name].replace_sorted(current, version)
                    check_deletes(entity.table.name, tally, self._options)
                else:
                    for id_, rows in by_object:
                        objects.merge(entity.name, id_, rows, version)
        if step.total:
            objects.pending.replace(pending, version)

    def _read(
        self, objects: Objects, entity: Entity, file: File, *, total: bool
    ) -> Iterator[tuple[str, bytes]]:
        columns = objects.writers[entity.name].stream.table.columns
        try:
            rows = normalised(self._downloads.rows(file), entity, columns, total=total)
            for count, row in enumerate(rows, 1):
                # In a delta, a row that is over is the news that it is.
                if not (total and is_over(row, objects.now)):
                    yield row[ID], _pack(row)
                if count % _REPORT_EVERY == 0:
                    self._progress(entity.table.name, "reading", count)
        except MalformedReply as error:
            self._downloads.discard(file)
            # DAGI lists some totals that are only a header, beside its real ones.
            is_header = isinstance(error, EmptyTotal) and objects.register is DAGI
            raise Unusable(file, f"{file.file_name}: {error}", corrupt=not is_header) from None


def _current_rows(
    entity: str, by_object: Iterable[tuple[str, list[Row]]], now: datetime, pending: list[Row]
) -> Iterator[Row]:
    for id_, rows in by_object:
        timeline = resolve(rows, now)
        if later := pending_row(entity, id_, timeline):
            pending.append(later)
        if timeline.current:
            yield timeline.current
