"""What happens to a document, as events: arrival, result, and being superseded or forgotten."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from store import log
from store.bills import queries, spending, words
from store.bills.documents import contents
from store.bills.documents.rows import DocumentRows
from store.bills.merging import Bills
from store.bills.tables import (
    ARRIVAL_STEP,
    CONTAINERS,
    DOCUMENT_CONTAINERS,
    DOCUMENTS,
    ENTERED,
    MAIL,
    OWNER,
    TABLES,
    TYPED_IN,
)
from store.log import feed
from store.projection.derived import Store
from store.projection.projector import live_columns
from store.tables import Row
from store.times import stamp
from store.write.batch import Batch, open_batch


@dataclass(frozen=True)
class Arrival:
    """A file as it came to the inbox, or out of a mail or zip."""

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
    """Change documents and bills in one transaction, which holds the documents' bytes too."""
    with store.locks.hold(OWNER, wait=True):
        make_tables(store)
        with open_batch(store, OWNER) as batch, store.write():
            documents = Documents(store, batch)
            yield documents
            documents.write()
            batch.publish(documents.cursor if documents.cursor or batch.cursor else None)


def make_tables(store: Store) -> None:
    """Make the tables, columns, indexes and view that are missing, since the rules query them."""
    if any(table.columns.keys() - live_columns(store, table.name) for table in TABLES):
        with open_batch(store, OWNER) as batch:
            for table in TABLES:
                batch.stream(table)
            batch.publish()
    queries.add_indexes(store)
    words.make_tables(store)
    if not store.exists(spending.VIEW):  # a table or view that the user has named so stays
        with store.write():
            spending.add_view(store)


class Documents:
    """A batch's changes to documents, and through `bills` to what was read in them."""

    def __init__(self, store: Store, batch: Batch) -> None:
        self._store = store
        self._documents = DocumentRows(batch)
        self._containers = batch.stream(DOCUMENT_CONTAINERS)
        self.bills = Bills(store, batch, lambda id_: (self.get(id_) or {}).get("bill_ids", []))
        self.cursor: dict[str, Any] = dict(batch.cursor or {})
        """How far bills are `linked`, and whether the inbox `owes_reparse`. It is published too."""
        self.holds_forgotten: set[str] = set()
        """The mails and zips in which `unpack` has met a forgotten document."""
        self._unpacked: dict[str, list[Row]] = {}
        # Each arrival logs an event, so these numbers rise, whatever the clock does.
        self._arrivals = count((log.head(store) + 1) * ARRIVAL_STEP, ARRIVAL_STEP)

    def get(self, document: str) -> Row | None:
        return self._documents.get(document)

    def was_removed(self, document: str) -> bool:
        """Whether a document has been here, and has been forgotten or superseded."""
        return not self.get(document) and bool(self._history(document))

    def write(self) -> None:
        """Log the batch's bills, and then the documents, whose rows name them."""
        for document, bill_ids in self.bills.write().items():
            if row := self.get(document):
                if bill_ids and row["status"] in ("parsed", "other") and row["parser"] != ENTERED:
                    reminds = self.bills.only_reminds(document, bill_ids)
                    row["status"] = "other" if reminds else "parsed"
                self._documents.put(row | {"bill_ids": bill_ids})
        for document in {row.get("container_id") or row["id"] for row in self._documents.changed()}:
            self._follow_members(document)
        self._documents.write()

    def arrive(self, arrival: Arrival, number: int | None = None) -> Row:
        """Log a file's arrival. Known bytes arrive anew, and so outrank what was dropped since."""
        drop = {"last_file_name": arrival.file_name, "last_dropped_at": arrival.dropped_at}
        row = self.get(arrival.id) or _new(arrival)
        if drop.items() <= row.items():  # it was logged, but the file could not be moved yet
            return row
        number = number or next(self._arrivals)
        if number < (row["arrival"] or 0):  # a later drop of the same bytes has overtaken it
            is_first = row["drops"] == 1 and row["container_id"]
            first = {"file_name": arrival.file_name, "first_arrival": number} if is_first else {}
            return self._documents.put(row | first | {"drops": row["drops"] + 1})
        row |= drop | {"drops": row["drops"] + 1, "arrival": number}
        row["container_id"] = arrival.container_id
        row["first_arrival"] = number if row["drops"] == 1 else row.get("first_arrival")
        if arrival.refusal:
            row |= {"status": "failed", "problems": [arrival.refusal]}
        elif row["status"] == "failed":
            row |= _pending() | {"file_name": arrival.file_name}
        elif row["parser"] in CONTAINERS:  # what it holds arrives anew too
            row |= _pending()
        if arrival.content is not None:
            contents.put(self._store, arrival.id, arrival.content)
        self._documents.write(self._documents.put(row)["id"])
        if row["bill_ids"]:
            self.bills.arrive_again(row["id"], self._origin(row))
        return row

    def retry(self, row: Row) -> Row:
        """Give a failed document another try, without counting that as an arrival."""
        return self._documents.put(row | _pending())

    def record(self, row: Row, bills: list[Row], superseded: Sequence[Row] = ()) -> Row:
        """Log a document's row as parsing has left it, and its bills as rows of `bill_versions`."""
        origin = self._origin(row)
        ids = self.bills.replace(row["id"], [origin | bill for bill in bills], superseded)
        row = self._documents.put(row | {"bill_ids": ids})
        for former in superseded:
            self.remove(former["id"])
        return row

    def enter(self, row: Row, version: Row) -> None:
        """Give a document a version that a person has typed. With no amount, it is no bill."""
        is_bill = any(version[name] is not None for name in version if name.endswith("_cents"))
        row |= {"status": "parsed" if is_bill else "other", "problems": [], "parser": ENTERED}
        row |= {"parser_version": None, "supplier_code": version["supplier_code"]}
        self.record(row, [version | {"status": "review", "problems": [TYPED_IN]}])

    def unpack(self, container: Row, files: Iterable[tuple[str, bytes]]) -> list[Row]:
        """Let the files in a mail or zip arrive. When it is parsed again, only new ones do.

        A forgotten file stays out, and `holds_forgotten` tells, unless this very mail or zip has
        been dropped before. No pipeline drops a file twice, so a person wants it back.
        """
        members: list[Row] = []
        self._documents.put(container)
        self._unpacked[container["id"]] = members
        history = self._history(container["id"])
        is_back = container["drops"] > 1 or any(event.operation == "delete" for event in history)
        for number, (name, content) in enumerate(files, container["arrival"] + 1):
            label, dropped_at = (
                f"{container['last_file_name']}/{name}",
                container["last_dropped_at"],
            )
            arrival = Arrival(label, dropped_at, len(content), content, None, container["id"])
            if not is_back and self.was_removed(arrival.id):
                self.holds_forgotten.add(container["id"])
                continue
            if container["status"] == "pending" or not self.get(arrival.id):
                members.append(self.arrive(arrival, number))
            self._containers.put({"document_id": arrival.id, "container_id": container["id"]})
        return members

    def empty(self, container: Row) -> None:
        """Erase the bytes of a mail or zip, and keep its row, which its members refer to."""
        contents.erase(self._store, container["id"])
        problem = "its bytes were erased, along with a document that it held"
        status = "review" if container["status"] == "review" else "parsed"
        earlier = container["problems"] if status == "review" else []
        self._documents.put(container | {"status": status, "problems": [*earlier, problem]})

    def defer(self, row: Row, supplier: str | None, problem: str | None) -> Row:
        """Note that a document was not parsed this time. A problem uses up one of its attempts."""
        if row["status"] != "pending":
            return row
        attempt = {"problems": [problem], "attempts": row["attempts"] + 1} if problem else {}
        return self._documents.put(
            row | attempt | {"supplier_code": supplier or row["supplier_code"]}
        )

    def remove(self, document: str) -> None:
        """Erase a document's bytes, and withdraw it and its bills."""
        if self.get(document):
            self.bills.replace(document, [])
            self._documents.delete(document)
            for container in queries.containers(self._store, document):
                self._containers.delete({"document_id": document, "container_id": container["id"]})
        contents.erase(self._store, document)

    def forget(self, document: str) -> None:
        """Remove a document, and what the decisions about its bills say of it."""
        had = (id_ for event in self._history(document) for id_ in event.data["bill_ids"])
        self.bills.decisions.scrub(list(had))
        self.remove(document)

    def _origin(self, row: Row) -> Row:
        """What a version records of how its document came."""
        container = row.get("container_id") and self.get(row["container_id"])
        first = row.get("first_arrival")
        is_mailed = bool(first and container and container["parser"] == MAIL)
        return {"arrival": row["arrival"], "first_arrival": first, "mailed": int(is_mailed)}

    def _follow_members(self, document: str) -> None:
        """Let a mail be `other` when all that it holds is."""
        mail = self.get(document)
        if mail and mail["parser"] == MAIL and mail["status"] in ("parsed", "other"):
            members = *queries.members(self._store, document), *self._unpacked.get(document, ())
            statuses = {row["status"] for each in members if (row := self.get(each["id"]))}
            self._documents.put(mail | {"status": "other" if statuses == {"other"} else "parsed"})

    def _history(self, document: str) -> list[feed.Event]:
        return feed.history_in(self._store, DOCUMENTS, [document])


def _new(arrival: Arrival) -> Row:
    return (
        dict.fromkeys(DOCUMENTS.columns)
        | {"id": arrival.id, "file_name": arrival.file_name, "size": arrival.size}
        | {"received_at": stamp(), "bill_ids": [], "drops": 0}
        | _pending()
    )


def _pending() -> Row:
    return {"status": "pending", "problems": [], "attempts": 0}
