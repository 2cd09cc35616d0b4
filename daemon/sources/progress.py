"""How far a sync has come, left in a file where other processes can read it.

The database would not do, since what a sync writes there is seen only when it commits.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from daemon.common.logs import counted
from daemon.common.timing import roughly
from store.extracts.chunks import Progress
from store.sqlite.connection import Database

# The stages of a download, in which a report's number is bytes: its size, and how many have come.
SIZED, DOWNLOADING = "sized", "downloading"
_WAITING = "waiting"
_QUIET_SECONDS = 0.5
# The pace of loading that is assumed at first. Each finished table corrects it.
_BYTES_PER_SECOND, _TRUSTED_SECONDS = 10e6, 20


class TableProgress(msgspec.Struct):
    """A table's latest stage, such as `reading` or `wrote`, and its rows and bytes so far."""

    table: str
    stage: str = _WAITING
    rows: int = 0
    bytes: int = 0
    size: int | None = None
    """The bytes to download, if the source tells."""

    @property
    def is_done(self) -> bool:
        return not self.stage.endswith("ing")

    @property
    def amount(self) -> str:
        """Its rows, or else its bytes, in words."""
        if self.rows or self.is_done:
            return counted(self.rows, "row")
        return _downloaded(self.bytes, self.size) if self.bytes or self.size else ""


class Load(msgspec.Struct):
    """A running sync: each table, and a line about the whole if it loads tables in full."""

    tables: list[TableProgress] = []
    summary: str | None = None
    ends_at: datetime | None = None


class Tracker:
    """A `Progress` that works out the time left, saves it all for `read`, and passes it on."""

    def __init__(self, file: Path, progress: Progress) -> None:
        self.later: list[str] = []
        """Registers that will be loaded afterwards, and whose sizes are not known yet."""
        self._file, self._progress = file, progress
        self._tables: dict[str, TableProgress] = {}
        self._work: dict[str, int] = {}
        """The tables that are loaded in full, each with its work in bytes."""
        self._reported_at, self._saved_at = time.monotonic(), 0.0
        self._loading = self._loading_done = 0.0
        """Seconds spent loading: in all, and until the last table was finished."""
        self._began: dict[str, tuple[float, int]] = {}
        """The time and the bytes of each download's first report."""
        self._seconds_per_byte = 0.0
        self._saved_stages: set[tuple[str, str]] = set()

    def expect(self, sizes: Mapping[str, int | None], derived: Mapping[str, int] = {}) -> None:
        """Note the tables to come: the bytes of each download, and the work of each derived one."""
        self._tables |= {name: TableProgress(name, size=size) for name, size in sizes.items()}
        self._tables |= {name: TableProgress(name, size=0) for name in derived}
        self._work |= {name: size or 0 for name, size in sizes.items()} | dict(derived)
        self._reported_at, self._began = time.monotonic(), {}
        self._save()

    def give_up(self, *tables: str) -> None:
        """Expect those of these tables that are unfinished no longer."""
        for name in self._work.keys() & tables:
            if not self._tables[name].is_done:
                del self._work[name], self._tables[name]

    def __call__(self, table: str, stage: str, number: int) -> None:
        now, each = time.monotonic(), self._tables.setdefault(table, TableProgress(table))
        spent, self._reported_at = now - self._reported_at, now
        if stage == SIZED:
            each.size = number
        elif stage == DOWNLOADING:
            if number <= each.bytes or table not in self._began:  # it is new, or has begun again
                self._began[table] = now, number
            elif now - (began := self._began[table])[0] > _QUIET_SECONDS:
                self._seconds_per_byte = (now - began[0]) / (number - began[1])
            each.bytes = number
            each.stage = _WAITING if number == each.size else DOWNLOADING
        else:
            self._loading += spent
            each.stage, each.rows = stage, number
            if each.is_done:
                self._loading_done = self._loading
        # Downloading, reading and writing take turns all the time, which is not worth a save.
        is_news = (table, each.stage) not in self._saved_stages
        self._saved_stages.add((table, each.stage))
        if is_news or each.is_done or now - self._saved_at > _QUIET_SECONDS:
            self._save()
        if stage not in (SIZED, DOWNLOADING):
            self._progress(table, stage, number)

    def finish(self) -> None:
        """Close the line about the whole."""
        if done := [each for name in self._work if (each := self._tables[name]).is_done]:
            fetched = _downloaded(sum(each.bytes for each in done), None)
            self._progress("", f"{fetched} downloaded, {counted(len(done), 'table')} done", 1)

    def _save(self) -> None:
        self._saved_at, load = time.monotonic(), Load(list(self._tables.values()))
        if planned := [self._tables[name] for name in self._work]:
            left = self._time_left(planned)
            load.summary = self._summary(planned, left)
            load.ends_at = datetime.now(UTC) + left if left else None
            self._progress("", load.summary, 0)
        with suppress(OSError):  # the sync matters more than news of it
            draft = self._file.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(load))
            draft.replace(self._file)

    def _time_left(self, planned: list[TableProgress]) -> timedelta | None:
        to_fetch = sum(max((each.size or 0) - each.bytes, 0) for each in planned)
        if to_fetch and not self._seconds_per_byte:
            return None
        seconds = {each.table: self._work[each.table] / _BYTES_PER_SECOND for each in planned}
        done = sum(seconds.pop(each.table) for each in planned if each.is_done)
        pace = (self._loading_done + _TRUSTED_SECONDS) / (done + _TRUSTED_SECONDS)
        # A table that takes longer than was thought takes no time from those after it.
        begun = sum(seconds.get(each.table, 0) for each in planned if each.stage != _WAITING)
        left = pace * sum(seconds.values()) - min(self._loading - self._loading_done, pace * begun)
        left += to_fetch * self._seconds_per_byte
        return timedelta(seconds=math.ceil(left)) if left > 0 else None

    def _summary(self, planned: list[TableProgress], left: timedelta | None) -> str:
        is_sized = all(each.size is not None for each in planned)
        size = sum(each.size or 0 for each in planned) if is_sized else None
        parts = [
            f"{_downloaded(sum(each.bytes for each in planned), size)} downloaded",
            f"{sum(each.is_done for each in planned)} of {counted(len(planned), 'table')} done",
        ]
        if left:
            parts.append(f"{'about' if is_sized else 'at least'} {roughly(left)} left")
        elif any(each.size is None and not each.is_done for each in planned):
            parts.append("time left unknown, as the source states no size")
        return ", ".join([*parts, *(f"then {name}" for name in self.later)])


def _downloaded(count: int, size: int | None) -> str:
    """Such as "1.5 MB", or "1.5 of 12.0 MB"."""
    units = (1e9, "GB"), (1e6, "MB")
    unit, name = next((each for each in units if (size or count) >= each[0]), (1e3, "kB"))
    return " of ".join(f"{n / unit:.1f}" for n in ([count, size] if size else [count])) + f" {name}"


@contextmanager
def published(store: Database, source: str, progress: Progress) -> Iterator[Tracker]:
    """Yield a tracker for a sync. The caller must hold the source's lock."""
    file = _file(store, source)
    file.unlink(missing_ok=True)  # a sync that was killed has left it
    try:
        yield (tracker := Tracker(file, progress))
        tracker.finish()
    finally:
        file.unlink(missing_ok=True)


def read(store: Database, source: str) -> Load:
    """How far a sync has come. The caller must know that one is running."""
    try:
        return msgspec.json.decode(_file(store, source).read_bytes(), type=Load)
    except (OSError, msgspec.DecodeError):
        return Load()


def _file(store: Database, source: str) -> Path:
    return Path(f"{store.path}-locks", f".progress of {source}.json")
