"""A sync is a batch for each DAR generation. DAGI's changes ride along in the first."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import msgspec

from daemon.config import DatafordelerSettings
from daemon.logs import log as daemon_log
from daemon.sources.base import BadVersion, Outcome, SourceError, SyncOptions, check_target
from daemon.sources.datafordeler.downloads import Downloads, Unusable
from daemon.sources.datafordeler.loader import Loader, Objects
from daemon.sources.datafordeler.model import DAGI, DAR, ID, REGISTERS
from daemon.sources.datafordeler.plan import Catalogue, Position, Step
from daemon.sources.datafordeler.service import File, FileService
from daemon.sources.http import HttpError
from store import log, lookup
from store.batch import open_batch
from store.database import Store
from store.pieces import Progress
from store.times import stamp

NAME = "datafordeler"
CLOCK_TOLERANCE = timedelta(minutes=1)


class Cursor(msgspec.Struct, frozen=True):
    version: int = 0
    """DAR's generation, under the name that `status` reads from every source."""
    advanced_at: datetime | None = None
    reconciled_at: datetime | None = None
    clock: datetime | None = None
    """The latest time by which periods were judged to be over, since the last total."""
    dar: Position | None = None
    dagi: Position | None = None


class DatafordelerSource:
    name = NAME

    def __init__(self, settings: DatafordelerSettings, zone: tzinfo, stop: threading.Event) -> None:
        self.settings = settings
        self._zone = zone
        self._stop = stop

    def latest(self) -> int:
        files = FileService(self.settings, self._stop).listing(DAR)
        if generation := Catalogue(DAR, files).latest():
            return generation
        raise SourceError("no DAR total is listed for all entities yet")

    def sync(self, store: Store, options: SyncOptions, progress: Progress) -> Outcome:
        events = let_time_pass(store)
        reconcile = options.reconcile or self._reconcile_is_due(_cursor(store))
        run = _Run(FileService(self.settings, self._stop), store, options, progress)
        events += run.catch_up(reconcile=reconcile)
        return Outcome(f"generation {_cursor(store).version}", events)

    def _reconcile_is_due(self, cursor: Cursor) -> bool:
        if not (cursor.reconciled_at and cursor.clock):
            return False
        now = datetime.now(UTC)
        # A clock that ran ahead brought rows into force too soon, and dropped those that hold.
        ran_ahead = cursor.clock > now + CLOCK_TOLERANCE
        return ran_ahead or self.settings.reconcile.after(cursor.reconciled_at, self._zone) <= now


def let_time_pass(store: Store) -> int:
    """Bring into force the rows whose time has come. It needs no network."""
    now = datetime.now(UTC)
    due = {r: lookup.keys_up_to(store, r.pending, "due", stamp(now)) for r in REGISTERS}
    if not any(due.values()):
        return 0
    with open_batch(store, NAME) as batch:
        cursor = _cursor(store)
        for register, position in (DAGI, cursor.dagi), (DAR, cursor.dar):
            objects = Objects(batch, register, now)
            for key in due[register]:
                objects.merge(key["entity"], key[ID], [], position.generation if position else 0)
        moved = msgspec.structs.replace(cursor, clock=max(now, cursor.clock or now))
        return batch.publish(msgspec.to_builtins(moved))


def _cursor(store: Store) -> Cursor:
    return msgspec.convert(log.cursor(store, NAME) or {}, Cursor)


class _Run:
    def __init__(
        self, service: FileService, store: Store, options: SyncOptions, progress: Progress
    ) -> None:
        self._store = store
        self._options = options
        self._progress = progress
        self._downloads = Downloads(Path(f"{store.path}-downloads"), service)
        self._loader = Loader(self._downloads, store, options, progress)
        self._dar_files = service.listing(DAR)
        self._dagi_files = _dagi_listing(service, optional=_cursor(store).dagi is not None)
        self._unusable: Unusable | None = None

    def catch_up(self, *, reconcile: bool) -> int:
        events, cursor = 0, _cursor(self._store)
        if self._options.to:
            latest = Catalogue(DAR, self._dar_files).latest(cursor.dar)
            check_target(self._options.to, cursor.version, max(latest, cursor.version))
        while True:
            cursor = _cursor(self._store)
            dar = self._dar_step(cursor, reconcile)
            dagi = list(self._dagi_steps(cursor.dagi, afresh=bool(dar and dar.total)))
            if not (dar or dagi):
                break
            try:
                events += self._apply(cursor, dar, dagi)
            except Unusable as error:
                self._strike(error, cursor)
                continue
            if dar:
                reconcile, self._unusable = reconcile and not dar.total, None
        self._downloads.keep_only([])
        if self._options.to and cursor.version != self._options.to:
            raise BadVersion(f"the listed files lead to generation {cursor.version} and no further")
        return events

    def _dar_step(self, cursor: Cursor, reconcile: bool) -> Step | None:
        catalogue = Catalogue(DAR, self._dar_files)
        try:
            step = catalogue.next_step(cursor.dar, self._options.to)
        except SourceError as error:
            raise self._unusable or error from None
        if step is None and reconcile and cursor.dar:
            step = catalogue.reconciliation(cursor.dar)
            if step is None and self._options.reconcile and not self._unusable:
                raise SourceError(f"no listed total and deltas lead to generation {cursor.version}")
        if step is None and self._unusable:
            raise self._unusable
        return step

    def _dagi_steps(self, position: Position | None, *, afresh: bool) -> Iterator[Step]:
        """DAGI gives only municipality codes, so its absence does not hold DAR back."""
        catalogue = Catalogue(DAGI, self._dagi_files)
        reloaded = False
        try:
            while step := catalogue.next_step(position, None):
                yield step
                position, reloaded = step.position, reloaded or bool(step.total)
        except SourceError as error:
            daemon_log.warning("%s; municipality codes may be missing or old", error)
            self._dagi_files, position = [], None
        if afresh and position and not reloaded and (step := catalogue.reconciliation(position)):
            yield step

    def _apply(self, cursor: Cursor, dar: Step | None, dagi: list[Step]) -> int:
        steps = {DAGI: dagi, DAR: [dar] if dar else []}
        files = [file for each in steps.values() for step in each for file in step.files]
        self._downloads.fetch(files, first_load=cursor.dar is None)
        now = datetime.now(UTC)
        with open_batch(self._store, NAME, self._progress) as batch:
            for register in REGISTERS:
                objects = Objects(batch, register, now)
                for step in steps[register]:
                    self._loader.apply(objects, step)
            position = dar.position if dar else cursor.dar
            version = position.generation if position else 0
            moved = Cursor(
                version,
                min(now, cursor.advanced_at or now) if version == cursor.version else now,
                now if dar and dar.total else cursor.reconciled_at,
                now if dar and dar.total else max(now, cursor.clock or now),
                position,
                dagi[-1].position if dagi else cursor.dagi,
            )
            return batch.publish(msgspec.to_builtins(moved))

    def _strike(self, error: Unusable, cursor: Cursor) -> None:
        """Plan again without that file. If DAR then has no way forward, this is the cause."""
        is_dar = error.file in self._dar_files
        # Going round a corrupt file must not leave us with older data, or no municipality codes.
        is_needed = error.file.is_total if is_dar else cursor.dagi is None
        if error.corrupt and is_needed:
            raise error
        daemon_log.warning("%s", error)
        (self._dar_files if is_dar else self._dagi_files).remove(error.file)
        self._unusable = error if is_dar else self._unusable


def _dagi_listing(service: FileService, *, optional: bool) -> list[File]:
    try:
        return service.listing(DAGI)
    except SourceError as error:
        if not (optional or (isinstance(error, HttpError) and error.status == 403)):
            raise
        daemon_log.warning("%s", error)
        return []
