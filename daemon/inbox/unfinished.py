"""Documents that may be only the start of a file, and what becomes of them when the rest comes."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from daemon.inbox.archive import Archive
from parsers.formats.detect import continues, has_end_marker
from store.bills import queries
from store.bills.documents import Documents, contents
from store.projection.derived import Store
from store.tables import Row
from store.times import stamp

# The files of this many of the newest are watched for this long, in case their writer goes on.
WATCHED = 100
LATE_FINISH = timedelta(days=1)
MOST_NAMESAKES = 200  # how far back among files of one name a document's beginning is looked for


class Unfinished:
    def __init__(self, store: Store, archive: Archive, every: float) -> None:
        self._store = store
        self._archive = archive
        self._every = every
        self._checked = float("-inf")
        self._watched: dict[str, Row] = {}
        for status in "failed", None:
            for document in reversed(queries.newest_documents(store, WATCHED, status)):
                self.note(document)

    def note(self, document: Row) -> None:
        has_file = not document.get("container_id")
        if has_file and _may_be_cut_short(document) and contents.has(self._store, document["id"]):
            self._watched[document["id"]] = document
            if len(self._watched) > WATCHED:
                del self._watched[next(iter(self._watched))]

    def return_grown_files(self, faults: list[OSError]) -> None:
        """A writer that kept its file open can finish it after it has been moved."""
        if time.monotonic() - self._checked < self._every:
            return
        self._checked, recently = time.monotonic(), stamp(datetime.now(UTC) - LATE_FINISH)
        for document in self._watched.values():
            try:
                if document["last_dropped_at"] > recently:
                    self._archive.return_if_grown(document)
            except OSError as error:
                faults.append(error)

    def rejoin(self, name: str, content: bytes) -> bytes:
        """A writer that reopens its file to append, after it was moved, leaves only the end."""
        start = queries.newest_failed_content(self._store, name)
        return start + content if start and continues(start, content, name) else content


def hand_over(
    store: Store, documents: Documents, archive: Archive, row: Row, bills: int
) -> list[Row]:
    """The documents that were only beginnings of this one. Their files are moved to its folder.

    The caller removes them. Files go first, so that after a crash all of it is done again.
    """
    candidates = [
        former
        for id_ in (queries.earlier_namesakes(store, row, MOST_NAMESAKES) if bills else ())
        if (former := documents.get(id_)) and _may_be_cut_short(former)
        # A longer file that gives fewer bills is damaged, and replaces nothing.
        if former["arrival"] < row["arrival"] and len(former["bill_ids"]) <= bills
    ]
    content = (candidates and contents.get(store, row["id"])) or b""
    beginnings = []
    for former in candidates:
        if queries.begins_with(store, content, former["id"]):
            with suppress(OSError):  # it then stays a document, so `forget` can find its files
                archive.adopt(row, former)
                beginnings.append(former)
    return beginnings


def _may_be_cut_short(document: Row) -> bool:
    """Any document that failed may be, and so may plain text that did not."""
    return document["status"] == "failed" or not has_end_marker(b"", document["file_name"])
