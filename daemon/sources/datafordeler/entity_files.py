"""One entity's files of a step, as its objects in key order."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import compress, repeat
from pathlib import Path

from daemon.sources.datafordeler.downloads import Unusable, rows_in
from daemon.sources.datafordeler.model import ID, PERIOD, Entity
from daemon.sources.datafordeler.periods import holds_for_good, is_over, pending_row, resolve
from daemon.sources.datafordeler.rows import Columns, EmptyTotal, Normaliser
from daemon.sources.datafordeler.service import File
from daemon.sources.http import MalformedReply
from store.extracts.chunks import Progress, RowChunk, SortedChunk
from store.extracts.extract import Extract
from store.tables import Row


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
            timeline = resolve(rows, self.now, self.entity.kept)
            if later := pending_row(self.entity.name, rows[0][ID], timeline):
                pending.append(later)
            return timeline.current

        with self._extract(progress) as extract:
            yield from extract.pieces(settle)
        yield pending

    def as_delta(self, progress: Progress) -> Iterator[tuple[str, list[Row]]]:
        with self._extract(progress) as extract:
            yield from ((str(id_), rows) for id_, rows in extract.by_key())

    @contextmanager
    def _extract(self, progress: Progress) -> Iterator[Extract]:
        normaliser = Normaliser(self.entity, self.columns)
        with Extract(self.entity.table, self.folder, progress) as extract:
            for file, path in self.paths.items():
                try:
                    found = normaliser.file(rows_in(path), total=file.is_total)
                    extract.add(h for each in found for h in self._sifted(each, file.is_total))
                except MalformedReply as error:
                    path.unlink(missing_ok=True)
                    cause = f"{file.file_name}: {error}"
                    raise Unusable(
                        file, cause, may_mend=not isinstance(error, EmptyTotal)
                    ) from None
            yield extract

    def _sifted(self, columns: Columns, total: bool) -> Iterator[RowChunk]:
        """Nearly all of a total's rows hold for good or are over, and need no second look."""
        names, rows = tuple(columns), list(zip(*columns.values(), strict=True))
        closed, start, end = (columns[n] for n in ("registreringTil", "virkningFra", "virkningTil"))
        for_good = list(map(holds_for_good, closed, start, end, repeat(self.now)))
        yield RowChunk(names, list(compress(rows, for_good)))
        # In a delta, a row that is over is the news that it is.
        others, ended = [], []
        for n in (n for n, is_plain in enumerate(for_good) if not is_plain):
            if not (total and is_over(closed[n], end[n], self.now)):
                others.append(rows[n])
            elif closed[n] is None and self.entity.kept:
                ended.append(rows[n])
        if ended:  # little is kept of these, and the rest need not be sorted
            needed, blank = {ID, *PERIOD, *self.entity.kept}, (None,) * len(ended)
            of_ended = zip(names, zip(*ended, strict=True), strict=True)
            others += zip(*(c if name in needed else blank for name, c in of_ended), strict=True)
        yield RowChunk(names, others, needs_resolving=True)
