"""Deciding when a file in the inbox is finished, and reading it."""

import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from daemon.inbox.listing import LEAVING, Signature
from daemon.inbox.watcher import Hint
from parsers.document import MAX_BYTES
from parsers.errors import Incomplete
from parsers.formats.detect import check_complete, has_end_marker
from parsers.formats.mail_names import digest_in
from store.bills.documents import Arrival
from store.times import stamp

# A file that appears may be about to be written, and news of a write can lag by half a second.
_PATIENCE_BY_HINT = {"renamed": 0.0, "appeared": 0.6}
_PATIENCE_IF_TOO_LARGE = 2


@dataclass(frozen=True)
class Ready:
    path: Path
    signature: Signature
    arrival: Arrival


@dataclass
class _Waiting:
    signature: Signature
    since: float
    patience: float
    heeds_hints: bool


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
            if waiting and waiting.signature != signature:
                waiting = None
            if waiting and not self._is_due(path, waiting):
                self._waiting[path] = waiting
                return None
            content = None
            if status.st_size <= MAX_BYTES:
                content = self._rejoin(name, file.read(status.st_size))

        refusal, patience = self._judge(name, content, time.time() - status.st_ctime)
        if patience and not waiting:
            heeds_hints = content is None or refusal is None
            self._waiting[path] = _Waiting(signature, time.monotonic(), patience, heeds_hints)
            return None
        self._hints.pop(str(path), None)
        size = status.st_size if content is None else len(content)
        return Ready(path, signature, Arrival(name, dropped_at, size, content, refusal))

    def _judge(self, name: str, content: bytes | None, age: float) -> tuple[str | None, float]:
        """Why the file is not worth parsing, if so, and how long it must first stay unchanged."""
        if content is None:
            return f"over the limit of {MAX_BYTES:,} bytes in a file", _PATIENCE_IF_TOO_LARGE
        try:
            check_complete(content, name)
        except Incomplete as error:
            return str(error), self._settle
        # Plain text has no end marker, so only time can tell.
        is_whole = has_end_marker(content, name) or digest_in(name) or age > self._settle
        return None, 0 if is_whole else self._settle

    def _is_due(self, path: Path, waiting: _Waiting) -> bool:
        hint = self._hints.get(str(path)) if waiting.heeds_hints else None
        patience = min(_PATIENCE_BY_HINT[hint], waiting.patience) if hint else waiting.patience
        return time.monotonic() - waiting.since >= patience

    def _name(self, path: Path) -> str:
        name = str(path).removeprefix(f"{self._inbox}/").removeprefix(f"{LEAVING}/")
        return os.fsencode(name).decode(errors="replace")
