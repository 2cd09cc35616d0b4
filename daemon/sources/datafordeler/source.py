"""Syncing from Datafordeleren: one batch for DAGI's news, and one for each generation of DAR."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import msgspec
from msgspec.structs import replace

from daemon.common.config import DatafordelerSettings
from daemon.common.logs import log as daemon_log
from daemon.sources.base import BadVersion, Held, SourceError, SyncOptions, SyncResult, check_target
from daemon.sources.datafordeler import guard
from daemon.sources.datafordeler.area import MunicipalityFilter
from daemon.sources.datafordeler.backfill import Backfill
from daemon.sources.datafordeler.downloads import Downloads, Unusable
from daemon.sources.datafordeler.loader import Objects, apply
from daemon.sources.datafordeler.model import DAGI, DAR, ID, REGISTERS, Register
from daemon.sources.datafordeler.plan import Catalogue, Position, Step
from daemon.sources.datafordeler.service import File, FileService
from store import log
from store.errors import TooMuchLost
from store.extracts.chunks import Progress
from store.projection.derived import Store
from store.projection.projector import keys_up_to, live_rows
from store.state import holds
from store.tables import Row
from store.times import stamp
from store.write.batch import LossGuard, open_batch

NAME = "datafordeler"
CLOCK_TOLERANCE = timedelta(minutes=1)
_CLOCK = "clock"  # the kind of hold for rows that come into force
WRONG_CLOCK = timedelta(hours=1)


class Cursor(msgspec.Struct, frozen=True):
    """How far each register has been loaded, and with which settings. Each batch publishes it."""

    version: int = 0
    """DAR's generation, under the name that `status` reads from every source."""
    advanced_at: datetime | None = None
    reconciled_at: datetime | None = None
    clock: datetime | None = None
    """The latest time by which periods were judged to be over, since the last total."""
    dar: Position | None = None
    dagi: Position | None = None
    gaps: tuple[int, ...] = ()
    """Generations of which a delta never came, and that no total has made up for yet."""
    municipalities: tuple[str, ...] = ()
    """The codes of those that are kept, or none for the whole country."""
    incomplete: int | None = None
    """The generation in which something moved into those, with rows that only a total has."""
    backfilling: bool = False
    """A total has been published, and not yet all of its earlier periods."""


class DatafordelerSource:
    """The `Source` for Datafordeleren's file service."""

    name = NAME

    def __init__(self, settings: DatafordelerSettings, zone: tzinfo, stop: threading.Event) -> None:
        self.settings = settings
        self._zone = zone
        self._stop = stop

    def latest(self) -> int:
        files = FileService(self.settings, self._stop).listing(DAR)
        catalogue = Catalogue(DAR, files, pinned=_pinned(self.settings))
        if generation := catalogue.latest():
            return generation
        raise catalogue.nothing_to_load()

    def sync(self, store: Store, options: SyncOptions, progress: Progress) -> SyncResult:
        # --force accepts what the user has been shown, and nothing that waits behind it.
        shown = holds.read(store, NAME)
        events = let_time_pass(
            store, retry=True, force=options.force and _CLOCK in (shown or [_CLOCK])
        )
        service = FileService(self.settings, self._stop)
        run = _Run(service, self.settings, store, options, progress, shown)
        try:
            events += run.catch_up(options.reconcile or self._reconcile_is_due(_cursor(store)))
            if _CLOCK in holds.read(store, NAME):  # the new files may have mended it
                events += let_time_pass(store, retry=True)
            if _CLOCK in holds.read(store, NAME):
                raise Held
        except Held:
            raise Held("; ".join(hold.cause for hold in holds.read(store, NAME).values())) from None
        return SyncResult(f"generation {_cursor(store).version}", events)

    def _reconcile_is_due(self, cursor: Cursor) -> bool:
        if not (cursor.reconciled_at and cursor.clock):
            return False
        now = datetime.now(UTC)
        # A clock that ran ahead brought rows into force too soon, and dropped those that hold.
        ran_ahead = cursor.clock > now + CLOCK_TOLERANCE
        is_time = self.settings.reconcile.after(cursor.reconciled_at, self._zone) <= now
        return ran_ahead or is_time or cursor.backfilling


def let_time_pass(store: Store, *, retry: bool = False, force: bool = False) -> int:
    """Bring into force the rows whose time has come. It needs no network."""
    if _CLOCK in holds.read(store, NAME) and not retry:
        return 0
    now = datetime.now(UTC)
    due = {r: keys_up_to(store, r.pending, "due", stamp(now)) for r in REGISTERS}
    try:
        events = _bring_into_force(store, due, now, force) if any(due.values()) else 0
    except TooMuchLost as loss:
        cause = Held.of(
            f"what takes effect by the clock, which says {now:%Y-%m-%d %H:%M} UTC,", loss
        )
        holds.record(store, NAME, _CLOCK, holds.Hold("", str(cause)))
        return 0
    holds.clear(store, NAME, _CLOCK)
    return events


def _bring_into_force(
    store: Store, due: dict[Register, list[Row]], now: datetime, force: bool
) -> int:
    with open_batch(store, NAME) as batch:
        cursor = _cursor(store)
        objects = Objects(store, batch, DAGI, now)
        for register, position in (DAGI, cursor.dagi), (DAR, cursor.dar):
            if register is DAR:
                objects = Objects(store, batch, DAR, now, _area(cursor.municipalities, objects))
            for entity in register.entities:
                changes = [(key[ID], ()) for key in due[register] if key["entity"] == entity.name]
                objects.merge(entity, changes, position.generation if position else 0)
        moved = replace(cursor, clock=max(now, cursor.clock or now))
        moved = replace(moved, incomplete=cursor.version) if objects.is_incomplete else moved
        return batch.publish(msgspec.to_builtins(moved), None if force else guard.of_files)


def _area(municipalities: Sequence[str | int], dagi: Objects) -> MunicipalityFilter | None:
    return (
        MunicipalityFilter(municipalities, dagi.writers[DAGI.entities[0].name].rows())
        if municipalities
        else None
    )


def _cursor(store: Store) -> Cursor:
    return msgspec.convert(log.cursor(store, NAME) or {}, Cursor)


def _pinned(settings: DatafordelerSettings) -> str | None:
    return None if settings.model is None else str(settings.model).lstrip("vV")


class _Run:
    """One sync. It plans anew after each batch, and around each file that proves unusable."""

    def __init__(
        self,
        service: FileService,
        settings: DatafordelerSettings,
        store: Store,
        options: SyncOptions,
        progress: Progress,
        shown: Mapping[str, holds.Hold],
    ) -> None:
        self._shown = shown
        self._service = service
        self._pinned = _pinned(settings)
        self._municipalities = settings.municipalities
        self._store = store
        self._options = options
        self._progress = progress
        self._downloads = Downloads(Path(f"{store.path}-downloads"), service)
        self._dar_files = service.listing(DAR)
        self._dagi_files: list[File] | None = None
        try:
            self._dagi_files = service.listing(DAGI)
        except SourceError as error:
            _without_dagi(error)
        self._unusable: set[File] = set()
        self._obstacle: SourceError | None = None
        """Why DAR is not as far as the listing goes, unless another way is found."""
        self._refusal: Held | None = None
        """What this sync has been the first to hold back."""

    def catch_up(self, reconcile: bool) -> int:
        events, cursor = 0, _cursor(self._store)
        if self._options.to:
            latest = self._dar().latest(cursor.dar)
            check_target(self._options.to, cursor.version, max(latest, cursor.version))
        held = holds.read(self._store, NAME)
        # A reconcile that is held stays due, and need not read DAGI again each time.
        reconcile_dagi = (reconcile and "total" not in held) or DAGI.name in held
        reconcile = reconcile or "total" in held
        while True:
            cursor = _cursor(self._store)
            dagi = list(self._dagi_steps(cursor.dagi, reconcile_dagi))
            # A first load of everything takes DAGI along, and is published as one batch.
            is_dagi_first = dagi and (cursor.dar or self._municipalities)
            dar = None if is_dagi_first else self._dar_step(cursor, reconcile)
            if not (dar or dagi):
                break
            try:
                apply_step = self._apply_total if dar and dar.total else self._apply
                events += apply_step(cursor, dar, dagi)
            except Unusable as error:
                self._avoid(error)
            except Held as error:
                self._hold_back(error, dar, cursor)
            else:
                reconcile_dagi = False
                if dar:
                    reconcile, self._obstacle = reconcile and not dar.total, None
        if failure := self._obstacle or self._refusal:
            raise failure
        self._downloads.keep_only([])
        if self._options.to and cursor.version != self._options.to:
            raise BadVersion(f"the listed files lead to generation {cursor.version} and no further")
        return events

    def _dar(self) -> Catalogue:
        return Catalogue(DAR, self._dar_files, self._unusable, self._pinned)

    def _dar_step(self, cursor: Cursor, reconcile: bool) -> Step | None:
        catalogue, options = self._dar(), self._options
        is_resized = self._is_resized(cursor)
        now = None if options.to or options.reconcile else datetime.now(UTC)
        try:
            step = catalogue.next_step(cursor.dar, options.to, now)
        except SourceError as error:
            raise self._obstacle or error from None
        # Comparing with an older total is no way round a bad delta, or something that is held.
        lacks_total = isinstance(self._obstacle, Unusable) and self._obstacle.file.is_total
        if step or not cursor.dar or self._refusal or (self._obstacle and not lacks_total):
            return step
        step = catalogue.reconciliation(cursor.dar, cursor.gaps)
        if step is None and not lacks_total and (is_resized or (reconcile and options.reconcile)):
            raise SourceError(f"no listed total and deltas lead to generation {cursor.version}")
        if not (step and step.total):
            return None
        fills_gap = step.gaps_after(()) != cursor.gaps
        completes = cursor.incomplete and step.total.position.generation >= cursor.incomplete
        return step if reconcile or is_resized or fills_gap or completes else None

    def _is_resized(self, cursor: Cursor) -> bool:
        """Whether the configuration asks for other municipalities than the file has."""
        if not self._municipalities:
            return bool(cursor.municipalities)
        known = list(
            live_rows(self._store, DAGI.entities[0].table.name, (ID, "kommunekode", "navn"))
        )
        return MunicipalityFilter(self._municipalities, known).codes != cursor.municipalities

    def _dagi_steps(self, position: Position | None, reconcile: bool) -> Iterator[Step]:
        """The steps that bring DAGI up to date. Trouble gives a warning, and DAR goes on."""
        if self._dagi_files is None:
            return
        catalogue = Catalogue(DAGI, self._dagi_files, self._unusable)
        try:
            while step := catalogue.next_step(position, None):
                yield step
                position, reconcile = step.position, reconcile and not step.total
        except SourceError as error:
            _without_dagi(error)
            self._dagi_files = position = None
        if reconcile and position and (step := catalogue.reconciliation(position)):
            yield step

    def _apply(
        self, cursor: Cursor, dar: Step | None, dagi: list[Step], backfill: Backfill | None = None
    ) -> int:
        """Download the steps' files, and publish them as one batch unless it is held."""
        kind = DAGI.name if not dar else "total" if dar.total else "delta"
        judged = _identity(_suspects(dar, dagi))
        held = holds.read(self._store, NAME).get(kind)
        was_shown = not self._shown or (
            kind in self._shown and self._shown[kind].input in ("", judged)
        )
        is_forced = self._options.force and was_shown
        if held and held.input == judged and not (is_forced or self._options.reconcile):
            raise Held(held.cause)
        files = [file for step in filter(None, (*dagi, dar)) for file in step.files]
        self._downloads.fetch(files, first_load=not (cursor.dar or self._municipalities))
        now = datetime.now(UTC)
        try:
            with open_batch(self._store, NAME, self._progress) as batch:
                objects = Objects(self._store, batch, DAGI, now)
                for step in dagi:
                    apply(step, objects, self._downloads, self._store, self._progress)
                moved = _moved(cursor, dar, dagi, now)
                if dar:
                    # Another area can only come from a total.
                    area = _area(
                        self._municipalities if dar.total else cursor.municipalities, objects
                    )
                    objects = Objects(self._store, batch, DAR, now, area, backfill)
                    apply(dar, objects, self._downloads, self._store, self._progress)
                    moved = replace(moved, municipalities=area.codes if area else ())
                    if backfill and backfill.postponed:
                        moved = replace(moved, backfilling=True)
                    if dar.total or objects.is_incomplete:
                        moved = replace(moved, incomplete=None if dar.total else moved.version)
                judge = None if is_forced else self._guard(cursor, moved)
                events = batch.publish(msgspec.to_builtins(moved), judge)
        except TooMuchLost as loss:
            number = (dar or dagi[-1]).generations[0].position.generation
            what = f"the DAR {kind}" if dar else "DAGI's file"
            hint = self._clock_hint(cursor, now)
            refusal = Held.of(f"{what} of generation {number}", loss, hint)
            # Once the clock is right, the same files deserve another try.
            holds.record(self._store, NAME, kind, holds.Hold("" if hint else judged, str(refusal)))
            self._refusal = refusal
            raise refusal from None
        holds.clear(self._store, NAME, kind, *(["delta"] if dar else []))
        if dar and dar.total:
            self._refusal = None
        return events

    def _apply_total(self, cursor: Cursor, dar: Step | None, dagi: list[Step]) -> int:
        """Like `_apply`, and then log the earlier periods that were left for afterwards."""
        with closing(Backfill(self._store.path.parent)) as backfill:
            events = self._apply(cursor, dar, dagi, backfill)
            if (cursor := _cursor(self._store)).backfilling:
                backfill.publish(self._store, NAME, cursor.version, self._progress)
                with open_batch(self._store, NAME) as batch:
                    batch.publish(msgspec.to_builtins(replace(cursor, backfilling=False)))
        return events + backfill.postponed

    def _guard(self, cursor: Cursor, moved: Cursor) -> LossGuard:
        before, after = (position and position.model for position in (cursor.dar, moved.dar))
        is_repinned = before != after and (self._pinned or not before)
        if is_repinned or moved.municipalities != cursor.municipalities:
            return guard.of_new_settings(self._store, moved.municipalities, is_first=not before)
        return guard.of_files

    def _clock_hint(self, cursor: Cursor, now: datetime) -> str:
        lead = self._service.http.clock_lead
        if abs(lead) < WRONG_CLOCK and now > (cursor.clock or now) - WRONG_CLOCK:
            return ""
        return f"The likely cause is this machine's clock, which says {now:%Y-%m-%d %H:%M} UTC"

    def _avoid(self, error: Unusable) -> None:
        """Leave an unusable file out of the next plans."""
        is_dar = error.file in self._dar_files
        # Passing over a total that may mend could leave us with older data, or an older model.
        if is_dar and error.may_mend and error.file.is_total:
            raise error
        daemon_log.warning("%s", error)
        self._unusable.add(error.file)
        self._obstacle = error if is_dar else self._obstacle

    def _hold_back(self, error: Held, dar: Step | None, cursor: Cursor) -> None:
        """Leave the files of a held step out of the next plans."""
        if not dar:
            self._dagi_files = None
        elif dar.total:
            # Its other kinds have the same rows, and an older total does not clear it.
            held = dar.total.position
            of_model = (f for f in self._dar_files if f.is_total and str(f.version) == held.model)
            self._unusable.update(f for f in of_model if f.generation_number <= held.generation)
        else:
            self._unusable.update(dar.files)
        if dar and dar.position != cursor.dar and not (dar.total and self._obstacle):
            self._obstacle = error
        if error not in (self._obstacle, self._refusal):
            daemon_log.warning("%s", error)


def _suspects(dar: Step | None, dagi: list[Step]) -> list[File]:
    """The files that a hold is about. The deltas over a total have been found sound before."""
    return [
        file for step in ([dar] if dar else dagi) for file in step.generations[0].files.values()
    ]


def _identity(files: list[File]) -> str:
    return hashlib.sha256(msgspec.json.encode(sorted(map(msgspec.json.encode, files)))).hexdigest()


def _moved(cursor: Cursor, dar: Step | None, dagi: list[Step], now: datetime) -> Cursor:
    cursor = replace(cursor, dagi=dagi[-1].position if dagi else cursor.dagi)
    if not dar:
        return cursor
    version = dar.position.generation
    return replace(
        cursor,
        version=version,
        advanced_at=min(now, cursor.advanced_at or now) if version == cursor.version else now,
        reconciled_at=now if dar.total else cursor.reconciled_at,
        clock=now if dar.total else max(now, cursor.clock or now),
        dar=dar.position,
        gaps=dar.gaps_after(cursor.gaps),
    )


def _without_dagi(error: SourceError) -> None:
    daemon_log.warning("%s; municipality codes may be missing or old", error)
