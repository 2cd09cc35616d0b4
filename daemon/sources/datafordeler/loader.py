"""Applying files to the tables, so that each shows the rows that hold now."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from daemon.sources.datafordeler.downloads import Downloads
from daemon.sources.datafordeler.entity_files import EntityFiles
from daemon.sources.datafordeler.model import ID, Entity, Register
from daemon.sources.datafordeler.periods import pending_row, resolve, took_effect
from daemon.sources.datafordeler.plan import Step
from daemon.sources.datafordeler.rows import not_compared
from daemon.sources.read_ahead import read_ahead
from store.extracts.chunks import Progress, SortedChunk
from store.projection.derived import Store
from store.tables import Row
from store.write.batch import Batch


class Objects:
    """One register's objects in a batch: each is its current row, plus any pending periods."""

    def __init__(self, batch: Batch, register: Register, now: datetime) -> None:
        self.register = register
        self.now = now
        self.writers = {entity.name: batch.stream(entity.table) for entity in register.entities}
        self.ignored = not_compared(
            c for w in self.writers.values() for c in w.stream.table.columns
        )
        self.pending = batch.stream(register.pending)

    def merge(self, entity: str, id_: str, rows: Iterable[Row], version: int) -> None:
        """A delta may touch any period, so what holds now is worked out anew from them all."""
        writer, key = self.writers[entity], {"entity": entity, ID: id_}
        stored, pending = writer.get(key), self.pending.get(key)
        known = [*([stored] if stored else []), *(pending["periods"] if pending else [])]
        timeline = resolve([*known, *rows], self.now)
        if timeline.current:
            writer.put(
                timeline.current, version, took_effect(timeline.current), ignoring=self.ignored
            )
        elif stored:
            writer.delete(key, version)
        if later := pending_row(entity, id_, timeline):
            self.pending.put(later, version)
        elif pending:
            self.pending.delete(key, version)


class Loader:
    def __init__(self, downloads: Downloads, store: Store, progress: Progress) -> None:
        self._downloads = downloads
        self._store = store
        self._progress = progress

    def apply(self, objects: Objects, step: Step) -> None:
        inputs = [self._files(objects, entity, step) for entity in objects.register.entities]
        apply = self._replace if step.total else self._merge
        apply(objects, inputs, step.position.generation)

    def _files(self, objects: Objects, entity: Entity, step: Step) -> EntityFiles:
        columns = tuple(objects.writers[entity.name].stream.table.columns)
        files = [g.files[entity.name] for g in step.generations if entity.name in g.files]
        paths = {file: self._downloads.path(file) for file in files}
        return EntityFiles(entity, columns, paths, objects.now, self._store.path.parent)

    def _merge(self, objects: Objects, inputs: list[EntityFiles], version: int) -> None:
        for files in inputs:
            for id_, rows in files.as_delta(self._progress):
                self._store.check_stop()
                objects.merge(files.entity.name, str(id_), rows, version)

    def _replace(self, objects: Objects, inputs: list[EntityFiles], version: int) -> None:
        pending: list[Row] = []

        def current(items: Iterable[SortedChunk | list[Row]]) -> Iterator[SortedChunk]:
            for item in items:
                if isinstance(item, SortedChunk):
                    yield item
                else:
                    pending.extend(item)

        readings = [files.as_total for files in inputs]
        # Reading these files takes longer than writing their rows.
        with read_ahead(readings, self._store, self._progress, processes=2) as totals:
            for files, items in zip(inputs, totals, strict=True):
                writer = objects.writers[files.entity.name]
                writer.replace_sorted(current(items), version, ignoring=objects.ignored)
        objects.pending.replace(pending, version)
