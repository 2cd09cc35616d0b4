"""Syncing DAR: one batch for each generation, which has a file for every entity."""

from contextlib import closing, suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from daemon.common.config import DatafordelerSettings
from daemon.common.logs import log
from daemon.sources.base import BadVersion, Held, SourceError, check_target
from daemon.sources.datafordeler import guard
from daemon.sources.datafordeler.backfill import Backfill
from daemon.sources.datafordeler.cursor import NAME, Cursor, read_cursor
from daemon.sources.datafordeler.downloads import Unusable
from daemon.sources.datafordeler.loader import Objects, apply
from daemon.sources.datafordeler.model import DAR
from daemon.sources.datafordeler.plan import Catalogue, Step
from daemon.sources.datafordeler.run import Run, StillHeld, area_of
from daemon.sources.datafordeler.service import File
from store.geodata.tables import MUNICIPALITIES
from store.state import holds
from store.write.batch import LossGuard, open_batch


def pinned_model(settings: DatafordelerSettings) -> str | None:
    return None if settings.model is None else str(settings.model).lstrip("vV")


class DarSync:
    """One sync of DAR. It plans anew after each batch, and around each unusable file."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._store = run.store
        self._options = run.options
        self._pinned = pinned_model(run.settings)
        self._downloads = run.downloads(DAR)
        self._files = run.service.listing(DAR)
        self._unusable: set[File] = set()
        self._obstacle: SourceError | None = None
        """Why DAR is not as far as the listing goes, unless another way is found."""
        self._refusal: Held | None = None
        """What this sync has been the first to hold back."""
        if self._options.to:
            cursor = read_cursor(self._store)
            latest = self._catalogue().latest(cursor.dar)
            check_target(self._options.to, cursor.version, max(latest, cursor.version))

    def announce(self) -> None:
        """Count a first load among the tables to come, while other registers go before it."""
        with suppress(SourceError):  # `catch_up` tells of it
            if step := self._catalogue().first_step():
                self._run.expect(DAR, _each_entity(step))

    def catch_up(self, reconcile: bool) -> int:
        events, reconcile = 0, reconcile or "total" in holds.read(self._store, NAME)
        while step := self._next_step(cursor := read_cursor(self._store), reconcile):
            try:
                events += (self._apply_total if step.total else self._apply)(cursor, step)
            except Unusable as error:
                self._avoid(error)
            except Held as error:
                self._hold_back(error, step, cursor)
            else:
                reconcile, self._obstacle = reconcile and not step.total, None
        if failure := self._obstacle or self._refusal:
            raise failure
        self._downloads.keep_only([])
        if self._options.to and cursor.version != self._options.to:
            raise BadVersion(f"the listed files lead to generation {cursor.version} and no further")
        return events

    def _catalogue(self) -> Catalogue:
        return Catalogue(DAR, self._files, self._unusable, self._pinned)

    def _next_step(self, cursor: Cursor, reconcile: bool) -> Step | None:
        catalogue, options = self._catalogue(), self._options
        is_resized = self._run.area_codes() != cursor.municipalities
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

    def _apply(self, cursor: Cursor, step: Step, backfill: Backfill | None = None) -> int:
        """Download the step's files, and publish them as one batch unless it is held."""
        run, kind, first = self._run, "total" if step.total else "delta", step.generations[0]
        what = f"the DAR {kind} of generation {first.position.generation}"
        # Another area can only come from a total.
        codes = run.area_codes() if step.total else cursor.municipalities
        # The deltas over a total have been found sound before.
        with run.holding(kind, what, first.files.values()) as is_forced:
            self._downloads.keep_only(step.files)
            run.fetch(DAR, _each_entity(step), first_load=not (cursor.dar or codes))
            now = datetime.now(UTC)
            with open_batch(self._store, NAME, run.progress) as batch:
                if not batch.declared(MUNICIPALITIES.name):
                    batch.stream(MUNICIPALITIES)  # `addresses` joins it, even if it is empty
                area = area_of(DAR, codes, batch)
                objects = Objects(self._store, batch, DAR, now, area, backfill)
                steps = dict.fromkeys(objects.writers, step)
                apply(steps, objects, self._downloads, self._store, run.progress)
                moved = replace(_moved(cursor, step, now), municipalities=codes)
                if backfill and backfill.postponed:
                    moved = replace(moved, backfilling=True)
                if step.total or objects.is_incomplete:
                    moved = replace(moved, incomplete=None if step.total else moved.version)
                judge = None if is_forced else self._guard(cursor, moved)
                events = batch.publish(msgspec.to_builtins(moved), judge)
        holds.clear(self._store, NAME, "delta")
        if step.total:
            self._refusal = None
        return events

    def _apply_total(self, cursor: Cursor, step: Step) -> int:
        """Like `_apply`, and then log the earlier periods that were left for afterwards."""
        with closing(Backfill(self._store.path.parent)) as backfill:
            events = self._apply(cursor, step, backfill)
            if (cursor := read_cursor(self._store)).backfilling:
                backfill.publish(self._store, NAME, cursor.version, self._run.progress)
                with open_batch(self._store, NAME) as batch:
                    batch.publish(msgspec.to_builtins(replace(cursor, backfilling=False)))
        return events + backfill.postponed

    def _guard(self, cursor: Cursor, moved: Cursor) -> LossGuard:
        before, after = (position and position.model for position in (cursor.dar, moved.dar))
        is_repinned = before != after and (self._pinned or not before)
        if is_repinned or moved.municipalities != cursor.municipalities:
            return guard.of_new_settings(self._store, moved.municipalities, is_first=not before)
        return guard.of_files

    def _avoid(self, error: Unusable) -> None:
        """Leave an unusable file out of the next plans."""
        # Passing over a total that may mend could leave us with older data, or an older model.
        if error.may_mend and error.file.is_total:
            raise error
        log.warning("%s", error)
        self._unusable.add(error.file)
        self._obstacle = error

    def _hold_back(self, error: Held, step: Step, cursor: Cursor) -> None:
        """Leave the files of a held step out of the next plans."""
        if not isinstance(error, StillHeld):
            self._refusal = error
        if step.total:
            # Its other kinds have the same rows, and an older total does not clear it.
            held = step.total.position
            of_model = (f for f in self._files if f.is_total and str(f.version) == held.model)
            self._unusable.update(f for f in of_model if f.generation_number <= held.generation)
        else:
            self._unusable.update(step.files)
        if step.position != cursor.dar and not (step.total and self._obstacle):
            self._obstacle = error
        if error not in (self._obstacle, self._refusal):
            log.warning("%s", error)


def _each_entity(step: Step) -> dict[str, Step]:
    return {entity.name: step for entity in DAR.entities}


def _moved(cursor: Cursor, step: Step, now: datetime) -> Cursor:
    version = step.position.generation
    return replace(
        cursor,
        version=version,
        advanced_at=min(now, cursor.advanced_at or now) if version == cursor.version else now,
        reconciled_at=now if step.total else cursor.reconciled_at,
        clock=now if step.total else max(now, cursor.clock or now),
        dar=step.position,
        gaps=step.gaps_after(cursor.gaps),
    )
