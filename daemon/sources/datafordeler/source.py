"""Syncing from Datafordeleren: each register in turn, and the rows that the clock brings."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import msgspec
from msgspec.structs import replace

from daemon.common.config import DatafordelerSettings
from daemon.sources.base import Finding, Held, SourceError, SyncOptions, SyncResult
from daemon.sources.datafordeler import guard
from daemon.sources.datafordeler.check import check
from daemon.sources.datafordeler.cursor import NAME, Cursor, hold_kind, read_cursor
from daemon.sources.datafordeler.dar_sync import DarSync, pinned_model
from daemon.sources.datafordeler.entity_sync import EntitySync
from daemon.sources.datafordeler.loader import Objects
from daemon.sources.datafordeler.model import DAR, ID, REGISTERS, Register, chosen
from daemon.sources.datafordeler.plan import Catalogue
from daemon.sources.datafordeler.run import Run, area_of
from daemon.sources.datafordeler.service import FileService
from daemon.sources.progress import Tracker
from store.errors import TooMuchLost
from store.projection.derived import Store
from store.projection.projector import keys_up_to
from store.state import holds
from store.tables import Row
from store.times import stamp
from store.write.batch import open_batch

CLOCK_TOLERANCE = timedelta(minutes=1)
_CLOCK = "clock"  # the kind of hold for rows that come into force


class DatafordelerSource:
    """The `Source` for Datafordeleren's file service."""

    name = NAME

    def __init__(self, settings: DatafordelerSettings, zone: tzinfo, stop: threading.Event) -> None:
        self.settings = settings
        self._zone = zone
        self._stop = stop

    def latest(self) -> int:
        files = FileService(self.settings, self._stop).listing(DAR)
        catalogue = Catalogue(DAR, files, pinned=pinned_model(self.settings))
        if generation := catalogue.latest():
            return generation
        raise catalogue.nothing_to_load()

    def check(self, database: Path) -> Iterator[Finding]:
        service, registers = FileService(self.settings, self._stop), chosen(self.settings.registers)
        return check(service, registers, pinned_model(self.settings), database)

    def sync(self, store: Store, options: SyncOptions, progress: Tracker) -> SyncResult:
        # --force accepts what the user has been shown, and nothing that waits behind it.
        shown = holds.read(store, NAME)
        events = let_time_pass(
            store, retry=True, force=options.force and _CLOCK in (shown or [_CLOCK])
        )
        service = FileService(self.settings, self._stop)
        run = Run(service, self.settings, self._zone, store, options, progress, shown)
        try:
            events += self._sync_registers(run)
            if _CLOCK in holds.read(store, NAME):  # the new files may have mended it
                events += let_time_pass(store, retry=True)
            if _CLOCK in holds.read(store, NAME):
                raise Held
        except Held:
            raise Held("; ".join(hold.cause for hold in holds.read(store, NAME).values())) from None
        return SyncResult(f"generation {read_cursor(store).version}", events)

    def _sync_registers(self, run: Run) -> int:
        """Sync each register, whatever became of the others. Then raise DAR's failure or a hold."""
        dar = DarSync(run)  # its listing comes first, and shows whether the service answers at all
        registers, events = chosen(self.settings.registers), 0
        in_use = {hold_kind(r.name, entity.name) for r in registers for entity in r.entities}
        of_others = (kind for kind in run.shown if kind.split()[0] in REGISTERS)
        holds.clear(run.store, NAME, *{*of_others} - in_use)  # their register is turned off
        if not (cursor := read_cursor(run.store)).dar:
            dar.announce()
            # Replicas' entrances name their parcels, and would all change if those came later.
            registers.sort(key=lambda register: register.name not in ("DAGI", "MAT"))
        failures: dict[Register, SourceError] = {}
        for turn, register in enumerate(registers, 1):
            later = (r.name for r in registers[turn:] if r is not DAR)
            run.progress.later = [name for name in later if name not in cursor.registers]
            try:
                if register is DAR:
                    is_due = self._reconcile_is_due(read_cursor(run.store))
                    events += dar.catch_up(run.options.reconcile or is_due)
                else:
                    events += EntitySync(run, register).catch_up()
            except SourceError as error:
                failures[register] = error
            run.progress.give_up(*(entity.table.name for entity in register.entities))
        if failures:
            raise failures.get(DAR) or Held()
        return events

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
    due = {r: keys_up_to(store, r.pending, "due", stamp(now)) for r in REGISTERS.values()}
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
        cursor = read_cursor(store)
        moved = replace(cursor, clock=max(now, cursor.clock or now))
        for register, keys in due.items():
            declared = [entity for entity in register.entities if batch.declared(entity.table.name)]
            if not (keys and declared):
                continue
            register = register if register is DAR else register.only(*declared)
            area = area_of(register, cursor.area_of(register), batch)
            objects = Objects(store, batch, register, now, area)
            for entity in register.entities:
                changes = [(key[ID], ()) for key in keys if key["entity"] == entity.name]
                objects.merge(entity, changes, cursor.generation_of(register, entity))
            moved = replace(moved, incomplete=cursor.version) if objects.is_incomplete else moved
        return batch.publish(msgspec.to_builtins(moved), None if force else guard.of_files)
