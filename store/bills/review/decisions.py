"""A person's decisions about a bill: approve, correct, dismiss and undo.

Each takes `who` decides and, optionally, the `token` of the `BillState` that they saw.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from store.addresses.match.matcher import Matcher
from store.bills import queries
from store.bills.documents import open_documents
from store.bills.merging import Bills
from store.bills.merging.effective_bill import (
    basis,
    effective_bill,
    readings,
    standing,
    undisputed,
    values_of,
)
from store.bills.tables import CONTAINERS, FIELDS, OWNER
from store.errors import StoreError
from store.projection.derived import Store
from store.sqlite.connection import Database
from store.tables import Row, as_json
from store.times import stamp

_AMOUNTS = "current_charges", "amount_due", "cost_delivery", "cost_supply"


class NoSuchBill(StoreError):
    """No document has a version of a bill with that id."""


class BillChanged(StoreError):
    """The bill is no longer as the person saw it."""


class WrongFields(StoreError):
    """A correction has values that cannot be accepted."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {fault}" for name, fault in fields.items()))
        self.fields = dict(fields)
        """What is wrong with each, by its name without `_cents`."""


@dataclass(frozen=True)
class BillState:
    """All that is known of one bill, as `spejl bill show` prints it."""

    id: str
    bill: Row | None
    """Its row in `bills`, which it has none of while it is dismissed."""
    lines: list[Row]
    versions: list[Row]
    decisions: list[Row]
    """Oldest first, with those that were undone."""

    @property
    def standing(self) -> Row | None:
        return standing(self.decisions)

    @property
    def cost_cents(self) -> int | None:
        """What it adds to `spending`, or None if it does not count."""
        if not self.bill or self.bill["status"] != "parsed":
            return None
        return int(self.bill["charged_cents"] - (self.bill["deducted_cents"] or 0))

    @property
    def token(self) -> str:
        """A digest of what a person sees, by which a decision on an outdated view is refused."""
        shown = self.bill and [values_of(self.bill), self.bill["problems"]]
        said = sorted(as_json(values_of(version)) for version in self.versions)
        return hashlib.sha256(as_json([shown, said, len(self.decisions)]).encode()).hexdigest()[:16]


def bill_state(store: Database, bill_id: str) -> BillState:
    """Gather a bill's row, versions and decisions. Raises NoSuchBill."""
    with store.read():
        if not (versions := queries.rows(store, "bill_versions", "id = ?", [bill_id])):
            raise NoSuchBill(f"no bill has the id {bill_id}")
        return BillState(
            bill_id,
            next(iter(queries.rows(store, "bills", "id = ?", [bill_id])), None),
            queries.rows(store, "bill_lines", "bill_id = ? ORDER BY line", [bill_id]),
            versions,
            queries.rows(store, "bill_decisions", "bill_id = ? ORDER BY number", [bill_id]),
        )


def approve(
    store: Store, bill_id: str, who: str, token: str | None = None, document: str | None = None
) -> BillState:
    """Let the bill count as it is shown, or as this document has it, with its corrections."""
    return correct(store, bill_id, {}, who, token, document=document)


def correct(
    store: Store,
    bill_id: str,
    values: Row,
    who: str,
    token: str | None = None,
    check: Callable[[Row], Mapping[str, str]] = lambda bill: {},
    document: str | None = None,
) -> BillState:
    """Approve the bill with these columns changed.

    `check` is given the bill as it would then be, and names the fields that are wrong.
    """
    if unknown := values.keys() - FIELDS:
        raise WrongFields(dict.fromkeys(sorted(unknown), "no such field"))
    if "service_address" in values:
        text = values["service_address"]
        values = values | {"address_id": Matcher(store).sure_id(text) if text else None}
    with _deciding(store, bill_id, token) as (state, bills):
        decision = _on_what_is_shown(state, bills, document)
        decision["corrections"] |= values
        decision["decision"] = "corrected" if decision["corrections"] else "approved"
        decision |= _signed(who)
        bill = effective_bill(bills.versions_of(bill_id), decision) or {}
        if wrong := {**_cannot_count(bill), **check(bill)}:
            raise WrongFields(wrong)
        _record(state, bills, decision)
    return bill_state(store, bill_id)


def enter(
    store: Store,
    document: str,
    version: Row,
    values: Row | None,
    who: str,
    check: Callable[[Row], Mapping[str, str]] = lambda bill: {},
) -> BillState:
    """Give a document that has no bill a typed version, and approve that with its typed `values`.

    With no values, the document is no bill, and the version is dismissed.
    """
    if values is not None and (wrong := {**_cannot_count(version), **check(version)}):
        raise WrongFields(wrong)
    with store.locks.hold(OWNER, wait=True):
        with open_documents(store) as documents:
            row = documents.get(document)
            if not row or row["status"] == "pending" or row["parser"] in CONTAINERS:
                raise StoreError(
                    f"{row['file_name'] if row else document} cannot have a bill of its own"
                )
            if shown := queries.rows(store, "bills", "document_id = ?", [document]):
                raise StoreError(f"{row['file_name']} has the bill {shown[0]['id']}; correct that")
            documents.enter(row, version)
        (bill_id,) = (documents.get(document) or row)["bill_ids"]
        if values is None:
            return dismiss(store, bill_id, who)
        return correct(store, bill_id, values, who)


def dismiss(store: Store, bill_id: str, who: str, token: str | None = None) -> BillState:
    """Take the bill out of `bills`. Its documents and versions stay."""
    with _deciding(store, bill_id, token) as (state, bills):
        decision = _on_what_is_shown(state, bills) | {"decision": "dismissed"}
        _record(state, bills, decision | _signed(who))
    return bill_state(store, bill_id)


def undo(store: Store, bill_id: str, who: str, token: str | None = None) -> BillState:
    """Take back the last decision, so that the one before it stands."""
    with _deciding(store, bill_id, token) as (state, bills):
        if not state.standing:
            raise StoreError(f"{bill_id} has no decision to undo")
        bills.decisions.add(bill_id, {"decision": "undone"} | _signed(who))
    return bill_state(store, bill_id)


@contextmanager
def _deciding(store: Store, bill_id: str, token: str | None) -> Iterator[tuple[BillState, Bills]]:
    with open_documents(store) as documents:
        state = bill_state(store, bill_id)
        if token is not None and token != state.token:
            raise BillChanged(f"{bill_id} has changed since you saw it; look at it again")
        yield state, documents.bills


def _on_what_is_shown(state: BillState, bills: Bills, document: str | None = None) -> Row:
    """Start a decision with what the person could see, so that anything else is known to be new."""
    ways, before = readings(bills.versions_of(state.id)), state.standing
    shown, disputed = basis(ways, before)
    if document not in (None, shown["document_id"]):
        if not (chosen := [reading for reading in ways if reading["document_id"] == document]):
            raise StoreError(f"that document has no version of {state.id} that can count")
        shown, disputed = chosen[0], []
    others = [reading for reading in ways if reading is not shown]
    problems = [*(before["problems"] if before else []), *(state.bill or shown)["problems"]]
    return {
        "corrections": undisputed(before["corrections"], disputed) if before else {},
        "problems": list(dict.fromkeys(problems)),
        "seen": [values_of(reading) for reading in (shown, *others)],
    }


def _record(state: BillState, bills: Bills, decision: Row) -> None:
    """Add a decision, unless it is the standing one again, which would take two undos."""
    before = state.standing or {}
    said = "decision", "corrections", "problems", "seen"
    if any(before.get(name) != decision[name] for name in said):
        bills.decisions.add(state.id, decision)


def _signed(who: str) -> Row:
    return {"decided_by": who, "decided_at": stamp()}


def _cannot_count(bill: Row) -> dict[str, str]:
    wrong = {}
    if all(bill.get(f"{name}_cents") is None for name in _AMOUNTS):
        wrong["current_charges"] = "a bill needs this or amount_due to count, so correct it"
    if not (bill["period_end"] or bill["bill_date"]):
        wrong["bill_date"] = "a bill needs this or period_end to count, so correct it"
    return wrong
