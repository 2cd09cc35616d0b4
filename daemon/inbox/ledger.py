"""What happens to a document, as events: arrival, result, and being superseded or forgotten."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from daemon.inbox.bills import Bills
from daemon.inbox.tables import DOCUMENTS, OWNER
from daemon.parsing.base import Deferred, Job, Outcome
from parsers.result import Result
from store import contents, log
from store.addresses.match import Matcher
from store.batch import Batch, open_batch
from store.database import Store
from store.tables import Row
from store.times import stamp


@dataclass(frozen=True)
class Arrival:
    file_name: str
    dropped_at: str
    size: int
    content: bytes | None
    """None if the file is too large to read."""
    refusal: str | None = None
    """Why it is not worth parsing."""

    @property
    def id(self) -> str:
        # Unfinished files are told apart by name, since any two may be empty so far.
        label = f"{self.file_name}\0{self.size}\0" if self.refusal else ""
        return hashlib.sha256(label.encode() + (self.content or b"")).hexdigest()[:24]


@contextmanager
def open_documents(store: Store) -> Iterator["Documents"]:
    """One transaction, which holds the documents' bytes too."""
    with store.locks.hold(OWNER, wait=True), open_batch(store, OWNER) as batch, store.write():
        yield Documents(store, batch)
        batch.publish()


def job_for(store: Store, document: str) -> Job | None:
    stored = contents.with_name(store, document)
    return Job(*stored) if stored else None


class Documents:
    def __init__(self, store: Store, batch: Batch) -> None:
        self._store = store
        self._documents = batch.stream(DOCUMENTS)
        self.bills = Bills(batch, Matcher(store).sure_id)
        self._next_arrival = log.head(store) + 1

    def get(self, document: str) -> Row | None:
        return self._documents.get({"id": document})

    def arrive(self, arrival: Arrival) -> Row:
        drop = {"last_file_name": arrival.file_name, "last_dropped_at": arrival.dropped_at}
        row = self.get(arrival.id) or self._new(arrival)
        if drop.items() <= row.items():  # it was logged, but the file could not be moved yet
            return row
        row |= drop | {"drops": row["drops"] + 1}
        if arrival.refusal:
            row |= {"status": "failed", "problems": [arrival.refusal]}
        elif row["status"] == "failed":  # dropping it again asks for another try
            row |= {"status": "pending", "problems": [], "attempts": 0}
            row |= {"file_name": arrival.file_name}
        if arrival.content is not None:
            contents.put(self._store, arrival.id, arrival.content)
        self._documents.put(row)
        return row

    def record(self, document: str, outcome: Outcome) -> Row | None:
        """None if the document has been forgotten meanwhile."""
        if not (row := self.get(document)):
            return None
        if isinstance(outcome, Result):
            names = "supplier_code", "status", "problems", "parser", "parser_version"
            row |= {name: getattr(outcome, name) for name in names}
            row["bill_ids"] = self.bills.set(row, outcome.bills)
        elif row["status"] == "pending":
            row |= _waiting(row, outcome)
        self._documents.put(row)
        return row

    def remove(self, document: str) -> None:
        """Erase its bytes, and withdraw it and its bills."""
        if row := self.get(document):
            self.bills.set(row, [])
            self._documents.delete(row)
        contents.erase(self._store, document)

    def _new(self, arrival: Arrival) -> Row:
        # It orders documents by arrival without trusting the clock.
        self._next_arrival += 1
        return dict.fromkeys(DOCUMENTS.columns) | {
            "id": arrival.id,
            "file_name": arrival.file_name,
            "status": "pending",
            "problems": [],
            "received_at": stamp(),
            "bill_ids": [],
            "size": arrival.size,
            "arrival": self._next_arrival - 1,
            "drops": 0,
            "attempts": 0,
        }


def _waiting(row: Row, deferred: Deferred) -> Row:
    changes: Row = {"supplier_code": deferred.lane or row["supplier_code"]}
    if deferred.problem:
        changes |= {"problems": [deferred.problem], "attempts": row["attempts"] + 1}
    return changes
