"""From files in the inbox to pending documents: list, read, commit, and only then move."""

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from daemon.common.config import Config
from daemon.common.logs import log
from daemon.inbox import decision_files, listing
from daemon.inbox.archive import REASON, Archive, folder_id
from daemon.inbox.readiness import Readiness, Ready
from daemon.inbox.unfinished import Unfinished, hand_over
from daemon.inbox.watcher import Hint
from store.bills import queries
from store.bills.documents import Documents, contents, open_documents
from store.bills.tables import OWNER
from store.projection.derived import Store
from store.tables import Row

ROUND_FILES = 200
ROUND_BYTES = 16 << 20
_DROPPED_DECISION = (
    "a decision is not taken from the inbox; to restore it, put it in archive/decisions"
)


@dataclass(frozen=True)
class _Taken:
    file: Ready
    document: Row | None
    """None for a restored copy that is only deleted: a decision, or a document that is gone."""
    is_copy: bool = False
    """It is no new drop, and the archive may have it already."""


class Intake:
    """Finds the files that are finished, commits their bytes, and moves them to the archive."""

    def __init__(self, store: Store, config: Config, hints: dict[str, Hint]) -> None:
        self.faults: list[OSError] = []
        """What the last scan, and the work since, could not read or move."""
        self._store = store
        self._settings = settings = config.inbox
        self._archive = Archive(config)
        self.unfinished = Unfinished(store, self._archive, settings.rescan.total_seconds())
        settle = settings.settle.total_seconds()
        self._readiness = Readiness(settings.path, settle, hints, self.unfinished.rejoin)
        self._backlog: deque[Path] = deque()
        self._unmoved: dict[Path, _Taken] = {}
        """Files that are in the database but could not be moved."""

    @property
    def backlog(self) -> int:
        """How many files are listed, and yet to be looked at."""
        return len(self._backlog)

    @property
    def is_waiting(self) -> bool:
        return bool(self._readiness.waiting)

    def scan(self) -> None:
        self.faults = []
        self.unfinished.return_grown_files(self.faults)
        self._move_again()
        found = listing.files(self._settings.path, self.faults)
        self._backlog = deque(sorted((p for p in found if p not in self._unmoved), key=_drop_order))
        self._readiness.keep_only(set(self._backlog))

    def take(self) -> list[Row]:
        """Take in one round of files, and return their documents."""
        if not (ready := self._next_round()):
            return []
        with self._store.locks.hold(OWNER, wait=True):
            with open_documents(self._store) as documents:
                taken = [self._arrive(documents, file) for file in ready]
                # A file whose document this very round superseded comes anew at the next scan.
                taken = [t for t in taken if not t.document or documents.get(t.document["id"])]
            for each in taken:
                self._move(each)
            self._archive.tidy()
        return [each.document for each in taken if each.document]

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

    def _arrive(self, documents: Documents, file: Ready) -> _Taken:
        if file.path.parent.name == listing.LEAVING and (known := documents.get(file.arrival.id)):
            return _Taken(file, known)  # a crash interrupted its move
        if file.path.suffix == decision_files.SUFFIX and file.arrival.content:
            about = decision_files.documents_in(file.arrival.content)
            is_copy = self._archive.decisions.has(file.path.name, file.arrival.content)
            if is_copy or any(map(documents.was_removed, about)):
                return _Taken(file, None)
            file = replace(file, arrival=replace(file.arrival, refusal=_DROPPED_DECISION))
        if (folder := folder_id(file.path)) and (taken := self._restore(documents, file, folder)):
            return taken
        row = documents.arrive(file.arrival)
        # A known document is not parsed again, so it supersedes its beginnings here.
        for former in hand_over(self._store, documents, self._archive, row, len(row["bill_ids"])):
            documents.remove(former["id"])
        return _Taken(file, row)

    def _restore(self, documents: Documents, file: Ready, folder: str) -> _Taken | None:
        """Take a file that is back from an archive. None if it only lies in a folder named so."""
        arrival = replace(file.arrival, file_name=PurePosixPath(file.arrival.file_name).name)
        if known := documents.get(folder):
            if (
                arrival.id == folder
                and not contents.has(self._store, folder)
                and not arrival.refusal
            ):
                log.warning("inbox: %s: holds a forgotten document, so deleted", arrival.file_name)
                return _Taken(file, None)
            if arrival.id == folder and known["status"] == "failed" and not arrival.refusal:
                return _Taken(file, documents.retry(known), is_copy=True)
            if arrival.id == folder or self._belongs_to(known, file):
                return _Taken(file, known, is_copy=True)
        elif documents.was_removed(folder):
            if arrival.file_name == REASON or documents.was_removed(arrival.id):
                log.warning(
                    "inbox: %s: forgotten or superseded, so deleted", file.arrival.file_name
                )
                return _Taken(file, None)
        elif arrival.id == folder:
            return _Taken(file, documents.arrive(arrival), is_copy=True)
        return None

    def _belongs_to(self, document: Row, file: Ready) -> bool:
        """A document's folder also holds its reason, and the pieces that it has superseded."""
        if file.path.name == REASON:
            return True
        whole, piece = contents.get(self._store, document["id"]), file.arrival.content
        if whole is None or piece is None:
            return whole is piece and file.arrival.size == document["size"]
        if document["status"] == "failed":  # a shorter file is the user's repair of it
            return piece == whole
        return whole.startswith(piece.rstrip(b"\0")) or whole.endswith(piece)

    def _move(self, taken: _Taken) -> None:
        file = taken.file
        try:
            if taken.document:
                self._archive.take(file, taken.document, is_copy=taken.is_copy)
                self._archive.arrange(taken.document)
            else:
                self._archive.discard(file)
        except OSError as error:
            self.faults.append(error)
            without_bytes = replace(file, arrival=replace(file.arrival, content=None))
            self._unmoved[file.path] = replace(taken, file=without_bytes)

    def _move_again(self) -> None:
        unmoved, self._unmoved = self._unmoved, {}
        for taken in unmoved.values():
            with self._store.locks.hold(OWNER, wait=True):
                document = taken.document and queries.document(self._store, taken.document["id"])
                if document or not taken.document:
                    self._move(replace(taken, document=document))
        self._archive.tidy()


def _drop_order(file: Path) -> tuple[int, ...]:
    """Files that wait together arrive in the order in which they were dropped."""
    try:
        status = file.lstat()
        if not folder_id(file):
            return 1, status.st_ctime_ns
        # An archived folder was last changed by its last drop. Its whole document goes first.
        return 0, file.parent.stat().st_mtime_ns, file.name == REASON, -status.st_size
    except OSError:  # reading it will tell what is wrong
        return ()
