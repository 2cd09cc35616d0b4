"""From files in the inbox to pending documents: list, read, commit, and only then move."""

from collections import deque
from dataclasses import replace
from pathlib import Path

from daemon.config import InboxSettings
from daemon.inbox import listing
from daemon.inbox.archive import Archive
from daemon.inbox.ledger import Documents, open_documents
from daemon.inbox.readiness import Readiness, Ready
from daemon.inbox.tables import DOCUMENTS, OWNER
from daemon.inbox.unfinished import Unfinished
from daemon.inbox.watcher import Hint
from store import lookup
from store.database import Store
from store.tables import Row

ROUND_FILES = 200
ROUND_BYTES = 16 << 20


class Intake:
    def __init__(self, store: Store, settings: InboxSettings, hints: dict[str, Hint]) -> None:
        self.faults: list[OSError] = []
        """What the last scan, and the work since, could not read or move."""
        self._store = store
        self._settings = settings
        self._archive = Archive(settings)
        self.unfinished = Unfinished(store, self._archive, settings.rescan.total_seconds())
        settle = settings.settle.total_seconds()
        self._readiness = Readiness(settings.path, settle, hints, self.unfinished.rejoin)
        self._backlog: deque[Path] = deque()
        self._unmoved: dict[Path, tuple[Ready, str]] = {}
        """Files that are in the database but could not be moved, with their documents' ids."""

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def is_waiting(self) -> bool:
        return bool(self._readiness.waiting)

    def scan(self) -> None:
        self.faults = []
        self.unfinished.return_grown_files(self.faults)
        self._move_again()
        found = listing.files(self._settings.path, self.faults)
        self._backlog = deque(path for path in found if path not in self._unmoved)
        self._readiness.keep_only(set(self._backlog))

    def take(self) -> list[Row]:
        """Take in one round of files, and return their documents."""
        if not (ready := self._next_round()):
            return []
        with self._store.locks.hold(OWNER, wait=True):
            with open_documents(self._store) as ledger:
                taken = [(file, *self._arrive(ledger, file)) for file in ready]
            for file, document, superseded in taken:
                self._move(file, document, superseded)
            self._archive.tidy()
        return [document for _, document, _ in taken]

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

    def _arrive(self, ledger: Documents, file: Ready) -> tuple[Row, list[Row]]:
        if file.path.parent.name == listing.LEAVING and (known := ledger.get(file.arrival.id)):
            return known, []  # a crash interrupted its move
        superseded = self.unfinished.superseded_by(file.arrival, ledger)
        for former in superseded:
            ledger.remove(former["id"])
        return ledger.arrive(file.arrival), superseded

    def _move(self, file: Ready, document: Row, superseded: list[Row]) -> None:
        try:
            self._archive.take(file, document)
            for former in document, *superseded:
                self._archive.arrange(document, former)
        except OSError as error:
            self.faults.append(error)
            without_bytes = replace(file, arrival=replace(file.arrival, content=None))
            self._unmoved[file.path] = without_bytes, document["id"]

    def _move_again(self) -> None:
        unmoved, self._unmoved = self._unmoved, {}
        for file, id_ in unmoved.values():
            with self._store.locks.hold(OWNER, wait=True):
                for document in lookup.rows(self._store, DOCUMENTS, "id", id=id_):
                    self._move(file, document, [])
        self._archive.tidy()
