"""Documents that may be only the start of a file, and what becomes of them when the rest comes."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from daemon.inbox.archive import Archive
from daemon.inbox.ledger import Arrival, Documents
from daemon.inbox.tables import DOCUMENTS
from parsers.reading import continues, has_end_marker
from store import contents, lookup
from store.database import Store
from store.tables import Row
from store.times import stamp

# The files of this many of the newest are watched for this long, in case their writer goes on.
WATCHED = 100
LATE_FINISH = timedelta(days=1)


class Unfinished:
    """Any document that failed may be cut short, and so may plain text that did not."""

    def __init__(self, store: Store, archive: Archive, every: float) -> None:
        self._store = store
        self._archive = archive
        self._every = every
        self._checked = float("-inf")
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._watched: dict[str, Row] = {}
        newest = lookup.rows(store, DOCUMENTS, "-arrival", WATCHED)
        for document in *lookup.rows(store, DOCUMENTS, "arrival", status="failed"), *newest[::-1]:
            self.note(document)

    def note(self, document: Row) -> None:
        if _may_be_cut_short(document) and contents.has(self._store, document["id"]):
            self._by_name[document["file_name"]].add(document["id"])
            self._watched[document["id"]] = document
            if len(self._watched) > WATCHED:
                oldest = self._watched.pop(next(iter(self._watched)))
                if oldest["status"] != "failed":
                    self._forget(oldest)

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
        for start in self._starts(name).values():
            if continues(start, content, name):
                return start + content
        return content

    def superseded_by(self, arrival: Arrival, ledger: Documents) -> list[Row]:
        return [
            former
            for id_, start in self._starts(arrival.file_name).items()
            # Some copy programs fill the file with zeros first.
            if id_ != arrival.id and (arrival.content or b"").startswith(start.rstrip(b"\0"))
            if (former := ledger.get(id_)) and _may_be_cut_short(former)
        ]

    def _starts(self, name: str) -> dict[str, bytes]:
        stored = {id_: contents.get(self._store, id_) for id_ in self._by_name.get(name, ())}
        return {id_: content for id_, content in stored.items() if content is not None}

    def _forget(self, document: Row) -> None:
        ids = self._by_name[document["file_name"]]
        ids.discard(document["id"])
        if not ids:
            del self._by_name[document["file_name"]]


def _may_be_cut_short(document: Row) -> bool:
    return document["status"] == "failed" or not has_end_marker(b"", document["file_name"])
