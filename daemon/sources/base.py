"""What a source is, and the rules that all sources share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from daemon.common.config import SourceSettings
from daemon.common.errors import Failure
from daemon.common.logs import counted
from daemon.sources.progress import Tracker
from store.errors import TooMuchLost
from store.projection.derived import Store


class SourceError(Failure):
    """The source failed, or sent something that cannot be trusted."""


class Gone(SourceError):
    """The service has closed for good, so asking again is pointless."""


class Held(SourceError):
    """Input that would lose too much. Nothing has changed, and `--force` accepts it."""

    @classmethod
    def of(cls, what: str, loss: TooMuchLost, hint: str = "") -> "Held":
        way_out = hint or "If that is right, accept it with `spejl sync --force`"
        return cls(f"{what} is held, since it would {loss}. {way_out}")


class BadVersion(Failure):
    """`--to` names a version that cannot be reached."""


@dataclass(frozen=True)
class SyncOptions:
    """The options of `spejl sync`. The daemon uses the defaults."""

    to: int | None = None
    reconcile: bool = False
    force: bool = False


@dataclass(frozen=True)
class SyncResult:
    """The version that a sync reached, and the number of events that it logged."""

    version: str
    events: int

    def __str__(self) -> str:
        count = counted(self.events, "event") if self.events else "no events"
        return f"at {self.version}, {count} logged"


class Finding(NamedTuple):
    """A line of what `spejl sync --check` reports."""

    text: str
    is_fault: bool = False


class Source(Protocol):
    """A service that the register is replicated from. Its name owns its streams in the log."""

    name: str

    @property
    def settings(self) -> SourceSettings: ...

    def latest(self) -> int:
        """The newest version that `sync` could reach."""

    def check(self, database: Path) -> Iterator[Finding]:
        """Try the service at little cost, and change nothing."""

    def sync(self, store: Store, options: SyncOptions, progress: Tracker) -> SyncResult: ...


def check_target(to: int | None, stored: int, latest: int) -> None:
    """Refuse a `--to` that lies before the stored version or after the source's latest."""
    if to and to > latest:
        raise BadVersion(f"the source's newest version is {latest}, so it has no {to}")
    if to and to < stored:
        raise BadVersion(f"the database is past {to}, at {stored}; `spejl as-of` shows the past")
