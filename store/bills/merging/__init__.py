"""Merging the versions in documents into bills: one row in `bills`, however many documents have it.

`duplicates` decides which versions are one bill, `identity` gives that bill an id, and
`effective_bill` applies a person's decision to its best version. `payees` doubts a new
account, and the ledger has the last word.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from store.addresses.match.matcher import Matcher
from store.bills import ledger, queries
from store.bills.merging.decision_log import DecisionLog
from store.bills.merging.duplicates import group, marks
from store.bills.merging.effective_bill import effective_bill
from store.bills.merging.identity import Aliases, assign_ids, one_per_bill
from store.bills.merging.payees import Payees, payee_of
from store.bills.merging.versions import BillVersions, first_id, invoice_number, is_reminder
from store.bills.numbers import comparable
from store.bills.tables import BILL_LINES, BILLS
from store.projection.derived import Store
from store.tables import Row
from store.write.batch import Batch


class Bills:
    """A batch's changes to versions and decisions. `write` works out `bills` and `bill_lines`."""

    def __init__(self, store: Store, batch: Batch, bill_ids: Callable[[str], list[str]]) -> None:
        self.decisions = DecisionLog(store, batch)
        self.doubts: dict[str, str] = {}
        """After `write`: the bills that the ledger has newly put under review, and why."""
        self._store = store
        self._bill_ids = bill_ids
        self._matcher = Matcher(store)
        self._bills = batch.stream(BILLS)
        self._lines = batch.stream(BILL_LINES)
        self._versions = BillVersions(store, batch)
        self._aliases = Aliases(batch, self._versions)
        self._new: dict[str, list[Row]] = {}
        """By document, the versions that this batch gives it. The numbered ones await `write`."""
        self._numbers: set[str] = set()
        """The invoice numbers whose versions must be grouped anew."""
        self._refreshed: dict[str, None] = {}

    def replace(self, document: str, bills: list[Row], superseded: Iterable[Row] = ()) -> list[str]:
        """Make these the document's versions, and return their ids, which only `write` settles.

        They replace its own and those of the superseded documents, and inherit their ids and links.
        """
        taken = *(each["id"] for each in superseded), document
        before = [old for id_ in taken for old in self._take_out(id_)]
        # A link outlasts its address's renaming or retirement, also under `reparse`.
        links = {v["service_address"]: v["address_id"] for v in before if v["address_id"]}
        versions = [{"id": None, "document_id": document} | bill for bill in bills]
        for version in versions:
            text, version["payee"] = version["service_address"], payee_of(version)
            version["address_id"] = links.get(text) or self._matcher.sure_id(text) if text else None
        unnumbered = {n: version for n, version in enumerate(versions, 1) if not first_id(version)}
        self._new[document] = versions = one_per_bill(versions)
        _inherit_ids(versions, before)
        self._numbers.update(_number(version) for version in versions if first_id(version))
        self._place_unnumbered(unnumbered)
        for old in before:
            if not first_id(old) and not self._versions.of(old["id"]):
                self._aliases.release(old)
        return [version["id"] or str(first_id(version)) for version in versions]

    def arrive_again(self, document: str, origin: Row) -> None:
        """Rank a document's versions by its new arrival."""
        for version in self._new.get(document, ()):
            version |= origin
        for bill_id in self._placed_ids(document):
            if placed := self._versions.pop(bill_id, document):
                self._versions.put(placed | origin)

    def link(self, bill_id: str, document: str, text: str, address_id: str) -> None:
        """Link a version to an address, unless it has changed since its text was matched."""
        version = self._versions.of(bill_id).get(document)
        if version and version["service_address"] == text and not version["address_id"]:
            self._versions.put(version | {"address_id": address_id})

    def refresh(self, bill_id: str) -> None:
        """Work a bill out again by today's rules, although nothing about it has changed."""
        self._refreshed[bill_id] = None
        self._numbers.update(map(_number, filter(first_id, self.versions_of(bill_id))))

    def versions_of(self, bill_id: str) -> list[Row]:
        return list(self._versions.of(bill_id).values())

    def write(self) -> dict[str, list[str]]:
        """Log the changes. Returns the bill ids of each document that they touch."""
        self._place_numbered()
        ids = dict.fromkeys([*self._versions.write(), *self.decisions.bill_ids, *self._refreshed])
        self.decisions.write(ids, self._versions)
        bills = self._effective(ids)
        payees = Payees(self._store, bills, self._versions)
        bills |= self._effective(payees.affected)
        bills = {id_: bill and payees.checked(bill) for id_, bill in bills.items()}
        before = filter(None, map(self._versions.published, bills))
        entries = ledger.update(self._store, bills, before, self.decisions.standing)
        related = self._effective(sorted(entries.keys() - bills.keys()))
        bills |= {id_: bill and payees.checked(bill) for id_, bill in related.items()}
        for id_, bill in bills.items():
            self._write_bill(id_, bill and entries[id_].applied_to(bill))
        documents = dict.fromkeys([*self._new, *self._versions.moves])
        return {document: self._placed_ids(document) for document in documents}

    def any_approved(self, bill_ids: Collection[str]) -> bool:
        """Whether a person has let one of these bills count."""
        decisions = self.decisions.standing(bill_ids).values()
        return any(decision["decision"] != "dismissed" for decision in decisions)

    def only_reminds(self, document: str, bill_ids: Collection[str]) -> bool:
        """Whether all that a document holds is reminders which have joined their invoices."""
        return bool(bill_ids) and all(
            is_reminder(versions[document]) and not all(map(is_reminder, versions.values()))
            for versions in map(self._versions.of, bill_ids)
        )

    def _effective(self, ids: Collection[str]) -> dict[str, Row | None]:
        decisions = self.decisions.standing(ids)
        return {id_: effective_bill(self.versions_of(id_), decisions.get(id_)) for id_ in ids}

    def _placed_ids(self, document: str) -> list[str]:
        if document in self._new:
            ids = [version["id"] for version in self._new[document] if version["id"]]
        else:
            ids = self._bill_ids(document)
        moves = self._versions.moves.get(document, {})
        ids = [id_ if document in self._versions.of(id_) else moves.get(id_, id_) for id_ in ids]
        ids = list(dict.fromkeys([*ids, *moves.values()]))
        return [id_ for id_ in ids if document in self._versions.of(id_)]

    def _take_out(self, document: str) -> list[Row]:
        """Remove a document's versions, and return them."""
        placed = [self._versions.pop(id_, document) for id_ in self._placed_ids(document)]
        taken = [*filter(None, placed), *filter(first_id, self._new.get(document, ()))]
        self._numbers.update(map(_number, filter(first_id, taken)))
        self._new[document] = []
        return taken

    def _place_unnumbered(self, versions: dict[int, Row]) -> None:
        # A later bill can show two earlier ones to be one, so all are seen before any gets its id.
        for version in versions.values() if len(versions) > 1 else ():
            self._aliases.identify(version)
        for n, version in versions.items():
            old_id = version["id"]
            version["id"] = self._aliases.identify(version) or f"{version['document_id']}/{n}"
            self._versions.put_moved(version, old_id)

    def _place_numbered(self) -> None:
        """Group all versions with the numbers that this batch has touched, and give them ids."""
        new = [version for each in self._new.values() for version in each if first_id(version)]
        stored = queries.versions_numbered(self._store, self._numbers) if self._numbers else []
        by_number = defaultdict(list)
        for version in *(v for v in stored if v["document_id"] not in self._new), *new:
            by_number[_number(version)].append(version)
        for versions in by_number.values():
            groups = assign_ids(group(versions, across_documents=True), self._versions)
            placed = []
            for bill_id, version in ((i, v) for i, each in groups.items() for v in each.versions):
                if version["document_id"] in self._new:
                    placed.append((bill_id, version))
                elif version["id"] != bill_id:
                    whole = self._versions.pop(version["id"], version["document_id"])
                    placed.append((bill_id, dict(whole or {})))
            for bill_id, version in placed:
                old_id, version["id"] = version["id"], bill_id
                self._versions.put_moved(version, old_id)

    def _write_bill(self, bill_id: str, best: Row | None) -> None:
        bill, lines, published = None, [], self._versions.published(bill_id)
        if best:
            bill = {name: best.get(name) for name in BILLS.columns}
            owner = {name: bill[name] for name in ("document_id", "supplier_code", "status")}
            lines = [
                {"bill_id": bill_id, "line": number, **owner, **line}
                for number, line in enumerate(best["lines"], 1)
            ]
            if best["doubt"] not in (None, *(published["problems"] if published else ())):
                self.doubts[bill_id] = best["doubt"]
        if published:
            self._update(bill_id, bill, lines)
        elif bill:  # most bills are new, and have no rows to compare with
            self._bills.append("insert", bill)
            for line in lines:
                self._lines.append("insert", line)

    def _update(self, bill_id: str, bill: Row | None, lines: list[Row]) -> None:
        if bill:
            self._bills.put(bill)
        else:
            self._bills.delete({"id": bill_id})
        for line in self._lines.group(bill_id):
            if line["line"] > len(lines):
                self._lines.delete(line)
        for line in lines:
            self._lines.put(line)


def _number(version: Row) -> str:
    return comparable(invoice_number(version)) or ""


def _inherit_ids(versions: list[Row], before: list[Row]) -> None:
    """Give each new version the id of the old one that it most likely is, if there is one.

    A mended parser may even read another number, and decisions then follow the bill to its new id.
    """
    keys: list[Callable[[Row], object]] = [
        lambda v: (first_id(v), marks(v), v["bill_date"]),
        first_id,
    ]
    for key in keys if before else ():
        old = defaultdict(list)
        for version in reversed(before):
            old[key(version)].append(version)
        for version in versions:
            if not version["id"] and old[key(version)]:
                version["id"] = old[key(version)].pop()["id"]
        before = [version for same in old.values() for version in reversed(same)]
    if len(before) == len(new := [version for version in versions if not version["id"]]):
        for version, former in zip(new, before, strict=True):
            version["id"] = former["id"]
