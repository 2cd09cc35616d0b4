"""What the registers share during one sync: the service, the area, and the rules for holding."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import msgspec

from daemon.common.config import DatafordelerSettings
from daemon.sources.base import Held, SyncOptions
from daemon.sources.datafordeler.area import Area, MunicipalityFilter, RuleFilter, codes_of
from daemon.sources.datafordeler.cursor import NAME, read_cursor
from daemon.sources.datafordeler.downloads import Downloads, size_of
from daemon.sources.datafordeler.model import DAR, Register
from daemon.sources.datafordeler.plan import Step
from daemon.sources.datafordeler.service import File, FileService
from daemon.sources.progress import DOWNLOADING, Tracker
from store.addresses.rows import ADDRESSES
from store.errors import TooMuchLost
from store.geodata.tables import MUNICIPALITIES
from store.projection.derived import Store
from store.projection.projector import live_rows
from store.state import holds
from store.tables import Row, Table
from store.write.batch import Batch

WRONG_CLOCK = timedelta(hours=1)
_JOINING = 0.8  # the time that building `addresses` takes, beside that of loading DAR's tables


class StillHeld(Held):
    """The same files were held by an earlier sync, and have not been read again."""


@dataclass(frozen=True)
class Run:
    """One sync's surroundings."""

    service: FileService
    settings: DatafordelerSettings
    zone: tzinfo
    store: Store
    options: SyncOptions
    progress: Tracker
    shown: Mapping[str, holds.Hold]
    """The holds that there were before it, which are what `--force` accepts."""

    def downloads(self, register: Register) -> Downloads:
        own = "" if register is DAR else register.name.lower()
        return Downloads(Path(f"{self.store.path}-downloads", own), self.service)

    def fetch(self, register: Register, steps: Mapping[str, Step], *, first_load: bool) -> None:
        """Download the files of each named entity's step, and report the bytes as they come."""
        tables = self.expect(register, steps)
        received: dict[File, int] = {}

        def report(file: File, count: int) -> None:
            received[file] = count
            table = tables[file]
            self.progress(
                table, DOWNLOADING, sum(n for f, n in received.items() if tables[f] == table)
            )

        self.downloads(register).fetch(list(tables), first_load=first_load, report=report)

    def expect(self, register: Register, steps: Mapping[str, Step]) -> dict[File, str]:
        """Announce the tables that these steps load in full. Returns each file's table."""
        tables: dict[File, str] = {}
        sizes: dict[str, int] = {}
        for entity in register.entities:
            if step := steps.get(entity.name):
                files = [g.files[entity.name] for g in step.generations if entity.name in g.files]
                tables |= dict.fromkeys(files, entity.table.name)
                sizes |= {entity.table.name: size_of(files)} if step.total else {}
        is_first = sizes and register is DAR and not read_cursor(self.store).dar
        derived = {ADDRESSES.name: int(sum(sizes.values()) * _JOINING)} if is_first else {}
        self.progress.expect(sizes, derived)
        return tables

    def area_codes(self) -> tuple[str, ...]:
        """The codes of the municipalities that the settings ask for, or none for all."""
        known = live_rows(self.store, MUNICIPALITIES.name, ("kommunekode", "navn"))
        return codes_of(self.settings.municipalities, list(known))

    @contextmanager
    def holding(self, kind: str, what: str, suspects: Iterable[File]) -> Iterator[bool]:
        """Record a hold and raise Held if the block loses too much. Yields whether it is forced."""
        names = msgspec.json.encode(sorted(map(msgspec.json.encode, suspects)))
        judged, shown = hashlib.sha256(names).hexdigest(), self.shown
        was_shown = not shown or (kind in shown and shown[kind].input in ("", judged))
        is_forced = self.options.force and was_shown
        held = holds.read(self.store, NAME).get(kind)
        if held and held.input == judged and not (is_forced or self.options.reconcile):
            raise StillHeld(held.cause)
        try:
            yield is_forced
        except TooMuchLost as loss:
            refusal = Held.of(what, loss, hint := self._clock_hint())
            # Once the clock is right, the same files deserve another try.
            holds.record(self.store, NAME, kind, holds.Hold("" if hint else judged, str(refusal)))
            raise refusal from None
        holds.clear(self.store, NAME, kind)

    def _clock_hint(self) -> str:
        now, lead = datetime.now(UTC), self.service.http.clock_lead
        if abs(lead) < WRONG_CLOCK and now > (read_cursor(self.store).clock or now) - WRONG_CLOCK:
            return ""
        return f"The likely cause is this machine's clock, which says {now:%Y-%m-%d %H:%M} UTC"


def area_of(register: Register, codes: Sequence[str], batch: Batch) -> Area | None:
    """What keeps a register to these municipalities, or None if it is kept whole."""

    def rows_of(table: Table) -> list[Row]:
        return batch.stream(batch.declared(table.name) or table).rows()

    if not codes:
        return None
    if register is DAR:
        return MunicipalityFilter(codes, rows_of(MUNICIPALITIES))
    return RuleFilter(register, codes, rows_of)
