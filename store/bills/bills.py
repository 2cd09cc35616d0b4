"""One row in `bills` for each bill, however many documents carry it."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from store.addresses.match.matcher import Matcher
from store.bills import queries, rulings
from store.bills.document_rows import DocumentRows
from store.bills.identity import Numbered, Unnumbered, number_id, one_per_bill
from store.bills.queries import Charge
from store.bills.repeats import PROBLEM, repeats
from store.bills.tables import BILL_DECISIONS, BILL_LINES, BILL_VERSIONS, BILLS
from store.bills.versions import Versions
from store.log import feed
from store.projection.derived import Store
from store.sqlite.connection import Database
from store.tables import Row, same_row
from store.write.batch import Batch

_Account = tuple[str | None, str]


class Bills:
    """A batch changes versions and decisions. `write` then works out `bills` and `bill_lines`."""

    def __init__(self, store: Store, batch: Batch, documents: DocumentRows) -> None:
        self.repeated: dict[str, str] = {}
        """After `write`: the problem of each bill that is newly found to repeat another."""
        self._store = store
        self._matcher = Matcher(store)
        self._documents = documents
        self._bills = batch.stream(BILLS)
        self._lines = batch.stream(BILL_LINES)
        self._decisions = batch.stream(BILL_DECISIONS)
        self._decided: dict[str, list[Row]] = {}
        """This batch's decisions."""
        self._links: dict[str, dict[str, str]] = {}
        """By bill: the addresses that its corrected texts have been found to name."""
        self._versions = Versions(store, batch, documents)
        self._numbered = Numbered(store, self._versions)
        self._unnumbered = Unnumbered(batch, self._versions)

    def replace(self, document: Row, bills: list[Row], superseded: Iterable[Row] = ()) -> list[str]:
        """Make these the document's bills, and return their ids.

        They replace its own and those of the superseded documents, and inherit their ids and links.
        """
        before: dict[str, Row] = {}
        for each in *superseded, document:
            before |= self._take_out(each["id"])
        # A link outlasts its address's renaming or retirement, also under `reparse`.
        links = {v["service_address"]: v["address_id"] for v in before.values() if v["address_id"]}
        origin = {"id": None, "document_id": document["id"], "arrival": document["arrival"]}
        versions = [origin | bill for bill in bills]
        for version in versions:
            text = version["service_address"]
            version["address_id"] = links.get(text) or self._matcher.sure_id(text) if text else None
        self._place(versions, before)
        versions = [version for version in versions if version["id"]]
        for bill_id in before:
            self._numbered.send_twins_home(bill_id)
        for bill_id in dict.fromkeys([*before, *(version["id"] for version in versions)]):
            self._numbered.join(bill_id)
        for version in versions:
            self._numbered.take_in_twins(version)
        ids = dict.fromkeys(version["id"] for version in versions)
        gone = [bill_id for bill_id in before if not self._versions.of(bill_id)]
        for bill_id in gone:
            self._unnumbered.release(before[bill_id])
        # A mended parser may read another number, and decisions then follow the bill to its new id.
        if len(gone) == len(new := [bill_id for bill_id in ids if bill_id not in before]):
            self._versions.moved |= zip(gone, new, strict=True)
        return [id_ for id_ in ids if document["id"] in self._versions.of(id_)]

    def arrive_again(self, document: Row) -> None:
        """Rank a document's versions by its new arrival."""
        for version in self._take_out(document["id"]).values():
            self._versions.put(version | {"arrival": document["arrival"]})

    def link(self, bill_id: str, document: str, text: str, address_id: str) -> None:
        """The version may have changed or gone since its address was matched."""
        version = self._versions.of(bill_id).get(document)
        if version and version["service_address"] == text and not version["address_id"]:
            self._versions.put(version | {"address_id": address_id})

    def link_correction(self, bill_id: str, text: str, address_id: str) -> None:
        """The decisions that have this text get the link. It is no decision, and is not undone."""
        self._links.setdefault(bill_id, {})[text] = address_id

    def versions_of(self, bill_id: str) -> list[Row]:
        return list(self._versions.of(bill_id).values())

    def decide(self, bill_id: str, decision: Row) -> None:
        self._decided.setdefault(bill_id, []).append(decision)

    def write(self) -> None:
        ids = dict.fromkeys([*self._versions.write(), *self._decided, *self._links])
        decisions = self._write_decisions(ids)
        changed = {id_: rulings.ruling(self.versions_of(id_), decisions.get(id_)) for id_ in ids}
        problems = self._repeats(changed)
        others = [id_ for id_ in problems if id_ not in changed]
        decisions |= self._write_decisions(others)
        changed |= {
            id_: rulings.ruling(self.versions_of(id_), decisions.get(id_)) for id_ in others
        }
        for bill_id, bill in changed.items():
            problem = problems.get(bill_id)
            if bill and bill.get("decision") and problem in decisions[bill_id]["problems"]:
                problem = None
                self.repeated.pop(bill_id, None)
            self._write_bill(bill_id, bill, problem)

    def _write_decisions(self, bill_ids: Collection[str]) -> dict[str, Row]:
        """Log the new decisions about these bills, and return those that stand."""
        logged = defaultdict(list)
        for row in queries.decided(self._store, bill_ids) if bill_ids else ():
            logged[row["bill_id"]].append(self._linked(row))

        def add(bill_id: str, decision: Row) -> None:
            place = {"bill_id": bill_id, "number": len(logged[bill_id]) + 1}
            row = dict.fromkeys(BILL_DECISIONS.columns) | decision | place
            self._decisions.append("insert", row)
            logged[bill_id].append(row)

        for bill_id in filter(self._decided.__contains__, bill_ids):
            for decision in self._decided[bill_id]:
                add(bill_id, decision)
        for old_id, bill_id in self._versions.moved.items():
            left = None if self._versions.of(old_id) else rulings.standing(logged[old_id])
            # A copy that was dismissed says nothing against the bill that it turns out to be.
            is_copy = left and left["decision"] == "dismissed" and self._versions.published(bill_id)
            if left and not is_copy and not logged[bill_id]:
                add(bill_id, left)
        return {id_: found for id_, rows in logged.items() if (found := rulings.standing(rows))}

    def _linked(self, decision: Row) -> Row:
        corrections, links = decision["corrections"] or {}, self._links.get(decision["bill_id"], {})
        if (text := corrections.get("service_address")) in links and not corrections["address_id"]:
            decision = decision | {"corrections": corrections | {"address_id": links[text]}}
            self._decisions.put(decision)
        return decision

    def _take_out(self, document: str) -> dict[str, Row]:
        """Remove a document's versions, and return them by their bills' ids."""
        for bill_id in self._bill_ids(document):
            self._numbered.separate(bill_id)  # this can change the document's ids
        popped = {id_: self._versions.pop(id_, document) for id_ in self._bill_ids(document)}
        return {id_: version for id_, version in popped.items() if version}

    def _bill_ids(self, document: str) -> list[str]:
        row = self._documents.get(document)
        return row["bill_ids"] if row else []

    def _place(self, versions: list[Row], before: dict[str, Row]) -> None:
        numbered = one_per_bill([version for version in versions if number_id(version)])
        # Those that keep their ids go first, or a new bill could take one.
        for version in [v for v in numbered if not (before and self._numbered.put_back(v, before))]:
            self._numbered.place(version, before)
        others = {n: version for n, version in enumerate(versions, 1) if not number_id(version)}
        # A later bill can show two earlier ones to be one, so all are seen before any gets its id.
        for version in others.values() if len(others) > 1 else ():
            self._unnumbered.identify(version)
        for n, version in others.items():
            version["id"] = self._unnumbered.identify(version) or f"{version['document_id']}/{n}"
            self._versions.put(version)

    def _repeats(self, changed: dict[str, Row | None]) -> dict[str, str | None]:
        """The problem, or None, of each bill that must be written for its account's changes."""
        new: dict[_Account, list[Charge]] = defaultdict(list)
        periods: dict[_Account, set[str | None]] = defaultdict(set)
        for bill_id, best in changed.items():
            for bill in filter(None, (self._versions.published(bill_id), best)):
                if account := queries.account_of(bill):
                    key = bill["supplier_code"], account
                    periods[key].add(None if queries.FURTHER in bill_id else bill["period_end"])
                    if bill is best:
                        new[key].append(Charge._make(map(bill.get, Charge._fields)))
        problems: dict[str, str | None] = {}
        for key, period_ends in periods.items():
            stored = queries.charges(self._store, *key, period_ends)
            charges = new[key] + [charge for charge, _ in stored if charge.id not in changed]
            had = {c.id: problem for c, problem in stored if (problem or "").startswith(PROBLEM)}
            found = repeats(charges) if len(charges) > 1 else {}
            for charge in charges:
                if charge.id in changed or found.get(charge.id) != had.get(charge.id):
                    problems[charge.id] = found.get(charge.id)
            self.repeated |= {id_: problem for id_, problem in found.items() if id_ not in had}
        return problems

    def _write_bill(self, bill_id: str, best: Row | None, problem: str | None) -> None:
        bill, lines = None, []
        if best:
            bill = {name: best.get(name) for name in BILLS.columns}
            if problem:
                bill |= {"status": "review", "problems": [*best["problems"], problem]}
            owner = {name: bill[name] for name in ("document_id", "supplier_code", "status")}
            lines = [
                {"bill_id": bill_id, "line": number, **owner, **line}
                for number, line in enumerate(best["lines"], 1)
            ]
        if self._versions.published(bill_id):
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


def bill_history(store: Database, bill_id: str) -> list[feed.Event]:
    events = feed.history(store, BILLS.name, [bill_id])
    shown = {(event.batch, event.data["document_id"]) for event in events}
    last: dict[str, Row] = {}
    for event in feed.group_history(store, BILL_VERSIONS.name, bill_id):
        document = event.data["document_id"]
        is_dropped_again = same_row(event.data, last.pop(document, {}), ignoring={"arrival"})
        if event.operation != "delete":
            last[document] = event.data
            if not is_dropped_again and (event.batch, document) not in shown:
                events.append(event)
    if store.exists(BILL_DECISIONS.name):
        events += feed.group_history(store, BILL_DECISIONS.name, bill_id)
    return sorted(events, key=lambda event: event.position)
