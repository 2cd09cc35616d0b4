"""A bill's history, with its versions and decisions."""

from store.bills.tables import BILL_DECISIONS, BILL_VERSIONS, BILLS
from store.log import feed
from store.sqlite.connection import Database
from store.tables import Row, same_row


def bill_history(store: Database, bill_id: str) -> list[feed.Event]:
    """The events of a bill, of its other versions and of the decisions about it, oldest first."""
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
