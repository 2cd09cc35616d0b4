"""One row in `bills` for each bill, however many documents carry it."""

import re
from collections.abc import Callable
from decimal import Decimal

import msgspec

from daemon.inbox.tables import BILL_ALIASES, BILL_LINES, BILL_VERSIONS, BILLS, DOCUMENTS
from parsers.result import MONEY_FIELDS, Bill
from store.batch import Batch
from store.tables import Row


class Bills:
    def __init__(self, batch: Batch, address_id: Callable[[str], str | None]) -> None:
        self._address_id = address_id
        self._documents = batch.stream(DOCUMENTS)
        self._bills = batch.stream(BILLS)
        self._lines = batch.stream(BILL_LINES)
        self._versions = batch.stream(BILL_VERSIONS)
        self._aliases = batch.stream(BILL_ALIASES)

    def set(self, document: Row, bills: list[Bill]) -> list[str]:
        """Make these the document's bills, in place of any it had. Returns their ids."""
        versions: dict[str, Row] = {}
        # A later bill can show two earlier ones to be one, so all are seen before any is named.
        drafts = [_version(bill, document) for bill in bills]
        for version in drafts if len(drafts) > 1 else ():
            self._identify(version)
        for number, version in enumerate(drafts, 1):
            version["id"] = self._identify(version) or f"{document['id']}/{number}"
            versions[version["id"]] = max(version, versions.get(version["id"], version), key=_rank)
        for bill_id in dict.fromkeys([*document["bill_ids"], *versions]):
            if bill_id in versions:
                self._versions.put(self._with_address(versions[bill_id]))
            else:
                self._withdraw(bill_id, document["id"])
            self._elect(bill_id)
        return list(versions)

    def link(self, version: Row, address_id: str) -> None:
        self._versions.put(version | {"address_id": address_id})
        self._elect(version["id"])

    def _with_address(self, version: Row) -> Row:
        """A link outlasts its address's renaming or retirement, also under `reparse`."""
        text, before = version["service_address"], self._versions.get(version) or {}
        kept = before.get("address_id") if before.get("service_address") == text else None
        return version | {"address_id": kept or (self._address_id(text) if text else None)}

    def _identify(self, version: Row) -> str | None:
        supplier = version["supplier_code"] or ""
        if number := "".join((version["bill_number"] or "").upper().split()):
            return f"{supplier}/{number}"
        if not (aliases := _aliases(version)):
            return None
        marks = _marks(version)
        # One scrape may show only the account, another only the meter, and a third both.
        known = {alias: self._aliases.get({"alias": alias}) or {} for alias in aliases}
        free = {
            alias: row
            for alias, row in known.items()
            if all(len({row.get(name), mark} - {None}) < 2 for name, mark in marks.items())
        }
        own_id = "/".join(filter(None, (supplier, *marks.values(), version["period_end"])))
        bill_id, *others = dict.fromkeys(row["bill_id"] for row in free.values() if row) or [own_id]
        for other in others:
            self._merge(other, bill_id)
        for alias, row in free.items():
            learnt = {name: mark or row.get(name) for name, mark in marks.items()}
            self._aliases.put({"alias": alias, "bill_id": bill_id, **learnt})
        return str(bill_id)

    def _merge(self, old_id: str, bill_id: str) -> None:
        for version in self._versions.group(old_id):
            self._versions.delete(version)
            self._versions.put(version | {"id": bill_id})
            if document := self._documents.get({"id": version["document_id"]}):
                ids = [bill_id if id_ == old_id else id_ for id_ in document["bill_ids"]]
                self._documents.put(document | {"bill_ids": ids})
        self._elect(old_id)

    def _withdraw(self, bill_id: str, document: str) -> None:
        if not (version := self._versions.get({"id": bill_id, "document_id": document})):
            return
        self._versions.delete(version)
        if not self._versions.group(bill_id):
            for alias in _aliases(version):
                if (known := self._aliases.get({"alias": alias})) and known["bill_id"] == bill_id:
                    self._aliases.delete(known)

    def _elect(self, bill_id: str) -> None:
        lines = []
        if best := max(self._versions.group(bill_id), key=_rank, default=None):
            self._bills.put({name: best.get(name) for name in BILLS.columns})
            owner = {name: best[name] for name in ("document_id", "supplier_code", "status")}
            lines = [
                {"bill_id": bill_id, "line": number, **owner, **line}
                for number, line in enumerate(best["lines"], 1)
            ]
        else:
            self._bills.delete({"id": bill_id})
        for line in self._lines.group(bill_id):
            if line["line"] > len(lines):
                self._lines.delete(line)
        for line in lines:
            self._lines.put(line)


def _rank(version: Row) -> tuple[bool, str, int]:
    return version["status"] == "parsed", version["bill_date"] or "", version["arrival"]


def _version(bill: Bill, document: Row) -> Row:
    fields: Row = msgspec.to_builtins(bill)
    lines = fields.pop("line_items")
    for name in MONEY_FIELDS:
        fields[f"{name}_cents"] = _cents(fields.pop(name))
    for line in lines:
        line["amount_cents"] = _cents(line.pop("amount"))
    origin = {"id": None, "document_id": document["id"], "arrival": document["arrival"]}
    return origin | fields | {"lines": lines}


def _cents(amount: str | None) -> int | None:
    return None if amount is None else int(Decimal(amount) * 100)


def _plain(number: str | None) -> str | None:
    """`12345-67890` and `1234567890` are one account."""
    return re.sub(r"[\W_]", "", number or "").upper() or None


def _marks(version: Row) -> dict[str, str | None]:
    return {
        "account": _plain(version["account_number"]),
        "meter": _plain(version["meter_number"] or version["metering_point"]),
        "period_start": version["period_start"],
    }


def _aliases(version: Row) -> list[str]:
    marks, end = _marks(version), version["period_end"]
    return [
        f"{version['supplier_code']}/{kind}/{marks[kind]}/{end}"
        for kind in ("meter", "account")
        if marks[kind] and end
    ]
