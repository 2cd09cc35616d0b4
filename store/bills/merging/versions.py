"""Versions: what each document says about each bill, and which of them is the best."""

from store.bills import queries
from store.bills.tables import BILL_VERSIONS, BILLS, STATEMENT
from store.sqlite.connection import Database
from store.tables import Row
from store.write.batch import Batch

SUPPLEMENT, PRINTED, ELECTRONIC = range(3)


def authority(version: Row) -> int:
    """An e-invoice is above a printed bill, which is above a utility statement or a reminder."""
    if version.get("kind") == STATEMENT or is_reminder(version):
        return SUPPLEMENT
    return ELECTRONIC if version.get("kind") else PRINTED


def is_reminder(version: Row) -> bool:
    return version.get("role") == "reminder"


def rank(version: Row) -> tuple[int, bool, str, bool, int]:
    """The highest of a bill's versions is its row in `bills`."""
    is_parsed, is_correction = version["status"] == "parsed", version.get("role") == "correction"
    day = version["bill_date"] or ""
    return authority(version), is_parsed, day, is_correction, version["arrival"]


def invoice_number(version: Row) -> str | None:
    """A statement or a reminder may have a number of its own, but goes by that of its invoice."""
    refers_to = version.get("refers_to") if authority(version) == SUPPLEMENT else None
    number: str | None = refers_to or version["bill_number"]
    return number


def first_id(version: Row) -> str | None:
    """SUPPLIER/NUMBER: the id of the first bill with this version's number, if it has one."""
    number = "".join((invoice_number(version) or "").upper().split())
    return f"{version['supplier_code'] or ''}/{number}" if number else None


def totals(version: Row) -> set[int]:
    """The amounts by which a copy is recognised. An amount due of 0 fits too many bills."""
    amounts = version["current_charges_cents"], version["amount_due_cents"] or None
    if is_reminder(version) and amounts[1]:  # a fee is in what is due
        return {amounts[1]}
    return {amount for amount in amounts if amount is not None}


class BillVersions:
    """The table `bill_versions` during a batch. The log gets only the net effect of its changes."""

    def __init__(self, store: Database, batch: Batch) -> None:
        self.moved: dict[str, str] = {}
        """For a bill that has given up versions, the bill that took them."""
        self.moves: dict[str, dict[str, str]] = {}
        """The same by document, since a bill's versions may go to several others."""
        self._store = store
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

    def put(self, version: Row) -> None:
        """A document that shows a bill twice keeps the better version, or else the later."""
        versions, document = self.of(version["id"]), version["document_id"]
        versions[document] = max(version, versions.get(document, version), key=rank)
        self._changed[version["id"]] = None

    def pop(self, bill_id: str, document: str) -> Row | None:
        self._changed[bill_id] = None
        return self.of(bill_id).pop(document, None)

    def put_moved(self, version: Row, old_id: str | None) -> None:
        """Put a version that has been in another bill, or may have."""
        self.put(version)
        if old_id and old_id != version["id"]:
            moves = self.moves.setdefault(version["document_id"], {})
            for earlier in [old_id, *(key for key, id_ in moves.items() if id_ == old_id)]:
                moves[earlier] = version["id"]
            if not is_reminder(version):  # a decision about a reminder is not about its invoice
                self.moved[old_id] = version["id"]

    def merge(self, old_id: str, bill_id: str) -> None:
        for document, version in list(self.of(old_id).items()):
            self.pop(old_id, document)
            self.put_moved(version | {"id": bill_id}, old_id)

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
