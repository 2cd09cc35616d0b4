"""What happens to a document, as events: arrival, result, and being superseded or forgotten."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from store import log
from store.bills import contents, queries, spending
from store.bills.bills import Bills
from store.bills.document_rows import DocumentRows
from store.bills.tables import CONTAINERS, DOCUMENT_CONTAINERS, DOCUMENTS, OWNER, TABLES
from store.log import feed
from store.projection.derived import Store
from store.projection.projector import live_columns
from store.tables import Row
from store.times import stamp
from store.write.batch import Batch, open_batch

# Arrivals are numbered this far apart. The files in a mail or zip take the numbers after its own,
# so their order is that of the drops, however long each took to unpack.
_ARRIVAL_STEP = 10_000


@dataclass(frozen=True)
class Arrival:
    file_name: str
    dropped_at: str
    size: int
    content: bytes | None
    """None if the file is too large to read."""
    refusal: str | None = None
    """Why it is not worth parsing."""
    container_id: str | None = None

    @cached_property
    def id(self) -> str:
        # Unfinished files are told apart by name, since any two may be empty so far.
        label = f"{self.file_name}\0{self.size}\0" if self.refusal else ""
        return hashlib.sha256(label.encode() + (self.content or b"")).hexdigest()[:24]


@contextmanager
def open_documents(store: Store) -> Iterator["Documents"]:
    """One transaction, which holds the documents' bytes too."""
    with store.locks.hold(OWNER, wait=True):
        make_tables(store)
        with open_batch(store, OWNER) as batch, store.write():
            documents = Documents(store, batch)
            yield documents
            documents.bills.write()
            batch.publish(documents.cursor)


def make_tables(store: Store) -> None:
    """The rules query the live tables, so missing tables and columns are made first."""
    if any(table.columns.keys() - live_columns(store, table.name) for table in TABLES):
        with open_batch(store, OWNER) as batch:
            for table in TABLES:
                batch.stream(table)
            batch.publish()
    queries.add_indexes(store)
    if not store.exists(spending.VIEW):  # a table or view that the user has named so stays
        with store.write():
            spending.add_view(store)


class Documents:
    def __init__(self, store: Store, batch: Batch) -> None:
        self._store = store
        self._documents = DocumentRows(batch)
        self._containers = batch.stream(DOCUMENT_CONTAINERS)
        self.bills = Bills(store, batch, self._documents)
        self.cursor = batch.cursor
        """How far the register is linked. It is published with the batch."""
        # Each arrival logs an event, so these numbers rise, whatever the clock does.
        self._arrivals = count((log.head(store) + 1) * _ARRIVAL_STEP, _ARRIVAL_STEP)

    def get(self, document: str) -> Row | None:
        return self._documents.get(document)

    def was_removed(self, document: str) -> bool:
        return not self.get(document) and bool(
            feed.history(self._store, DOCUMENTS.name, [document])
        )

    def arrive(self, arrival: Arrival, number: int | None = None) -> Row:
        """Bytes that are known arrive anew, so that their bills outrank those dropped since."""
        drop = {"last_file_name": arrival.file_name, "last_dropped_at": arrival.dropped_at}
        row = self.get(arrival.id) or _new(arrival)
        if drop.items() <= row.items():  # it was logged, but the file could not be moved yet
            return row
        number = number or next(self._arrivals)
        if number < (row["arrival"] or 0):  # a later drop of the same bytes has overtaken it
            is_first = row["drops"] == 1 and row["container_id"]
            first = {"file_name": arrival.file_name} if is_first else {}
            return self._put(row | first | {"drops": row["drops"] + 1})
        row |= drop | {"drops": row["drops"] + 1, "arrival": number}
        row["container_id"] = arrival.container_id
        if arrival.refusal:
            row |= {"status": "failed", "problems": [arrival.refusal]}
        elif row["status"] == "failed":
            row |= _pending() | {"file_name": arrival.file_name}
        elif row["parser"] in CONTAINERS:  # what it holds arrives anew too
            row |= _pending()
        if arrival.content is not None:
            contents.put(self._store, arrival.id, arrival.content)
        self._documents.put(row)
        if row["bill_ids"]:
            self.bills.arrive_again(row)
        return row

    def retry(self, row: Row) -> Row:
        """Give a failed document another try, without counting that as an arrival."""
        return self._put(row | _pending())

    def record(self, row: Row, bills: list[Row], superseded: Sequence[Row] = ()) -> Row:
        """Log a document's row as parsing has left it, and its bills as rows of `bill_versions`."""
        row = self._put(row | {"bill_ids": self.bills.replace(row, bills, superseded)})
        for former in superseded:
            self.remove(former["id"])
        return row

    def unpack(self, container: Row, files: Iterable[tuple[str, bytes]]) -> list[Row]:
        """Let the files in a mail or zip arrive. When it is parsed again, only new ones do."""
        members = []
        for number, (name, content) in enumerate(files, container["arrival"] + 1):
            label, dropped_at = (
                f"{container['last_file_name']}/{name}",
                container["last_dropped_at"],
            )
            arrival = Arrival(label, dropped_at, len(content), content, None, container["id"])
            if container["status"] == "pending" or not self.get(arrival.id):
                members.append(self.arrive(arrival, number))
            self._containers.put({"document_id": arrival.id, "container_id": container["id"]})
        return members

    def empty(self, container: Row) -> None:
        """Erase the bytes of a mail or zip, and keep its row, which its members refer to."""
        contents.erase(self._store, container["id"])
        problem = "its bytes were erased, along with a document that it held"
        self._put(container | {"status": "parsed", "problems": [problem]})

    def defer(self, row: Row, supplier: str | None, problem: str | None) -> Row:
        """It was not parsed this time. Only with a problem does that use up an attempt."""
        if row["status"] != "pending":
            return row
        attempt = {"problems": [problem], "attempts": row["attempts"] + 1} if problem else {}
        return self._put(row | attempt | {"supplier_code": supplier or row["supplier_code"]})

    def remove(self, document: str) -> None:
        """Erase its bytes, and withdraw it and its bills."""
        if row := self.get(document):
            self.bills.replace(row, [])
            self._documents.delete(document)
            for container in queries.containers(self._store, document):
                self._containers.delete({"document_id": document, "container_id": container["id"]})
        contents.erase(self._store, document)

    def _put(self, row: Row) -> Row:
        self._documents.put(row)
        return row


def _new(arrival: Arrival) -> Row:
    return (
        dict.fromkeys(DOCUMENTS.columns)
        | {"id": arrival.id, "file_name": arrival.file_name, "size": arrival.size}
        | {"received_at": stamp(), "bill_ids": [], "drops": 0}
        | _pending()
    )


def _pending() -> Row:
    return {"status": "pending", "problems": [], "attempts": 0}
