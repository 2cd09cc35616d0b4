"""From files in the inbox to pending documents: list, read, commit, and only then move."""

import time
from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import Path

from daemon.config import InboxSettings
from daemon.inbox import listing
from daemon.inbox.bills import Row
from daemon.inbox.ledger import Ledger, open_ledger
from daemon.inbox.readiness import Readiness, Ready
from daemon.inbox.shelves import Shelves
from daemon.inbox.tables import DOCUMENTS, OWNER
from daemon.inbox.watcher import Hint
from parsers.reading import continues
from store import contents, lookup
from store.database import Store
from store.times import stamp

ROUND_FILES = 200
ROUND_BYTES = 16 << 20
# For this long after a file failed, its writer may still be finishing it.
LATE_FINISH = timedelta(days=1)


class Intake:
    def __init__(self, store: Store, settings: InboxSettings, hints: dict[str, Hint]) -> None:
        self.faults: list[OSError] = []
        """What the last scan, and the work since, could not read or move."""
        self._store = store
        self._settings = settings
        self._shelves = Shelves(settings)
        settle = settings.settle.total_seconds()
        self._readiness = Readiness(settings.path, settle, hints, self._rejoin)
        self._backlog: deque[Path] = deque()
        self._failed: dict[str, list[Row]] = {}
        self._failed_checked = float("-inf")

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def is_waiting(self) -> bool:
        return bool(self._readiness.waiting)

    def scan(self) -> None:
        self.faults = []
        if time.monotonic() - self._failed_checked >= self._settings.rescan.total_seconds():
            self._check_failed()
        self._backlog = deque(listing.files(self._settings.path, self.faults))
        self._readiness.keep_only(set(self._backlog))

    def take(self) -> list[Row]:
        """Take in one round of files, and return their documents."""
        if not (ready := self._next_round()):
            return []
        with self._store.locks.hold(OWNER, wait=True):
            with open_ledger(self._store) as ledger:
                taken = [(file, *self._arrive(ledger, file)) for file in ready]
            for file, document, superseded in taken:
                try:
                    self._shelves.take(file, document)
                    for former in document, *superseded:
                        self._shelves.arrange(document, former)
                except OSError as error:
                    self.faults.append(error)
            self._shelves.tidy()
        return [document for _, document, _ in taken]

    def note(self, document: Row) -> None:
        """Remember a failure, which a longer version of the same file would supersede."""
        if document["status"] == "failed":
            self._failed.setdefault(document["file_name"], []).append(document)

    def _next_round(self) -> list[Ready]:
        if not self._backlog:
            self._backlog.extend(self._readiness.due())
        ready: list[Ready] = []
        size = 0
        while self._backlog and len(ready) < ROUND_FILES and size < ROUND_BYTES:
            try:
                if file := self._readiness.examine(self._backlog.popleft()):
                    ready.append(file)
                    size += len(file.arrival.content or b"")
            except FileNotFoundError:
                pass
            except OSError as error:
                self.faults.append(error)
        return ready

    def _arrive(self, ledger: Ledger, file: Ready) -> tuple[Row, list[Row]]:
        arrival = file.arrival
        if file.path.parent.name == listing.LEAVING and (known := ledger.get(arrival.id)):
            return known, []  # a crash interrupted its move
        superseded = [
            former
            for former, start in self._failed_starts(arrival.file_name)
            # Some copy programs fill the file with zeros first.
            if former["id"] != arrival.id
            and (arrival.content or b"").startswith(start.rstrip(b"\0"))
            if (current := ledger.get(former["id"])) and current["status"] == "failed"
        ]
        for former in superseded:
            ledger.remove(former["id"])
        return ledger.arrive(arrival), superseded

    def _rejoin(self, name: str, content: bytes) -> bytes:
        """A writer that reopens its file to append, after it was moved, leaves only the end."""
        for _, start in self._failed_starts(name):
            if continues(start, content, name):
                return start + content
        return content

    def _failed_starts(self, name: str) -> list[tuple[Row, bytes]]:
        stored = ((row, contents.get(self._store, row["id"])) for row in self._failed.get(name, ()))
        return [(row, content) for row, content in stored if content is not None]

    def _check_failed(self) -> None:
        self._failed_checked, self._failed = time.monotonic(), {}
        recently = stamp(datetime.now(UTC) - LATE_FINISH)
        for document in lookup.rows(self._store, DOCUMENTS, "arrival", status="failed"):
            self.note(document)
            try:
                if document["received_at"] > recently and contents.has(self._store, document["id"]):
                    self._shelves.return_if_grown(document)
            except OSError as error:
                self.faults.append(error)
