"""What each document says about each bill."""

from store.bills import queries
from store.bills.document_rows import DocumentRows
from store.bills.tables import BILL_VERSIONS, BILLS, STATEMENT
from store.sqlite.connection import Database
from store.tables import Row
from store.write.batch import Batch


def authority(version: Row) -> int:
    """An e-invoice is above a printed bill, and a utility statement below."""
    kind = version.get("kind")
    return 1 if not kind else 0 if kind == STATEMENT else 2


def rank(version: Row) -> tuple[int, bool, str, int]:
    """The highest of a bill's versions is its row in `bills`."""
    is_parsed = version["status"] == "parsed"
    return authority(version), is_parsed, version["bill_date"] or "", version["arrival"]


def invoice_number(version: Row) -> str | None:
    """A utility statement has a number of its own, but goes by that of its invoice."""
    refers_to = version.get("refers_to") if version.get("kind") == STATEMENT else None
    number: str | None = refers_to or version["bill_number"]
    return number


class Versions:
    """Changes are held in memory, so that the log gets only their net effect."""

    def __init__(self, store: Database, batch: Batch, documents: DocumentRows) -> None:
        self.moved: dict[str, str] = {}
        """For a bill that has given up versions, the bill that took them."""
        self._store = store
        self._documents = documents
        self._bills = batch.stream(BILLS)
        self._stream = batch.stream(BILL_VERSIONS)
        self._by_bill: dict[str, dict[str, Row]] = {}
        self._logged: dict[str, dict[str, Row]] = {}
        self._rows: dict[str, Row | None] = {}
        self._changed: dict[str, None] = {}

    def of(self, bill_id: str) -> dict[str, Row]:
        """A bill's versions by their documents' ids."""
        if bill_id not in self._by_bill:
            is_known = queries.has_versions(self._store, bill_id)
            rows = self._stream.group(bill_id) if is_known else []
            self._by_bill[bill_id] = {row["document_id"]: row for row in rows}
            self._logged[bill_id] = dict(self._by_bill[bill_id])
        return self._by_bill[bill_id]

    def published(self, bill_id: str) -> Row | None:
        """The bill's row in `bills` before this batch."""
        if bill_id not in self._rows:
            self.of(bill_id)
            self._rows[bill_id] = (
                self._bills.get({"id": bill_id}) if self._logged[bill_id] else None
            )
        return self._rows[bill_id]

    def best(self, bill_id: str) -> Row | None:
        return max(self.of(bill_id).values(), key=rank, default=None)

    def put(self, version: Row) -> None:
        """A document that shows a bill twice keeps the better version, or else the later."""
        versions, document = self.of(version["id"]), version["document_id"]
        versions[document] = max(version, versions.get(document, version), key=rank)
        self._changed[version["id"]] = None

    def pop(self, bill_id: str, document: str) -> Row | None:
        self._changed[bill_id] = None
        return self.of(bill_id).pop(document, None)

    def move(self, version: Row, bill_id: str) -> None:
        old_id = version["id"]
        self.pop(old_id, version["document_id"])
        version["id"] = self.moved[old_id] = bill_id
        self.put(version)
        if document := self._documents.get(version["document_id"]):
            ids = dict.fromkeys(bill_id if id_ == old_id else id_ for id_ in document["bill_ids"])
            self._documents.put(document | {"bill_ids": list(ids)})

    def merge(self, old_id: str, bill_id: str) -> None:
        for version in list(self.of(old_id).values()):
            self.move(version, bill_id)

    def write(self) -> list[str]:
        """Log the changes, once, and return the ids of the bills that they touch."""
        for bill_id in self._changed:
            versions = self.of(bill_id)
            for document in self._logged[bill_id]:
                if document not in versions:
                    self._stream.delete({"id": bill_id, "document_id": document})
            for document, version in versions.items():
                if document in self._logged[bill_id]:
                    self._stream.put(version)
                else:
                    self._stream.append("insert", version)
        return list(self._changed)
