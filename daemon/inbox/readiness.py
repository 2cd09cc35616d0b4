"""Deciding when a file in the inbox is finished, and reading it."""

import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from daemon.inbox.ledger import Arrival
from daemon.inbox.listing import LEAVING, Signature
from daemon.inbox.watcher import Hint
from parsers.errors import Incomplete
from parsers.limits import MAX_BYTES
from parsers.reading import check_complete, has_end_marker
from store.times import stamp

# A file that appears may be about to be written, and news of a write can lag by half a second.
_PATIENCE_BY_HINT = {"renamed": 0.0, "appeared": 0.6}


@dataclass(frozen=True)
class Ready:
    path: Path
    signature: Signature
    arrival: Arrival


@dataclass
class _Waiting:
    signature: Signature
    since: float
    incomplete: bool


class Readiness:
    def __init__(
        self,
        inbox: Path,
        settle: float,
        hints: dict[str, Hint],
        rejoin: Callable[[str, bytes], bytes],
    ) -> None:
        self._inbox = inbox
        self._settle = settle
        self._hints = hints
        self._rejoin = rejoin
        self._waiting: dict[Path, _Waiting] = {}

    @property
    def waiting(self) -> list[Path]:
        return list(self._waiting)

    def keep_only(self, present: Collection[Path]) -> None:
        self._waiting = {path: w for path, w in self._waiting.items() if path in present}

    def due(self) -> list[Path]:
        return [path for path, waiting in self._waiting.items() if self._is_due(path, waiting)]

    def examine(self, path: Path) -> Ready | None:
        """None while the file may still be growing."""
        waiting = self._waiting.pop(path, None)
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with os.fdopen(descriptor, "rb") as file:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return None
            signature, name = Signature.of(status), self._name(path)
            dropped_at = stamp(datetime.fromtimestamp(status.st_ctime, UTC))
            if status.st_size > MAX_BYTES:
                refusal = f"over the limit of {MAX_BYTES:,} bytes in a file"
                return Ready(
                    path, signature, Arrival(name, dropped_at, status.st_size, None, refusal)
                )
            if waiting and waiting.signature != signature:
                waiting = None
            if waiting and not self._is_due(path, waiting):
                self._waiting[path] = waiting
                return None
            content = self._rejoin(name, file.read(status.st_size))

        cut_short = None
        try:
            check_complete(content, name)
        except Incomplete as error:
            cut_short = str(error)
        # Plain text has no end marker, so only time can tell.
        may_grow = (
            not has_end_marker(content, name) and time.time() - status.st_ctime < self._settle
        )
        if not waiting and (cut_short or may_grow):
            self._waiting[path] = _Waiting(signature, time.monotonic(), cut_short is not None)
            return None
        self._hints.pop(str(path), None)
        return Ready(path, signature, Arrival(name, dropped_at, len(content), content, cut_short))

    def _is_due(self, path: Path, waiting: _Waiting) -> bool:
        hint = None if waiting.incomplete else self._hints.get(str(path))
        patience = min(_PATIENCE_BY_HINT[hint], self._settle) if hint else self._settle
        return time.monotonic() - waiting.since >= patience

    def _name(self, path: Path) -> str:
        name = path.relative_to(self._inbox).as_posix().removeprefix(f"{LEAVING}/")
        return os.fsencode(name).decode(errors="replace")
