"""Bringing the bills of an older format up to date."""

from store.bills import spending
from store.bills.documents import make_tables, open_documents
from store.bills.tables import BILL_VERSIONS, OWNER
from store.extracts.chunks import Progress
from store.log import feed
from store.projection.derived import Store

_BATCH = 2000
_OLD_INDEXES = (
    "bills_day",
    "bill_lines_transfers",
    "bill_versions_twins",
    "bill_versions_electronic",
)
_OLD_VIEW = "CREATE VIEW spending AS SELECT*AS bill_id, supplier_code, *FROM bills AS b WHERE*"


def upgrade_bills(store: Store, progress: Progress) -> None:
    """Work every bill out by today's rules. It may be run again after a kill.

    What the parsers of the time did not read, such as a reminder's title, takes a reparse. That
    needs the user's parsers, so it is only noted as owed, and the inbox does it.
    """
    with store.locks.hold(OWNER, wait=True):
        make_tables(store)
        _replace_view_and_indexes(store)
        # An account's bills go together, so that few are worked out twice.
        query = "SELECT id FROM bill_versions GROUP BY 1 ORDER BY account_number, supplier_code"
        ids = [id_ for (id_,) in store.execute(query)]
        for start in range(0, len(ids), _BATCH):
            with open_documents(store) as documents:
                for bill_id in ids[start : start + _BATCH]:
                    documents.bills.refresh(bill_id)
            progress("bills", "writing", min(start + _BATCH, len(ids)))
        with open_documents(store) as documents:
            documents.bills.decisions.scrub(_with_forgotten_documents(store))
            documents.cursor["owes_reparse"] = True


def _replace_view_and_indexes(store: Store) -> None:
    """A view of the user's that is named `spending` stays, and so do their triggers on ours."""
    with store.write():
        for index in _OLD_INDEXES:
            query = "SELECT name FROM sqlite_master WHERE type = 'index' AND name GLOB ?"
            for (name,) in store.execute(query, [f"spejl_{index}_[0-9]*"]).fetchall():
                store.execute(f"DROP INDEX {name}")
        if store.value("SELECT 1 FROM sqlite_master WHERE sql GLOB ?", [_OLD_VIEW]):
            query = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
            triggers = store.execute(query, [spending.VIEW]).fetchall()
            store.execute(f"DROP VIEW {spending.VIEW}")
            spending.add_view(store)
            for (trigger,) in triggers:
                store.execute(trigger)


def _with_forgotten_documents(store: Store) -> list[str]:
    """The bills with decisions that have had a version from a document that is gone."""
    return [
        bill_id
        for (bill_id,) in store.execute("SELECT DISTINCT bill_id FROM bill_decisions").fetchall()
        if any(
            not store.value("SELECT 1 FROM documents WHERE id = ?", [event.data["document_id"]])
            for event in feed.group_history(store, BILL_VERSIONS.name, bill_id)
        )
    ]
