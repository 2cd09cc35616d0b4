"""Decisions as records that can be kept outside the database, and made again after a restore."""

from collections.abc import Collection, Iterable

from store.bills import queries
from store.bills.documents import open_documents
from store.bills.tables import BILL_DECISIONS, DOCUMENTS, ENTERED, FURTHER, TYPED_IN
from store.log import feed
from store.projection.derived import Store
from store.sqlite.connection import Database
from store.tables import Row


def records(store: Database, bill_ids: Collection[str]) -> list[Row]:
    """These bills' rows of `bill_decisions`, each with the ids of its bill's `documents`.

    A version that was typed in cannot be read again, so a record has that too, as `entered`.
    """
    typed = "id = ? AND problems ->> 0 = ?"
    return [
        row
        | {"documents": documents}
        | {"entered": queries.rows(store, "bill_versions", typed, [row["bill_id"], TYPED_IN])}
        for row in queries.decided(store, bill_ids)
        if (documents := queries.documents_of_bill(store, row["bill_id"]))
    ]


def replay(store: Store, waiting: Iterable[Row]) -> tuple[int, list[Row]]:
    """Make the decisions whose bills are there. Returns their number, and the other records.

    A record that is no newer than its bill's last decision has been made already, or overtaken.
    """
    waiting = list(waiting)
    _enter_again(store, [version for record in waiting for version in record["entered"]])
    found = [(record, _bill_of(store, record)) for record in waiting]
    ready = [(record, bill_id) for record, bill_id in found if bill_id]
    made = 0
    if ready:
        with open_documents(store) as documents:
            known = queries.decided(store, {bill_id for _, bill_id in ready})
            last = {row["bill_id"]: row["decided_at"] for row in known}
            for record, bill_id in sorted(ready, key=lambda pair: pair[0]["decided_at"]):
                if record["decided_at"] > last.get(bill_id, ""):
                    decision = {
                        name: v for name, v in record.items() if name in BILL_DECISIONS.columns
                    }
                    documents.bills.decisions.add(bill_id, decision)
                    last[bill_id] = record["decided_at"]
                    made += 1
    return made, [record for record, bill_id in found if not bill_id]


def _enter_again(store: Store, versions: list[Row]) -> None:
    for version in versions:
        row = queries.document(store, version["document_id"])
        events = feed.history_in(store, DOCUMENTS, [version["document_id"]])
        if row and row["status"] != "pending" and all(e.data["parser"] != ENTERED for e in events):
            placed = "id", "document_id", "arrival"
            with open_documents(store) as documents:
                documents.enter(row, {name: v for name, v in version.items() if name not in placed})


def _bill_of(store: Database, record: Row) -> str | None:
    """The bill that a record is about, which its documents vouch for.

    Bills that share a number may have swapped ids, if they were restored in another order.
    """
    documents = filter(None, (queries.document(store, id_) for id_ in record["documents"]))
    first = record["bill_id"].partition(FURTHER)[0]
    ids = {
        id_ for each in documents for id_ in each["bill_ids"] if id_.partition(FURTHER)[0] == first
    }
    return ids.pop() if len(ids) == 1 else record["bill_id"] if record["bill_id"] in ids else None
