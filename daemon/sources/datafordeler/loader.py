"""Applying files to the tables, so that each shows the rows that hold now."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby

import msgspec

from daemon.sources.datafordeler.area import Area, MunicipalityFilter, points_of
from daemon.sources.datafordeler.backfill import Backfill
from daemon.sources.datafordeler.downloads import Downloads
from daemon.sources.datafordeler.entity_files import EntityFiles
from daemon.sources.datafordeler.model import DAR, ID, Entity, Register
from daemon.sources.datafordeler.plan import Step
from daemon.sources.datafordeler.rows import not_compared
from daemon.sources.datafordeler.timeline import pending_row, period_of, resolve, took_effect
from daemon.sources.read_ahead import read_ahead
from store.extracts.chunks import Progress, SortedChunk
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.register.periods import periods_of
from store.tables import Row, as_json
from store.write.batch import Batch

_DECIDING = {
    "Husnummer": (ID, "kommuneinddeling", "vejmidte", "adgangspunkt", "vejpunkt"),
    "NavngivenVejKommunedel": (ID, "kommune", "navngivenVej"),
}


class Objects:
    """One register's objects in a batch: each is its current row, plus any pending periods."""

    def __init__(
        self,
        store: Store,
        batch: Batch,
        register: Register,
        now: datetime,
        area: Area | None = None,
        backfill: Backfill | None = None,
    ) -> None:
        self.register = register
        self.now = now
        self.writers = {entity.name: batch.stream(entity.table) for entity in register.entities}
        self.is_incomplete = False
        """Something has entered the area, and rows that go with it were not in the delta."""
        self._store = store
        self._area = area
        self._backfill = backfill
        self._new_points: set[str] = set()
        self._ignored = not_compared(
            c for w in self.writers.values() for c in w.stream.table.columns
        )
        self._pending = batch.stream(register.pending)

    def merge(
        self, entity: Entity, changes: Iterable[tuple[str, Sequence[Row]]], version: int
    ) -> None:
        """Apply each object's new rows. Call it for every entity, in the register's order."""
        changed = set()
        for id_, rows in changes:
            self._store.check_stop()
            self._merge(entity, id_, rows, version)
            if self._area:
                changed.add(id_)
        if isinstance(self._area, MunicipalityFilter):
            self._review(self._area, entity, changed, version)

    def replace(
        self, totals: Iterable[tuple[Entity, Step, Iterable[SortedChunk | list[Row]]]]
    ) -> None:
        """Replace each of these entities' rows with those of its step's total."""
        pending: list[Row] = []
        # DAR's totals have every period that is to come.
        before = [] if self.register is DAR else self._pending.rows()

        def current(entity: str, items: Iterable[SortedChunk | list[Row]]) -> Iterator[SortedChunk]:
            for item in items:
                if not isinstance(item, SortedChunk):
                    pending.extend(row for row in item if self._awaits(row))
                elif (chunk := self._within_area(entity, item)).keys:
                    yield chunk

        for entity, step, items in totals:
            name, version = entity.name, step.position.generation
            backfill, ignored, writer = self._backfill, self._ignored, self.writers[name]
            takes = None if backfill is None else partial(backfill.takes, name, ignored)
            writer.replace_sorted(current(name, items), version, ignoring=ignored, postpones=takes)
            # A Current total knows nothing of what deltas have said of the future.
            if not (step.total and step.total.files[name].type_of_data.lower() == "current"):
                before = [row for row in before if row["entity"] != name]
        newest = {(row["entity"], row[ID]): row for row in (*before, *pending)}
        self._pending.replace(newest.values(), version)

    def _merge(self, entity: Entity, id_: str, rows: Sequence[Row], version: int) -> None:
        """Work out an object's current row from all its periods, since a delta may touch any."""
        writer, key = self.writers[entity.name], {"entity": entity.name, ID: id_}
        stored, pending = writer.get(key), self._pending.get(key)
        known = [*([stored] if stored else []), *(pending["periods"] if pending else [])]
        ended = (
            periods_of(stored, entity.kept or (), period_of(stored, entity).digest)
            if stored
            else []
        )
        timeline = resolve([*known, *rows], self.now, entity, ended)
        current = timeline.current
        if current and self._area:
            current = self._area.kept(entity.name, current)
            if current and entity.name == "Husnummer":
                # A new entrance comes as one row. One that has more may have moved here.
                self.is_incomplete |= not stored and (len(rows) > 1 or bool(known))
                self._new_points |= points_of(current) - points_of(stored or {})
        if current:
            writer.put(current, version, took_effect(current), ignoring=self._ignored)
        elif stored:
            writer.delete(key, version)
        if (later := pending_row(entity.name, id_, timeline)) and self._awaits(later):
            self._pending.put(later, version)
        elif pending:
            self._pending.delete(key, version)

    def _review(
        self, area: MunicipalityFilter, entity: Entity, changed: set[str], version: int
    ) -> None:
        """Show the area the stored rows too, and remove those that have left it."""
        table, writer = entity.table, self.writers[entity.name]
        columns = _DECIDING.get(entity.name) or (
            ID,
            *{"husnummer", "navngivenVej"} & {*table.columns},
        )
        present = {id_ for id_ in changed if writer.get({ID: id_})}
        for row in list(live_rows(self._store, table.name, columns)):
            if row[ID] not in changed and not area.kept(entity.name, row):
                writer.delete(row, version)
            elif row[ID] not in changed:
                present.add(row[ID])
        if entity.name == "Adressepunkt":
            self.is_incomplete |= not self._new_points <= present
        for key in list(live_rows(self._store, self.register.pending.name, ("entity", ID))):
            if key["entity"] == entity.name and (pending := self._pending.get(key)):
                self._awaits(pending)

    def _awaits(self, pending: Row) -> bool:
        if not isinstance(self._area, MunicipalityFilter):
            return True
        is_here = self.writers[pending["entity"]].get(pending) is not None
        return self._area.awaits(pending["entity"], pending["periods"]) or is_here

    def _within_area(self, entity: str, chunk: SortedChunk) -> SortedChunk:
        if not self._area:
            return chunk
        rows = (dict(zip(chunk.names, msgspec.json.decode(f), strict=True)) for f in chunk.fields)
        kept = [row for row in (self._area.kept(entity, row) for row in rows) if row]
        return SortedChunk(
            chunk.names, [row[ID] for row in kept], [as_json([*row.values()]) for row in kept]
        )


def apply(
    steps: Mapping[str, Step],
    objects: Objects,
    downloads: Downloads,
    store: Store,
    progress: Progress,
) -> None:
    """Write the downloaded files of each named entity's step into the batch of `objects`."""

    def files_of(entity: Entity) -> EntityFiles:
        columns = tuple(objects.writers[entity.name].stream.table.columns)
        generations = steps[entity.name].generations
        files = [g.files[entity.name] for g in generations if entity.name in g.files]
        paths = {file: downloads.path(file) for file in files}
        return EntityFiles(entity, columns, paths, objects.now, store.path.parent)

    entities = [entity for entity in objects.register.entities if entity.name in steps]
    # In the register's order, since an entity's rows can decide which of the next are in the area.
    for is_total, group in groupby(entities, lambda entity: bool(steps[entity.name].total)):
        inputs = list(map(files_of, group))
        if is_total:
            # Reading these files takes longer than writing their rows.
            readings = [files.as_total for files in inputs]
            with read_ahead(readings, store, progress, processes=2) as totals:
                pairs = zip(inputs, totals, strict=True)
                objects.replace((f.entity, steps[f.entity.name], items) for f, items in pairs)
        else:
            for files in inputs:
                version = steps[files.entity.name].position.generation
                objects.merge(files.entity, files.as_delta(progress), version)
