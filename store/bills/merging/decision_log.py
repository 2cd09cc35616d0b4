"""The table `bill_decisions` during a batch."""

from collections import defaultdict
from collections.abc import Collection

from store.bills import queries
from store.bills.merging.effective_bill import standing, values_of
from store.bills.merging.versions import BillVersions
from store.bills.tables import BILL_DECISIONS
from store.sqlite.connection import Database
from store.tables import Row
from store.write.batch import Batch


class DecisionLog:
    """Adds decisions, lets them follow a bill to a new id, and erases what `forget` must."""

    def __init__(self, store: Database, batch: Batch) -> None:
        self.changed: set[str] = set()
        """After `write`: the bills whose decisions have changed."""
        self._store = store
        self._stream = batch.stream(BILL_DECISIONS)
        self._added: dict[str, list[Row]] = defaultdict(list)
        self._links: dict[str, dict[str, str]] = defaultdict(dict)
        self._to_scrub: dict[str, None] = {}
        self._written: dict[str, list[Row]] = {}

    @property
    def bill_ids(self) -> list[str]:
        """The bills for which something is to be written."""
        return [*self._added, *self._links, *self._to_scrub]

    def add(self, bill_id: str, decision: Row) -> None:
        self._added[bill_id].append(decision)

    def link(self, bill_id: str, text: str, address_id: str) -> None:
        """Link a corrected address to the register. That is no decision, and is not undone."""
        self._links[bill_id][text] = address_id

    def scrub(self, bill_ids: Collection[str]) -> None:
        """Erase what these bills' decisions say of documents that are gone by the batch's end."""
        self._to_scrub |= dict.fromkeys(bill_ids)

    def standing(self, bill_ids: Collection[str]) -> dict[str, Row]:
        """The decisions that stand, by bill. This batch's are among them after `write`."""
        logged = self._published([id_ for id_ in bill_ids if id_ not in self._written])
        logged |= {id_: self._written[id_] for id_ in bill_ids if id_ in self._written}
        return {id_: found for id_, rows in logged.items() if (found := standing(rows))}

    def write(self, bill_ids: Collection[str], versions: BillVersions) -> None:
        """Log the changes to these bills' decisions."""
        before = self._published({*bill_ids, *versions.moved})
        after = defaultdict(list, {id_: list(rows) for id_, rows in before.items()})
        for bill_id, added in self._added.items():
            after[bill_id] += added
        for old_id, bill_id in versions.moved.items():
            if (last := standing(after[old_id])) and not (versions.of(old_id) or after[bill_id]):
                # A copy that was dismissed says nothing against the bill that it turns out to be.
                is_copy = last["decision"] == "dismissed" and versions.published(bill_id)
                after[bill_id] = [] if is_copy else list(after[old_id])
        for bill_id in {*self._to_scrub, *filter(None, map(versions.moved.get, self._to_scrub))}:
            after[bill_id] = _scrubbed(after[bill_id], versions.of(bill_id).values())
        for bill_id, decisions in after.items():
            self._written[bill_id] = rows = [
                dict.fromkeys(BILL_DECISIONS.columns)
                | self._linked(bill_id, decision)
                | {"bill_id": bill_id, "number": number}
                for number, decision in enumerate(decisions, 1)
            ]
            if rows != (published := before.get(bill_id, [])):
                self.changed.add(bill_id)
                for row in rows:
                    self._stream.put(row)
                for row in published[len(rows) :]:
                    self._stream.delete(row)

    def _published(self, bill_ids: Collection[str]) -> dict[str, list[Row]]:
        by_bill: dict[str, list[Row]] = {}
        for row in queries.decided(self._store, bill_ids) if bill_ids else ():
            by_bill.setdefault(row["bill_id"], []).append(row)
        return by_bill

    def _linked(self, bill_id: str, decision: Row) -> Row:
        corrections, links = decision.get("corrections") or {}, self._links.get(bill_id, {})
        if (text := corrections.get("service_address")) in links and not corrections["address_id"]:
            return decision | {"corrections": corrections | {"address_id": links[text]}}
        return decision


def _scrubbed(decisions: list[Row], remaining: Collection[Row]) -> list[Row]:
    """The decisions with only the seen values that a remaining version has, if any remains."""
    said = {pair for version in remaining for pair in values_of(version).items()}

    def scrubbed(seen: list[Row] | None) -> list[Row] | None:
        return seen and [dict(pair for pair in values.items() if pair in said) for values in seen]

    return [each | {"seen": scrubbed(each.get("seen"))} for each in decisions] if remaining else []
